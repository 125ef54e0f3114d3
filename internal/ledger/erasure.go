package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// erasure keeps a quiet shard writing after an erasure. A broker compacts only a segment
// that it has closed, and closes one only when it has something to put in the next.
type erasure struct {
	at, next time.Time
}

func (e *erasure) load(value []byte) error {
	stored, err := query.Decode[query.Erasure](value)
	e.at = stored.At
	return err
}

func (e *erasure) stage(s *Shard, c *query.Command, now time.Time) {
	e.at, e.next = now, time.Time{}
	s.buffer.putNote(statestore.KindErasure, "", query.Encode(query.Erasure{Command: c.Name(), At: now.UTC()}))
}

func (e *erasure) tick(s *Shard, now time.Time) (wake time.Time) {
	lag := s.shared.CompactionLag
	if e.at.IsZero() || lag <= 0 {
		return wake
	}
	if !now.Before(e.next) {
		s.buffer.open()
		e.next = now.Add(max(lag/query.WritesPerLag, time.Second))
		if now.Sub(e.at)/2 > lag {
			e.at = time.Time{}
		}
	}
	return e.next
}
