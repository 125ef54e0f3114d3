// Package processor is goroutines and wiring: it connects the engine and the ownership
// machine to Kafka, the disk and receivers. One loop (loop.go) owns those two. Reading,
// restoring, committing and calling each run on their own goroutines and report to it.
//
// It should hold no rule about reminders.
package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/tracing"
	"github.com/duebell/duebell/internal/wire"
)

// Options is what a processor needs beside its configuration.
type Options struct {
	Log      *slog.Logger
	Registry prometheus.Registerer
	// Tracer may be nil.
	Tracer *tracing.Tracer
	// URL is where other processors reach this one.
	URL string
	// Load, if set, reads the configuration again.
	Load func() (*config.Config, error)
	// TransactionalSuffix is added to the transactional id.
	TransactionalSuffix string
	// MaxLevel is the highest format level to announce; zero is the newest.
	MaxLevel wire.Level
	// AcceptLostLedger starts although the changelog is known to have been lost.
	AcceptLostLedger bool
	// SkipUnreadable passes over whatever would set a shard aside.
	SkipUnreadable bool

	// store may name another file system than the real one.
	store statestore.Options
	// diskSpace may stand in for the real one.
	diskSpace func(dir string) (free, total uint64)
}

// Processor owns some of a deployment's shards.
type Processor struct {
	*site
	// member is what the group is told about this processor.
	member stream.Member
	// lockedAt is a time by which the last run on the state directory had ended.
	lockedAt time.Time
	loop     *loop
	history  history
	settings settings
	unread   unreadWatch
	// storeInUse is held by answers that read the store.
	storeInUse sync.RWMutex
	stopWork   context.CancelFunc
}

// New opens the state directory, reaches the broker and checks the topics. An
// error names what to fix. After success the caller must call Run.
func New(ctx context.Context, cfg *config.Config, o Options) (_ *Processor, err error) {
	o.MaxLevel = cmp.Or(o.MaxLevel, wire.NewestLevel)
	s := &site{log: o.Log, tracer: o.Tracer, metrics: telemetry.NewMetrics(o.Registry), problems: problems{log: o.Log}, fatal: make(chan error, 1)}
	s.config.Store(cfg)
	if s.diskSpace = o.diskSpace; s.diskSpace == nil {
		s.diskSpace = diskSpace
	}
	if o.SkipUnreadable {
		s.skip = func(err error) { s.problems.notice(fmt.Sprintf("--skip-unreadable has passed over %v", err)) }
	}
	if o.SkipUnreadable && cfg.Registry != nil {
		cfg.Registry.RefuseForbidden()
	}
	o.store.Log, o.store.Failed, o.store.Skip = o.Log, s.fail, s.skip
	if s.store, err = statestore.Open(cfg.StateDir, o.store); err != nil {
		return nil, err
	}
	p := &Processor{site: s, member: stream.Member{URL: o.URL, Level: o.MaxLevel}, lockedAt: time.Now()}
	p.settings.load, p.unread.site = o.Load, s
	p.settings.last.Store(&reloadState{since: time.Now()})
	if err := p.connect(ctx, cfg, o); err != nil {
		return nil, errors.Join(err, s.store.Close())
	}
	o.Registry.MustRegister(gauges{p})
	p.announce()
	return p, nil
}

func longestCall(cfg *config.Config) (longest time.Duration) {
	for _, name := range cfg.Destinations.Names() {
		longest = max(longest, cfg.Destinations.Get(name).Policy.Timeout)
	}
	if t := cfg.Destinations.Template; t != nil {
		longest = max(longest, t.LongestTimeout)
	}
	return cfg.StartWindow + longest
}

func (p *Processor) connect(ctx context.Context, cfg *config.Config, o Options) (err error) {
	if p.admin, err = cfg.Cluster.Connect(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			p.admin.Close()
		}
	}()
	if p.origin, err = findOrigin(ctx, p.admin, cfg, p.store, o); err != nil {
		return err
	}
	if p.managed, err = openManaged(ctx, cfg, o); err != nil {
		return err
	}
	if p.managed != nil {
		p.managedCalls = managed.NewCalls()
		defer func() {
			if err != nil {
				p.managed.Close()
			}
		}()
	}
	if p.writer, err = stream.NewWriter(cfg.Cluster, p.layout.MaxBytes); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			p.writer.Close()
		}
	}()
	producer := stream.NewProducer(cfg.Cluster, stream.ProducerOptions{
		TransactionalID: cfg.Group + "-" + p.store.Instance() + o.TransactionalSuffix,
		Group:           cfg.Group, Topic: cfg.Topics.Input,
		// A dead owner's open transaction then ends no later than its membership.
		Timeout:       cfg.SessionTimeout,
		MaxBatchBytes: p.layout.MaxBytes,
		Log:           o.Log,
	})
	if err = producer.Open(ctx); err != nil {
		return err
	}
	feeds, err := newFeeds(p.site, o.Registry)
	if err != nil {
		producer.Close()
		return err
	}
	// Work ends after the loop does, so that a stop can still restore and commit.
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	p.loop, p.stopWork = newLoop(work, p.site, feeds, newCommitter(producer)), stopWork
	return nil
}

// Run processes until ctx ends and the calls under way are recorded, or until
// something fails that a retry cannot mend.
func (p *Processor) Run(ctx context.Context) error {
	cfg, l := p.Config(), p.loop
	group, err := stream.Join(cfg.Cluster, stream.GroupOptions{
		Member: p.member, Group: cfg.Group, Topic: cfg.Topics.Input, SessionTimeout: cfg.SessionTimeout, LongestRevoke: l.drainLimit, Log: p.log,
	}, owner{l})
	if err == nil {
		p.group.Store(group)
		err = p.serve(ctx, group)
	}
	p.stopWork()
	l.callers.close()
	if group != nil {
		l.outlastLoans()
		group.Leave()
	}
	if err != nil {
		return err // the store is left as after a crash, which it is made for
	}
	l.workers.Wait()
	l.journal.ForgetMembers()
	p.admin.Close()
	p.writer.Close()
	p.storeInUse.Lock()
	defer p.storeInUse.Unlock()
	return errors.Join(l.journal.Close(), p.store.Close())
}

func (p *Processor) serve(ctx context.Context, group *stream.Group) error {
	cfg, l := p.Config(), p.loop
	janitor := &janitor{copies: l.copies, seat: l.seat, movedAt: map[int32]time.Time{}}
	l.spawn(func(ctx context.Context) { l.feeds.input.run(ctx, l.reopen) })
	l.spawn(func(ctx context.Context) { l.feeds.inbox.run(ctx, l.reopen) })
	l.spawn(func(ctx context.Context) { l.committer.run(ctx, group) })
	l.spawn(func(ctx context.Context) { p.unread.run(ctx, l) })
	for _, work := range []func(context.Context){
		p.keepHistory, p.watchLevel, p.watchChangelog, p.watchForStalls, p.removeFormerSelf, l.probe, l.copies.keepCurrent, l.seat.run, janitor.run,
		l.storer.run, l.scout.run, l.copies.scrub, p.completeFinders, p.watchManaged,
	} {
		l.spawn(work)
	}
	p.log.Info("joining", "group", cfg.Group, "instance", p.store.Instance(), "topic", cfg.Topics.Input, "shards", p.layout.Shards)
	ended := make(chan error, 1)
	go func() { ended <- l.run(ctx) }()
	l.spawn(func(ctx context.Context) {
		select {
		case <-l.departure.released:
			l.outlastLoans()
			group.Leave()
		case <-ctx.Done():
		}
	})
	select {
	case err := <-ended:
		return err
	case err := <-p.fatal:
		return err // the loop may be stuck on the disk
	}
}
