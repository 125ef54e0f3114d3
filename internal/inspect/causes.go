package inspect

import (
	"slices"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// shardCauses is how many of each state a shard reports. It is well over what the fleet keeps,
// since a cause that is large overall may be small here.
const shardCauses = 4 * query.MaxCauses

func (r reading) causes(f query.Filter) ([]query.Cause, map[string]int64, error) {
	runs, err := r.matches(f)
	var tally query.CauseTally
	records := r.shard.Store.Reader()
	defer records.Release()
	for _, run := range runs {
		if err != nil || !slices.Contains(query.FailedStates, run.state.String()) {
			continue
		}
		records.Release() // so that it is no older than the group's list
		err = run.each(statestore.Cursor{}, func(l statestore.Listed) error {
			record, err := records.RecordAt(l.Seq)
			if record == nil || err != nil || record.State != run.state {
				return err
			}
			at, sample := record.Changed.Time(), query.Example{ID: record.EventID(), Detail: record.Detail, Response: responseOf(record), Source: record.Asker.Source}
			tally.Add(query.Cause{CauseKey: query.CauseOf(record), Count: 1, First: at, Last: at, Sample: sample})
			return nil
		})
	}
	return tally.Largest(shardCauses), tally.Others, err
}
