package managed

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
)

// Sign is what calls to one edition of a destination have shown, and its record does not yet.
type Sign struct {
	Name    string
	Edition int64
	// Delivered is when the last call that was accepted ended.
	Delivered contract.Instant
	// The calls since then have failed from FirstFailure to LastFailure, if those are set. Detail is the last one's.
	FirstFailure, LastFailure contract.Instant
	Detail                    string
	// Disables is the detail of a call on which disable_when held, or empty.
	Disables string
}

// Step is what a sign calls for.
type Step uint8

// The steps.
const (
	// Settle forgets the sign, and Wait keeps it.
	Settle Step = iota
	Wait
	// These set and clear FailingSince.
	MarkFailing
	MarkWorking
	// These switch the destination off, by the setting of that name.
	DisableWhen
	DisableAfter
)

// grace keeps a failure that the next retry mends out of the topic.
const grace = time.Minute

// Next returns the step for a destination as it is now. disableAfter is zero for never.
func (s Sign) Next(m *destination.Managed, disableAfter time.Duration, now time.Time) Step {
	patience := grace
	if disableAfter > 0 {
		patience = min(grace, disableAfter/10)
	}
	switch {
	case m == nil || m.Switch != delivery.On || m.Edition != s.Edition:
		return Settle
	case s.Disables != "":
		return DisableWhen
	case m.FailingSince != 0 && s.Delivered >= m.FailingSince:
		return MarkWorking
	case s.FirstFailure == 0:
		return Settle
	case m.FailingSince == 0 && contract.At(now) < s.FirstFailure.Add(patience):
		return Wait
	case m.FailingSince == 0:
		return MarkFailing
	case disableAfter > 0 && s.LastFailure >= m.FailingSince.Add(disableAfter):
		return DisableAfter
	}
	return Settle
}
