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
	filter        filterFlags
	limit         int
	cursor        string
	all, rejected bool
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
  duebell list --state scheduled --deadline-before +1h
  duebell list --key a_7f31
  duebell list --rejected --since 1h`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return f.filter.complete(a.stdin, a.notes) },
	}
	cmd.RunE = a.withRemote(func(ctx context.Context, r remote, _ []string) error { return r.list(ctx, cmd, f) })
	f.filter.add(cmd)
	cmd.Flags().IntVar(&f.limit, "limit", query.DefaultLimit, "print at most `N`")
	cmd.Flags().StringVar(&f.cursor, "cursor", "", "go on from the `CURSOR` that an earlier list printed")
	cmd.Flags().BoolVar(&f.all, "all", false, "print every one")
	cmd.Flags().BoolVar(&f.rejected, "rejected", false, "list the latest rejected records from the error topic instead")
	return cmd
}

func (r remote) list(ctx context.Context, cmd *cobra.Command, f listFlags) error {
	if f.limit < 1 || f.all && cmd.Flags().Changed("limit") {
		return usage("give either --all or a --limit of at least 1")
	}
	if f.rejected {
		return r.listRejected(ctx, f)
	}
	var page query.Page
	shown, t := 0, newTable("ID", "STATE", "REASON", "DESTINATION", "REGION", "TYPE", "ATTEMPTS", "AGE", "DEADLINE")
	for {
		search := query.Search{Filter: f.filter.Filter, Cursor: f.cursor, Limit: query.MaxLimit}
		if !f.all {
			search.Limit = min(search.Limit, f.limit-shown)
		}
		var err error
		if page, err = r.page(ctx, search); err != nil {
			return err
		}
		shown, f.cursor = shown+len(page.Reminders), page.Next
		if r.json {
			r.out.json(page)
		} else if shown > 0 {
			for _, row := range page.Reminders {
				t.add(row.ID, row.State, row.Reason, row.Destination, row.Region, row.Type, fmt.Sprint(row.Attempts), units.Brief(time.Since(row.Since)), relative(row.OpenDeadline()))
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

// page uses the route that every release has, unless the filter may be too long for that.
func (r remote) page(ctx context.Context, s query.Search) (page query.Page, err error) {
	if len(s.Filter.IDs) > 0 {
		err = r.api.post(ctx, "/v1/searches", s, &page)
		return page, err
	}
	values := s.Filter.Values()
	values.Set("limit", fmt.Sprint(s.Limit))
	values.Set("cursor", s.Cursor)
	err = r.api.get(ctx, "/v1/reminders?"+values.Encode(), &page)
	return page, err
}

func (r remote) listRejected(ctx context.Context, f listFlags) error {
	if f.all || f.cursor != "" || f.limit > query.MaxLimit {
		return usage("--rejected lists at most the latest %d; narrow it with --until, or read the error topic with duebell tail", query.MaxLimit)
	}
	values := f.filter.Values()
	values.Set("limit", fmt.Sprint(f.limit))
	var found query.Rejections
	return r.report(ctx, "/v1/rejections?"+values.Encode(), &found, new(query.Coverage), func() {
		t := newTable("WHEN", "ID", "REASON", "PARTITION", "OFFSET", "DETAIL")
		for _, record := range found.Rejections {
			t.add(stamp(record.At), record.ID, record.Reason, fmt.Sprint(record.Source.Partition), fmt.Sprint(record.Source.Offset), record.Detail)
		}
		if found.Count > 0 {
			t.print(r.out)
		}
		r.out.line("%s.", joined(" since ", fmt.Sprintf("The latest %d of %s", len(found.Rejections), count(found.Count, "rejected record")), stamp(found.Since)))
	})
}
