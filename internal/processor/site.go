package processor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/tracing"
)

// site is what all of a processor's goroutines share: its settings, its disk, the
// broker, and ways to say that something is wrong. It is safe for concurrent use.
type site struct {
	config   atomic.Pointer[config.Config]
	log      *slog.Logger
	tracer   *tracing.Tracer
	metrics  *telemetry.Metrics
	problems problems
	watchdog watchdog
	fatal    chan error
	// skip is nil without --skip-unreadable.
	skip func(error)

	origin
	store *statestore.Store
	// diskSpace gives the free and total bytes under a directory.
	diskSpace func(dir string) (free, total uint64)
	// writer is for records outside any transaction.
	admin, writer *kgo.Client
	// These are nil without managed_destinations.
	managed      *managed.Log
	managedCalls *managed.Calls
	// managedAway says that their topic has failed to answer.
	managedAway atomic.Bool
	// group is nil until Run has joined.
	group atomic.Pointer[stream.Group]

	// progress lets all waiting shards share one request. An old answer is safe,
	// since it only shows less progress.
	progress struct {
		sync.Mutex
		offsets map[int32]int64
		at      time.Time
	}
}

// Config returns the configuration in force.
func (s *site) Config() *config.Config { return s.config.Load() }

// fail stops the processor.
func (s *site) fail(err error) {
	select {
	case s.fatal <- err:
	default:
	}
}

func (s *site) groupOffsets(ctx context.Context) (map[int32]int64, error) {
	g, cfg := &s.progress, s.Config()
	g.Lock()
	defer g.Unlock()
	if time.Since(g.at) >= progressEvery {
		progress, err := stream.Committed(ctx, s.admin, cfg.Group, cfg.Topics.Input)
		if err != nil {
			return nil, err
		}
		g.offsets, g.at = progress.Offsets, time.Now()
	}
	return g.offsets, nil
}

// findChangelog returns an ErrLost unless the changelog is the one that the processor started on.
func (s *site) findChangelog(ctx context.Context) (stream.Log, error) {
	name := s.Config().Topics.Changelog()
	log, err := stream.FindLog(ctx, s.admin, name)
	switch {
	case errors.Is(err, stream.ErrNoTopic):
		return log, topics.Lost("topic %s has been deleted", name)
	case err == nil && !stream.SameTopic(log.ID, s.layout.Topics[name].ID):
		return log, topics.Lost("topic %s has been deleted and created again", name)
	}
	return log, err
}

// describeChangelog adds its settings, and refuses those that could lose the ledger.
func (s *site) describeChangelog(ctx context.Context) (stream.Log, topics.Topic, error) {
	log, err := s.findChangelog(ctx)
	if err != nil {
		return log, topics.Topic{}, err
	}
	settings, err := topics.Describe(ctx, kadm.NewClient(s.admin), log.Topic)
	if err != nil {
		return log, settings, err
	}
	return log, settings, settings.KeepsLedger(log.Topic)
}
