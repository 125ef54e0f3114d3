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

// List returns a page of the reminders that match, oldest first.
func (f *Fleet) List(ctx context.Context, search query.Search) (query.Page, error) {
	limit, err := pageSize(search.Limit)
	if err != nil {
		return query.Page{}, err
	}
	if err := f.checkFilter(ctx, &search.Filter); err != nil {
		return query.Page{}, err
	}
	selection := query.Select{Filter: search.Filter}
	if search.Cursor != "" {
		if err := selection.After.UnmarshalText([]byte(search.Cursor)); err != nil {
			return query.Page{}, err
		}
	}
	return f.page(ctx, selection, limit), nil
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > query.MaxLimit {
		return 0, query.Invalid(fmt.Sprintf("limit: a page has 1 to %d reminders; follow next for more", query.MaxLimit))
	}
	return cmp.Or(limit, query.DefaultLimit), nil
}

func (f *Fleet) page(ctx context.Context, selection query.Select, limit int) query.Page {
	selection.Limit = limit + 1
	all := f.ask(ctx, query.Question{Select: &selection, Risks: f.risksFor(ctx, selection.Filter)})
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
	return page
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
			found.Reminders = append(append(found.Reminders, *s.Reminder), s.OtherCopies...)
		}
		found.CancelledAhead = found.CancelledAhead || s.CancelledAhead
	}
	// A cancel without a key leaves its mark on the other shards too.
	found.CancelledAhead = found.CancelledAhead && len(found.Reminders) == 0
	return found, nil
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
