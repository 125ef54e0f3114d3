// Package processor connects the engine to Kafka, the disk and receivers. One
// loop owns the engine. Reading, restoring, committing and calling each run on
// their own goroutines and report to that loop.
package processor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/wire"
)

// Options is what a processor needs beside its configuration.
type Options struct {
	Log      *slog.Logger
	Registry prometheus.Registerer
	// URL is where other processors reach this one.
	URL string
	// TransactionalSuffix is added to the transactional id.
	TransactionalSuffix string
	// MaxLevel is the highest format level to announce; zero is the newest.
	MaxLevel wire.Level
	// AcceptLostLedger starts although the changelog is known to have been lost.
	AcceptLostLedger bool
}

// Processor owns some of a deployment's shards.
type Processor struct {
	config  atomic.Pointer[config.Config]
	url     string
	log     *slog.Logger
	metrics *telemetry.Metrics
	origin
	// level is the engine's, for other goroutines. maxLevel is the one announced.
	level    atomic.Int64
	maxLevel wire.Level
	// drainLimit bounds a handover: the longest call, and its commit.
	drainLimit time.Duration

	store    *statestore.Store
	admin    *kgo.Client
	producer *stream.Producer
	group    *stream.Group
	reader   *reader
	callers  *callers
	problems problems
	progress groupProgress
	history  history
	// storeInUse is held by questions that read the store.
	storeInUse sync.RWMutex
	// work ends after the loop does, so a stop can still restore and commit.
	work     context.Context
	stopWork context.CancelFunc
	// restoring limits how many shards read their changelog at once.
	restoring chan struct{}

	// tasks run on the loop, until stopped is closed.
	tasks   chan func(now time.Time)
	stopped chan struct{}
	fatal   chan error
	workers sync.WaitGroup

	loop
}

// New opens the state directory, reaches the broker and checks the topics. An
// error names what to fix. After success the caller must call Run.
func New(ctx context.Context, cfg *config.Config, o Options) (*Processor, error) {
	o.MaxLevel = cmp.Or(o.MaxLevel, wire.NewestLevel)
	p := &Processor{
		maxLevel: o.MaxLevel,
		url:      o.URL, log: o.Log, metrics: telemetry.NewMetrics(o.Registry), problems: problems{log: o.Log},
		drainLimit: longestCall(cfg) + cfg.SessionTimeout,
		restoring:  make(chan struct{}, maxRestoring),
		tasks:      make(chan func(time.Time)), stopped: make(chan struct{}), fatal: make(chan error, 1),
	}
	p.config.Store(cfg)
	var err error
	if p.store, err = statestore.Open(cfg.StateDir, statestore.Options{Log: o.Log, Failed: p.fail}); err != nil {
		return nil, err
	}
	if err := p.connect(ctx, cfg, o); err != nil {
		return nil, errors.Join(err, p.store.Close())
	}
	var seed [32]byte
	rand.Read(seed[:])
	p.loop = newLoop(engine.New(engine.Options{
		Config: cfg, Layout: p.layout, Owner: p.store.Instance(),
		Rand: mathrand.New(mathrand.NewChaCha8(seed)), Metrics: p.metrics, Log: o.Log,
	}))
	p.engine.RaiseLevel(p.firstLevel)
	p.level.Store(int64(p.engine.Level()))
	p.callers = newCallers(cfg.Concurrency)
	p.work, p.stopWork = context.WithCancel(context.WithoutCancel(ctx))
	o.Registry.MustRegister(gauges{p})
	p.announce()
	return p, nil
}

func longestCall(cfg *config.Config) (longest time.Duration) {
	for _, name := range cfg.Destinations.Names() {
		d := cfg.Destinations.Get(name)
		longest = max(longest, d.Policy.Timeout)
	}
	return delivery.StartWindow + longest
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
	p.producer = stream.NewProducer(cfg.Cluster, stream.ProducerOptions{
		TransactionalID: cfg.Group + "-" + p.store.Instance() + o.TransactionalSuffix,
		Group:           cfg.Group, Topic: cfg.Topics.Input,
		// A dead owner's open transaction then ends no later than its membership.
		Timeout:       cfg.SessionTimeout,
		MaxBatchBytes: p.layout.MaxBytes,
		Log:           o.Log,
	})
	if err = p.producer.Open(ctx); err != nil {
		return err
	}
	hooks := kprom.NewMetrics(telemetry.Namespace, kprom.Subsystem("kafka"), kprom.Registerer(o.Registry))
	if p.reader, err = newReader(p, kgo.WithHooks(hooks)); err != nil {
		p.producer.Close()
	}
	return err
}

// Run processes until ctx ends and the calls under way are recorded, or until
// something fails that a retry cannot mend.
func (p *Processor) Run(ctx context.Context) error {
	cfg := p.Config()
	p.workers.Go(func() { p.reader.run(p.work) })
	p.workers.Go(func() { p.commitBatches(p.work) })
	p.workers.Go(func() { p.keepHistory(p.work) })
	p.workers.Go(func() { p.watchLevel(p.work) })
	p.workers.Go(func() { p.watchChangelog(p.work) })
	p.workers.Go(func() { p.keepDiskCurrent(p.work) })

	var err error
	p.group, err = stream.Join(cfg.Cluster, stream.GroupOptions{
		Member: stream.Member{URL: p.url, Level: p.maxLevel},
		Group:  cfg.Group, Topic: cfg.Topics.Input, SessionTimeout: cfg.SessionTimeout, LongestRevoke: p.drainLimit, Log: p.log,
	}, owner{p})
	if err == nil {
		p.log.Info("joining", "group", cfg.Group, "instance", p.store.Instance(), "topic", cfg.Topics.Input, "shards", p.layout.Shards)
		ended := make(chan error, 1)
		go func() { ended <- p.runLoop(ctx) }()
		select {
		case err = <-ended:
		case err = <-p.fatal:
			// The loop may be stuck in a store that can no longer write.
		}
	}

	close(p.stopped)
	p.stopWork()
	p.callers.close()
	if p.group != nil {
		p.group.Leave()
	}
	if err != nil {
		return err // the store is left as after a crash, which it is made for
	}
	p.workers.Wait()
	p.admin.Close()
	p.storeInUse.Lock()
	defer p.storeInUse.Unlock()
	return p.store.Close()
}

// fail stops the processor. It may be called from any goroutine.
func (p *Processor) fail(err error) {
	select {
	case p.fatal <- err:
	default:
	}
}

// do runs f on the loop and waits for it. It returns false if the loop has ended.
func (p *Processor) do(f func(now time.Time)) bool {
	done := make(chan struct{})
	select {
	case p.tasks <- func(now time.Time) { f(now); close(done) }:
	case <-p.stopped:
		return false
	}
	select {
	case <-done:
		return true
	case <-p.stopped:
		return false
	}
}

// Config returns the configuration in force.
func (p *Processor) Config() *config.Config { return p.config.Load() }

// Reload takes what can change at run time from a newly loaded file.
func (p *Processor) Reload(loaded *config.Config) {
	next, ignored := p.Config().Reloaded(loaded)
	p.do(func(time.Time) {
		p.config.Store(next)
		p.engine.Reload(next)
	})
	p.log.Info("reloaded the configuration", "destinations", next.Destinations.Len())
	if longestCall(next) > p.drainLimit {
		ignored = append(ignored, "the time that a handover waits for the longest timeout")
	}
	if len(ignored) > 0 {
		p.log.Warn("some changes need a restart", "settings", ignored)
	}
}
