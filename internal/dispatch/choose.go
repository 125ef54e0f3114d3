package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
)

// Dispatch gives out the capacity that is free, most urgent reminder first, and
// passes each job to begin. What is held stays in its queue untouched. Dispatch
// returns when to call it again if nothing else happens first; zero is never.
func (s *Scheduler) Dispatch(now time.Time, room Room, begin func(*Job, time.Time)) (wake time.Time) {
	s.room = room
	s.Lead.planSpare(now)
	for r := s.alarms.pop(now); r != nil; r = s.alarms.pop(now) {
		s.rouse(r)
	}
	wake = s.serve(now, begin)
	s.capacity.pools.SetJammed(s.capacity.byPool[admission.Trust].Len() > 0, now)
	wake = delay.Earliest(wake, s.giveChances(now, begin), s.forgetIdle(now))
	return delay.Earliest(wake, s.alarms.next())
}

// serve looks at the receivers that have been roused, and then starts all that it can.
func (s *Scheduler) serve(now time.Time, begin func(*Job, time.Time)) (wake time.Time) {
	roused := s.roused
	s.roused = s.wereRoused[:0]
	for _, r := range roused {
		r.roused = false
		s.look(r, now)
	}
	s.wereRoused = roused
	// A lane's urgency only falls while it is in a line, so the first is right once it has
	// been looked at again and is still first.
	var best candidate
	for !s.room.Full() {
		l, again := s.lines.first(now)
		if l == nil {
			return again
		}
		if best.lane != nil && best.lane.receiver == l.receiver && l.line == s.lines.ready {
			if job := s.start(best, now); job != nil {
				begin(job, now)
			}
		}
		best = s.look(l.receiver, now)
	}
	return time.Time{}
}

// candidate is a lane's next work. It has no lane if that cannot start.
type candidate struct {
	lane   *lane
	source Source
	lookup bool
}

// look files each of a receiver's lanes by what it waits for, and returns what the receiver would start now.
func (s *Scheduler) look(r *receiver, now time.Time) (best candidate) {
	var again revisit
	waiting := false
	for _, l := range r.lanes {
		s.capacity.planAhead(l, &again, now)
		c := s.candidateOf(l, &again, now)
		waiting = waiting || len(l.calls) > 0
		if c.lane != nil && (best.lane == nil || s.before(l, best.lane)) {
			best = c
		}
	}
	if !waiting {
		r.breaker.NothingToScout(r.limits)
	}
	s.alarms.set(r, again.at)
	if again.onAnyChange {
		s.rouse(r)
	}
	return best
}

// before orders two lanes of one receiver.
func (s *Scheduler) before(l, other *lane) bool {
	r, fairer := l.receiver, 0
	switch {
	case r.breaker.Open():
		// The probe goes where it is likeliest to succeed.
		fairer = cmp.Or(trueFirst(!l.failing(), !other.failing()), cmp.Compare(l.lastOrder, other.lastOrder))
	case r.limits.Rate.PerSecond == 0 && s.limits.Rate.PerSecond == 0 && !l.urgency.front && !other.urgency.front:
		// Tokens that lanes share go to the nearest deadline. Without such a budget
		// only slots are scarce, and those are shared evenly.
		fairer = cmp.Compare(l.outstanding, other.outstanding)
	}
	return cmp.Or(fairer, l.urgency.compare(other.urgency)) < 0
}

// revisit is when a receiver needs another look.
type revisit struct {
	at time.Time
	// onAnyChange says that it holds its fair share of something, which grows as others give theirs up.
	onAnyChange bool
}

func (r *revisit) by(t time.Time) { r.at = delay.Earliest(r.at, t) }

func (s *Scheduler) candidateOf(l *lane, again *revisit, now time.Time) candidate {
	calls, call, blocked := l.firstUnexpired(s.room, again, now)
	lookups, lookup := l.dueLookups(again, now)
	if lookups != nil && calls != nil && l.receiver.endpoint != nil && !l.receiver.ready(false, again, now) {
		lookups = nil // their credential is not the calls'
	}
	l.progress.setWaiting(calls != nil, now)
	if calls != nil {
		l.progress.firm = call.Firm
	}
	if calls == nil && lookups == nil {
		l.setHeld(delivery.NoReason, now)
		s.lines.file(l, nil, urgency{})
		return candidate{}
	}
	reason, line := s.holdOn(l, lookups == nil, again, now)
	l.setHeld(reason, now)
	c, u := candidate{l, lookups, true}, urgency{at: lookup.Time, lastOrder: l.lastOrder}
	if lookups == nil {
		c, u = candidate{l, calls, false}, l.urgencyOf(call, again, now)
	}
	switch {
	case blocked && (lookups == nil || reason != delivery.NoReason):
		line = s.lines.forRoom
	case line == s.capacity.byPool[admission.Silent]:
		u = urgency{yields: true, lastOrder: l.lastOrder}
	case line == s.capacity.byPool[admission.Trust] && l.outstanding > 0:
		u.yields = true // one call each shows soonest which lanes answer
	}
	s.lines.file(l, line, u)
	if reason != delivery.NoReason || line != s.lines.ready {
		return candidate{}
	}
	return c
}

// yieldFor is how long a lane whose calls keep failing lets others go first, after each.
const yieldFor = time.Second

func (l *lane) urgencyOf(call Head, again *revisit, now time.Time) urgency {
	u := urgency{front: call.Front, at: call.Time, lastOrder: l.lastOrder}
	// The end of max_age is nobody's deadline. Lanes that have only that take
	// turns, or a flood in one would hold the others until it had drained.
	if !call.Firm {
		u.at = max(u.at, l.servedAt.Add(l.receiver.policy.MaxAge))
	}
	if until := l.servedAt.Add(yieldFor); l.failing() && contract.At(now) < until {
		u.yields = true
		again.by(delay.Alarm(until.Time(), now))
	}
	return u
}

// firstUnexpired ends the reminders whose time has run out in a lane's queue, held
// or not, and returns the source with the next one. blocked says that this
// transaction has had its fill of reminders that cannot go.
func (l *lane) firstUnexpired(room Room, again *revisit, now time.Time) (source Source, head Head, blocked bool) {
	for source, head = l.calls.first(); source != nil; source, head = l.calls.first() {
		if head.Expires > contract.At(now) {
			again.by(delay.Alarm(head.Expires.Time(), now))
			return source, head, !room.CanPass() && source.MayPass()
		}
		if !room.CanPass() {
			return source, head, true
		}
		head.expiring.Expire(now)
	}
	return nil, head, false
}

// holdOn returns why a lane cannot start anything now, or NoReason, and the line in which it
// waits for that. The breaker holds calls only: a lookup may be all that there is to send.
func (s *Scheduler) holdOn(l *lane, call bool, again *revisit, now time.Time) (delivery.Reason, *line) {
	r := l.receiver
	if s.pauses.Cover(l.Lane) {
		return delivery.Paused, nil
	}
	if r.endpoint == nil || call && r.policy.Switch != delivery.On {
		return delivery.DestinationUnavailable, nil
	}
	heldUntil := l.heldUntil()
	if now.Before(heldUntil) {
		l.standing.StartSmall()
		again.by(heldUntil)
		return delivery.RateLimited, nil
	}
	if until := r.breaker.HeldUntil(r.limits); call && now.Before(until) {
		again.by(until)
		return delivery.DestinationUnavailable, nil
	}
	if !r.ready(call, again, now) {
		return delivery.DestinationUnavailable, nil
	}
	if most, grows := admission.Ramp(heldUntil, now); most > 0 && l.outstanding >= most {
		again.by(grows)
		return delivery.RateLimited, nil
	}
	if at := s.meter.Await(r.budget, min(s.Lead.length()+r.precheckTime, s.Lead.longest()), now); !at.IsZero() {
		again.by(at)
		return delivery.RateBudgetUnavailable, nil
	}
	if !s.meter.Await(l.region.budget, s.Lead.length(), now).IsZero() {
		return delivery.RateBudgetUnavailable, l.region.line
	}
	if has, line := s.capacity.hasSlot(l, call, again, now); !has {
		return delivery.ConcurrencyLimit, line
	}
	if !s.meter.Await(s.budget, s.Lead.length(), now).IsZero() {
		return delivery.RateBudgetUnavailable, s.lines.ready
	}
	return delivery.NoReason, s.lines.ready
}

// newLine returns a line that is open while a condition holds and the top-level rate has a token.
func (s *Scheduler) newLine(holds func(now time.Time) (bool, time.Time)) *line {
	l := &line{open: func(now time.Time) (bool, time.Time) {
		open, again := holds(now)
		if open {
			again = s.meter.Await(s.budget, s.Lead.length(), now)
		}
		return open && again.IsZero(), again
	}}
	s.lines.all = append(s.lines.all, l)
	return l
}

func (s *Scheduler) makeLines() {
	s.lines.ready = s.newLine(func(time.Time) (bool, time.Time) { return true, time.Time{} })
	for pool := range admission.PoolCount {
		s.capacity.byPool[pool] = s.newLine(func(now time.Time) (bool, time.Time) {
			return s.capacity.free() > s.capacity.reserve() && s.capacity.pools.HasRoom(pool, s.Lead.spare, now), time.Time{}
		})
	}
	s.lines.forRoom = &line{open: func(time.Time) (bool, time.Time) { return s.room.CanPass(), time.Time{} }}
	s.lines.all = append(s.lines.all, s.lines.forRoom)
}
