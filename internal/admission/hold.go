package admission

import (
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// Hold keeps calls back for a while, after a 429 or a 401. One goroutine may
// extend it while others read it, so leases that are already out are held too.
type Hold struct{ current atomic.Pointer[hold] }

type hold struct {
	until  time.Time
	reason delivery.Reason
}

// Extend makes the hold last until at least until.
func (h *Hold) Extend(until time.Time, reason delivery.Reason) {
	if old := h.current.Load(); old == nil || until.After(old.until) {
		h.current.Store(&hold{until, reason})
	}
}

// At returns the hold's end and reason, or NoReason if it is not in force.
func (h *Hold) At(now time.Time) (time.Time, delivery.Reason) {
	if c := h.current.Load(); c != nil && now.Before(c.until) {
		return c.until, c.reason
	}
	return time.Time{}, delivery.NoReason
}
