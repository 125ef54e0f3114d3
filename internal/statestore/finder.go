package statestore

import (
	"bytes"
	"context"
	"hash/fnv"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/delivery"
)

// Field is something besides its id that a reminder can be found by.
type Field byte

// The fields.
const (
	ByKey        Field = 'k'
	ByProviderID Field = 'p'
)

var fields = [...]Field{ByKey, ByProviderID}

// indexed is empty for a reminder that has no entry. One that is its own key is found by its id.
func (f Field) indexed(r *delivery.Record) string {
	switch {
	case r == nil || f == ByKey && r.Key == r.ID:
		return ""
	case f == ByKey:
		return r.Key
	}
	return r.ProviderMessageID
}

func (s *Shard) finderPrefix(b []byte, f Field, text string) []byte {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return order.AppendUint64(append(s.table(b, tableFinder), byte(f)), hash.Sum64())
}

func (w *writer) refind(before, after *delivery.Record) {
	for _, f := range fields {
		old, now := f.indexed(before), f.indexed(after)
		if old == now && (old == "" || before.Seq == after.Seq) {
			continue
		}
		// Not unindex, since CompleteFinder may set an entry a second time.
		if old != "" {
			w.put(order.AppendUint64(w.shard.finderPrefix(w.key[:0], f, old), before.Seq), nil)
		}
		if now != "" {
			w.put(order.AppendUint64(w.shard.finderPrefix(w.key[:0], f, now), after.Seq), []byte{})
		}
	}
}

// Find visits the reminders whose field has this text, finished ones too. It reads every
// record of a shard whose index is not complete.
func (s *Shard) Find(f Field, text string, visit func(*delivery.Record) error) error {
	reader := s.Reader()
	defer reader.Release()
	if f == ByKey {
		own, err := reader.Record(text)
		if err == nil && own != nil && own.Key == text {
			err = visit(own)
		}
		if err != nil {
			return err
		}
	}
	// An entry proves nothing: hashes collide, and the first release leaves entries behind.
	check := func(r *delivery.Record, err error) error {
		if err != nil || f.indexed(r) != text {
			return err
		}
		return visit(r)
	}
	if !s.findable.Load() {
		return s.records(0, func(r *delivery.Record) error { return check(r, nil) })
	}
	return s.store.scan(s.finderPrefix(nil, f, text), nil, func(key, _ []byte) error {
		return check(reader.RecordAt(order.Uint64(key)))
	})
}

func (s *Shard) records(fromSeq uint64, visit func(*delivery.Record) error) error {
	return s.store.scan(s.table(nil, tableData), order.AppendUint64(nil, fromSeq), func(key, value []byte) error {
		if key[8] != recordRow {
			return nil
		}
		record, err := delivery.DecodeRecord(splitRecordRow(value))
		if err != nil {
			return err
		}
		return visit(&record)
	})
}

// Findable reports whether the index for Find is complete.
func (s *Shard) Findable() bool { return s.findable.Load() }

// finderBatch is how many records CompleteFinder reads from one version of the store.
const finderBatch = 20_000

// CompleteFinder adds the entries that a build without this index has left out. It may run beside the shard's writer.
func (s *Shard) CompleteFinder(ctx context.Context) error {
	for next, read := uint64(0), finderBatch; read == finderBatch; {
		w := newWriter(s, nil)
		read = 0
		err := s.records(next, func(r *delivery.Record) error {
			w.refind(nil, r)
			next, read = r.Seq+1, read+1
			if read == finderBatch {
				return io.EOF
			}
			return ctx.Err()
		})
		if err == nil {
			err = s.store.health.await(w.commit)
		}
		if err != nil {
			return err
		}
		w.release()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findable.Store(true)
	s.store.unflushed.Store(true)
	return s.store.db.Set(s.table(nil, tableFinderMark), s.checkpoint.encode(), pebble.NoSync)
}

// loadFinderMark compares the checkpoint with the last one at which the index was complete.
// They differ if the first release has written to the shard since.
func (s *Shard) loadFinderMark() error {
	s.findable.Store(s.checkpoint == Checkpoint{})
	_, err := s.store.read(s.table(nil, tableFinderMark), func(mark []byte) error {
		s.findable.Store(bytes.Equal(mark, s.checkpoint.encode()))
		return nil
	})
	return err
}
