// Package engine joins a processor's shards to its scheduler. It starts no goroutine,
// reads no clock and talks to no broker, so the processor and the simulation run the
// same code.
//
// To follow one reminder from its record to its outcome, read down flow.go.
package engine

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// Options are what an engine is made from. Owner, Rand, Journal, Skip, SetAside and WriteBehind are as in ledger.Shared.
type Options struct {
	Config      *config.Config
	Layout      topics.Layout
	Owner       string
	Rand        *rand.Rand
	Journal     *journal.Journal
	Skip        func(error)
	SetAside    func(shard int32, cause error)
	WriteBehind func(rows int, write func()) bool
	Metrics     *telemetry.Metrics
	Log         *slog.Logger
}

// Engine is not safe for concurrent use; only the jobs that it hands out are.
type Engine struct {
	Results Results
	Pacing  Pacing

	cfg       *config.Config
	layout    topics.Layout
	shared    ledger.Shared
	scheduler *dispatch.Scheduler
	reporter  reporter
	level     wire.Level

	// shards is sorted by number. calls has an entry for every shard that has been opened, or has had a result.
	shards []*shard
	calls  map[int32]*ledger.Calls
	// sealed counts transactions.
	sealed int
	// overrides are the rates that operators have set, of which the first runs out at overridesEnd.
	overrides    map[admission.Lane]admission.Rate
	overridesEnd time.Time
	// serving is the number of shards that the scheduler's share was last set for.
	serving int
	// lentUntil is when the loans end that were out as each shard stopped serving.
	lentUntil map[int32]time.Time
	// slowCommits counts those in a row that left no time to start a call, and slowBy is the last one's.
	slowCommits int
	slowBy      time.Duration
	// inquiries are the prechecks and lookups that may start now.
	inquiries []*dispatch.Job
	// err is that of a shard which has been dropped.
	err error
}

// shard is an open ledger, with what else its next transaction will write.
type shard struct {
	*ledger.Shard
	number  int32
	store   *statestore.Shard
	outbox  outbox
	dropped bool
}

// New returns an engine without shards.
func New(o Options) *Engine {
	e := &Engine{
		layout: o.Layout, scheduler: dispatch.New(o.Rand.Uint64(), o.Log), reporter: reporter{metrics: o.Metrics, log: o.Log},
		level: wire.FirstLevel, calls: map[int32]*ledger.Calls{}, lentUntil: map[int32]time.Time{},
	}
	e.shared = ledger.Shared{
		FailureRetention: o.Layout.Topics[o.Config.Topics.Error()].Retention,
		CompactionLag:    o.Layout.Topics[o.Config.Topics.Changelog()].MaxCompactionLag,
		Owner:            o.Owner, StartWindow: o.Config.StartWindow, Rand: o.Rand, Journal: o.Journal,
		Scheduler: e.scheduler, Log: o.Log, Skip: o.Skip, SetAside: o.SetAside, WriteBehind: o.WriteBehind,
	}
	e.Results, e.Pacing.scheduler = Results{e}, e.scheduler
	e.Reload(o.Config)
	return e
}

// Reload switches to new destinations, regions and rates.
func (e *Engine) Reload(cfg *config.Config) {
	e.cfg, e.reporter.faults = cfg, ruleFaults{}
	e.shared.Destinations, e.shared.Regional, e.shared.Retention = cfg.Destinations, len(cfg.Regions) > 0, cfg.Retention
	e.setLimits()
	if cfg.Destinations.Table != nil {
		// Or managed ones could take every label.
		for _, name := range cfg.Destinations.Names() {
			e.reporter.metrics.Trouble(name)
		}
	}
}

// Refresh follows changes to managed destinations.
func (e *Engine) Refresh(names []string) {
	for _, name := range names {
		e.scheduler.Refresh(name)
	}
}

// Open gives the engine a restored shard.
func (e *Engine) Open(r *ledger.Restored, now time.Time) {
	s := &shard{number: r.Number, store: r.Store}
	s.outbox = outbox{engine: e, shard: s}
	at, _ := e.find(r.Number)
	e.shards = slices.Insert(e.shards, at, s)
	s.Shard = ledger.Open(r, &e.shared, e.callsOf(r.Number), &s.outbox, now)
	e.RaiseLevel(s.Level())
	if !r.HasPosition && r.Number < e.layout.Shards {
		s.Limits.KeepReserves()
	}
	for _, hold := range s.Limits.TakeHolds(now) {
		e.scheduler.Hold(hold, now)
	}
	e.gatherOrders(now)
}

// Shard returns an open shard's ledger, or nil.
func (e *Engine) Shard(number int32) *ledger.Shard {
	if _, s := e.find(number); s != nil {
		return s.Shard
	}
	return nil
}

// InputPositions returns how far each open shard has read the input.
func (e *Engine) InputPositions() map[int32]int64 {
	positions := map[int32]int64{}
	for _, s := range e.shards {
		positions[s.number] = s.Position().Input.Offset
	}
	return positions
}

// Drain starts a clean handover: no new work, and leases whose calls have not
// started are given back. The shard's part of each budget's tokens goes with it.
func (e *Engine) Drain(number int32, now time.Time) {
	_, s := e.find(number)
	if s == nil {
		return
	}
	if e.shares(s) {
		s.Limits.LeaveReserves(e.scheduler.HandOver(1/float64(e.layout.Shards), now))
	}
	e.lentUntil[number] = e.scheduler.Peers.LentUntil()
	s.Drain()
	e.reshare(now)
}

// PassOn says that another processor waits for a draining shard. If results can follow it
// through its inbox, it no longer waits for its calls.
func (e *Engine) PassOn(number int32, now time.Time) {
	if e.Results.travel() {
		e.callsOf(number).PassOn(now)
	}
}

// Drained reports whether a shard may go: what is staged has been committed, no loan of its
// share is out, and its calls, of this tenure or an earlier one, have ended or can follow it.
func (e *Engine) Drained(number int32, now time.Time) bool {
	calls := e.callsOf(number)
	follow := e.Results.travel() && calls.Detached()
	return calls.Stored() && (follow || calls.Ended()) && !now.Before(e.lentUntil[number])
}

// Drop forgets a shard and all that is staged for it, except the results of its calls.
// Those are sent to its inbox, or staged again if it is opened again.
func (e *Engine) Drop(number int32, now time.Time) {
	at, s := e.find(number)
	if s == nil {
		return
	}
	e.lentUntil[number] = e.scheduler.Peers.LentUntil()
	e.Pacing.resume() // what waits may be this shard's
	s.dropped, e.shards = true, slices.Delete(e.shards, at, at+1)
	e.reshare(now)
	e.gatherOrders(now)
	s.Close(func(job *dispatch.Job) { e.Finish(dispatch.Unstarted(job), now) })
	e.err = cmp.Or(e.err, s.Err())
	if len(e.shards) == 0 {
		e.resetRoom()
		e.shared.Room.Shrink()
	}
}

// find returns a shard's place in the list, and the shard if it is there.
func (e *Engine) find(number int32) (int, *shard) {
	at, found := slices.BinarySearchFunc(e.shards, number, func(s *shard, n int32) int { return cmp.Compare(s.number, n) })
	if !found {
		return at, nil
	}
	return at, e.shards[at]
}

// Level returns the format level that the engine writes at.
func (e *Engine) Level() wire.Level { return e.level }

// RaiseLevel lets the engine write a level's formats, for good. Call it only when
// every processor can read them, or when the ledger is already at that level.
func (e *Engine) RaiseLevel(level wire.Level) {
	if level > e.level {
		e.level = level
		e.setLimits()
	}
	for _, s := range e.shards {
		s.RaiseLevel(e.level)
	}
}

// Err returns a failure of the store, which all shards share. From then on nothing is sealed.
func (e *Engine) Err() error {
	for _, s := range e.shards {
		if err := s.Err(); err != nil {
			return err
		}
	}
	return e.err
}

// Lanes returns every lane that has had work.
func (e *Engine) Lanes(now time.Time) map[admission.Lane]dispatch.LaneState {
	return e.scheduler.Lanes(now)
}

// Totals counts what has happened since the engine was made.
func (e *Engine) Totals() query.Totals { return e.reporter.totals }

// Skipped counts the records that the mapping has not wanted since then.
func (e *Engine) Skipped() int64 { return e.reporter.skipped }

// Check is for the simulation. It returns the first of the scheduler's invariants that does not hold.
func (e *Engine) Check(now time.Time, handedOut int) error {
	for _, s := range e.shards {
		handedOut += s.Uncommitted()
	}
	return e.scheduler.Check(handedOut+len(e.inquiries), now)
}
