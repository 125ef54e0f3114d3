package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
)

// ObserveCommit learns how far leases must run ahead.
func (s *Scheduler) ObserveCommit(took time.Duration) {
	s.commitTime += (min(took, time.Second) - s.commitTime) / 4
}

// ObservePrecheck learns how long a destination's prechecks take. It reports whether the
// answer still stands: one about a reminder or an endpoint that has changed since does not.
func (s *Scheduler) ObservePrecheck(job *Job, current *delivery.Record, took time.Duration) (stands bool) {
	r := job.lane.receiver
	r.precheckTime += (min(took, maxLead) - r.precheckTime) / 4
	return current != nil && current.State == delivery.Eligible && current.Hash == job.hash &&
		r.endpoint == job.Endpoint && !s.pauses.Cover(job.Lane)
}

// ObserveResult takes from a call's result what it says about the receiver.
func (s *Scheduler) ObserveResult(job *Job, result delivery.Result, now time.Time) {
	l, r := job.lane, job.lane.receiver
	switch result.Class {
	case delivery.ClassThrottled:
		l.throttle(result, now)
	case delivery.ClassTemporary, delivery.ClassUnknown:
		s.moveBreaker(r, result.Detail, func() { r.breaker.Failed(r.limits, now) })
	default:
		l.throttles = 0
		s.moveBreaker(r, result.Detail, r.breaker.Answered)
	}
}

// Trip opens a destination's breaker, because a reminder there has run out of attempts.
func (s *Scheduler) Trip(destination, detail string, now time.Time) {
	r := s.receiver(destination)
	s.moveBreaker(r, detail, func() { r.breaker.Trip(r.limits, now) })
}

// moveBreaker logs it if move opens or closes the breaker.
func (s *Scheduler) moveBreaker(r *receiver, detail string, move func()) {
	wasOpen := r.breaker.Open()
	move()
	if open := r.breaker.Open(); open && !wasOpen {
		s.log.Warn("destination degraded; probing it", "destination", r.name, "detail", detail)
	} else if wasOpen && !open {
		s.log.Info("destination recovered", "destination", r.name)
	}
}

func (l *lane) throttle(result delivery.Result, now time.Time) {
	r := l.receiver
	// Calls that were out together are throttled together; that is one round.
	if _, held := l.throttled(now); held == delivery.NoReason {
		l.throttles++
	}
	until := now.Add(min(r.policy.ThrottleWait(l.throttles, result.RetryAfter), r.limits.MaxHold))
	switch {
	case result.Reason == delivery.DestinationUnavailable, r.limits.ThrottleScope == admission.ScopeDestination:
		r.hold.Extend(until, result.Reason)
	case r.limits.ThrottleScope == admission.ScopeRegion:
		l.hold.Extend(until, result.Reason)
	}
}
