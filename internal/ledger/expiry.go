package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// A queue of calls has replays first, then the rest by deadline, and then blocked reminders by
// their turn. So the next to expire is not always its head.

// sweepEvery spaces the reads of all of a queue's blocked reminders.
const sweepEvery = 5 * time.Second

// expires returns when Expire is next needed.
func (q *queue) expires(head *statestore.Entry) contract.Instant {
	if q.switchedOff() {
		return 0
	}
	at := head.Time()
	if next := q.behindReplays(head); next != nil {
		at = min(at, next.Time())
	}
	if q.sweepAt != 0 {
		at = min(at, q.sweepAt)
	}
	return at
}

// switchedOff reports whether each entry is to end now, since the destination takes no call.
func (q *queue) switchedOff() bool {
	return !q.name.Lookups && q.shard.shared.Destinations.PolicyFor(q.index.Destination).SwitchAt(q.shard.level) != delivery.On
}

// behindReplays returns the first entry that is no replay, if the head is one.
func (q *queue) behindReplays(head *statestore.Entry) *statestore.Entry {
	if !head.Front() || q.name.Lookups {
		q.behind = nil
		return nil
	}
	if q.behind == nil {
		q.behind = &window{shard: q.shard, index: q.index, bound: statestore.FirstBehindFront}
	}
	return q.behind.head()
}

func (q *queue) Expire(now time.Time) {
	head, at := q.head(), contract.At(now)
	switch next := q.behindReplays(head); {
	case head.Time() <= at:
		q.expire(q.pop(), now)
	case next != nil && next.Time() <= at:
		q.expire(q.behind.pop(), now)
	case q.switchedOff():
		q.endUncalled(q.pop(), now)
	default:
		q.sweep(now)
	}
}

// endUncalled offers the reminder again if its destination, which another goroutine changes, is back on by now.
func (q *queue) endUncalled(r *delivery.Record, now time.Time) {
	s := q.shard
	if r == nil {
		return
	}
	s.shared.Room.pass(func() {
		if !s.Ahead.holds(r, now) {
			if after, fx := s.transition(s.cancels.apply(r, now), delivery.Wake{}, now); !fx.Changed {
				s.enqueue(after)
			}
		}
	})
}

func (q *queue) expire(r *delivery.Record, now time.Time) {
	if r != nil {
		q.shard.shared.Room.pass(func() { q.shard.wake(r, now) })
	}
}

// sweepBy has the blocked reminders swept once one of them has expired.
func (q *queue) sweepBy(expires contract.Instant) {
	if expires != 0 && (q.sweepAt == 0 || expires < q.sweepAt) {
		q.sweepAt = max(expires, q.sweptAt.Add(sweepEvery))
	}
}

func (q *queue) sweep(now time.Time) {
	s, at := q.shard, contract.At(now)
	q.sweepAt, q.sweptAt = 0, at
	blocked := window{shard: s, index: q.index, bound: statestore.FirstBlocked}
	for blocked.head() != nil && !q.closed {
		switch r := blocked.pop(); {
		case r == nil || r.Expires == 0:
		case r.Expires > at || s.jobs[r.ID] != nil:
			q.sweepBy(r.Expires)
		case s.shared.Room.CanPass():
			q.expire(r, now)
		default:
			q.sweepAt = at
			return
		}
	}
}
