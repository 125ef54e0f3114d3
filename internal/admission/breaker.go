package admission

import (
	"cmp"
	"time"
)

const (
	// MaxScouts is how many calls may look for a reminder that works, before a run of
	// failures is put down to the destination.
	MaxScouts = 8
	// refusalsToOpen is for a breaker that is off, since calling on with a bad credential
	// can lock an account.
	refusalsToOpen = 20
	// A success, when failures have lately outnumbered those by suspectAfter, suggests that most
	// reminders are at fault. For the next patientFor successes the breaker then takes patience times
	// as many failures to open, unless none has come for patientProbes.
	suspectAfter, patientFor = 5, 10
	patience, patientProbes  = 50, 6
	// If it opens all the same, most probes fail whether the destination is back or not. So the
	// time between them is halved so many times.
	suspectHalvings = 2
)

// Breaker holds a destination that keeps failing, and lets one call through at
// intervals to see whether it is back.
//
// The fault may lie with the reminders instead. So when it opens, a few scouts go first,
// at intervals that double up to the probe's. The scheduler takes them, and the probes, from
// other places in the queue.
type Breaker struct {
	failures, scouts int
	// excess is by how many the failures had outnumbered the successes at the last of those,
	// and patient counts down from patientFor.
	excess, patient int
	open            bool
	// lastCall is what the next scout or probe is timed from. hastened lets that go at once.
	lastCall time.Time
	hastened bool
	// OpenedAt and AnsweredAt are the latest times at which that happened, or zero.
	OpenedAt, AnsweredAt time.Time
}

// Open reports whether the destination is degraded.
func (b *Breaker) Open() bool { return b.open }

// Answered closes the breaker: the receiver gave a clear answer.
func (b *Breaker) Answered(now time.Time) {
	excess, patient := b.excess+b.failures, max(b.patient-1, 0)
	if excess >= suspectAfter {
		excess, patient = 0, patientFor
	}
	*b = Breaker{OpenedAt: b.OpenedAt, AnsweredAt: now, excess: max(excess-1, 0), patient: patient}
}

func (b *Breaker) tolerates(l Limits, failures int, now time.Time) bool {
	if b.patient > 0 && now.Sub(b.AnsweredAt) < patientProbes*l.BreakerProbe {
		failures *= patience
	}
	return b.failures < failures
}

// Failed counts a temporary or unknown result.
func (b *Breaker) Failed(l Limits, now time.Time) {
	b.failures++
	if l.BreakerFailures > 0 && !b.tolerates(l, l.BreakerFailures, now) {
		b.Trip(l, now)
	}
}

// Refused counts a 401. One is enough if no call has shown that the credential works.
func (b *Breaker) Refused(l Limits, now time.Time) {
	b.failures++
	if b.AnsweredAt.IsZero() || !b.tolerates(l, cmp.Or(l.BreakerFailures, refusalsToOpen), now) {
		b.Trip(l, now)
	}
}

// Trip opens the breaker, whatever its count.
func (b *Breaker) Trip(l Limits, now time.Time) {
	if !b.open {
		b.open, b.OpenedAt, b.lastCall = true, now, now
		b.scouts = min(cmp.Or(l.BreakerFailures, refusalsToOpen)/2, MaxScouts)
	}
}

// Warn says that another processor's breaker opened at a time. Unless there has been an answer
// since, one failure now opens this one. It reports whether that is news.
func (b *Breaker) Warn(l Limits, opened time.Time) bool {
	if b.open || b.AnsweredAt.After(opened) || b.failures >= l.BreakerFailures-1 {
		return false
	}
	b.failures = l.BreakerFailures - 1
	return true
}

// Hasten says that another processor had an answer at a time. Unless a call has gone from here
// since, the next probe need not wait. It reports whether that is news.
func (b *Breaker) Hasten(answered time.Time) bool {
	if !b.open || b.hastened || !b.lastCall.Before(answered) {
		return false
	}
	b.hastened = true
	return true
}

// NothingToScout says that no reminder is waiting. The scouts are kept for those that come next
// only if the destination was answering just before, since its trouble may then be as brief.
func (b *Breaker) NothingToScout(l Limits) {
	if b.scouts > 0 && b.OpenedAt.Sub(b.AnsweredAt) > l.BreakerProbe {
		b.scouts = 0
	}
}

// HeldUntil returns when the next call may go; the zero time if it need not wait.
func (b *Breaker) HeldUntil(l Limits) time.Time {
	if !b.open || b.hastened {
		return time.Time{}
	}
	halvings := b.scouts
	if b.patient > 0 {
		halvings = max(halvings, suspectHalvings)
	}
	return b.lastCall.Add(l.BreakerProbe >> halvings)
}

// Admit notes that a call goes now. While the breaker is open, that is a scout or a probe.
func (b *Breaker) Admit(now time.Time) {
	if b.open {
		b.scouts, b.lastCall, b.hastened = max(b.scouts-1, 0), now, false
	}
}
