package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

func (a *app) operationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operations",
		Short: "List, watch and stop replays and other operations",
		Long: `List running and recent operations. Each lives in the memory of the processor
that took it; "duebell actions" is the lasting record.`,
		Example: `  duebell operations
  duebell operations watch e5c3a1f09b2k7q4d
  duebell operations stop e5c3a1f09b2k7q4d`,
		Args: cobra.NoArgs,
		RunE: a.withRemote(listOperations),
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List running and recent operations",
		Example: "  duebell operations list --json",
		Args:    cobra.NoArgs,
		RunE:    a.withRemote(listOperations),
	}, &cobra.Command{
		Use:     "watch ID",
		Short:   "Follow an operation to its end; Ctrl-C leaves it running",
		Example: "  duebell operations watch e5c3a1f09b2k7q4d",
		Args:    cobra.ExactArgs(1),
		RunE: a.withRemote(func(ctx context.Context, r remote, args []string) error {
			var op query.Operation
			if err := r.api.get(ctx, "/v1/operations/"+segment(args[0]), &op); err != nil {
				return err
			}
			return r.follow(ctx, op, false)
		}),
	}, &cobra.Command{
		Use:     "stop ID",
		Short:   "Stop an operation; the reminders that it has taken go on",
		Example: `  duebell operations stop e5c3a1f09b2k7q4d --note "wrong region"`,
		Args:    cobra.ExactArgs(1),
		RunE: a.withRemote(func(ctx context.Context, r remote, args []string) error {
			var op query.Operation
			err := r.api.post(ctx, "/v1/operations/"+segment(args[0])+"/stop", query.Signature{Actor: a.who(), Note: a.note}, &op)
			if err == nil {
				err = r.follow(ctx, op, false)
			}
			if exitCode(err) == exitUnhealthy { // which is what was asked for
				a.notes.line("%v", err)
				return nil
			}
			return err
		}),
	})
	return cmd
}

func listOperations(ctx context.Context, r remote, _ []string) error {
	var found query.Operations
	return r.report(ctx, "/v1/operations", &found, &found.Coverage, func() {
		t := newTable("ID", "KIND", "STATE", "BY", "STARTED", "PROGRESS")
		for _, op := range found.Operations {
			t.add(op.ID, op.Request.Kind, op.Standing(), op.Request.Actor, relative(op.Started), joined("; ", cmp.Or(op.Summary, op.Describe()), op.Cause))
		}
		if len(found.Operations) > 0 {
			t.print(r.out)
		} else if found.Complete() {
			r.out.line("No operation is running, and none has run since the processors started.")
		}
	})
}

func (a *app) actionsCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "actions",
		Short: "Show who did what, when and why",
		Long:  "Show the audit log of every operation, every stop and every change to a managed destination, newest first.",
		Example: `  duebell actions
  duebell actions --limit 500 --json`,
		Args: cobra.NoArgs,
		RunE: a.withRemote(func(ctx context.Context, r remote, _ []string) error {
			var found query.Actions
			return r.report(ctx, fmt.Sprint("/v1/actions?limit=", limit), &found, &found.Coverage, func() {
				if len(found.Actions) > 0 {
					printActions(a.out, found.Actions, limit)
				} else if found.Complete() {
					a.out.line("No operator has acted yet.")
				}
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", query.DefaultLimit, "print the latest `N`")
	return cmd
}

func printActions(out *screen, actions []query.Action, limit int) {
	t := newTable("WHEN", "WHO", "DID", "TO", "APPLIED", "SKIPPED", "ENDED", "WHY")
	for _, action := range actions {
		to, applied, skipped := action.String(), "", ""
		if action.Kind == query.KindStop {
			to = "operation " + action.Selection
		} else if action.Kind == query.KindReseal {
			to = action.Selection
		} else if action.Input() != nil {
			to, applied, skipped = action.Selection, fmt.Sprint(action.Applied), fmt.Sprint(query.Total(action.Skipped))
			// A filter is kept as a URL's query. Anything else is an id, and stays as it is.
			if values, err := url.ParseQuery(to); err == nil && values.Encode() == to {
				to, _ = url.QueryUnescape(to) // it has just been parsed
			}
		}
		t.add(stamp(action.At), action.Actor, joined(" as ", action.Kind, action.As)+units.Bracketed(action.Options()), to, applied, skipped, action.Ending(), action.Note)
	}
	t.print(out)
	if len(actions) == limit {
		out.spans(faint.of("These are the latest %d; raise --limit for more.", limit))
	}
}
