package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/query"
)

// maxRejectedBytes bounds the records that one replay holds in memory.
const maxRejectedBytes = 128 << 20

// replayable puts the rejected records through today's contract, and returns those that pass, in
// input order. If only is set, it takes no others.
func (t errorTopic) replayable(ctx context.Context, request query.Request, only map[contract.Source]bool) (query.Preview, []member, error) {
	preview := query.Preview{Coverage: query.Coverage{Missing: []int32{}}, Skipped: map[string]int64{}}
	var passed []*delivery.Arrival
	size, overruled := 0, map[string]bool{}
	err := t.eachOriginal(ctx, func(r *rejection, m *contract.Message) error {
		a, skipped, err := t.reconsider(ctx, r, m, request.Filter, overruled)
		if err != nil {
			return err
		}
		if skipped != "" {
			preview.Skipped[skipped]++
		}
		if a != nil && (only == nil || only[a.Source]) {
			size, passed = size+len(a.Message.Value), append(passed, a)
		}
		if size > maxRejectedBytes {
			return query.Invalid("that is over 128 MiB of rejected records; narrow it with since and until")
		}
		return nil
	})
	if err != nil {
		return preview, nil, err
	}
	slices.SortStableFunc(passed, func(a, b *delivery.Arrival) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	members := make([]member, len(passed))
	for i, a := range passed {
		members[i] = member{ID: a.ID, Shard: t.home(a.Key), source: a.Source}
	}
	absent, coverage := t.absent(ctx, members)
	erased, erasuresFrom := t.erasedKeys(ctx)
	coverage = coverage.With(erasuresFrom)
	preview.Coverage = coverage
	var taken []member
	counted := map[string]bool{}
	for i, a := range passed {
		m := members[i]
		switch {
		case slices.Contains(coverage.Missing, m.Shard):
			continue
		case !absent[m.Shard][m.ID]:
			preview.Skipped["it is already in the ledger"]++
			continue
		case a.Timestamp.Time().Before(erased[a.Key]):
			preview.Skipped["its key has been erased since"]++
			continue
		case overruled[m.ID]:
			preview.Skipped["a cancel, a reschedule or an import of its id was rejected too"]++
			continue
		case counted[m.ID]:
			preview.Skipped["it repeats an earlier record"]++
			continue
		}
		counted[m.ID] = true
		preview.Matched, preview.OldestDeadline = preview.Matched+1, delay.Earliest(preview.OldestDeadline, a.Deadline.Time())
		preview.Count = limited(preview.Matched, request.Limit)
		if preview.Count == preview.Matched {
			a.Timestamp = contract.At(time.Now()) // max_age starts again, as in any replay
			m.Event = a.Append(nil)
			taken = append(taken, m)
		}
	}
	return preview, taken, nil
}

// absent returns the ids that each shard's ledger lacks. The error topic keeps a
// record that has been replayed, so without this a limit would take the same ones
// every time.
func (t errorTopic) absent(ctx context.Context, members []member) (map[int32]map[string]bool, query.Coverage) {
	absent, coverage := map[int32]map[string]bool{}, query.Coverage{Missing: []int32{}}
	for len(members) > 0 {
		batch, ids := cut(members, cohortPage), map[int32][]string{}
		members = members[len(batch):]
		for _, m := range batch {
			ids[m.Shard] = append(ids[m.Shard], m.ID)
		}
		all := t.ask(ctx, query.Question{Watch: ids})
		coverage = coverage.With(all.Coverage)
		for _, s := range all.shards {
			if s.Watched == nil {
				continue
			}
			if absent[s.Number] == nil {
				absent[s.Number] = map[string]bool{}
			}
			for _, id := range s.Watched.Absent {
				absent[s.Number][id] = true
			}
		}
	}
	return absent, coverage
}

// reconsider returns a record's event if it is selected and now passes, or why a
// selected one is skipped. Selected or not, the id of a cancel, a reschedule or an
// import goes in overruled, since its reminder is no longer wanted as it was sent.
func (t errorTopic) reconsider(ctx context.Context, r *rejection, m *contract.Message, filter query.Filter, overruled map[string]bool) (_ *delivery.Arrival, skipped string, _ error) {
	cfg, now, selected := t.Config(), contract.At(time.Now()), r.matches(filter)
	switch {
	case m == nil && selected:
		return nil, "its original was not kept, and the input no longer has it", nil
	case m == nil || cfg.Parser.Skips(*m):
		return nil, "", nil
	}
	reading, later := intake.Read(ctx, cfg, *m, time.Time{}, now)
	if later != nil && !later.OfOneSchema() {
		return nil, "", fmt.Errorf("rejected records cannot be read now, since %w", later)
	}
	a := &delivery.Arrival{Event: reading.Event, Message: *m, Source: r.Source, Timestamp: contract.At(r.At)}
	if a.Action != contract.Schedule {
		overruled[a.ID] = true
	}
	goesTo := func(destination string) bool {
		return filter.MatchesLabels(query.Labels{Reason: r.Reason, Destination: destination, Region: a.Region, Type: a.Type})
	}
	switch {
	case !selected:
	case later != nil:
		skipped = "the registry answers 403 for its schema"
	case reading.Skipped:
		skipped = "mapping.when now skips it"
	case reading.Refusal != nil || a.FitTo(t.local.Level()) != nil:
		skipped = "it still breaks the contract"
	case !slices.ContainsFunc(a.Destinations(), goesTo):
	case a.Action != contract.Schedule:
		skipped = "it is a cancel, a reschedule or an import, which could undo something newer"
	case a.Deadline != 0 && a.Deadline <= now:
		skipped = "its deadline has passed"
	// The error topic outlasts the ledger's memory of a delivery or a cancel.
	case a.Timestamp.Add(cfg.Retention) <= now:
		skipped = "it is older than retention, so it may have been delivered and forgotten"
	default:
		return a, "", nil
	}
	return nil, skipped, nil
}
