package ledger

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// timers wakes the reminders that wait for a time.
type timers struct {
	shard *Shard
	due   window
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
	for left := room.allowance(); left > 0 && !room.Full(); left-- {
		head := t.due.head()
		if head == nil {
			break
		}
		if head.Time() > contract.At(now) {
			return delay.Alarm(head.Time().Time(), now)
		}
		if r := t.due.pop(); r != nil {
			room.maintenance++
			s.transition(s.cancels.apply(r, now), delivery.Wake{}, now)
		}
		if left == 1 {
			return now
		}
	}
	return time.Time{}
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
