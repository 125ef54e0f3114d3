package admission

import "slices"

// slotFactor makes slots fair without knowing who will want them: a destination
// may hold this many times as many as are still free. One alone gets seven
// eighths, busy ones settle on equal parts, and some are always left for an
// idle one.
const slotFactor = 7

// Fair reports whether one who holds this much of something may take more.
func Fair(held, free int) bool { return held < slotFactor*free }

// Claim is how many slots one destination may hold.
type Claim struct {
	// Limit is the destination's concurrency setting, or zero.
	Limit int
	// Sole says that there is no other destination to keep slots for.
	Sole bool
	// Regional says that the destination's slots are shared among regions, by the
	// same rule.
	Regional bool
}

// Allows reports whether a lane may take one of the free slots, given how many
// its destination holds and how many of those are the lane's.
func (c Claim) Allows(held, byLane, free int) bool {
	room := free
	if !c.Sole {
		room = (slotFactor*free - held + slotFactor) / (slotFactor + 1)
	}
	if c.Limit > 0 {
		room = min(room, c.Limit-held)
	}
	return room > 0 && (!c.Regional || Fair(byLane, room))
}

// Slots queues work for a processor's call slots. Lanes are served in rotation, and
// work in one lane keeps its order. It is not safe for concurrent use.
type Slots[T any] struct {
	free   int
	held   map[string]int
	byLane map[Lane]int
	lanes  []*slotLane[T]
}

// Lane names a queue: a destination and one of its regions.
type Lane struct{ Destination, Region string }

type slotLane[T any] struct {
	Lane
	claim Claim
	items []T
}

// NewSlots returns total free slots.
func NewSlots[T any](total int) *Slots[T] {
	return &Slots[T]{free: total, held: map[string]int{}, byLane: map[Lane]int{}}
}

// Add queues an item.
func (s *Slots[T]) Add(lane Lane, claim Claim, item T) {
	for _, l := range s.lanes {
		if l.Lane == lane {
			l.claim, l.items = claim, append(l.items, item)
			return
		}
	}
	s.lanes = append(s.lanes, &slotLane[T]{lane, claim, []T{item}})
}

// Take gives a slot to the next item that may have one. The caller must Release it.
func (s *Slots[T]) Take() (item T, ok bool) {
	if s.free == 0 {
		return item, false
	}
	for i, l := range s.lanes {
		if !l.claim.Allows(s.held[l.Destination], s.byLane[l.Lane], s.free) {
			continue
		}
		s.free--
		s.held[l.Destination]++
		s.byLane[l.Lane]++
		item, l.items[0] = l.items[0], item
		l.items = l.items[1:]
		s.lanes = slices.Delete(s.lanes, i, i+1)
		if len(l.items) > 0 {
			s.lanes = append(s.lanes, l)
		}
		return item, true
	}
	return item, false
}

// Release frees a slot that Take gave.
func (s *Slots[T]) Release(lane Lane) {
	s.free++
	s.held[lane.Destination]--
	s.byLane[lane]--
}

// Withdraw removes and returns the queued items that match.
func (s *Slots[T]) Withdraw(match func(T) bool) (withdrawn []T) {
	s.lanes = slices.DeleteFunc(s.lanes, func(l *slotLane[T]) bool {
		l.items = slices.DeleteFunc(l.items, func(item T) bool {
			if !match(item) {
				return false
			}
			withdrawn = append(withdrawn, item)
			return true
		})
		return len(l.items) == 0
	})
	return withdrawn
}

// Waiting reports whether anything is queued.
func (s *Slots[T]) Waiting() bool { return len(s.lanes) > 0 }
