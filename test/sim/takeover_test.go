package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/statestore"
)

// takeover is the reading that a node does for one tenure.
type takeover struct {
	*ownership.Tenure
	began           time.Time
	restored        *ledger.Restored
	reading, looked bool
	input, inbox    int64
	// inboxLags says that the first fetch of the inbox has not come yet.
	inboxLags bool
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
			if t.inboxLags = n.lasting == nil && n.chance(0.3); t.inboxLags {
				n.later(n.upTo(2*time.Second), func() {
					t.inboxLags = false
					n.poll()
				})
			}
			n.poll()
			n.catchUp(t)
		case ownership.Drain:
			n.engine.Drain(a.Tenure.Shard, n.now)
			n.takeovers[a.Tenure.Shard].reading = false
		case ownership.PassOn:
			n.engine.PassOn(a.Tenure.Shard, n.now)
		case ownership.Release:
			n.engine.Drop(a.Tenure.Shard, n.now)
			n.takeovers[a.Tenure.Shard] = nil
		case ownership.Acknowledge:
			n.acknowledge()
		}
	}
}

func (n *node) restore(t *takeover, end int64) {
	var err error
	t.restored, err = ledger.Load(t.Shard, n.copyChangelog(t.Shard, end), nil)
	n.must(err)
	n.carryOut(n.machine.Restored(t.Tenure))
}

func (n *node) copyChangelog(shard int32, end int64) *statestore.Shard {
	store, err := n.store.Shard(shard)
	n.must(err)
	records, _ := n.log.read(place{n.cfg.Topics.Changelog(), shard}, store.Checkpoint().Offset)
	var changes []statestore.Change
	for _, r := range records {
		if r.Offset < end && (n.sabotage != noStoredPauses || r.Key[0] != statestore.KindPause) {
			changes = append(changes, statestore.Change{Key: r.Key, Value: r.Value})
		}
	}
	n.must(store.Restore(changes, statestore.Checkpoint{Offset: end}))
	return store
}

// keepStandbys now and then brings the rows of another node's shard up to date.
func (n *node) keepStandbys() {
	if n.lasting != nil || n.now.Sub(n.start) > storm {
		return
	}
	n.later(n.upTo(4*time.Second), n.keepStandbys)
	if shard := n.rand.Int32N(shards); n.machine.Role(shard) == ownership.None {
		_, stable := n.log.read(place{n.cfg.Topics.Changelog(), shard}, 0)
		n.copyChangelog(shard, stable)
	}
}

// catchUp looks ahead as a processor does: the input from where the group has read it, and then the inbox.
func (n *node) catchUp(t *takeover) {
	from := t.restored.Position
	n.until(t, func() bool { return true }, func() {
		unread := ledger.Unread{Input: map[int32][]ledger.Warning{}}
		for shard := range int32(shards) {
			start := n.log.offsets[shard]
			if shard == t.Shard {
				start = from.Input.Offset
			}
			unread.Input[shard] = n.scan(t, place{n.cfg.Topics.Input, shard}, start)
		}
		unread.Inbox = n.scan(t, place{n.cfg.Topics.Inbox(), t.Shard}, from.Inbox.Offset)
		n.engine.Shard(t.Shard).Ahead.Looked(unread)
		t.looked = true
		n.awaitForwards(t)
	})
}

func (n *node) scan(t *takeover, at place, from int64) []ledger.Warning {
	if n.sabotage == noCatchUp {
		return nil
	}
	return n.lookFrom(at, from).For(t.Shard, shards, from)
}

func (n *node) lookFrom(at place, from int64) *engine.Lookout {
	lookout := new(engine.Lookout)
	for i := range n.log.partitions[at][from:] {
		lookout.Read(n.t.Context(), n.cfg, shards, []*kgo.Record{&n.log.partitions[at][from+int64(i)].record}, n.now, nil)
	}
	return lookout
}

// scout now and then warns the open shards of the cancels in their unread input. That could hide a sabotage.
func (n *node) scout() {
	if n.lasting != nil || n.now.Sub(n.start) > storm || n.sabotage != intact {
		return
	}
	n.later(n.upTo(2*time.Second), n.scout)
	positions := n.engine.InputPositions()
	for _, shard := range slices.Sorted(maps.Keys(positions)) {
		n.engine.Warn(shard, n.lookFrom(place{n.cfg.Topics.Input, shard}, positions[shard]))
	}
	for _, t := range n.takeovers {
		if t != nil && t.looked && t.Held() {
			n.awaitForwards(t)
		}
	}
}

func (n *node) awaitForwards(t *takeover) {
	awaited, read := n.engine.Shard(t.Shard).Ahead.Awaited(), map[int32]int64{}
	if len(awaited) == 0 {
		return
	}
	n.until(t, func() bool {
		for shard, first := range awaited {
			if n.log.offsets[shard] > first {
				read[shard] = n.log.offsets[shard]
			}
		}
		return len(read) > 0
	}, func() {
		inboxEnd := n.log.end(place{n.cfg.Topics.Inbox(), t.Shard})
		if n.sabotage == noInboxWait {
			inboxEnd = 0
		}
		n.engine.Shard(t.Shard).Ahead.Forwarded(read, inboxEnd)
		n.awaitForwards(t)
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
