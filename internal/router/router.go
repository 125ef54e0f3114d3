// Package router holds retry tickets for their tier's delay, then hands them
// back through the inbox.
//
// Delivery is at least once: an offset is committed only after the inbox has
// every ticket before it, and processors ignore repeats. The router keeps
// nothing that the retry topics do not.
package router

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const (
	// fetchWait bounds how long a resumed partition waits behind a fetch that is
	// already out for the others.
	fetchWait = 250 * time.Millisecond
	// fetchBytes is one partition's share of a fetch: a few thousand tickets.
	fetchBytes = 256 << 10
	// commitEvery bounds what a crash repeats.
	commitEvery = time.Second
	// stopGrace bounds each wait for the broker during a stop or a handover.
	stopGrace = 3 * time.Second
)

// Settings is the router's part of the configuration.
type Settings struct {
	Cluster stream.Cluster
	// Group is the routers' own consumer group, never the processors'.
	Group          string
	SessionTimeout time.Duration
	Topics         topics.Names
	Tiers          delay.Tiers
	// Shards is the number of inbox partitions that a ticket may name.
	Shards int32
}

// Router is one member of the routers' group.
type Router struct {
	settings Settings
	log      *slog.Logger
	tiers    map[string]*tier
	// changed tells the release loop that its timer may be wrong.
	changed chan struct{}
	writes  sync.WaitGroup

	mu     sync.Mutex
	queues map[partition]*queue
	joined bool
	// readFault is the last error from reading, and readFaultAt its time.
	readFault   error
	readFaultAt time.Time
}

// New returns a router whose metrics are in reg. It contacts nothing.
func New(s Settings, log *slog.Logger, reg prometheus.Registerer) *Router {
	return &Router{
		settings: s,
		log:      log,
		tiers:    newTiers(s, reg),
		changed:  make(chan struct{}, 1),
		queues:   map[partition]*queue{},
	}
}

// Run routes tickets until ctx ends, and then returns nil. It outlasts broker
// faults, which Ready reports. Call it once, after the topics exist.
func (r *Router) Run(ctx context.Context) error {
	if len(r.tiers) == 0 {
		r.log.Info("retry.tiers is empty, so there is nothing to route")
		<-ctx.Done()
		return nil
	}
	// The client outlives ctx, to finish its writes and commit them.
	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	client, err := r.connect(clientCtx)
	if err != nil {
		return err
	}

	running, stop := context.WithCancel(ctx)
	var releasing sync.WaitGroup
	releasing.Go(func() { r.releaseLoop(running, client) })
	err = r.readLoop(running, client)
	stop()
	releasing.Wait()

	defer time.AfterFunc(stopGrace, abandon).Stop()
	written := make(chan struct{})
	go func() { r.writes.Wait(); close(written) }()
	select {
	case <-written:
	case <-clientCtx.Done():
	}
	// Closing commits what was written, and fails the writes that remain.
	client.CloseAllowingRebalance()
	<-written
	return err
}

func (r *Router) connect(ctx context.Context) (*kgo.Client, error) {
	return r.settings.Cluster.Client(
		kgo.WithContext(ctx),
		stream.Logger(r.log),

		kgo.ConsumerGroup(r.settings.Group),
		kgo.ConsumeTopics(slices.Collect(maps.Keys(r.tiers))...),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(r.settings.SessionTimeout),
		kgo.HeartbeatInterval(min(r.settings.SessionTimeout/4, time.Second)),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(r.assigned),
		kgo.OnPartitionsRevoked(r.revoked),
		kgo.OnPartitionsLost(r.lost),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(commitEvery),

		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Committing past transaction markers lets the group's lag reach zero.
		kgo.KeepControlRecords(),
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchMaxPartitionBytes(fetchBytes),

		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// Repeats are harmless, and an idempotent write cannot be given up on.
		kgo.DisableIdempotentWrite(),
		kgo.RecordDeliveryTimeout(writeTimeout),
	)
}

// Ready returns nil while tickets can flow, and otherwise what stops them.
func (r *Router) Ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.queues {
		if q.refusal != nil {
			return q.refusal
		}
	}
	if r.readFault != nil && time.Since(r.readFaultAt) < readFaultMemory {
		return r.readFault
	}
	if !r.joined && len(r.tiers) > 0 {
		return fmt.Errorf("waiting to join group %s", r.settings.Group)
	}
	return nil
}

func (r *Router) replan() {
	stream.Signal(r.changed)
}
