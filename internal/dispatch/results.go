package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
)

// ObservePrecheck learns how long a destination's prechecks take. It reports whether the
// answer still stands: one about a reminder or an endpoint that has changed since does not.
func (s *Scheduler) ObservePrecheck(job *Job, current *delivery.Record, took time.Duration) (stands bool) {
	r := job.lane.receiver
	r.precheckTime += (min(took, s.limits.StartWindow/4) - r.precheckTime) / 4
	return current != nil && current.State == delivery.Eligible && current.Hash == job.hash &&
		r.endpoint == job.Endpoint && !s.pauses.Cover(admission.Lane{Destination: current.Destination, Region: current.Region})
}

// ObserveInquiry learns from a precheck or a lookup that ends its job. Those may go to
// another server, so an answer does not make up for calls that time out.
func (s *Scheduler) ObserveInquiry(report Report, now time.Time) {
	job := report.Job
	job.hung = report.Answer.Finding == delivery.NoAnswer && report.Took > time.Second
	if job.hung || job.lane.standing.Timeouts == 0 {
		s.capacity.observeWait(job, report.Took, now)
	}
	switch {
	case job.Kind == Lookup:
		job.lane.lookupsHang = job.hung
	case report.Answer.Finding == delivery.NoAnswer:
		job.lane.failed(job)
		job.lane.progress.fail(&job.lane.progress.failedPrechecks, report.Answer.Detail, report.Took, now)
	default:
		job.lane.succeeded(job.way)
		job.lane.progress.endedAt, job.lane.progress.failedPrechecks = now, 0
	}
}

// ObserveResult takes from a call's result what it says about the receiver.
//
// A failure says nothing of the receiver if a later call has succeeded meanwhile.
func (s *Scheduler) ObserveResult(job *Job, result delivery.Result, now time.Time) {
	l, r := job.lane, job.lane.receiver
	l.progress.observe(result, now)
	l.observeSpeed(result.Duration, now)
	job.hung = result.Duration >= r.policy.Timeout*9/10
	if s.capacity.observeWait(job, result.Duration, now); !job.hung {
		l.lastAnswered = max(l.lastAnswered, job.Order)
	}
	failed := r.breaker.Failed
	switch {
	case result.Renewed:
		return
	case result.Class == delivery.ClassThrottled && result.Reason != delivery.DestinationUnavailable:
		s.throttle(job, result.RetryAfter, now)
		return
	case result.Class == delivery.ClassThrottled:
		failed = r.breaker.Refused
	case result.Class != delivery.ClassTemporary && result.Class != delivery.ClassUnknown:
		if r.breaker.Open() {
			l.retryFront()
		}
		l.succeeded(job.way)
		l.throttles, r.lastSucceeded = 0, max(r.lastSucceeded, job.Order)
		s.moveBreaker(r, result.Detail, now, func() { r.breaker.Answered(now) })
		return
	}
	l.failed(job)
	if job.Order > r.lastSucceeded {
		s.moveBreaker(r, result.Detail, now, func() { failed(r.limits, now) })
	}
}

// Trip opens a destination's breaker, because a reminder there has run out of attempts.
func (s *Scheduler) Trip(destination, detail string, now time.Time) {
	r := s.receiver(destination)
	s.moveBreaker(r, detail, now, func() { r.breaker.Trip(r.limits, now) })
}

// moveBreaker logs it if move opens or closes the breaker, and has the other processors told.
func (s *Scheduler) moveBreaker(r *receiver, detail string, now time.Time, move func()) {
	wasOpen := r.breaker.Open()
	move()
	open := r.breaker.Open()
	if open && !wasOpen {
		s.log.Warn("destination degraded; probing it", "destination", r.name, "detail", detail)
	} else if wasOpen && !open {
		s.log.Info("destination recovered", "destination", r.name)
	}
	if open || wasOpen {
		r.breakerNewsUntil = now.Add(admission.LoanTerm)
		s.Peers.spread(r)
	}
}
