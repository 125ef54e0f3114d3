package statestore

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"
)

// Scrub rewrites a shard's files if it has had an erasure since it last did, so that none of them
// has an earlier version of a row. It may run beside the shard's writer.
func (s *Store) Scrub(ctx context.Context, number int32) (scrubbed bool, _ error) {
	shard := &Shard{store: s, number: number}
	latest, err := shard.Note(KindErasure, "")
	if latest == nil {
		return false, err
	}
	mark, done := shard.table(nil, tableScrubMark), false
	if _, err := s.read(mark, func(last []byte) error { done = bytes.Equal(last, latest); return nil }); err != nil || done {
		return false, err
	}
	if err := s.Reclaim(ctx, number); err != nil {
		return false, err
	}
	s.unflushed.Store(true)
	return true, s.db.Set(mark, latest, pebble.NoSync)
}
