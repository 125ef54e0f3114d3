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
)

// Breaker holds a destination that keeps failing, and lets one call through at
// intervals to see whether it is back.
//
// The fault may lie with the reminders instead. So when it opens, a few scouts go at
// once, which the scheduler takes from other places in the queue, as it does the probes.
type Breaker struct {
	failures, scouts int
	open             bool
	nextProbe        time.Time
	// OpenedAt and AnsweredAt are the latest times at which that happened, or zero.
	OpenedAt, AnsweredAt time.Time
}

// Open reports whether the destination is degraded.
func (b *Breaker) Open() bool { return b.open }

// Answered closes the breaker: the receiver gave a clear answer.
func (b *Breaker) Answered(now time.Time) { *b = Breaker{OpenedAt: b.OpenedAt, AnsweredAt: now} }

// Failed counts a temporary or unknown result.
func (b *Breaker) Failed(l Limits, now time.Time) {
	b.failures++
	if l.BreakerFailures > 0 && b.failures >= l.BreakerFailures {
		b.Trip(l, now)
	}
}

// Refused counts a 401. One is enough if no call has shown that the credential works.
func (b *Breaker) Refused(l Limits, now time.Time) {
	b.failures++
	if b.AnsweredAt.IsZero() || b.failures >= cmp.Or(l.BreakerFailures, refusalsToOpen) {
		b.Trip(l, now)
	}
}

// Trip opens the breaker, whatever its count.
func (b *Breaker) Trip(l Limits, now time.Time) {
	if !b.open {
		b.open, b.OpenedAt, b.nextProbe = true, now, now.Add(l.BreakerProbe)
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
func (b *Breaker) Hasten(l Limits, answered time.Time) bool {
	if !b.open || !b.nextProbe.Add(-l.BreakerProbe).Before(answered) || !b.nextProbe.After(answered) {
		return false
	}
	b.nextProbe = answered
	return true
}

// NothingToScout says that no reminder is waiting.
func (b *Breaker) NothingToScout() { b.scouts = 0 }

// HeldUntil returns when the next call may go; the zero time if it need not wait.
func (b *Breaker) HeldUntil() time.Time {
	if b.scouts > 0 {
		return time.Time{}
	}
	return b.nextProbe
}

// Admit notes that a call goes now. While the breaker is open, that is a scout or a probe.
func (b *Breaker) Admit(l Limits, now time.Time) {
	if b.open {
		b.scouts, b.nextProbe = max(b.scouts-1, 0), now.Add(l.BreakerProbe)
	}
}
