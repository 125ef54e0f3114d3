package engine

import (
	"io"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// An ordered destination makes one call at a time per key. A reminder that is not
// first in line is parked as waiting_for_key, once, and whoever leaves the line
// releases the next in the same transaction. So a parked reminder always has a
// live one ahead of it, also after a crash.

// hasTurn reports whether a due reminder may go, and parks it if not.
func (e *Engine) hasTurn(s *shard, d *destination, r *delivery.Record, now time.Time) bool {
	s.ordered[r.Destination] = true
	first := e.firstInLine(s, line{r.Key, r.Destination})
	switch job := d.keys[r.Key]; {
	case first == nil || first.ID != r.ID:
		// The line is read from the store. One that is not there yet is offered
		// again when it is.
		if s.staged(r.ID) == nil {
			e.transition(s, r, delivery.WaitForKey{}, now)
			s.lineChanged(r)
		}
	case job != nil:
		// It came due after a later one had started, and the store cannot show
		// that yet.
		job.behind = append(job.behind, r.ID)
	default:
		return true
	}
	return false
}

// firstInLine returns the first reminder in a line that still claims the key.
func (e *Engine) firstInLine(s *shard, l line) (first *delivery.Record) {
	e.check(s.store.InLine(l.key, l.destination, func(id string) error {
		if candidate := e.record(s, id); candidate != nil && candidate.Turn() != delivery.TurnNone {
			first = candidate
			return io.EOF
		}
		return nil
	}))
	return first
}

// line is the reminders under one key at one destination.
type line struct{ key, destination string }

// lineChanged notes that the first in r's line may need releasing. That is done
// once per line rather than at once, since a sweep or an expiry can take
// thousands out of one line.
func (s *shard) lineChanged(r *delivery.Record) {
	l := line{r.Key, r.Destination}
	if !s.ordered[r.Destination] || s.changed[l] {
		return
	}
	s.changed[l], s.changedLines = true, append(s.changedLines, l)
}

// passKeys releases the first in each changed line, if it is parked.
func (e *Engine) passKeys(s *shard, now time.Time) {
	for _, l := range s.changedLines {
		if first := e.firstInLine(s, l); first != nil && first.WaitsForKey() {
			e.transition(s, first, delivery.KeyFree{}, now)
		}
		delete(s.changed, l)
	}
	s.changedLines = s.changedLines[:0]
}

// unpark releases the reminders that are parked at a destination which is no
// longer ordered.
func (e *Engine) unpark(s *shard, now time.Time) {
	for name := range s.ordered {
		if d := e.Config.Destinations.Get(name); d == nil || d.Policy.Ordered {
			continue
		}
		// The store must have the last ones parked, and the last ones released.
		left, parked := e.allowance(), len(s.parts) > 0
		for _, g := range s.store.Groups() {
			if g.Reason != delivery.WaitingForKey || g.Destination != name {
				continue
			}
			parked = true
			e.check(s.store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
				if left--; left < 0 {
					return io.EOF
				}
				e.staged.chores++
				e.step(s, l.ID, delivery.KeyFree{}, now)
				return nil
			}))
		}
		if !parked {
			delete(s.ordered, name)
		}
	}
}
