package inspect

import (
	"io"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// stalls returns how long each lane's due work has stood still, where no limit explains that.
// It judges by what has moved and by what the store holds, so it needs no list of troubles.
func (v *View) stalls() (map[admission.Lane]time.Duration, error) {
	stalls, spentAt := map[admission.Lane]time.Duration{}, map[string]time.Time{}
	var succeededAt time.Time
	for _, state := range v.Lanes {
		succeededAt = latest(succeededAt, state.SucceededAt)
		for _, b := range state.Budgets {
			spentAt[b.Name] = latest(spentAt[b.Name], state.EndedAt)
		}
	}
	for lane, state := range v.Lanes {
		if since, patience := lastMoved(state, spentAt, succeededAt); !since.IsZero() && v.Now.Sub(since) > patience {
			stalls[lane] = v.Now.Sub(since)
		}
	}
	err := v.eachOverdue(func(lane admission.Lane, since time.Time) {
		if stood := v.Now.Sub(latest(since, v.Lanes[lane].BacklogAt)); stood > query.StallAfter {
			stalls[lane] = max(stalls[lane], stood)
		}
	})
	return stalls, err
}

// firstAnswer is how long a lane with no backlog may wait for any answer, since a receiver may just be slow.
const firstAnswer = 27 * time.Second

// lastMoved returns zero for a lane that has no calls to make or under way, or is paused. patience is
// how long its limits could keep it from moving again. succeededAt is of the latest call of any lane.
func lastMoved(state dispatch.LaneState, spentAt map[string]time.Time, succeededAt time.Time) (at time.Time, patience time.Duration) {
	if state.WaitingSince.IsZero() && state.InFlight > 0 {
		return latest(state.BusySince, state.EndedAt), max(firstAnswer, 2*state.AnswerTime)
	}
	if state.WaitingSince.IsZero() || state.HeldBy == delivery.Paused {
		return time.Time{}, 0
	}
	at, patience = latest(state.WaitingSince, state.EndedAt), max(query.StallAfter, 2*state.AnswerTime)
	if state.Queued {
		at = latest(at, succeededAt)
	}
	if state.HeldBy != delivery.RateBudgetUnavailable && (!state.Queued || state.HeldBy != delivery.NoReason) {
		return at, patience
	}
	var gap float64
	for _, b := range state.Budgets {
		// Other lanes may be getting its tokens, or other processors most of them.
		at, gap = latest(at, spentAt[b.Name]), max(gap, 1/max(b.Allowed, b.Rate/100))
	}
	return at, patience + time.Duration(min(2*gap, 1e9)*float64(time.Second))
}

// eachOverdue visits, for the lanes that the scheduler has no calls for, what should have moved on and since when.
func (v *View) eachOverdue(visit func(admission.Lane, time.Time)) error {
	report := func(s Shard, r *delivery.Record, since time.Time) {
		lane := admission.Lane{Destination: r.Destination, Region: s.Store.IndexedRegion(r.Region)}
		if v.Lanes[lane].WaitingSince.IsZero() {
			visit(lane, latest(since, s.ServingSince))
		}
	}
	for _, s := range v.Shards {
		if !s.hasServed() {
			continue
		}
		id, err := s.Store.OverdueTimer(contract.At(v.Now.Add(-query.StallAfter)))
		if err != nil {
			return err
		}
		if r, err := s.Store.Record(id); err != nil {
			return err
		} else if r != nil && r.WakeAt() != 0 {
			report(s, r, r.WakeAt().Time())
		}
	}
	return v.eachPendingGroup(func(s Shard, g statestore.Group) error {
		if !s.hasServed() || g.State != delivery.Eligible && g.State != delivery.Leased || !v.Lanes[laneOf(g)].WaitingSince.IsZero() {
			return nil
		}
		return s.Store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
			if v.Now.Sub(l.Changed.Time()) <= query.StallAfter {
				return io.EOF
			}
			switch r, err := s.Store.Record(l.ID); {
			case err != nil:
				return err
			case r != nil && r.State == delivery.Eligible:
				report(s, r, r.Changed.Time())
			case r != nil && r.State == delivery.Leased:
				// A new owner gives a lease its full length again.
				report(s, r, latest(r.Lease.Start.Time(), s.ServingSince).Add(r.Lease.Expires.Sub(r.Lease.Start)))
			}
			return io.EOF
		})
	})
}

// ticketLate returns for how many seconds a retry has been due without its ticket, if that is over
// StallAfter. Such a retry's timer is the end of router_grace, so it is among the next to fire.
func (r reading) ticketLate() (seconds float64, err error) {
	retries := func(g statestore.Group) bool { return g.State == delivery.Retryable || g.State == delivery.Ambiguous }
	if !r.shard.hasServed() || len(r.shard.Store.GroupsWhere(retries)) == 0 {
		return 0, nil
	}
	left, last := 64, contract.At(r.Now.Add(r.Config.Policy.RouterGrace-query.StallAfter))
	err = r.shard.Store.Timers(statestore.TimersFrom(contract.At(r.Now)), func(at statestore.Cursor, _ byte, id []byte) error {
		if left--; left < 0 || at.Time() > last {
			return io.EOF
		}
		record, err := r.shard.Store.Record(string(id))
		if record != nil && record.TicketLimit != 0 {
			if late := r.Now.Sub(latest(record.NextAttempt.Time(), r.shard.ServingSince)); late > query.StallAfter {
				seconds = late.Seconds()
				return io.EOF
			}
		}
		return err
	})
	return seconds, err
}

func (s Shard) hasServed() bool {
	return s.Store != nil && !s.ServingSince.IsZero() && (s.Phase == query.Serving || s.Phase == query.Draining)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
