// Package admission decides when a call may start: rate budgets and their loans,
// slots and how they are earned, holds and the breaker. It has no clock of its own.
package admission

import "time"

// Rate is a fleet-wide budget. The zero Rate is no limit.
type Rate struct {
	PerSecond float64
	// Burst is at least 1 whenever PerSecond is set.
	Burst float64
}

// defaultBurst is how much of a rate may be spent at once.
const defaultBurst = 100 * time.Millisecond

// RateOf returns a limit with the default burst.
func RateOf(perSecond float64) Rate {
	return Rate{PerSecond: perSecond, Burst: max(1, perSecond/float64(time.Second/defaultBurst))}
}

// Scope is what a 429 holds back besides its own reminder.
type Scope uint8

// The throttle_scope settings.
const (
	ScopeRegion Scope = iota
	ScopeDestination
	ScopeReminder
)

// Limits is the part of a destination's configuration that admits calls.
type Limits struct {
	Rate Rate
	// Concurrency is per processor. Zero means a fair share.
	Concurrency   int
	ThrottleScope Scope
	// MaxHold bounds how long one throttled reply holds other reminders.
	MaxHold time.Duration
	// BreakerFailures consecutive failures open the breaker; zero turns it off.
	BreakerFailures int
	BreakerProbe    time.Duration
}
