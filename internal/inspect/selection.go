package inspect

import (
	"cmp"
	"io"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// each visits the members of a group that pass the filter's times. It reads the
// index only.
func (r reading) each(g statestore.Group, f query.Filter, from statestore.Cursor, visit func(statestore.Listed) error) error {
	lateBefore, deadlineBefore := contract.At(r.Now.Add(-query.LateAfter)), contract.At(f.DeadlineBefore)
	return r.shard.Store.List(g, from, func(l statestore.Listed) error {
		at := l.Changed
		switch f.TimeField {
		case "created":
			at = l.Created
		case "not_before":
			at = l.NotBefore
		case "deadline":
			at = l.Expires
		}
		switch {
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		case f.Late && l.Time() > lateBefore:
			return io.EOF
		case !f.InPeriod(at), !f.DeadlineBefore.IsZero() && (l.Expires == 0 || l.Expires >= deadlineBefore):
			return nil
		}
		return visit(l)
	})
}

func (r reading) count(f query.Filter) (total int64, err error) {
	for _, g := range r.groups(f) {
		n, err := r.countIn(g, f)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func (r reading) countIn(g statestore.Group, f query.Filter) (n int64, err error) {
	if !f.Timed() {
		return g.Count, nil
	}
	err = r.each(g, f, statestore.Cursor{}, func(statestore.Listed) error { n++; return nil })
	return n, err
}

// rows returns the shard's first matches after a cursor.
func (r reading) rows(s query.Select) ([]query.Row, error) {
	from := statestore.Cursor{Rank: s.After.Rank, Seq: s.After.Seq}
	if r.shard.Number <= s.After.Shard {
		from = from.Next()
	}
	var first []statestore.Listed
	records := r.shard.Store.Reader()
	defer records.Release()
	for _, g := range r.groups(s.Filter) {
		records.Release() // so that it is no older than the group's list
		if s.Order != nil && skipsState(*s.Order, g.State) != "" {
			continue
		}
		taken, full := 0, len(first) == s.Limit
		err := r.each(g, s.Filter, from, func(l statestore.Listed) error {
			if taken == s.Limit || full && l.Compare(first[s.Limit-1].Cursor) > 0 {
				return io.EOF
			}
			if s.Order != nil {
				if record, err := records.RecordAt(l.Seq); err != nil || r.try(*s.Order, record) != "" {
					return err
				}
			}
			first, taken = append(first, l), taken+1
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(first, func(a, b statestore.Listed) int { return a.Compare(b.Cursor) })
		// A reminder that changed groups between two scans was met twice.
		first = slices.CompactFunc(first, func(a, b statestore.Listed) bool { return a.Cursor == b.Cursor })
		first = first[:min(len(first), s.Limit)]
	}

	records.Release()
	rows := make([]query.Row, len(first))
	for i, l := range first {
		rows[i] = query.Row{ID: l.ID, Shard: r.shard.Number}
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

// try asks the state machine why an order would skip a reminder, if it would, so
// that a preview cannot disagree with the real thing.
func (r reading) try(o query.Order, record *delivery.Record) (skipped string) {
	if record == nil {
		return delivery.SkipAbsent
	}
	_, fx := delivery.Step(*record, o.Input(), r.Config.Destinations.PolicyFor(record.Destination), contract.At(r.Now))
	return fx.Skipped
}

// skipsState returns why an order skips every reminder in a state, if it does. It
// tries the most willing reminder there could be.
func skipsState(o query.Order, state delivery.State) string {
	_, fx := delivery.Step(delivery.Record{State: state}, o.Input(), &delivery.Policy{}, 1)
	return fx.Skipped
}

func (r reading) preview(request query.Request) (*query.Preview, error) {
	p := &query.Preview{Skipped: map[string]int64{}}
	var oldest contract.Instant
	records := r.shard.Store.Reader()
	defer records.Release()
	consider := func(record *delivery.Record, err error) error {
		if err != nil {
			return err
		}
		switch skipped := r.try(request.Order, record); {
		case skipped == "":
			p.Matched++
			if record.Expires != 0 {
				oldest = min(cmp.Or(oldest, record.Expires), record.Expires)
			}
		case skipped != delivery.SkipAbsent:
			p.Skipped[skipped]++
		}
		p.OldestDeadline = oldest.Time()
		return nil
	}
	if request.ID != "" {
		return p, consider(records.Record(request.ID))
	}
	for _, g := range r.groups(request.Filter) {
		records.Release() // so that it is no older than the group's list
		var err error
		if skipped := skipsState(request.Order, g.State); skipped == "" {
			err = r.each(g, request.Filter, statestore.Cursor{}, func(l statestore.Listed) error { return consider(records.RecordAt(l.Seq)) })
		} else {
			var n int64
			n, err = r.countIn(g, request.Filter)
			if n > 0 {
				p.Skipped[skipped] += n
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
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
		case delivery.EntryReplay:
			return call
		}
	}
	return call
}
