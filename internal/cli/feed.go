package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// lookEvery is how often a feed checks for the broker, for a success topic that
// was turned on, and for added partitions.
const lookEvery = 5 * time.Second

// feed reads committed outcomes without a consumer group, so it leaves no trace
// on the broker.
type feed struct {
	client *kgo.Client
	names  topics.Names
	notes  *screen
	// topics is the outcome topics that existed when the feed was opened.
	topics []string
	// following is the number of partitions being followed, by topic.
	following map[string]int
}

// openFeed connects. The caller must call close.
func openFeed(ctx context.Context, cluster stream.Cluster, names topics.Names, notes *screen) (*feed, error) {
	client, err := cluster.Connect(ctx, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second))
	if err != nil {
		return nil, err
	}
	f := &feed{client: client, names: names, notes: notes, following: map[string]int{}}
	f.topics, err = f.existing(ctx)
	if err != nil {
		client.Close()
		return nil, err
	}
	return f, nil
}

func (f *feed) close() { f.client.Close() }

func findTopic(ctx context.Context, client *kgo.Client, topic string) error {
	found, err := kadm.NewClient(client).ListTopics(ctx, topic)
	return cmp.Or(err, found.Error())
}

func (f *feed) existing(ctx context.Context) ([]string, error) {
	err := findTopic(ctx, f.client, f.names.Error())
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, fmt.Errorf("topic %s does not exist; check the topic's name, or start a processor, which creates it", f.names.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.names.Error(), err)
	}
	// A user whose grants cover only the error topic can still read that one.
	err = findTopic(ctx, f.client, f.names.Success())
	switch {
	case err == nil:
		return []string{f.names.Error(), f.names.Success()}, nil
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.TopicAuthorizationFailed):
		return []string{f.names.Error()}, nil
	}
	return nil, fmt.Errorf("cannot read %s: %w", f.names.Success(), err)
}

// begin fixes where follow starts: every outcome committed after it returns is
// seen, and with fromStart the earlier ones too.
func (f *feed) begin(ctx context.Context, fromStart bool) error {
	return f.add(ctx, f.topics, fromStart)
}

func (f *feed) add(ctx context.Context, topics []string, fromStart bool) error {
	ends, err := kadm.NewClient(f.client).ListCommittedOffsets(ctx, topics...)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return fmt.Errorf("finding the end of the outcome topics: %w", err)
	}
	for topic, partitions := range ends {
		added := map[int32]kgo.Offset{}
		for p, end := range partitions {
			switch {
			case int(p) < f.following[topic]:
			case fromStart:
				added[p] = kgo.NewOffset().AtStart()
			default:
				added[p] = kgo.NewOffset().At(end.Offset)
			}
		}
		if len(added) > 0 {
			f.following[topic] = len(partitions)
			f.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: added})
		}
	}
	return nil
}

// follow shows outcomes as they are committed, and returns nil when ctx ends.
// It outlasts a broker's restart.
func (f *feed) follow(ctx context.Context, show func(*kgo.Record) error) error {
	for lost := false; ; {
		if err := f.followFor(ctx, lookEvery, show); err != nil {
			return err
		}
		err := f.look(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the look failed because it was stopped
		case err != nil && !lost:
			f.notes.line("duebell: %v; still trying", err)
		case err == nil && lost:
			f.notes.line("duebell: following again")
		}
		lost = err != nil
	}
}

func (f *feed) followFor(ctx context.Context, d time.Duration, show func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for ctx.Err() == nil {
		fetches := f.client.PollFetches(ctx)
		records := fetches.Records()
		slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		for _, rec := range records {
			if err := show(rec); err != nil {
				return err
			}
		}
		for _, fault := range fetches.Errors() {
			if refusal, ok := errors.AsType[*kerr.Error](fault.Err); ok && !refusal.Retriable {
				return fmt.Errorf("cannot read %s: %w", fault.Topic, fault.Err)
			}
		}
	}
	return nil
}

func (f *feed) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookEvery)
	defer cancel()
	topics, err := f.existing(ctx)
	if err != nil {
		return err
	}
	return f.add(ctx, topics, true)
}

// history shows the outcomes that are in the logs now, oldest first. It holds
// one fetch per partition in memory.
func (f *feed) history(ctx context.Context, show func(*kgo.Record) error) error {
	type head struct {
		rec  *kgo.Record
		next func() (*kgo.Record, error, bool)
	}
	var heads []*head
	for _, topic := range f.topics {
		bounds, err := stream.LogBounds(ctx, f.client, topic)
		if err != nil {
			return err
		}
		for p, b := range bounds {
			next, stop := iter.Pull2(f.records(ctx, stream.Range{Topic: topic, Partition: p, From: b.Start, To: b.End}))
			defer stop()
			heads = append(heads, &head{next: next})
		}
	}
	for {
		for _, h := range heads {
			if h.rec == nil {
				var err error
				h.rec, err, _ = h.next()
				if err != nil {
					return err
				}
			}
		}
		heads = slices.DeleteFunc(heads, func(h *head) bool { return h.rec == nil })
		if len(heads) == 0 {
			return nil
		}
		oldest := slices.MinFunc(heads, func(a, b *head) int { return a.rec.Timestamp.Compare(b.rec.Timestamp) })
		if err := show(oldest.rec); err != nil {
			return err
		}
		oldest.rec = nil
	}
}

func (f *feed) records(ctx context.Context, r stream.Range) iter.Seq2[*kgo.Record, error] {
	start, told := time.Now(), false
	r.Waiting = func(what string) {
		if !told && time.Since(start) > time.Second {
			told = true
			f.notes.line("duebell: %s (partition %d)", what, r.Partition)
		}
	}
	return func(yield func(*kgo.Record, error) bool) {
		enough := errors.New("the reader stopped")
		err := stream.Scan(ctx, f.client, r, func(records []*kgo.Record, _ int64) error {
			for _, rec := range records {
				if !yield(rec, nil) {
					return enough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, enough) {
			yield(nil, err)
		}
	}
}
