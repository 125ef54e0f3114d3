package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// What the scheduler knows of a receiver's limits is kept in a shard's ledger, so that it outlasts a restart.

// maxReserves keeps a note well within a record's size. With more, a share starts empty.
const maxReserves = 4000

// NoteHold records one that a 429 has begun.
func (s *Shard) NoteHold(h dispatch.Hold, now time.Time) {
	if s.level >= wire.Level2 {
		hold := query.Hold{Scope: query.Scope{Destination: h.Destination, Region: h.Region}, Until: now.Add(h.For).UTC()}
		s.buffer.putNote(statestore.KindHold, nameOf(hold.Scope), query.Encode(hold))
	}
}

// TakeHolds returns those that were in the ledger and are still in force, and deletes the others.
func (s *Shard) TakeHolds(now time.Time) (holds []dispatch.Hold) {
	for _, h := range s.holds {
		if now.Before(h.Until) {
			holds = append(holds, dispatch.Hold{Destination: h.Destination, Region: h.Region, For: h.Until.Sub(now)})
		} else {
			s.buffer.putNote(statestore.KindHold, nameOf(h.Scope), nil)
		}
	}
	s.holds = nil
	return holds
}

// LeaveReserves records the tokens that are handed over with the shard.
func (s *Shard) LeaveReserves(reserves admission.Reserves) {
	if s.level >= wire.Level2 && len(reserves) <= maxReserves {
		s.buffer.putNote(statestore.KindReserves, "", query.Encode(query.Reserves(reserves)))
	}
}

// KeepReserves records those of a shard that is new, in case it moves on before it serves.
func (s *Shard) KeepReserves() { s.LeaveReserves(s.reserves) }

// TakeReserves returns the tokens that came with the shard, once, or nil. No lease that
// spends them can commit before they have left the ledger.
func (s *Shard) TakeReserves() admission.Reserves {
	reserves := s.reserves
	if s.reserves = nil; reserves != nil && s.buffer.note(statestore.KindReserves, "") != nil {
		s.buffer.putNote(statestore.KindReserves, "", nil)
	}
	return reserves
}

func nameOf(scope query.Scope) string { return scope.Destination + "\x00" + scope.Region }
