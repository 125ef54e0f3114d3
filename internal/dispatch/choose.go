package dispatch

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
)

// Dispatch gives out the capacity that is free, most urgent reminder first, and
// passes each job to begin. What is held stays in its queue untouched. Dispatch
// returns when to call it again if nothing else happens first; zero is never.
func (s *Scheduler) Dispatch(now time.Time, room Room, begin func(*Job, time.Time)) (wake time.Time) {
	var waiting candidates
	s.active = slices.DeleteFunc(s.active, func(r *receiver) bool {
		idle := now.Before(r.idleUntil)
		if r.outstanding > 0 || !idle {
			s.planAhead(r, now)
		}
		if idle {
			wake = delay.Earliest(wake, r.idleUntil)
			return false
		}
		r.active = r.hasWork()
		if r.active {
			waiting = append(waiting, candidate{receiver: r})
		}
		return !r.active
	})
	// A candidate's urgency only falls, so the top one is right once it has been
	// renewed and is still on top.
	for len(waiting) > 0 && !room.Full() {
		best, again := s.bestOf(waiting[0].receiver, room, now)
		if best.source == nil {
			wake = delay.Earliest(wake, again)
			heap.Pop(&waiting)
			continue
		}
		waiting[0] = best
		heap.Fix(&waiting, 0)
		if waiting[0].receiver != best.receiver {
			continue
		}
		if work, ok := best.source.Take(now); ok {
			begin(s.grant(best, work, now), now)
		}
	}
	return wake
}

// bestOf returns what a receiver would start now. If that has no source, it says
// when to look again.
func (s *Scheduler) bestOf(r *receiver, room Room, now time.Time) (best candidate, _ time.Time) {
	// Tokens that lanes share go to the nearest deadline. Without such a budget
	// only slots are scarce, and those are shared evenly.
	sharesTokens := r.limits.Rate.PerSecond > 0 || s.limits.Rate.PerSecond > 0
	var again revisit
	for _, l := range r.lanes {
		c := s.candidateOf(l, room, &again, now)
		if c.source == nil {
			continue
		}
		fairer := 0
		if best.source != nil && !sharesTokens && !c.front && !best.front {
			fairer = cmp.Compare(l.outstanding, best.lane.outstanding)
		}
		if best.source == nil || cmp.Or(fairer, c.compare(best)) < 0 {
			best = c
		}
	}
	if best.source == nil && !again.onAnyChange {
		r.idleUntil = again.at
	}
	return best, again.at
}

// revisit is when a receiver needs another look.
type revisit struct {
	at time.Time
	// onAnyChange says that it also waits for room that others may free.
	onAnyChange bool
}

func (r *revisit) by(t time.Time) { r.at = delay.Earliest(r.at, t) }

func (s *Scheduler) candidateOf(l *lane, room Room, again *revisit, now time.Time) candidate {
	calls, call, blocked := l.firstUnexpired(room, again, now)
	lookups, lookup := l.lookups.first()
	if lookups != nil && lookup.Time > contract.At(now) {
		again.by(delay.Alarm(lookup.Time.Time(), now))
		lookups = nil
	}
	reason := delivery.NoReason
	if calls != nil || lookups != nil {
		reason = s.holdOn(l, lookups == nil, again, now)
	}
	l.setHeld(reason, now)
	c := candidate{receiver: l.receiver, lane: l, lastOrder: l.lastOrder}
	switch {
	case reason != delivery.NoReason:
	case lookups != nil:
		c.source, c.lookup, c.at = lookups, true, lookup.Time
	case calls != nil && !blocked:
		c.source, c.at, c.front = calls, call.Time, call.Front
		// The end of max_age is nobody's deadline. Lanes that have only that take
		// turns, or a flood in one would hold the others until it had drained.
		if !call.Firm {
			c.at = max(c.at, l.servedAt.Add(l.receiver.policy.MaxAge))
		}
	}
	return c
}

// firstUnexpired ends the reminders whose time has run out in a lane's queue, held
// or not, and returns the source with the next one. blocked says that this
// transaction has had its fill of reminders that cannot go.
func (l *lane) firstUnexpired(room Room, again *revisit, now time.Time) (source Source, head Head, blocked bool) {
	for source, head = l.calls.first(); source != nil; source, head = l.calls.first() {
		if head.Time > contract.At(now) {
			again.by(delay.Alarm(head.Time.Time(), now))
			blocked = l.receiver.policy.Ordered && !room.CanPass()
			break
		}
		if !room.CanPass() {
			blocked = true
			break
		}
		source.Expire(now)
	}
	again.onAnyChange = again.onAnyChange || blocked
	return source, head, blocked
}

// holdOn returns why a lane cannot start anything now, or NoReason. The breaker
// holds calls only: a lookup may be all that there is to send.
func (s *Scheduler) holdOn(l *lane, call bool, again *revisit, now time.Time) delivery.Reason {
	r := l.receiver
	if s.pauses.Cover(l.Lane) {
		return delivery.Paused
	}
	if r.endpoint == nil {
		return delivery.DestinationUnavailable
	}
	if until, reason := l.throttled(now); reason != delivery.NoReason {
		again.by(until)
		return reason
	}
	if until := r.breaker.HeldUntil(); call && now.Before(until) {
		again.by(until)
		return delivery.DestinationUnavailable
	}
	if early := s.meter.Next(l.budgets, now) - min(s.lead()+r.precheckTime, 2*maxLead); early > 0 {
		again.by(now.Add(early))
		return delivery.RateBudgetUnavailable
	}
	if !s.hasSlot(l) {
		again.onAnyChange = true
		return delivery.ConcurrencyLimit
	}
	return delivery.NoReason
}

// candidate is a receiver's most urgent work that could start. One without a
// source has not been looked at yet.
type candidate struct {
	receiver      *receiver
	lane          *lane
	source        Source
	lookup, front bool
	at            contract.Instant
	lastOrder     uint64
}

func (c candidate) compare(o candidate) int {
	return cmp.Or(trueFirst(c.source == nil, o.source == nil), trueFirst(c.front, o.front),
		cmp.Compare(c.at, o.at), cmp.Compare(c.lastOrder, o.lastOrder))
}

// candidates is a heap, most urgent first.
type candidates []candidate

func (h candidates) Len() int           { return len(h) }
func (h candidates) Less(i, j int) bool { return h[i].compare(h[j]) < 0 }
func (h candidates) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *candidates) Push(c any)        { *h = append(*h, c.(candidate)) }

func (h *candidates) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
