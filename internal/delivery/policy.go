package delivery

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/wire"
)

// OnUnknown is what to do when a call may or may not have taken effect.
type OnUnknown uint8

// The on_unknown settings.
const (
	UnknownReview OnUnknown = iota
	UnknownLookup
	UnknownResend
)

// Switch says whether a destination takes calls. Only a managed one can be other than on.
type Switch uint8

// The positions.
const (
	On Switch = iota
	Disabled
	Deleted
)

// Policy is the part of a destination's configuration that decides a
// reminder's fate.
type Policy struct {
	Switch Switch
	// Since, unless it is zero, is when the name became this destination's. An older reminder was for another.
	Since       contract.Instant
	MaxAttempts int
	Backoff     delay.Backoff
	// MaxAge is the deadline of a reminder without one. Zero means none.
	MaxAge      time.Duration
	Tiers       delay.Tiers
	RouterGrace time.Duration
	// Timeout covers one whole call.
	Timeout time.Duration

	OnUnknown    OnUnknown
	LookupSettle time.Duration
	MaxLookups   int

	// Block is on_exhausted: block. Probe is the breaker's probe interval,
	// which also paces a blocked reminder.
	Block bool
	Probe time.Duration
	// Ordered allows one call at a time per key, in input order.
	Ordered bool
	// Window is nil if calls may start at any time.
	Window *Window

	// AnswerRepeats is on_duplicate: answer.
	AnswerRepeats bool
}

// SwitchAt is On at a format level that cannot store how a reminder would end otherwise. The scheduler still holds its calls.
func (p *Policy) SwitchAt(level wire.Level) Switch {
	if level < wire.Level2 {
		return On
	}
	return p.Switch
}
