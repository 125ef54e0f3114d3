package dispatch

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// The invariants of a scheduler, by name.
const (
	// SlotsAddUp: every job is counted once, from its grant until it is Done.
	SlotsAddUp = "slots add up"
	// NoOversleeping: whatever lets a lane's work start must rouse its receiver, or open the
	// line that it is in. Only the lead may grow unnoticed.
	NoOversleeping = "no oversleeping"
)

// Check returns the first invariant that does not hold, by name and then in detail.
// jobs is the number that are out. Call it after Dispatch.
func (s *Scheduler) Check(jobs int, now time.Time) error {
	slots := s.capacity.slots
	for _, r := range s.all {
		asleep := !r.roused && (r.alarm.IsZero() || r.alarm.Sub(now) > s.Lead.longest())
		for _, l := range r.lanes {
			jobs, slots = jobs-l.outstanding, slots-l.slots
			if asleep && l.line == nil && s.couldStart(l, now) {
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
	lookups, _ := l.dueLookups(new(revisit), now)
	if calls == nil && lookups == nil {
		return false
	}
	reason, _ := s.holdOn(l, lookups == nil, new(revisit), now)
	return reason == delivery.NoReason
}
