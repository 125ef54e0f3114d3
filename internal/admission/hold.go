package admission

import (
	"sync/atomic"
	"time"
)

// Hold keeps calls back for a while, after a 429. One goroutine may extend it
// while others read it, so leases that are already out are held too.
type Hold struct{ until atomic.Pointer[time.Time] }

// Extend makes the hold last until at least until.
func (h *Hold) Extend(until time.Time) {
	if until.After(h.Until()) {
		h.until.Store(&until)
	}
}

// Until returns when the latest hold ends or ended, or zero if there has been none.
func (h *Hold) Until() time.Time {
	if until := h.until.Load(); until != nil {
		return *until
	}
	return time.Time{}
}
