package ledger

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// timers wakes the reminders that wait for a time.
type timers struct {
	shard *Shard
	due   window
	// express is at work while behind says that the last Tick left timers that were due.
	express express
	behind  bool
	// orphans is sorted by expiry.
	orphans []orphan
}

// orphan is a lease found in the ledger at takeover.
type orphan struct {
	id     string
	token  uint64
	expiry time.Time
}

// newTimers gives each lease its full length again on this process's monotonic
// clock, since the wall clock that dated it was another machine's.
func newTimers(s *Shard, leases []*delivery.Record, now time.Time) timers {
	t := timers{shard: s, due: window{shard: s, index: statestore.Queue{Kind: statestore.Timers}}}
	for _, r := range leases {
		t.orphans = append(t.orphans, orphan{r.ID, r.Lease.Token, now.Add(r.Lease.Expires.Sub(r.Lease.Start))})
	}
	slices.SortStableFunc(t.orphans, func(a, b orphan) int { return a.expiry.Compare(b.expiry) })
	return t
}

func (t *timers) fire(now time.Time) (wake time.Time) {
	s, room := t.shard, &t.shard.shared.Room
	left := room.allowance()
	if left == 0 {
		return wake
	}
	if t.behind {
		before := room.maintenance
		t.express.run(t, left, now)
		// The first in line always moves too.
		left = max(left-(room.maintenance-before), 1)
	}
	t.behind = false
	for ; s.phase == query.Serving; left-- {
		head := t.due.head()
		switch {
		case head == nil:
			return wake
		case head.Time() > contract.At(now):
			return delay.Alarm(head.Time().Time(), now)
		case left == 0 || !room.takes(forMaintenance):
			if t.behind = true; t.express.next.Compare(head.Cursor) < 0 {
				t.express = express{next: head.Cursor}
			}
			return now
		}
		t.wake(t.due.pop(), now)
	}
	return wake
}

// wake takes nil for an entry that was stale.
func (t *timers) wake(r *delivery.Record, now time.Time) {
	if r != nil {
		t.shard.shared.Room.maintenance++
		t.shard.wake(r, now)
	}
}

// wake tells a reminder that a time has come, unless it is held.
func (s *Shard) wake(r *delivery.Record, now time.Time) {
	if !s.Ahead.holds(r, now) {
		s.transition(s.cancels.apply(r, now), delivery.Wake{Paused: s.Orders.holds(r.Destination, r.Region)}, now)
	}
}

func (t *timers) expireOrphans(now time.Time) (wake time.Time) {
	s := t.shard
	for ; len(t.orphans) > 0; t.orphans = t.orphans[1:] {
		o := t.orphans[0]
		if now.Before(o.expiry) {
			return o.expiry
		}
		r, fx := s.Update(o.id, delivery.LeaseRanOut(o.token, s.shared.Rand.Float64()), now)
		if fx.Changed {
			s.outbox.LeaseExpired(r.Destination)
		}
	}
	return time.Time{}
}
