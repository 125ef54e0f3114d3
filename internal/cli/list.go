package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

type listFlags struct {
	filter query.Filter
	limit  int
	cursor string
	all    bool
}

func (a *app) listCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List and count reminders",
		Long: `List the reminders that match, oldest first, with their exact count.
With --json, each line is one page.

` + timeHelp,
		Example: `  duebell list --late
  duebell list --state deferred --reason rate_budget_unavailable --region eu
  duebell list --state dead_lettered,expired --since 2h --all --json
  duebell list --state scheduled --deadline-before +1h`,
		Args: cobra.NoArgs,
	}
	cmd.RunE = a.withRemote(func(ctx context.Context, r remote, _ []string) error { return r.list(ctx, cmd, f) })
	addFilterFlags(cmd, &f.filter)
	cmd.Flags().IntVar(&f.limit, "limit", query.DefaultLimit, "print at most `N`")
	cmd.Flags().StringVar(&f.cursor, "cursor", "", "go on from the `CURSOR` that an earlier list printed")
	cmd.Flags().BoolVar(&f.all, "all", false, "print every one")
	return cmd
}

func (r remote) list(ctx context.Context, cmd *cobra.Command, f listFlags) error {
	if f.limit < 1 || f.all && cmd.Flags().Changed("limit") {
		return usage("give either --all or a --limit of at least 1")
	}
	var page query.Page
	shown, t := 0, newTable("ID", "STATE", "REASON", "DESTINATION", "REGION", "TYPE", "ATTEMPTS", "AGE", "DEADLINE")
	for {
		size, values := query.MaxLimit, f.filter.Values()
		if !f.all {
			size = min(size, f.limit-shown)
		}
		values.Set("limit", fmt.Sprint(size))
		values.Set("cursor", f.cursor)
		page = query.Page{}
		if err := r.api.get(ctx, "/v1/reminders?"+values.Encode(), &page); err != nil {
			return err
		}
		shown, f.cursor = shown+len(page.Reminders), page.Next
		if r.json {
			r.out.json(page)
		} else if shown > 0 {
			for _, row := range page.Reminders {
				t.add(row.ID, row.State, row.Reason, row.Destination, row.Region, row.Type, fmt.Sprint(row.Attempts), units.Brief(time.Since(row.Since)), relative(row.Expires))
			}
			t.print(r.out)
		}
		// A cursor from a page that lacks a shard would pass over that shard's rows.
		if page.Next == "" || !page.Complete() || !f.all && shown >= f.limit || r.out.failed() != nil {
			break
		}
	}
	switch {
	case r.json:
	case !page.Complete():
		r.out.line("Shown: %d. The count is unknown, since shards %v did not answer.", shown, page.Missing)
	case page.Count == 0:
		r.out.line("No reminder matches.")
	default:
		r.out.line("%d of %s.", shown, count(page.Count, "reminder"))
		if page.Next != "" {
			r.out.spans(faint.of("Next: %s", again(cmd, nil, "--cursor", quoted(page.Next))))
		}
	}
	return covered(page.Coverage)
}
