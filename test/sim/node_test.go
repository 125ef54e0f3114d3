package sim

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/telemetry"
)

var (
	quiet   = slog.New(slog.DiscardHandler)
	metrics = telemetry.NewMetrics(prometheus.NewRegistry())
)

// node plays the processor's part around one engine and one ownership machine.
type node struct {
	*world
	name   string
	disk   *vfs.MemFS
	mapped mapped
	// forgotAt is when its journal was last lost or torn.
	forgotAt time.Time
	// life counts boots; what was scheduled in an earlier one does not happen.
	life                   int
	frozenUntil, crashedAt time.Time
	// member and membership are the broker's view.
	member      bool
	membership  int
	failCommits int
	txn         *transaction

	process
}

// process is what a crash takes away.
type process struct {
	engine    *engine.Engine
	machine   *ownership.Machine
	store     *statestore.Store
	takeovers [shards]*takeover
	// revoked are the shards that the group waits for.
	revoked   []int32
	slots     *admission.Slots[*dispatch.Job]
	followers dispatch.Followers
	// jobs counts those that the engine has handed out and not had back.
	jobs int
	wake time.Time
	// onWire has the calls that have not been answered.
	onWire map[*dispatch.Job]bool

	joined, committing, polling, sweeping, sending bool
}

func newNode(w *world) *node {
	return &node{world: w, name: fmt.Sprint(len(w.nodes)), disk: vfs.NewCrashableMem()}
}

// later does something on the node's loop, after any freeze, and then advances it.
func (n *node) later(d time.Duration, do func()) {
	life := n.life
	n.after(d, func() {
		switch {
		case n.life != life || n.engine == nil:
		case n.now.Before(n.frozenUntil):
			n.later(n.frozenUntil.Sub(n.now), do)
		default:
			do()
			n.advance()
		}
	})
}

func (n *node) boot() {
	if n.engine != nil {
		if n.machine.Stopping() {
			n.after(time.Second, n.boot)
		}
		return
	}
	store, err := statestore.Open("state", statestore.Options{Log: quiet, FS: n.disk})
	n.must(err)
	n.log.finish(n.txn, false)
	n.process = process{store: store, machine: ownership.New(2*session, session), slots: admission.NewSlots[*dispatch.Job](n.cfg.Concurrency)}
	n.onWire, n.followers = map[*dispatch.Job]bool{}, dispatch.Followers{}
	notes, remains := n.openJournal()
	n.engine = engine.New(engine.Options{
		Owner: n.name, Journal: notes, Config: n.cfg, Layout: n.layout, Rand: rand.New(rand.NewPCG(n.rand.Uint64(), 0)), Metrics: metrics, Log: quiet,
		SetAside: func(_ int32, cause error) { n.must(cause) },
		WriteBehind: func(_ int, write func()) bool {
			if n.chance(0.5) {
				return false
			}
			n.later(n.upTo(20*time.Millisecond)<<n.rand.IntN(6), write)
			return true
		},
	})
	n.engine.RaiseLevel(n.level)
	if n.sabotage != noJournal {
		n.engine.Results.Inherit(remains.Results)
	}
	n.keepStandbys()
	n.scout()
	n.keepSharing()
	// A member of the life before may still be in the group, with loans out.
	n.later(max(n.upTo(time.Second), n.crashedAt.Add(admission.LentFor).Sub(n.now)), func() {
		n.joined = true
		n.join(true)
	})
}

func (n *node) halt() {
	if n.engine != nil {
		for shard := range int32(shards) {
			n.engine.Drop(shard, n.now)
		}
		n.must(n.store.Close())
		n.life, n.process, n.frozenUntil = n.life+1, process{}, time.Time{}
	}
}

func (n *node) stop() { n.later(0, func() { n.carryOut(n.machine.Stop(n.hasPeers(), n.now)) }) }

func (n *node) crash(wipe bool) {
	if n.engine == nil {
		return
	}
	// Nothing unsynced survives, and what is synced depends on no background timing:
	// these stores are too small to flush before a clean stop.
	disk := n.disk.CrashClone(vfs.CrashCloneCfg{})
	for job := range n.onWire {
		n.reminders[job.Reminder.ID].unanswered = true
	}
	n.halt()
	n.disk, n.crashedAt = disk, n.now
	if wipe {
		n.disk, n.mapped.segments, n.forgotAt = vfs.NewCrashableMem(), nil, n.now
	} else if n.chance(0.4) {
		n.cutPower()
	}
	n.evictUnless(func() bool { return false })
}

// amidCalls does something once a call is on the wire, or else by a time.
func (n *node) amidCalls(by time.Time, do func()) {
	if len(n.onWire) > 0 || n.now.After(by) {
		do()
	} else {
		n.after(n.upTo(200*time.Millisecond), func() { n.amidCalls(by, do) })
	}
}

func (n *node) freeze(d time.Duration) {
	if n.engine == nil || n.now.Before(n.frozenUntil) {
		return
	}
	n.frozenUntil = n.now.Add(d)
	life, wakes := n.life, n.frozenUntil
	// If it crashes after it has woken, its session counts from that.
	n.evictUnless(func() bool { return d < session && (n.life == life || n.crashedAt.After(wakes)) })
	// It goes on as the owner for a while before it hears otherwise.
	n.later(d+n.upTo(3*time.Second), func() { n.join(false) })
}

func (n *node) evictUnless(heard func() bool) {
	membership := n.membership
	n.after(session, func() {
		if n.member && n.membership == membership && !heard() {
			n.leave(n)
			n.later(3*time.Second, func() { n.join(false) })
		}
	})
}

// poll reads the input and the inbox, soon.
func (n *node) poll() {
	if n.engine == nil || n.polling {
		return
	}
	n.polling = true
	n.later(n.upTo(40*time.Millisecond), func() {
		n.polling = false
		first := n.rand.IntN(shards)
		for i := range shards {
			if t := n.takeovers[(first+i)%shards]; t != nil && t.reading {
				n.intake(t.Shard, n.cfg.Topics.Input, &t.input)
				if !t.inboxLags {
					n.intake(t.Shard, n.cfg.Topics.Inbox(), &t.inbox)
				}
			}
		}
	})
}

func (n *node) intake(shard int32, topic string, offset *int64) {
	if !n.engine.HasRoom() {
		return // the commit that makes room polls again
	}
	records, next := n.log.read(place{topic, shard}, *offset)
	chunk := 4
	if n.lasting != nil {
		chunk = 32
	}
	var items []intake.Item
	for _, r := range records[:min(len(records), chunk)] {
		item, _ := intake.Decode(n.t.Context(), n.cfg, shards, r, n.now) // there is no registry to wait for
		items = append(items, item)
	}
	if len(records) > chunk {
		next = records[chunk].Offset
		n.poll()
	} else if next > *offset {
		// This stands for the markers, by which a reader passes aborted records.
		items = append(items, intake.Item{Inbox: topic != n.cfg.Topics.Input, Offset: next - 1})
	}
	*offset = next
	if rest := n.engine.Intake(shard, items, n.now); len(rest) > 0 {
		*offset = rest[0].Offset
	}
}

func (n *node) advance() {
	actions, leaveBy := n.machine.Tick(n.now, func(shard int32) bool {
		if n.sabotage == noLoanWait {
			return n.engine.Drained(shard, n.now.Add(time.Hour))
		}
		return n.sabotage == noDrain || n.engine.Drained(shard, n.now)
	})
	n.carryOut(actions)
	if n.machine.Stopped() && !n.committing {
		if n.member {
			n.leave(n)
		}
		if !n.engine.Results.Owed() {
			n.halt()
			return
		}
	}
	n.sendResults()
	inquiries, wake := n.engine.Advance(n.now)
	n.must(n.engine.Err())
	n.startJobs(inquiries)
	n.checkInvariants()
	if len(n.breaches) == 0 && (!n.committing || n.sabotage == noCommitOrder) {
		n.commit()
	}
	wake = delay.Earliest(wake, leaveBy)
	if !wake.IsZero() && (!n.wake.After(n.now) || wake.Add(time.Microsecond).Before(n.wake)) {
		n.wake = wake.Add(time.Microsecond)
		n.later(n.wake.Sub(n.now), func() {})
	}
}

// commit takes a transaction through its three round trips.
func (n *node) commit() {
	batch := n.engine.Seal(n.now)
	if batch == nil {
		return
	}
	var tenures []*ownership.Tenure
	for _, shard := range slices.Sorted(maps.Keys(batch.Offsets)) {
		tenures = append(tenures, n.machine.Tenure(shard))
	}
	n.poll()
	n.writeBack()
	txn := &transaction{records: batch.Records(), offsets: batch.Offsets}
	n.txn, n.committing = txn, true
	n.after(session, func() { n.log.finish(txn, false) })
	if n.sabotage == noCommitOrder {
		n.checkInvariants()
	}
	if n.sabotage == noLeaseCommit {
		n.startJobs(n.engine.Committed(batch, n.now, n.now))
	}
	trip := func(do func()) { n.later(n.upTo(30*time.Millisecond), do) }
	n.later(n.upTo(30*time.Millisecond)+n.lasting.writeTime(batch.Records()), func() {
		for _, r := range batch.Records() {
			n.log.append(r, txn)
		}
		fencing := n.now
		trip(func() {
			fenced := !ownership.AllHeld(tenures) || n.sabotage != noFence && (!n.member || tenures[0].Member != n.memberID())
			unlucky := n.failCommits > 0
			n.failCommits = max(n.failCommits-1, 0)
			trip(func() {
				// An unlucky commit is reported as failed whether or not it took effect.
				n.log.finish(txn, !fenced && (!unlucky || n.chance(0.5)))
				trip(func() { n.committed(batch, fencing, txn.committed && !unlucky) })
			})
		})
	})
}

func (n *node) committed(batch *engine.Batch, fenced time.Time, confirmed bool) {
	n.committing = false
	if !confirmed {
		n.carryOut(n.machine.CommitFailed(n.now))
		return
	}
	n.startJobs(n.engine.Committed(batch, fenced, n.now))
	inquiries, _ := n.engine.Advance(n.now)
	n.startJobs(inquiries)
	n.commit()
	n.engine.Apply(batch, n.now)
}
