package fleet

import (
	"context"
	"slices"

	"github.com/duebell/duebell/internal/query"
)

// Causes groups the dead letters, reviews and rejected records that a filter selects. Its
// states may include query.Rejected.
func (f *Fleet) Causes(ctx context.Context, filter query.Filter) (query.Causes, error) {
	states := filter.State
	filter.State = slices.DeleteFunc(slices.Clone(states), func(s string) bool { return s == query.Rejected })
	inLedger, rejected := len(states) == 0 || len(filter.State) > 0, len(states) == 0 || len(filter.State) < len(states)
	if len(filter.State) == 0 {
		filter.State = nil
	}
	if filter.AtRisk {
		return query.Causes{}, query.Invalid("at_risk: such reminders have not failed, and have no cause")
	}
	if err := f.checkFilter(ctx, &filter); err != nil {
		return query.Causes{}, err
	}
	found := query.Causes{Coverage: query.Coverage{Missing: []int32{}}, Causes: []query.Cause{}, Others: map[string]int64{}}
	if inLedger {
		f.ledgerCauses(ctx, filter, &found)
	}
	filter.State = nil
	switch err := checkListable(filter); {
	case rejected && err == nil:
		errorTopic{f}.causes(ctx, filter, &found)
	case !inLedger:
		return found, err
	}
	return found, nil
}

func (f *Fleet) ledgerCauses(ctx context.Context, filter query.Filter, found *query.Causes) {
	gather := func(filter query.Filter) (largest []query.Cause, others map[string]int64, capped bool) {
		var tally query.CauseTally
		all := f.ask(ctx, query.Question{Causes: &filter})
		for _, s := range all.shards {
			for _, c := range s.Causes {
				tally.Add(c)
			}
			for state, n := range s.OtherCauses {
				tally.AddOthers(state, n)
				capped = true
			}
		}
		found.Coverage = found.With(all.Coverage)
		return tally.Largest(query.MaxCauses), tally.Others, capped
	}
	largest, others, capped := gather(filter)
	query.AddCounts(found.Others, others)
	if capped {
		// A shard may have counted some of these among its others.
		exact := filter
		exact.Cause = nil
		for _, c := range largest {
			exact.Cause = append(exact.Cause, c.ID)
			found.Others[c.State] += c.Count
		}
		largest, _, _ = gather(exact)
		for _, c := range largest {
			found.Others[c.State] = max(found.Others[c.State]-c.Count, 0)
		}
	}
	for _, c := range largest {
		c.Filter = filter
		c.Filter.State, c.Filter.Cause = []string{c.State}, []string{c.ID}
		found.Causes = append(found.Causes, c)
	}
}
