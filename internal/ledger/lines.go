package ledger

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/statestore"
)

// line is the reminders under one key at one destination.
type line struct{ key, destination string }

// keyLines lets an ordered destination make one call at a time for each key, in runs (runs.go).
//
// A reminder that is not first in line is parked as waiting_for_key, once, and whoever
// leaves the line releases the next in the same transaction. So a parked reminder
// always has a live one ahead of it, also after a crash.
type keyLines struct {
	shard *Shard
	// ordered has the destinations at which a reminder may be parked.
	ordered map[string]bool
	// settledFor is a catalogue in which all of those are ordered.
	settledFor *destination.Catalogue
	// toPass lists the members of isToPass, in order.
	toPass   []line
	isToPass map[line]bool
}

func newKeyLines(s *Shard) keyLines {
	k := keyLines{shard: s, ordered: map[string]bool{}, isToPass: map[line]bool{}}
	for _, g := range s.store.GroupsWhere(statestore.Group.Parked) {
		k.ordered[g.Destination] = true
	}
	return k
}

// admit reports whether a due reminder may go, and sees to its coming back if not.
func (k *keyLines) admit(r *delivery.Record, now time.Time) bool {
	s, l := k.shard, line{r.Key, r.Destination}
	if !s.shared.Destinations.PolicyFor(r.Destination).Ordered {
		return true
	}
	k.ordered[r.Destination] = true
	var next bool
	run := s.calls.runs[l]
	if k.openRun(l) != nil {
		k.extend(l, run, now)
		next = slices.Contains(run.expected, r.ID)
	} else {
		if run != nil {
			run.expected = nil
		}
		front := k.front(l, 2, nil)
		if next = len(front) > 0 && front[0].ID == r.ID; next && len(front) > 1 {
			k.changed(r) // others may follow it
		}
	}
	switch {
	case !next:
		// The line is read from the store. One that is not there yet is offered
		// again when it is.
		if s.buffer.row(r.ID) == nil {
			s.transition(r, delivery.WaitForKey{}, now)
			k.changed(r)
		}
	case run != nil && !run.expects(r.ID):
		// It has overtaken others of the run in the queue. Or it came due after a later one had
		// started, and the store cannot show that yet.
		run.behind = append(run.behind, r.ID)
	default:
		return true
	}
	return false
}

// front returns the first n reminders in a line that still need the key. skip may be nil.
//
// A run that was cut off leaves several that have taken their turn. One of those that is due again
// is queued like any other, although the store may still have it ahead of earlier ones.
func (k *keyLines) front(l line, n int, skip func(id string) bool) (front []*delivery.Record) {
	s, sure := k.shard, 0
	s.buffer.check(s.store.InLine(l.key, l.destination, func(id string, stored delivery.Turn) error {
		if skip != nil && skip(id) {
			return nil
		}
		if r := s.record(id); r != nil && r.Turn() != delivery.TurnNone {
			if front = append(front, r); r.Turn() <= stored {
				sure++
			}
		}
		if sure == n {
			return io.EOF
		}
		return nil
	}))
	slices.SortFunc(front, func(a, b *delivery.Record) int {
		return cmp.Or(cmp.Compare(a.Turn(), b.Turn()), cmp.Compare(a.Seq, b.Seq))
	})
	return front[:min(n, len(front))]
}

// changed notes that the first in r's line may need releasing. That is done once
// per line rather than at once, since a sweep or an expiry can take thousands out
// of one line.
func (k *keyLines) changed(r *delivery.Record) {
	l := line{r.Key, r.Destination}
	if k.ordered[r.Destination] && !k.isToPass[l] {
		k.isToPass[l], k.toPass = true, append(k.toPass, l)
	}
}

// pass extends each changed line's run, or else releases its first if that is parked.
func (k *keyLines) pass(now time.Time) {
	for _, l := range k.toPass {
		if run := k.openRun(l); run != nil {
			k.extend(l, run, now)
		} else if front := k.front(l, 1, nil); len(front) == 0 {
			k.shard.Turns.forget(l)
		} else if front[0].WaitsForKey() {
			k.shard.transition(front[0], delivery.KeyFree{}, now)
			k.shard.Turns.begin(l, 1, now)
		}
		delete(k.isToPass, l)
	}
	k.toPass = k.toPass[:0]
}

// unpark releases the reminders that are parked at a destination which is no
// longer ordered.
func (k *keyLines) unpark(now time.Time) {
	s, room := k.shard, &k.shard.shared.Room
	if k.settledFor == s.shared.Destinations {
		return
	}
	k.settledFor = s.shared.Destinations
	for name := range k.ordered {
		d := s.shared.Destinations.Get(name)
		if d == nil || !d.Policy.Ordered {
			k.settledFor = nil
		}
		if d == nil || d.Policy.Ordered {
			continue
		}
		// The store must have the last ones parked, and the last ones released.
		left, parked := room.allowance(), len(s.buffer.parts) > 0
		for _, g := range s.store.GroupsWhere(statestore.Group.Parked) {
			if g.Destination != name {
				continue
			}
			parked = true
			s.buffer.check(s.store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
				if left == 0 {
					return io.EOF
				}
				left--
				room.maintenance++
				s.Update(l.ID, delivery.KeyFree{}, now)
				return nil
			}))
		}
		if !parked {
			delete(k.ordered, name)
		}
	}
}
