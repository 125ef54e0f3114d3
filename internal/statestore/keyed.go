package statestore

import (
	"errors"
	"io"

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
func (s *Shard) InLine(key, destination string, visit func(id string) error) error {
	own, err := s.Record(key)
	if err != nil {
		return err
	}
	ownWaits := own != nil && own.Key == key && own.Destination == destination && own.Turn() != delivery.TurnNone
	stopped := false
	emit := func(id string) error {
		err := visit(id)
		stopped = err != nil
		return err
	}
	prefix := order.AppendUint32(s.keyPrefix(nil, key), s.store.names.number(destinationName, destination))
	err = s.store.scan(prefix, nil, func(place, id []byte) error {
		turn, seq := delivery.Turn(place[0]), order.Uint64(place[1:])
		if turn == delivery.TurnNone {
			return io.EOF
		}
		if ownWaits && (own.Turn() < turn || own.Turn() == turn && own.Seq < seq) {
			ownWaits = false
			if err := emit(key); err != nil {
				return err
			}
		}
		return emit(string(id))
	})
	if err == nil && ownWaits && !stopped {
		err = visit(key)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
