package inspect

import (
	"cmp"
	"io"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

func count(runs []run) (total int64, err error) {
	for _, run := range runs {
		n, err := run.size()
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// selected is a reminder in a list. mark has what its delivery.Mark is made of, if it is for an order.
type selected struct {
	statestore.Listed
	mark query.Row
}

func (r reading) selection(s query.Select) (rows []query.Row, total int64, _ error) {
	runs, err := r.matches(s.Filter)
	if err == nil {
		rows, err = r.rows(s, runs)
	}
	if err == nil && s.Order == nil {
		total, err = count(runs)
	}
	return rows, total, err
}

// rows returns the shard's first matches after a cursor.
func (r reading) rows(s query.Select, runs []run) ([]query.Row, error) {
	from := statestore.Cursor{Rank: s.After.Rank, Seq: s.After.Seq}
	if r.shard.Number <= s.After.Shard {
		from = from.Next()
	}
	var first []selected
	records := r.shard.Store.Reader()
	defer records.Release()
	for _, run := range runs {
		taken, full := 0, len(first) == s.Limit
		if full && run.floor > first[s.Limit-1].Time() || s.Order != nil && skipsState(*s.Order, run.state) != "" {
			continue
		}
		records.Release() // so that it is no older than the group's list
		err := run.each(from, func(l statestore.Listed) error {
			if taken == s.Limit || full && l.Compare(first[s.Limit-1].Cursor) > 0 {
				return io.EOF
			}
			next := selected{Listed: l}
			if s.Order != nil {
				record, err := records.RecordAt(l.Seq)
				if err != nil || !r.try(*s.Order, record).Changed {
					return err
				}
				next.mark = query.Row{ID: record.EventID(), Copy: record.Copy, Labels: query.Labels{State: record.State.String()}, Attempts: record.Attempts, Throttles: record.Throttles}
			}
			first, taken = append(first, next), taken+1
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(first, func(a, b selected) int { return a.Compare(b.Cursor) })
		// A reminder that changed groups between two scans was met twice.
		first = slices.CompactFunc(first, func(a, b selected) bool { return a.Cursor == b.Cursor })
		first = first[:min(len(first), s.Limit)]
	}

	records.Release()
	rows := make([]query.Row, len(first))
	for i, l := range first {
		rows[i] = l.mark
		rows[i].ID, rows[i].Shard = cmp.Or(l.mark.ID, l.ID), r.shard.Number
		if s.Order == nil {
			record, err := records.RecordAt(l.Seq)
			if err != nil {
				return nil, err
			}
			if record != nil {
				rows[i] = r.row(record)
			}
		}
		rows[i].Cursor = query.Cursor{Rank: l.Rank, Seq: l.Seq, Shard: r.shard.Number}
	}
	return rows, nil
}

// anyLedger leaves windows out. They change when an order's call is made, not whether the order applies.
const anyLedger = delivery.AtLevel(wire.FirstLevel)

// try asks the state machine what an order would do to a reminder, so that a preview
// cannot disagree with the real thing.
func (r reading) try(o query.Order, record *delivery.Record) delivery.Effects {
	if record == nil {
		return delivery.Effects{Skipped: delivery.SkipAbsent}
	}
	_, fx := delivery.Step(*record, o.Input(), r.Config.Destinations.PolicyFor(record.Destination), contract.At(r.Now), anyLedger)
	return fx
}

// skipsState returns why an order passes over every reminder in a state, if it does. It
// tries the most willing reminder there could be.
func skipsState(o query.Order, state delivery.State) string {
	if _, fx := delivery.Step(delivery.Record{State: state}, o.Input(), &delivery.Policy{}, 1, anyLedger); !fx.Changed {
		return fx.Skipped
	}
	return ""
}

func (r reading) preview(request query.Request) (_ *query.Preview, furtherCopies int64, _ error) {
	p := &query.Preview{Skipped: map[string]int64{}, Caveats: map[string]int64{}}
	runs, err := r.matches(request.Target())
	if err != nil {
		return nil, 0, err
	}
	records := r.shard.Store.Reader()
	defer records.Release()
	consider := func(l statestore.Listed) error {
		record, err := records.RecordAt(l.Seq)
		switch fx := r.try(request.Order, record); {
		case err != nil:
			return err
		case fx.Changed:
			p.Matched, p.OldestDeadline = p.Matched+1, delay.Earliest(p.OldestDeadline, record.Expires.Time())
			if caveat := cmp.Or(fx.Skipped, fx.Caveat); caveat != "" {
				p.Caveats[caveat]++
			}
		case fx.Skipped != delivery.SkipAbsent:
			p.Skipped[fx.Skipped]++
		}
		return nil
	}
	for _, run := range runs {
		furtherCopies += run.furtherCopies
		records.Release() // so that it is no older than the group's list
		if skipped := skipsState(request.Order, run.state); skipped == "" {
			err = run.each(statestore.Cursor{}, consider)
		} else {
			var n int64
			if n, err = run.size(); n > 0 {
				p.Skipped[skipped] += n
			}
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return p, furtherCopies, nil
}

// watch says how reminders have fared since they were last replayed.
func (r reading) watch(ids []string) (*query.WaveCount, error) {
	count := &query.WaveCount{}
	records := r.shard.Store.Reader()
	defer records.Release()
	for _, id := range ids {
		record, err := records.Record(id)
		if err != nil {
			return nil, err
		}
		if record == nil || record.State == delivery.CancelledAhead {
			count.Absent = append(count.Absent, id)
			continue
		}
		call := firstCallSinceReplay(record)
		switch {
		case call != nil && call.Class == delivery.ClassThrottled:
			count.Throttled++
		case call != nil && call.Class == delivery.ClassDelivered:
			count.Delivered++
		case call != nil || record.State.Ended() && !record.State.Final():
			count.Failed++
		case record.State == delivery.Eligible || record.State == delivery.Leased:
			count.Queued++
			if r.labels(record.State, record.Reason, record.Destination, record.Region, record.Type).Reason == delivery.RateLimited.String() {
				count.Behind429++
			}
		case record.HasBody():
			count.Held++
		}
	}
	return count, nil
}

func firstCallSinceReplay(record *delivery.Record) (call *delivery.Entry) {
	for i, e := range slices.Backward(record.Timeline) {
		switch e.Kind {
		case delivery.EntryCall:
			call = &record.Timeline[i]
		case delivery.EntryReplay, delivery.EntryResolve:
			return call
		}
	}
	return call
}
