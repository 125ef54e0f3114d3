package statestore

import (
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/contract"
)

// These read a queue from elsewhere than its front.

// Before returns the place so many entries nearer to the front of a queue of calls, or as
// far as there are any that are no replays.
func (s *Shard) Before(q Queue, at Cursor, entries int) (Cursor, error) {
	err := s.store.scanBack(s.prefixOf(q), at.append(nil), func(key, _ []byte) error {
		if entries == 0 || readCursor(key).Front() {
			return io.EOF
		}
		at, entries = readCursor(key), entries-1
		return nil
	})
	return at, err
}

// maxCounted bounds the entries that Somewhere reads.
const maxCounted = 8192

// Somewhere returns a cursor at a place from 0 to 1 in a queue of calls, between from and its
// blocked reminders. Beyond the first few thousand, the place is judged by time and arrival.
func (s *Shard) Somewhere(q Queue, from Cursor, place float64) (Cursor, error) {
	var counted []Cursor
	err := s.store.scan(s.prefixOf(q), from.append(nil), func(key, _ []byte) error {
		at := readCursor(key)
		if at.Blocked() || len(counted) == maxCounted {
			return io.EOF
		}
		counted = append(counted, at)
		return nil
	})
	if err != nil || len(counted) == 0 {
		return FirstBlocked, err
	}
	if len(counted) < maxCounted {
		return counted[int(place*float64(len(counted)))], nil
	}
	first := counted[0]
	if first.Front() {
		first.Rank = behindFront
	}
	last, err := s.Before(q, FirstBlocked, 1)
	between := func(a, b uint64) uint64 { return min(a, b) + uint64(place*float64(max(a, b)-min(a, b))) }
	return Cursor{between(first.Rank, last.Rank), between(first.Seq, last.Seq)}, err
}

// TimersFrom returns the first place in the timers for a time.
func TimersFrom(t contract.Instant) Cursor { return Cursor{Rank: rankOf(t)} }

// Timers visits a shard's timers in order, until visit returns io.EOF. Those of one destination
// have the same mark, and those of two rarely do. id is valid for the call only.
func (s *Shard) Timers(from Cursor, visit func(at Cursor, mark byte, id []byte) error) error {
	return s.store.scan(s.prefixOf(Queue{Kind: Timers}), from.append(nil), func(key, value []byte) error {
		return visit(readCursor(key), value[0], value[1:])
	})
}

// OverdueTimer returns the id of the first timer, if that is before a time which is well past.
func (s *Shard) OverdueTimer(before contract.Instant) (id string, _ error) {
	// No timer is set for the past, so no later scan need pass over those that have fired.
	prefix, floor := s.prefixOf(Queue{Kind: Timers}), contract.Instant(s.timersFloor.Load())
	if floor >= before {
		return "", nil
	}
	bounds := &pebble.IterOptions{LowerBound: TimersFrom(floor).append(slices.Clip(prefix)), UpperBound: TimersFrom(before).append(slices.Clip(prefix))}
	floor = before
	err := s.store.iterate(bounds, len(prefix), (*pebble.Iterator).First, (*pebble.Iterator).Next, func(key, value []byte) error {
		id, floor = string(value[1:]), readCursor(key).Time()
		return io.EOF
	})
	if err == nil {
		s.timersFloor.Store(int64(floor))
	}
	return id, err
}
