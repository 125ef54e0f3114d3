// Package ledger is one shard's truth: its reminders as they are staged, sealed and
// committed, over the store. It has no goroutine, clock or broker.
//
// A rule that needs more than one reminder's own record belongs here, such as key
// order, a cancel for a whole key or retention. One that does not belongs in delivery.
package ledger

import (
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// Shared is what all of a processor's shards have in common.
type Shared struct {
	Destinations *destination.Catalogue
	// Regional says that a reminder needs a region.
	Regional bool
	// Retention is how long an ended reminder is remembered. One that could be replayed
	// also stays for FailureRetention, or for ever if that is negative.
	Retention, FailureRetention time.Duration
	// CompactionLag is the longest that the broker leaves a record of the changelog alone.
	CompactionLag time.Duration
	// Owner names this processor in its leases, and StartWindow is how soon their calls must start.
	Owner       string
	StartWindow time.Duration
	// Rand gives jitter and lease tokens.
	Rand      *rand.Rand
	Scheduler Scheduler
	// Journal may be nil.
	Journal *journal.Journal
	Log     *slog.Logger
	// Skip is nil, unless an operator has said to pass over what would set a shard
	// aside. It is told of each such thing.
	Skip func(error)
	// SetAside is told why a shard makes no calls, and nil when that is mended.
	SetAside func(shard int32, cause error)
	// WriteBehind may be nil. It is offered each write of so many rows to the store, and reports
	// whether it will call it, on any goroutine. The shard does so itself if that takes too long.
	WriteBehind func(rows int, write func()) bool
	Room        Room

	// offered counts the reminders that have come due for their first call.
	offered uint64
}

// Scheduler is told which of a shard's queues have work.
type Scheduler interface {
	Offer(dispatch.Queue, dispatch.Source)
	Withdraw(dispatch.Queue, dispatch.Source)
	RunLength(*dispatch.Job) int
}

// Outbox takes what must be written, or counted, in the same transaction as a
// shard's changes.
type Outbox interface {
	Publish(*contract.Outcome)
	// Changed follows every change of a reminder's record.
	Changed(*delivery.Record, delivery.Effects, time.Time)
	LeaseExpired(destination string)
}

// Shard is one tenure of a shard. When it is lost and restored, that is a new value.
type Shard struct {
	Ahead    Ahead
	Limits   Limits
	Orders   Orders
	Refusals Refusals
	Turns    *Turns

	number int32
	shared *Shared
	outbox Outbox
	store  *statestore.Shard
	buffer buffer
	calls  *Calls

	// phase is CatchingUp, Serving or Draining. aside keeps the shard in the first.
	phase string
	aside aside
	// passedOn says that it drains without waiting for its calls.
	passedOn bool
	// position and level are as staged.
	position Position
	level    wire.Level
	unsure   *query.Unsure

	// jobs holds each reminder's outstanding call, precheck or lookup.
	jobs    map[string]*dispatch.Job
	queues  map[statestore.Queue]*queue
	timers  timers
	cancels keyCancels
	lines   keyLines
	purger  purger
	erasure erasure
	// servingSince is when it last began to.
	servingSince time.Time
}

// Open starts to catch up on a restored shard. calls has what is left of its earlier tenures.
func Open(r *Restored, shared *Shared, calls *Calls, outbox Outbox, now time.Time) *Shard {
	s := &Shard{
		number: r.Number, shared: shared, outbox: outbox, store: r.Store, calls: calls,
		buffer: buffer{store: r.Store, reader: r.Store.Reader(), room: &shared.Room, checkpoint: r.Store.Checkpoint()},
		phase:  query.CatchingUp, position: r.Position, level: r.level, unsure: r.unsure, cancels: r.cancels,
		Orders: r.orders, Refusals: r.refusals, erasure: r.erasure, Turns: &Turns{byLine: map[line]*turns{}},
		jobs: map[string]*dispatch.Job{}, queues: map[statestore.Queue]*queue{},
	}
	s.aside.shard, s.Ahead.shard, s.cancels.shard, s.Orders.shard = s, s, s, s
	s.purger = purger{shard: s, passed: map[statestore.Group]statestore.Cursor{}}
	s.Limits = Limits{shard: s, holds: r.holds, reserves: r.reserves}
	s.timers, s.lines = newTimers(s, r.leases, now), newKeyLines(s)
	shared.Room.shards++
	// Committing at once puts the position back in the group, where other shards'
	// catch-up looks for it.
	s.buffer.open()
	calls.attach(s, now)
	return s
}

// Tick does whatever has come due, and returns when something next will; zero is never.
func (s *Shard) Tick(now time.Time) (wake time.Time) {
	wasStored := s.calls.Stored()
	wake = s.storeIfDue(now)
	if s.phase == query.Draining {
		if !wasStored && s.calls.Stored() {
			return now // its handover may be waiting for just that
		}
		return wake
	}
	s.aside.review()
	s.Ahead.review()
	if s.Phase() == query.CatchingUp && s.Ahead.letsServe() {
		s.serve(now)
	}
	s.shared.Room.For = forMaintenance
	wake = delay.Earliest(wake, s.cancels.sweep(now))
	if s.phase == query.Serving {
		wake = delay.Earliest(wake, s.timers.fire(now), s.timers.expireOrphans(now), s.erasure.tick(s, now))
		if s.Ahead.letsForget() {
			wake = delay.Earliest(wake, s.purger.run(now))
		}
		s.lines.pass(now)
		s.lines.unpark(now)
	}
	s.shared.Room.For = ForCalls
	return wake
}

func (s *Shard) serve(now time.Time) {
	s.phase, s.servingSince = query.Serving, now
	s.timers.due.reset()
	for _, g := range s.store.Groups() {
		switch g.State {
		case delivery.Eligible:
			s.offer(statestore.Queue{Kind: statestore.Calls, Destination: g.Destination, Region: g.Region}, false).sweepBy(contract.At(now.Add(sweepEvery)))
		case delivery.Ambiguous:
			s.offer(statestore.Queue{Kind: statestore.Lookups, Destination: g.Destination, Region: g.Region}, false)
		}
	}
	s.shared.Log.Info("serving", "shard", s.number)
}

// Drain starts a clean handover.
func (s *Shard) Drain() { s.stopServing(query.Draining) }

// stopServing offers no new work, and takes back the requests that have not started.
func (s *Shard) stopServing(next string) {
	s.phase = next
	for _, job := range s.jobs {
		job.Permit.Revoke()
	}
	// The order decides which lanes are looked at first, and a simulated seed must play the same each time.
	for _, q := range slices.SortedFunc(maps.Values(s.queues), (*queue).compare) {
		q.closed = true
		s.shared.Scheduler.Withdraw(q.name, q)
	}
	clear(s.queues)
}

// Close forgets all that is staged, except what only this processor knows. The results
// of its calls go back to Calls, and the jobs whose leases did not commit to giveBack.
func (s *Shard) Close(giveBack func(*dispatch.Job)) {
	s.Drain()
	s.endWrite()
	s.buffer.reader.Release()
	s.shared.Room.shards--
	s.calls.shard = nil
	for _, p := range s.buffer.parts {
		s.calls.unsettled = append(s.calls.unsettled, p.results...)
		for _, job := range p.leases {
			giveBack(job)
		}
	}
}

// Phase returns one of query's phases.
func (s *Shard) Phase() string {
	if s.phase == query.CatchingUp && s.aside.isSet() {
		return query.SetAside
	}
	return s.phase
}

// ServingSince returns when the shard last began to serve.
func (s *Shard) ServingSince() time.Time { return s.servingSince }

// Err returns the store's first failure. Nothing may be sealed after one, so that a
// decision made on a failed read is never committed.
func (s *Shard) Err() error { return s.buffer.err }

// Level returns the format level that the shard has recorded.
func (s *Shard) Level() wire.Level { return s.level }

// RaiseLevel records a format level, before any row that needs it.
func (s *Shard) RaiseLevel(level wire.Level) {
	if s.level < level {
		s.level = level
		s.buffer.putNote(statestore.KindLevel, statestore.LevelName, statestore.EncodeLevel(level))
	}
}
