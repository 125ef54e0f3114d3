package statestore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Checkpoint says how much of the changelog a shard's rows reflect.
type Checkpoint struct {
	TopicID [16]byte
	// Offset is the first changelog offset not applied.
	Offset int64
	// At is when the rows were last known to lack no tombstone. Zero means that
	// the shard is empty.
	At contract.Instant
}

func (cp Checkpoint) encode() []byte {
	value := wire.Writer(append([]byte{rowVersion}, cp.TopicID[:]...))
	value.Int(cp.Offset)
	value.Int(int64(cp.At))
	return value
}

// Shard is one shard's part of the store. One goroutine at a time may write to
// it, and any number may read. Only one Shard per number may be written to.
type Shard struct {
	store      *Store
	number     int32
	checkpoint Checkpoint

	mu         sync.Mutex
	groups     map[groupKey]*groupTally
	expiries   map[expiryKey]expiryTally
	lineFloors map[lineKey]lineFloor
	// writes counts batches, so that a reader can tell whether it may raise a line's floor.
	writes uint64
	// findable says that the index for Find is complete.
	findable atomic.Bool
	// timersFloor is a time that no timer is before.
	timersFloor atomic.Int64
}

// Shard loads a shard's checkpoint and counts.
func (s *Store) Shard(number int32) (*Shard, error) {
	shard := &Shard{store: s, number: number, groups: map[groupKey]*groupTally{}, expiries: map[expiryKey]expiryTally{}, lineFloors: map[lineKey]lineFloor{}}
	_, err := s.read(shard.table(nil, tableCheckpoint), func(value []byte) error {
		in := wire.NewReader("checkpoint", rowVersion, value)
		in.Fill(shard.checkpoint.TopicID[:])
		shard.checkpoint.Offset, shard.checkpoint.At = in.Int(), contract.Instant(in.Int())
		return in.Done()
	})
	if err != nil {
		return nil, err
	}
	return shard, errors.Join(shard.loadCounts(), shard.loadExpiries(), shard.loadFinderMark())
}

// Checkpoint returns the last one applied.
func (s *Shard) Checkpoint() Checkpoint { return s.checkpoint }

// Clear empties the shard, for a rebuild.
func (s *Shard) Clear() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.groups)
	clear(s.expiries)
	s.checkpoint = Checkpoint{}
	s.findable.Store(true)
	return s.store.db.DeleteRange(s.table(nil, 0), s.table(nil, 0xff), pebble.NoSync)
}

// Reclaim rewrites a shard's files without the rows that are gone, which would otherwise
// stay on the disk until later writes happened to push them out.
func (s *Store) Reclaim(ctx context.Context, number int32) error {
	shard := Shard{number: number}
	err := s.health.await(func() error { return s.db.Compact(ctx, shard.table(nil, 0), shard.table(nil, 0xff), false) })
	if err != nil {
		return s.dir.explain(err)
	}
	return nil
}

// Note returns a note's value, or nil.
func (s *Shard) Note(kind byte, name string) (value []byte, err error) {
	_, err = s.store.read(append(s.table(nil, tableNotes), Key(kind, name)...), func(v []byte) error {
		value = append([]byte{}, v...)
		return nil
	})
	return value, err
}

// Notes visits the notes of one kind in order of name, until visit returns
// io.EOF. The value is valid for the call only.
func (s *Shard) Notes(kind byte, visit func(name string, value []byte) error) error {
	return s.store.scan(append(s.table(nil, tableNotes), kind), nil, func(key, value []byte) error {
		return visit(string(key), value)
	})
}

// Apply writes committed changes, their index entries and the checkpoint, all
// or nothing. No reminder's record may appear twice.
func (s *Shard) Apply(changes []Change, cp Checkpoint) error {
	// Memtables that cannot be flushed would fill up, and then block this for ever.
	if err := s.store.health.err(); err != nil {
		return s.store.dir.explain(err)
	}
	w := newWriter(s, changes)
	defer w.release()
	for i := range changes {
		switch c := &changes[i]; c.Key[0] {
		case KindRecord:
			w.putRecord(c)
		case KindBody:
			w.put(s.dataKey(w.key[:0], order.Uint64(c.Key[1:]), bodyRow), c.Value)
		case KindLevel:
			if err := s.store.raiseLevel(c.Value); err != nil {
				return err
			}
			fallthrough
		default:
			w.put(append(s.table(w.key[:0], tableNotes), c.Key...), c.Value)
		}
	}
	w.put(s.table(nil, tableCheckpoint), cp.encode())

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.findable.Load() {
		w.put(s.table(nil, tableFinderMark), cp.encode())
	}
	w.addCounts()
	w.addExpiries()
	w.lowerFloors()
	if err := w.commit(); err != nil {
		return s.store.dir.explain(err)
	}
	s.checkpoint = cp
	s.store.unflushed.Store(true)
	return nil
}
