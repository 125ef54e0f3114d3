package dispatch

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// The invariants of a scheduler, by name.
const (
	// SlotsAddUp: every job is counted once, from its grant until it is Done.
	SlotsAddUp = "slots add up"
	// NoOversleeping: whatever lets a receiver's work start must rouse it. Only the lead
	// may grow unnoticed.
	NoOversleeping = "no oversleeping"
)

// Check returns the first invariant that does not hold, by name and then in detail.
// jobs is the number that are out.
func (s *Scheduler) Check(jobs int, now time.Time) error {
	slots := s.slots
	for _, r := range s.receivers {
		asleep := !r.active || r.idleUntil.Sub(now) > 2*maxLead
		for _, l := range r.lanes {
			jobs, slots = jobs-l.outstanding, slots-l.slots
			if asleep && s.couldStart(l, now) {
				return fmt.Errorf("%s: %s has work that could start", NoOversleeping, r.name)
			}
		}
	}
	if jobs != 0 || slots != 0 {
		return fmt.Errorf("%s: %d jobs and %d slots are unaccounted for", SlotsAddUp, jobs, slots)
	}
	return nil
}

func (s *Scheduler) couldStart(l *lane, now time.Time) bool {
	calls, _ := l.calls.first()
	lookups, lookup := l.lookups.first()
	lookupDue := lookups != nil && lookup.Time <= contract.At(now)
	return (calls != nil || lookupDue) && s.holdOn(l, !lookupDue, new(revisit), now) == delivery.NoReason
}
