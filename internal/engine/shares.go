package engine

import (
	"time"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
)

// shares leaves out partitions that were added later, which are nobody's home.
func (e *Engine) shares(s *shard) bool {
	return s.Phase() == query.Serving && s.number < e.layout.Shards
}

func (e *Engine) countServing() (n int) {
	for _, s := range e.shards {
		if e.shares(s) {
			n++
		}
	}
	return n
}

// reshare gives the processor the share of every budget that it has of the shards, and the
// tokens that have come with new ones.
func (e *Engine) reshare(now time.Time) {
	e.serving = e.countServing()
	e.scheduler.SetShare(float64(e.serving)/float64(e.layout.Shards), now)
	for _, s := range e.shards {
		if !e.shares(s) {
			continue
		}
		if reserves := s.Limits.TakeReserves(); reserves != nil {
			e.scheduler.TakeOver(1/float64(e.layout.Shards), reserves, now)
		}
	}
}

// keepHolds notes each in every shard, since after a restart any of them may be the first to serve.
func (e *Engine) keepHolds(now time.Time) {
	for _, hold := range e.scheduler.TakeNewHolds() {
		for _, s := range e.shards {
			s.Limits.NoteHold(hold, now)
		}
	}
}

// loansEnd returns when a shard that waits to be handed over may next be, or zero.
func (e *Engine) loansEnd(now time.Time) (next time.Time) {
	for number, until := range e.lentUntil {
		if now.Before(until) {
			next = delay.Earliest(next, until)
		} else {
			// Drained may have been asked just before that.
			delete(e.lentUntil, number)
			next = now
		}
	}
	return next
}

// Peers returns the engine's side of what processors tell each other. Call Advance after using it.
func (e *Engine) Peers() *dispatch.Peers { return e.scheduler.Peers }
