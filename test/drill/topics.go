package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/trace"
)

// drillClient is the client id that the input is written under.
const drillClient = "drill"

// topics is the drill's view of Kafka: that of a producer and a consumer.
type topics struct {
	input    string
	brokers  []string
	patience time.Duration
	client   *kgo.Client
	admin    *kadm.Client

	acknowledged atomic.Int64

	mu sync.Mutex
	// ended has every reminder that was scheduled, and unended counts those that are
	// false. They only tell when to stop; the checker reads the topics afresh.
	ended   map[reminder]bool
	unended int
}

// reminder is an event's copy for one destination.
type reminder struct{ id, destination string }

func newTopics(brokers []string, patience time.Duration) (*topics, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ClientID(drillClient), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(1<<20), kgo.ProducerLinger(20*time.Millisecond), kgo.MetadataMinAge(time.Second), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	return &topics{
		input: "drill-" + strings.ToLower(rand.Text()[:10]), brokers: brokers, patience: patience,
		client: client, admin: kadm.NewClient(client), ended: map[reminder]bool{},
	}, nil
}

func (t *topics) group() string { return t.input + "_duebell" }

func (t *topics) outcomes() []string { return []string{t.input + "_success", t.input + "_error"} }

func (t *topics) consumer(names []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(t.brokers...), kgo.ConsumeTopics(names...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(time.Second))...)
}

func (t *topics) expect(a trace.Arrival) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, destination := range a.Destinations() {
		r := reminder{a.ID, destination}
		if _, known := t.ended[r]; !known {
			t.ended[r] = false
			t.unended++
		}
	}
}

// open counts the reminders that were sent and have no outcome yet.
func (t *topics) open() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unended
}

func (t *topics) hasEnded(a trace.Arrival) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended[reminder{a.ID, a.Destination}]
}

// follow counts outcomes until ctx ends.
func (t *topics) follow(ctx context.Context) error {
	client, err := t.consumer(t.outcomes(), kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			var o struct{ ID, Destination, Outcome string }
			if json.Unmarshal(r.Value, &o) != nil || o.Outcome == "rejected" {
				return
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			if ended, known := t.ended[reminder{o.ID, o.Destination}]; known && !ended {
				t.ended[reminder{o.ID, o.Destination}] = true
				t.unended--
			}
		})
	}
	return nil
}

// ends returns a topic's high watermarks.
func (t *topics) ends(ctx context.Context, topic string) (map[int32]int64, error) {
	ends := map[int32]int64{}
	return ends, await(ctx, t.patience, func() error {
		listed, err := t.admin.ListEndOffsets(ctx, topic)
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return errors.Join(err, listed.Error())
	})
}

// awaitRead waits until the processors have committed the input as it is now.
func (t *topics) awaitRead(ctx context.Context, patience time.Duration) error {
	ends, err := t.ends(ctx, t.input)
	if err != nil {
		return err
	}
	return await(ctx, patience, func() error {
		committed, err := t.admin.FetchOffsets(ctx, t.group())
		for partition, end := range ends {
			if read, _ := committed.Lookup(t.input, partition); err == nil && max(read.At, 0) < end {
				return fmt.Errorf("partition %d of the input is read to %d of %d", partition, read.At, end)
			}
		}
		return err
	})
}

// leader returns the node that leads the changelog's first partition, unless
// that is still the dead one.
func (t *topics) leader(ctx context.Context, dead int32) (int32, error) {
	changelog := t.input + "_changelog"
	metadata, err := t.admin.Metadata(ctx, changelog)
	if err != nil {
		return 0, err
	}
	if p, known := metadata.Topics[changelog].Partitions[0]; known && p.Leader >= 0 && p.Leader != dead {
		return p.Leader, nil
	}
	return 0, fmt.Errorf("%s has no live leader", changelog)
}

// read returns all that a topic has committed, or with an error, what it got.
func (t *topics) read(ctx context.Context, topic string) (records []check.Record, err error) {
	ends, err := t.ends(ctx, topic)
	if err != nil {
		return nil, err
	}
	// A log that transactions wrote ends in a control record.
	client, err := t.consumer([]string{topic}, kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	next := map[int32]int64{}
	for partition, end := range ends {
		for next[partition] < end {
			poll, cancel := context.WithTimeout(ctx, t.patience)
			fetches := client.PollFetches(poll)
			cancel()
			if err := fetches.Err(); err != nil {
				return records, fmt.Errorf("%s partition %d cannot be read past offset %d of %d; look for a hanging transaction: %w",
					topic, partition, next[partition], end, err)
			}
			fetches.EachRecord(func(r *kgo.Record) {
				if next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
					records = append(records, check.Record{
						Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp, Key: string(r.Key), Value: string(r.Value),
					})
				}
			})
		}
	}
	return records, nil
}

// balanced returns nil if the group has that many members, each with its shards.
func (t *topics) balanced(ctx context.Context, members int) error {
	groups, err := t.admin.DescribeGroups(ctx, t.group())
	if err != nil {
		return err
	}
	g := groups[t.group()]
	if assigned := len(g.AssignedPartitions()[t.input]); g.State != "Stable" || len(g.Members) != members || assigned != partitions {
		return fmt.Errorf("group %s is %s, with %d members and %d shards", t.group(), g.State, len(g.Members), assigned)
	}
	return nil
}

// betweenTransactions returns nil if the broker has none open or half ended.
func (t *topics) betweenTransactions(ctx context.Context) error {
	open, err := t.admin.ListTransactions(ctx, nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"})
	if err == nil && len(open) > 0 {
		return fmt.Errorf("%d transactions are open", len(open))
	}
	return err
}
