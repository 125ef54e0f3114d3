package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/test/broker"
)

const (
	shards   = 2
	patience = 30 * time.Second
	// slack is how late a ticket may be on a busy machine.
	slack = 2 * time.Second
)

// world is a broker with Duebell's topics, and a reader of the inbox.
type world struct {
	*testing.T
	fake     *kfake.Cluster
	settings Settings
	client   *kgo.Client
	inbox    []*kgo.Record
}

func newWorld(t *testing.T, tiers ...time.Duration) *world {
	t.Parallel()
	names := topics.Names{Input: "reminders", Name: "reminders"}
	seeded := []string{names.Inbox()}
	for _, tier := range tiers {
		seeded = append(seeded, names.Retry(tier))
	}
	b := broker.Embedded(t, kfake.SeedTopics(shards, seeded...))
	w := &world{T: t, fake: b.Fake, settings: Settings{
		Cluster: stream.Cluster{Brokers: b.Addrs}, Group: "routers", SessionTimeout: 3 * time.Second,
		Topics: names, Tiers: tiers, Shards: shards,
	}}
	w.client = w.connect(kgo.ConsumeTopics(names.Inbox()))
	return w
}

func (w *world) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := w.settings.Cluster.Client(append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(client.Close)
	return client
}

type running struct {
	*Router
	metrics *prometheus.Registry
	ended   chan struct{}
	// stop ends the router and returns Run's result.
	stop func() error
}

func (w *world) start() *running {
	r := &running{metrics: prometheus.NewRegistry(), ended: make(chan struct{})}
	r.Router = New(w.settings, slog.New(slog.NewTextHandler(w.Output(), nil)), r.metrics)
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	go func() { err = r.Run(ctx); close(r.ended) }()
	r.stop = sync.OnceValue(func() error { cancel(); <-r.ended; return err })
	w.Cleanup(func() { _ = r.stop() })
	return r
}

// held counts the records in memory and the paused partitions.
func (r *running) held() (records, paused int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.queues {
		records += len(q.entries)
		if q.paused {
			paused++
		}
	}
	return records, paused
}

func (r *running) pauses(n int) func() bool {
	return func() bool { _, paused := r.held(); return paused == n }
}

// total sums a counter, or a histogram's count, over the tiers.
func (r *running) total(name string) (sum int) {
	families, _ := r.metrics.Gather()
	for _, f := range families {
		for _, m := range f.Metric {
			if f.GetName() == name {
				sum += int(m.GetCounter().GetValue()) + int(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

func (w *world) ticket(tier time.Duration, shard int32, id string, stamp time.Time) *kgo.Record {
	return &kgo.Record{
		Topic: w.settings.Topics.Retry(tier), Partition: shard, Timestamp: stamp, Key: []byte(id),
		Value: contract.Ticket{ID: id, Attempt: 1, Due: contract.At(stamp), Shard: shard}.Encode(),
	}
}

func (w *world) tickets(tier time.Duration, shard int32, n int, stamp time.Time) (records []*kgo.Record) {
	for i := range n {
		records = append(records, w.ticket(tier, shard, fmt.Sprintf("%d-%d", shard, i), stamp))
	}
	return records
}

func (w *world) produce(records ...*kgo.Record) {
	w.Helper()
	if err := w.client.ProduceSync(w.Context(), records...).FirstErr(); err != nil {
		w.Fatal(err)
	}
}

// released waits until the inbox has n different tickets, and returns the first
// record of each by id.
func (w *world) released(n int) map[string]*kgo.Record {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	first := map[string]*kgo.Record{}
	for seen := 0; ; w.inbox = append(w.inbox, w.client.PollFetches(ctx).Records()...) {
		for ; seen < len(w.inbox); seen++ {
			if rec := w.inbox[seen]; first[string(rec.Key)] == nil {
				first[string(rec.Key)] = rec
			}
		}
		if len(first) >= n {
			return first
		}
		if ctx.Err() != nil {
			w.Fatalf("the inbox has %d tickets, want %d", len(first), n)
		}
	}
}

func (w *world) onTime(rec *kgo.Record, due time.Time) {
	w.Helper()
	// Record timestamps are cut to the millisecond.
	if late := rec.Timestamp.Sub(due); late < -2*time.Millisecond || late > slack {
		w.Fatalf("ticket %s was released %v after its time", rec.Key, late)
	}
}

func (w *world) committed(tier time.Duration, shard int32) int64 {
	w.Helper()
	offsets, err := kadm.NewClient(w.client).FetchOffsets(w.Context(), w.settings.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		w.Fatal(err)
	}
	offset, _ := offsets.Lookup(w.settings.Topics.Retry(tier), shard)
	return max(offset.At, 0)
}

func (w *world) await(what string, holds func() bool) {
	w.Helper()
	for giveUp := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}
