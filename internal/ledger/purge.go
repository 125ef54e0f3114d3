package ledger

import (
	"io"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

const (
	// PurgeEvery lets purges share transactions rather than cause one each.
	PurgeEvery = time.Minute
	// purgePause gives a full purge time to reach the store.
	purgePause = 50 * time.Millisecond
)

// purger deletes ended reminders whose retention is over.
type purger struct {
	shard *Shard
	next  time.Time
}

func (p *purger) run(now time.Time) (wake time.Time) {
	shared := p.shard.shared
	if left := shared.Room.allowance(); left > 0 && !now.Before(p.next) {
		p.next = now.Add(min(PurgeEvery, shared.Retention/4+purgePause))
		for _, g := range p.shard.store.Groups() {
			if keep, ends := p.retention(g.State); ends {
				left = p.purge(g, contract.At(now.Add(-keep)), left, now)
			}
		}
		if left == 0 {
			p.next = now.Add(purgePause)
		}
	}
	if now.Before(p.next) {
		return p.next
	}
	return time.Time{}
}

func (p *purger) purge(g statestore.Group, before contract.Instant, left int, now time.Time) int {
	if g.Floor > before {
		return left
	}
	s := p.shard
	s.buffer.check(s.store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
		if left == 0 || l.Time() > before {
			return io.EOF
		}
		left--
		if s.buffer.row(l.ID) == nil {
			s.shared.Room.maintenance++
			p.forget(l.ID, s.recordAt(l.ID, l.Seq), now)
		}
		return nil
	}))
	return left
}

// forget deletes a first copy only together with the others.
func (p *purger) forget(id string, r *delivery.Record, now time.Time) {
	s, others := p.shard, p.shard.otherCopies(r)
	for _, other := range others {
		if keep, ends := p.retention(other.State); !ends || other.Changed.Add(keep) > contract.At(now) {
			s.transition(r, delivery.Keep{}, now)
			return
		}
	}
	for _, other := range others {
		s.put(other.ID, other, nil, nil)
	}
	s.put(id, r, nil, nil)
}

// retention is how long after it was last seen a reminder is remembered.
func (p *purger) retention(state delivery.State) (keep time.Duration, ends bool) {
	shared := p.shard.shared
	switch {
	case state.Final() || state == delivery.CancelledAhead:
		return shared.Retention, true
	case state.Ended():
		return max(shared.FailureRetention, shared.Retention), shared.FailureRetention >= 0
	}
	return 0, false
}
