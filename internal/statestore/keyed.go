package statestore

import (
	"errors"
	"io"
	"math"

	"github.com/duebell/duebell/internal/delivery"
)

// keyedPlace is a place in the key index, which holds every reminder that could
// still be sent, except those whose key is their own id.
type keyedPlace struct {
	key         string
	destination uint32
	turn        delivery.Turn
	seq         uint64
}

func (s *Shard) keyPrefix(b []byte, key string) []byte {
	return append(order.AppendUint16(s.table(b, tableKeys), uint16(len(key))), key...)
}

func (s *Shard) keyedKey(b []byte, p keyedPlace) []byte {
	b = order.AppendUint32(s.keyPrefix(b, p.key), p.destination)
	return order.AppendUint64(append(b, byte(p.turn)), p.seq)
}

// UnderKey returns up to limit ids from the key index, starting at from, and
// where to go on; nil is the start, and the end.
func (s *Shard) UnderKey(key string, from []byte, limit int) (ids []string, next []byte, err error) {
	err = s.store.scan(s.keyPrefix(nil, key), from, func(place, id []byte) error {
		if len(ids) == limit {
			next = append(next, place...)
			return io.EOF
		}
		ids = append(ids, string(id))
		return nil
	})
	return ids, next, err
}

// InLine visits the reminders that claim a key at a destination, first in line
// first, until visit returns io.EOF.
func (s *Shard) InLine(key, destination string, visit func(id string, turn delivery.Turn) error) error {
	own, err := s.Record(key)
	if err != nil {
		return err
	}
	ownWaits := own != nil && own.Key == key && own.Destination == destination && own.Turn() != delivery.TurnNone
	stopped := false
	emit := func(id string, turn delivery.Turn) error {
		err := visit(id, turn)
		stopped = err != nil
		return err
	}
	err = s.scanLine(lineKey{key, s.store.names.number(destinationName, destination)}, func(turn delivery.Turn, seq uint64, id []byte) error {
		if ownWaits && (own.Turn() < turn || own.Turn() == turn && own.Seq < seq) {
			ownWaits = false
			if err := emit(key, own.Turn()); err != nil {
				return err
			}
		}
		return emit(string(id), turn)
	})
	if err == nil && ownWaits && !stopped {
		err = visit(key, own.Turn())
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type lineKey struct {
	key         string
	destination uint32
}

// lineFloor has a seq for each turn that no entry of a line is before. A line that drains
// leaves a trail of deletions, which each scan from its start would have to pass.
type lineFloor [delivery.TurnNone]uint64

// maxFloors bounds the lines that have one.
const maxFloors = 1024

// scanLine visits the entries that claim a key, and returns visit's error even if that is io.EOF.
func (s *Shard) scanLine(line lineKey, visit func(turn delivery.Turn, seq uint64, id []byte) error) (err error) {
	s.mu.Lock()
	floor, writes := s.lineFloors[line], s.writes
	s.mu.Unlock()
	prefix, visited := order.AppendUint32(s.keyPrefix(nil, line.key), line.destination), 0
	for turn := delivery.Turn(0); turn < delivery.TurnNone && err == nil; turn++ {
		from := floor[turn]
		if floor[turn] = math.MaxUint64; from == math.MaxUint64 {
			continue
		}
		failure := s.store.scan(append(prefix, byte(turn)), order.AppendUint64(nil, from), func(key, id []byte) error {
			floor[turn], visited = min(floor[turn], order.Uint64(key)), visited+1
			err = visit(turn, order.Uint64(key), id)
			return err
		})
		if failure != nil {
			return failure
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.lineFloors[line]; s.writes == writes && (known || visited > 1) {
		if !known && len(s.lineFloors) == maxFloors {
			clear(s.lineFloors)
		}
		s.lineFloors[line] = floor
	}
	return err
}

// lowerFloors takes the entries that the batch adds. The shard must be locked.
func (w *writer) lowerFloors() {
	s := w.shard
	s.writes++
	for _, p := range w.claims {
		line := lineKey{p.key, p.destination}
		if floor, known := s.lineFloors[line]; known {
			floor[p.turn] = min(floor[p.turn], p.seq)
			s.lineFloors[line] = floor
		}
	}
}
