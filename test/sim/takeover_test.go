package sim

import (
	"time"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/statestore"
)

// takeover is the reading that a node does for one tenure.
type takeover struct {
	*ownership.Tenure
	began        time.Time
	restored     *ledger.Restored
	reading      bool
	input, inbox int64
}

// carryOut does what the ownership machine has decided.
func (n *node) carryOut(actions []ownership.Action) {
	for _, a := range actions {
		switch a.Verb {
		case ownership.Restore:
			t := &takeover{Tenure: a.Tenure, began: n.now}
			n.takeovers[t.Shard] = t
			n.later(a.Pause, func() {
				n.whenStable(t, place{n.cfg.Topics.Changelog(), t.Shard}, func(end int64) { n.restore(t, end) })
			})
		case ownership.Open:
			t := n.takeovers[a.Tenure.Shard]
			n.engine.Open(t.restored, n.now)
			t.reading, t.input, t.inbox = true, t.restored.Position.Input.Offset, t.restored.Position.Inbox.Offset
			n.poll()
			n.catchUp(t)
		case ownership.Drain:
			n.engine.Drain(a.Tenure.Shard, n.now)
			n.takeovers[a.Tenure.Shard].reading = false
		case ownership.Release:
			n.engine.Drop(a.Tenure.Shard, n.now)
			n.takeovers[a.Tenure.Shard] = nil
		case ownership.Acknowledge:
			n.acknowledge()
		}
	}
}

func (n *node) restore(t *takeover, end int64) {
	store, err := n.store.Shard(t.Shard)
	n.must(err)
	records, _ := n.log.read(place{n.cfg.Topics.Changelog(), t.Shard}, store.Checkpoint().Offset)
	var changes []statestore.Change
	for _, r := range records {
		if r.Offset < end && (n.sabotage != noStoredPauses || r.Key[0] != statestore.KindPause) {
			changes = append(changes, statestore.Change{Key: r.Key, Value: r.Value})
		}
	}
	n.must(store.Restore(changes, statestore.Checkpoint{Offset: end}))
	t.restored, err = ledger.Load(t.Shard, store, nil)
	n.must(err)
	n.carryOut(n.machine.Restored(t.Tenure))
}

func (n *node) catchUp(t *takeover) {
	if n.sabotage == noCatchUp {
		n.engine.Shard(t.Shard).CatchUpTo(0, 0)
	}
	var inputs [shards]int64
	for shard := range inputs {
		inputs[shard] = n.log.end(place{n.cfg.Topics.Input, int32(shard)})
	}
	othersAreRead := func() bool {
		for shard, end := range inputs {
			if int32(shard) != t.Shard && n.log.offsets[shard] < end {
				return false
			}
		}
		return true
	}
	n.until(t, othersAreRead, func() {
		inbox := place{n.cfg.Topics.Inbox(), t.Shard}
		n.whenStable(t, inbox, func(end int64) {
			n.engine.Shard(t.Shard).CatchUpTo(inputs[t.Shard], n.log.lastCommitted(inbox, end))
		})
	})
}

// whenStable passes on a partition's present end, once no transaction before it is open.
func (n *node) whenStable(t *takeover, at place, do func(end int64)) {
	end := n.log.end(at)
	n.until(t, func() bool { _, next := n.log.read(at, 0); return next >= end }, func() { do(end) })
}

// until does something once a condition holds, if the tenure still does.
func (n *node) until(t *takeover, holds func() bool, do func()) {
	n.later(n.upTo(100*time.Millisecond), func() {
		switch {
		case !t.Held():
		case holds():
			do()
		default:
			n.until(t, holds, do)
		}
	})
}
