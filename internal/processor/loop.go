package processor

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/stream"
)

// loop is the one goroutine that touches the engine and the ownership machine.
type loop struct {
	*site
	feeds     *feeds
	committer *committer
	callers   *callers
	storer    storer
	copies    *copies
	seat      *seat
	journal   *journal.File
	lookouts  lookouts
	scout     *scout
	// drainLimit bounds a handover: the longest call, and its commit.
	drainLimit time.Duration
	// work ends when the loop has, or is given up on. Every other goroutine is one of workers.
	work    context.Context
	workers sync.WaitGroup
	tasks   chan func(now time.Time)
	// level is the engine's, for other goroutines.
	level atomic.Int64

	// The rest is for the loop's goroutine alone.
	engine    *engine.Engine
	machine   *ownership.Machine
	takeovers map[int32]*takeover
	// acknowledged is closed when the shards that the group has revoked are gone.
	acknowledged           chan struct{}
	committing             bool
	lastCommit, nextCommit time.Time
	// sending says that results are on their way to inboxes, and sendFailed that this has failed since they began to wait.
	sending, sendFailed bool
	departure           departure
}

func newLoop(work context.Context, s *site, f *feeds, c *committer) *loop {
	cfg := s.Config()
	drainLimit := longestCall(cfg) + cfg.SessionTimeout
	l := &loop{
		site: s, feeds: f, committer: c, callers: newCallers(cfg, s.tracer, s.managedCalls), copies: newCopies(s), drainLimit: drainLimit,
		lookouts: lookouts{scans: make(chan struct{}, maxScans)}, work: work, tasks: make(chan func(time.Time)),
		machine: ownership.New(drainLimit, cfg.SessionTimeout), takeovers: map[int32]*takeover{},
		storer: make(storer, maxWritesBehind), journal: s.openJournal(), departure: departure{released: make(chan struct{})},
	}
	l.seat, l.scout = newSeat(l.copies, l.spawn), &scout{loop: l, wished: make(chan struct{}, 1)}
	var seed [32]byte
	rand.Read(seed[:])
	l.engine = engine.New(engine.Options{
		Config: cfg, Layout: s.layout, Owner: s.store.Instance(), Rand: mathrand.New(mathrand.NewChaCha8(seed)),
		Journal: l.journal.Journal, Skip: s.skip, SetAside: l.showSetAside, WriteBehind: l.storer.offer, Metrics: s.metrics, Log: s.log,
	})
	l.engine.RaiseLevel(s.firstLevel)
	l.engine.Results.Inherit(l.journal.Remains.Results)
	l.level.Store(int64(l.engine.Level()))
	return l
}

// run ends once ctx has, every shard is handed over and the calls' results are with the broker.
func (l *loop) run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	stop := ctx.Done()
	var changed <-chan struct{}
	if l.managed != nil {
		changed = l.managed.Changed
	}
	for {
		select {
		case l.feeds.input.unstaged = <-l.feeds.input.next(l.engine):
		case l.feeds.inbox.unstaged = <-l.feeds.inbox.next(l.engine):
		case <-l.callers.reported:
		case <-changed:
		case c := <-l.committer.done:
			l.afterCommit(c)
		case task := <-l.tasks:
			task(time.Now())
		case <-timer.C:
		case <-stop:
			stop = nil
			l.beginDeparture(time.Now())
		case <-l.work.Done():
			return nil
		}
		wake := l.advance()
		if err := l.engine.Err(); err != nil {
			return err
		}
		departed, by := l.departed()
		if departed {
			return nil
		}
		timer.Stop()
		if wake = delay.Earliest(wake, by); !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
	}
}

// advance does what is now possible, and returns when something will next be.
func (l *loop) advance() (wake time.Time) {
	if l.managed != nil {
		l.engine.Refresh(l.managed.TakeChanged())
	}
	reports := l.callers.collect()
	now := time.Now() // only now, or an outcome could be dated before its call
	for _, report := range reports {
		l.engine.Finish(report, now)
	}
	l.feeds.stage(l.engine, now)
	if l.engine.Pacing.TakeWish() {
		stream.Signal(l.scout.wished)
	}
	stopBy := l.stopIfDue(now)
	actions, leaveBy := l.machine.Tick(now, func(number int32) bool { return l.engine.Drained(number, now) })
	l.carryOut(actions)
	if len(actions) > 0 && !stopBy.IsZero() {
		stopBy = now // the last shard may just have gone
	}
	l.sendResults()
	inquiries, wake := l.engine.Advance(time.Now())
	l.callers.start(inquiries)
	wake = delay.Earliest(wake, leaveBy, stopBy, l.startCommit(now))
	if l.feeds.canStage(l.engine) {
		return now
	}
	return wake
}

func (l *loop) spawn(work func(context.Context)) { l.workers.Go(func() { work(l.work) }) }

// do runs f on the loop and waits for it, unless the loop has ended.
func (l *loop) do(f func(now time.Time)) {
	ask(l.work, l, func(now time.Time) any { f(now); return nil })
}

// ask returns what f gives on the loop, unless ctx ends first. f may then still run.
func ask[T any](ctx context.Context, l *loop, f func(now time.Time) T) (result T, ok bool) {
	answer := make(chan T, 1)
	select {
	case l.tasks <- func(now time.Time) { answer <- f(now) }:
	case <-ctx.Done():
		return result, false
	}
	select {
	case result = <-answer:
		return result, true
	case <-ctx.Done():
		return result, false
	}
}

// probe lets the watchdog see whether the loop comes round.
func (l *loop) probe(ctx context.Context) {
	for stream.Sleep(ctx, l.Config().SessionTimeout/ticksPerSession) {
		done := l.watchdog.watch("the loop")
		l.do(func(time.Time) {})
		done()
	}
}
