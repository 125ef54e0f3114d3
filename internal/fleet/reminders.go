package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
)

// List returns a page of the reminders that match, oldest first. cursor is empty
// or an earlier page's Next; a limit of zero is the default.
func (f *Fleet) List(ctx context.Context, filter query.Filter, cursor string, limit int) (query.Page, error) {
	limit = cmp.Or(limit, query.DefaultLimit)
	if limit < 1 || limit > query.MaxLimit {
		return query.Page{}, query.Invalid(fmt.Sprintf("limit: a page has 1 to %d reminders; follow next for more", query.MaxLimit))
	}
	if err := filter.Check(); err != nil {
		return query.Page{}, err
	}
	if err := f.checkFilter(ctx, filter); err != nil {
		return query.Page{}, err
	}
	selection := query.Select{Filter: filter, Limit: limit + 1}
	if cursor != "" {
		if err := selection.After.UnmarshalText([]byte(cursor)); err != nil {
			return query.Page{}, err
		}
	}
	all := f.ask(ctx, query.Question{Select: &selection})
	rows, _ := inOrder(all.shards, selection.Limit)
	page := query.Page{Coverage: all.Coverage, Reminders: append([]query.Row{}, rows...)}
	for _, s := range all.shards {
		page.Count += s.Count
	}
	if len(page.Reminders) > limit {
		page.Reminders = page.Reminders[:limit]
		next, _ := page.Reminders[limit-1].Cursor.MarshalText() // it cannot fail
		page.Next = string(next)
	}
	return page, nil
}

// Show asks every shard for an id, since its key is not known.
func (f *Fleet) Show(ctx context.Context, id string, withPayload bool) (query.Found, error) {
	if id == "" || len(id) > contract.MaxKeyBytes {
		return query.Found{}, query.Invalid(fmt.Sprintf("id: it has 1 to %d bytes", contract.MaxKeyBytes))
	}
	all := f.ask(ctx, query.Question{Show: id, Payload: withPayload})
	found := query.Found{Coverage: all.Coverage, Reminders: []query.Reminder{}}
	for _, s := range all.shards {
		if s.Reminder != nil {
			found.Reminders = append(found.Reminders, *s.Reminder)
		}
		found.CancelledAhead = found.CancelledAhead || s.CancelledAhead
	}
	// A cancel without a key leaves its mark on the other shards too.
	found.CancelledAhead = found.CancelledAhead && len(found.Reminders) == 0
	return found, nil
}

// Actions returns the latest operations that reached the ledger.
func (f *Fleet) Actions(ctx context.Context, limit int) (query.Actions, error) {
	limit = cmp.Or(limit, query.DefaultLimit)
	if limit < 1 || limit > query.MaxLimit {
		return query.Actions{}, query.Invalid(fmt.Sprintf("limit: it is from 1 to %d", query.MaxLimit))
	}
	all := f.ask(ctx, query.Question{Actions: limit})
	merged := map[string]query.Action{}
	for _, s := range all.shards {
		for _, receipt := range s.Receipts {
			action, seen := merged[receipt.Operation]
			if !seen {
				action = receipt.Action
				action.Applied, action.Skipped = 0, map[string]int64{}
			}
			action.Applied += receipt.Applied
			query.AddCounts(action.Skipped, receipt.Skipped)
			merged[receipt.Operation] = action
		}
	}
	actions := query.Actions{Coverage: all.Coverage, Actions: []query.Action{}}
	for _, id := range slices.Sorted(maps.Keys(merged))[:min(len(merged), limit)] {
		actions.Actions = append(actions.Actions, merged[id])
	}
	return actions, nil
}

// History adds up the samples of the processors that are running now.
func (f *Fleet) History(ctx context.Context) query.History {
	all := f.ask(ctx, query.Question{History: true})
	sums := map[time.Time]query.Sample{}
	for _, reply := range all.replies {
		for _, s := range reply.Samples {
			sum := sums[s.At]
			sums[s.At] = query.Sample{At: s.At, Waiting: sum.Waiting + s.Waiting, Review: sum.Review + s.Review, Totals: sum.Plus(s.Totals)}
		}
	}
	history := query.History{Coverage: all.Coverage, Samples: []query.Sample{}}
	for _, at := range slices.SortedFunc(maps.Keys(sums), time.Time.Compare) {
		history.Samples = append(history.Samples, sums[at])
	}
	return history
}
