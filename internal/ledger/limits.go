package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// Limits keeps what the scheduler knows of receivers' limits in a shard's ledger, so that it outlasts a restart.
type Limits struct {
	shard *Shard
	// holds and reserves were in the ledger at takeover, and have not been taken yet.
	holds    []query.Hold
	reserves admission.Reserves
}

// maxReserves keeps a note well within a record's size. With more, a share starts empty.
const maxReserves = 4000

// NoteHold records one that a 429 has begun.
func (l *Limits) NoteHold(h dispatch.Hold, now time.Time) {
	if l.shard.level >= wire.Level2 {
		hold := query.Hold{Scope: query.Scope{Destination: h.Destination, Region: h.Region}, Until: now.Add(h.For).UTC()}
		l.shard.buffer.putNote(statestore.KindHold, nameOf(hold.Scope), query.Encode(hold))
	}
}

// TakeHolds returns those that were in the ledger and are still in force, and deletes the others.
func (l *Limits) TakeHolds(now time.Time) (holds []dispatch.Hold) {
	for _, h := range l.holds {
		if now.Before(h.Until) {
			holds = append(holds, dispatch.Hold{Destination: h.Destination, Region: h.Region, For: h.Until.Sub(now)})
		} else {
			l.shard.buffer.putNote(statestore.KindHold, nameOf(h.Scope), nil)
		}
	}
	l.holds = nil
	return holds
}

// LeaveReserves records the tokens that are handed over with the shard.
func (l *Limits) LeaveReserves(reserves admission.Reserves) {
	if l.shard.level >= wire.Level2 && len(reserves) <= maxReserves {
		l.shard.buffer.putNote(statestore.KindReserves, "", query.Encode(query.Reserves(reserves)))
	}
}

// KeepReserves records those of a shard that is new, in case it moves on before it serves.
func (l *Limits) KeepReserves() { l.LeaveReserves(l.reserves) }

// TakeReserves returns the tokens that came with the shard, once, or nil. No lease that
// spends them can commit before they have left the ledger.
func (l *Limits) TakeReserves() admission.Reserves {
	reserves := l.reserves
	if l.reserves = nil; reserves != nil && l.shard.buffer.note(statestore.KindReserves, "") != nil {
		l.shard.buffer.putNote(statestore.KindReserves, "", nil)
	}
	return reserves
}

func nameOf(scope query.Scope) string { return scope.Destination + "\x00" + scope.Region }
