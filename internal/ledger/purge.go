package ledger

import (
	"io"
	"slices"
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
	// passed has, for each group, where to go on behind the first copies that must stay for now.
	passed map[statestore.Group]statestore.Cursor
}

func (p *purger) run(now time.Time) (wake time.Time) {
	shared := p.shard.shared
	if left := shared.Room.allowance(); left > 0 && !now.Before(p.next) {
		p.next = now.Add(min(PurgeEvery, shared.Retention/4+purgePause))
		for _, g := range p.shard.store.GroupsWhere(func(g statestore.Group) bool {
			keep, ends := p.retention(g.State)
			return ends && g.Floor <= contract.At(now.Add(-keep))
		}) {
			if keep, _ := p.retention(g.State); left > 0 {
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
	s := p.shard
	name := statestore.Group{State: g.State, Reason: g.Reason, Destination: g.Destination, Region: g.Region, Type: g.Type}
	s.buffer.check(s.store.List(g, p.passed[name], func(l statestore.Listed) error {
		if left == 0 || l.Time() > before {
			return io.EOF
		}
		left--
		if s.buffer.row(l.ID) == nil {
			s.shared.Room.maintenance++
			if !p.forget(l.ID, s.recordAt(l.ID, l.Seq), now) {
				p.passed[name] = l.Next()
			}
		}
		return nil
	}))
	return left
}

// forget reports false for a first copy that must stay, since the others are found through it.
// It goes with the last of them.
func (p *purger) forget(id string, r *delivery.Record, now time.Time) bool {
	s, first := p.shard, r
	if r == nil || r.Copy != 1 {
		s.put(id, r, nil, nil)
		if r == nil || r.Copy == 0 {
			return true
		}
		if first = s.record(r.EventID()); first == nil {
			return true
		}
	}
	all := append(s.otherCopies(first), first)
	if slices.ContainsFunc(all, func(r *delivery.Record) bool {
		keep, ends := p.retention(r.State)
		return !ends || r.Changed.Add(keep) > contract.At(now)
	}) {
		return r != first
	}
	for _, r := range all {
		s.put(r.ID, r, nil, nil)
	}
	return true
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
