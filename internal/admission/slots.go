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
	// Doubtful is how many slots that are in use count toward those left for others. Calls
	// that hang then cost a busy destination little.
	Doubtful int
	// Kept is how many must stay free, unless the destination holds so many that fairness sees to it.
	Kept int
}

// Allows reports whether a lane may take one of the free slots, given how many
// its destination holds and how many of those are the lane's.
func (c Claim) Allows(held, byLane, free int) bool {
	if free <= c.Kept && held < slotFactor*c.Kept {
		return false
	}
	room := free
	if !c.Sole {
		fair := func(free int) int { return (slotFactor*free - held + slotFactor) / (slotFactor + 1) }
		room = max(fair(free), min(fair(free+c.Doubtful), free-1-c.Doubtful/8))
	}
	if c.Limit > 0 {
		room = min(room, c.Limit-held)
	}
	return room > 0 && (!c.Regional || Fair(byLane, room))
}

// Slots queues work for a processor's call slots. Lanes are served in rotation, and
// work in one lane keeps its order. It is not safe for concurrent use.
type Slots[T any] struct {
	free  int
	held  map[string]*int
	lanes map[Lane]*slotLane[T]
	// waiting is the lanes that have items, next first.
	waiting []*slotLane[T]
	// kept is how many lanes were in use when the others were last dropped.
	kept int
}

// Lane names a queue: a destination and one of its regions.
type Lane struct{ Destination, Region string }

type slotLane[T any] struct {
	claim Claim
	items []T
	// held is by its whole destination.
	held   *int
	byLane int
}

// NewSlots returns total free slots.
func NewSlots[T any](total int) *Slots[T] {
	return &Slots[T]{free: total, held: map[string]*int{}, lanes: map[Lane]*slotLane[T]{}}
}

// Add queues an item.
func (s *Slots[T]) Add(lane Lane, claim Claim, item T) {
	l := s.lanes[lane]
	if l == nil {
		s.dropIdle()
		if s.held[lane.Destination] == nil {
			s.held[lane.Destination] = new(int)
		}
		l = &slotLane[T]{held: s.held[lane.Destination]}
		s.lanes[lane] = l
	}
	if len(l.items) == 0 {
		s.waiting = append(s.waiting, l)
	}
	l.claim, l.items = claim, append(l.items, item)
}

// dropIdle keeps lanes from piling up.
func (s *Slots[T]) dropIdle() {
	const spare = 8192
	if len(s.lanes) < 2*s.kept+spare {
		return
	}
	clear(s.held)
	for name, l := range s.lanes {
		if l.byLane == 0 && len(l.items) == 0 {
			delete(s.lanes, name)
		} else {
			s.held[name.Destination] = l.held
		}
	}
	s.kept = len(s.lanes)
}

// Take gives a slot to the next item that may have one. The caller must Release it.
func (s *Slots[T]) Take() (item T, ok bool) {
	if s.free == 0 {
		return item, false
	}
	for i, l := range s.waiting {
		if !l.claim.Allows(*l.held, l.byLane, s.free) {
			continue
		}
		s.free--
		*l.held++
		l.byLane++
		item, l.items[0] = l.items[0], item
		l.items = l.items[1:]
		copy(s.waiting[1:], s.waiting[:i])
		s.waiting = s.waiting[1:]
		if len(l.items) > 0 {
			s.waiting = append(s.waiting, l)
		}
		return item, true
	}
	return item, false
}

// Release frees a slot that Take gave.
func (s *Slots[T]) Release(lane Lane) {
	l := s.lanes[lane]
	s.free++
	*l.held--
	l.byLane--
}

// Withdraw removes and returns the queued items that match.
func (s *Slots[T]) Withdraw(match func(T) bool) (withdrawn []T) {
	s.waiting = slices.DeleteFunc(s.waiting, func(l *slotLane[T]) bool {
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
func (s *Slots[T]) Waiting() bool { return len(s.waiting) > 0 }
