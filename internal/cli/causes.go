package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

func (a *app) causesCommand() *cobra.Command {
	var f filterFlags
	cmd := &cobra.Command{
		Use:   "causes",
		Short: "Group dead letters, reviews and rejected records by why they failed",
		Long: `Group dead letters, expired reminders, reviews and rejected records by cause: the
destination's error_code, or else the reply with its ids and numbers masked; for a
rejected record, the field and the rule. Give a cause's id to --cause in list,
replay, resolve or cancel. Here --state also takes rejected.

` + timeHelp,
		Example: `  duebell causes
  duebell causes --state dead_lettered --destination sms --since 2h
  duebell causes --state rejected`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return f.complete(a.stdin, a.notes) },
		RunE: a.withRemote(func(ctx context.Context, r remote, _ []string) error {
			var found query.Causes
			err := r.report(ctx, "/v1/causes?"+f.Values().Encode(), &found, &found.Coverage, func() { a.printCauses(found) })
			switch {
			case err != nil || found.RejectedProblem == "":
				return err
			case slices.Contains(f.State, query.Rejected):
				return errors.New(found.RejectedProblem)
			}
			a.notes.line("Rejected records are left out: %s", found.RejectedProblem)
			return nil
		}),
	}
	f.add(cmd)
	return cmd
}

func (a *app) printCauses(found query.Causes) {
	out := a.out
	for _, c := range found.Causes {
		where := ""
		if c.Destination != "" {
			where = " for " + c.Destination
		}
		counted := fmt.Sprint(c.Count)
		if c.State != query.Rejected {
			counted = atLeast(found.Coverage) + counted
		}
		out.spans(bold.of("%s ", counted), outcomeStyles[c.State].of("%s%s", c.State, units.Bracketed(c.Reason)), plain.of("%s: %s", where, cmp.Or(c.Text, "no call had failed")))
		sample := c.Sample.Detail
		if c.Sample.Response != nil && c.Sample.Response.Body != "" {
			sample = c.Sample.Response.Body
		}
		out.line("  first %s, last %s", relative(c.First), relative(c.Last))
		out.line("  sample: %s", joined(": ", c.Sample.ID, sample))
		out.spans(faint.of("  see: %s", a.listLine(c.Filter, c.State == query.Rejected)))
	}
	for _, state := range slices.Sorted(maps.Keys(found.Others)) {
		out.line("And %d %s with other causes; a filter narrows the list.", found.Others[state], state)
	}
	if !found.RejectedSince.IsZero() {
		out.line("Rejected records are counted from %s, since the error topic is too long to read whole.", stamp(found.RejectedSince))
	}
	if len(found.Causes) == 0 && found.Complete() {
		out.line("No failure matches.")
	}
}
