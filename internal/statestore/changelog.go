package statestore

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/wire"
)

// A changelog key is one of these bytes and a name. A null value deletes.
const (
	// KindRecord is followed by a reminder's id, and KindBody by its Seq.
	KindRecord = 'r'
	KindBody   = 'b'

	// The rest are notes: rows that are stored as they are, with no index.

	KindPosition  = 'p'
	KindKeyCancel = 'c'
	KindPause     = 'h'
	KindAction    = 'a'
	KindPin       = 'm'

	// These are of the second format level.

	KindUnsure   = 'u'
	KindLevel    = 'f'
	KindHold     = 'w'
	KindReserves = 't'
	KindOverride = 'l'
	KindErasure  = 'e'
	KindRefusals = 'j'
)

// ErrUnknownKey is a wire.ErrNewer, though another producer is as likely to be the cause.
var ErrUnknownKey = fmt.Errorf("not Duebell's, or %w", wire.ErrNewer)

// Change is one changelog record.
type Change struct {
	Key, Value []byte
	// Old and New are a KindRecord's decoded forms before and after; nil is absent.
	Old, New *delivery.Record
}

// Key builds a changelog key.
func Key(kind byte, name string) []byte {
	return append(append(make([]byte, 0, 1+len(name)), kind), name...)
}

// AppendBodyKey adds the changelog key of a reminder's body to b.
func AppendBodyKey(b []byte, seq uint64) []byte { return order.AppendUint64(append(b, KindBody), seq) }

const bodyKeyBytes = 1 + 8

// ChangesIn returns changelog records as Restore takes them.
func ChangesIn(records []*kgo.Record) []Change {
	changes := make([]Change, len(records))
	for i, r := range records {
		changes[i] = Change{Key: r.Key, Value: r.Value}
	}
	return changes
}

// Restore applies changes that were read from the changelog, which have only
// their Key and Value.
func (s *Shard) Restore(changes []Change, cp Checkpoint) error {
	last := make(map[string]int, len(changes))
	for i, c := range changes {
		last[string(c.Key)] = i
	}
	reader := s.Reader()
	defer reader.Release()
	latest := make([]Change, 0, len(last))
	for i, c := range changes {
		if last[string(c.Key)] != i {
			continue
		}
		err := reader.decode(&c)
		if err == nil {
			latest = append(latest, c)
			continue
		}
		err = fmt.Errorf("changelog key %.200q: %w", c.Key, err)
		switch {
		case !wire.Unreadable(err) || errors.Is(err, wire.ErrLevel):
			return err
		case c.Value == nil:
			// It deletes a row that was never stored.
		case s.store.skip == nil:
			return err
		default:
			s.store.skip(fmt.Errorf("shard %d: %w", s.number, err))
		}
	}
	return s.Apply(latest, cp)
}

func (r *Reader) decode(c *Change) (err error) {
	if len(c.Key) == 0 || c.Key[0] == KindBody && len(c.Key) != bodyKeyBytes {
		return wire.ErrMalformed
	}
	switch c.Key[0] {
	case KindRecord:
		id := string(c.Key[1:])
		c.Old, err = r.Record(id)
		if err != nil || c.Value == nil {
			return err
		}
		record, err := delivery.DecodeRecord(id, c.Value)
		c.New = &record
		return err
	case KindBody, KindPosition, KindKeyCancel, KindPause, KindAction, KindPin, KindUnsure, KindHold, KindReserves,
		KindOverride, KindErasure, KindRefusals:
		return nil
	case KindLevel:
		_, err := decodeLevel(c.Value)
		return err
	}
	return ErrUnknownKey
}
