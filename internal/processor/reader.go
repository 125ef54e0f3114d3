package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

const (
	// fetchBytes bounds, per broker, what is read ahead of the ledger.
	fetchBytes = 2 << 20
	// unpackedBytes bounds what that may decompress to, over all brokers.
	unpackedBytes = 16 << 20
	// packedSlices is how many slices of a partition that decompresses to more are read
	// before the other partitions are.
	packedSlices = 64
	// chunkBytes bounds how long one chunk keeps the loop from results.
	chunkBytes  = 128 << 10
	recordBytes = 64
)

// chunk is decoded records of one shard, in order.
type chunk struct {
	tenure *ownership.Tenure
	items  []intake.Item
}

// reader reads and decodes the input and inbox partitions of restored shards.
type reader struct {
	*site
	client   *kgo.Client
	unpacker *stream.Unpacker
	chunks   chan chunk
	// following is touched only by run. Changes are made between polls, so records
	// fetched for one tenure can never be taken for the next one's.
	following map[int32]*following
	// reopen takes every shard over anew.
	reopen func()
	// waits are the goroutines of the partitions that are paused.
	waits sync.WaitGroup
	// current says that the table of managed destinations is no older than the last poll.
	current bool

	mu        sync.Mutex
	changes   []func()
	interrupt context.CancelFunc
}

type following struct {
	*takeover
	// next is what is expected from each topic.
	next map[string]*ledger.Mark
	// paused says that the input waits for a schema, or for the managed destinations.
	paused bool
	// The table of those is no older than the input before judgedUntil.
	judgedUntil int64
}

func newReader(s *site, extra kgo.Opt) (*reader, error) {
	unpacker := stream.NewUnpacker(unpackedBytes)
	client, err := s.Config().Cluster.Client(
		extra,
		kgo.WithDecompressor(unpacker),
		stream.Logger(s.log),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A log that ends in a commit marker could otherwise never be caught up with.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		// A partition that is added waits for the fetch under way to end.
		kgo.FetchMaxWait(250*time.Millisecond),
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchBytes/4),
	)
	return &reader{site: s, client: client, unpacker: unpacker, chunks: make(chan chunk, 4), following: map[int32]*following{}}, err
}

func (r *reader) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes = append(r.changes, f)
	if r.interrupt != nil {
		r.interrupt()
	}
}

func (r *reader) follow(t *takeover) {
	names, from := r.Config().Topics, t.restored.Position
	next := map[string]*ledger.Mark{names.Input: &from.Input}
	if t.Shard < r.layout.Shards {
		next[names.Inbox()] = &from.Inbox
	}
	r.change(func() {
		r.following[t.Shard] = &following{takeover: t, next: next}
		partitions := map[string]map[int32]kgo.Offset{}
		for topic, mark := range next {
			partitions[topic] = map[int32]kgo.Offset{t.Shard: kgo.NewOffset().At(mark.Offset)}
		}
		r.client.AddConsumePartitions(partitions)
	})
}

func (r *reader) unfollow(t *ownership.Tenure) {
	r.change(func() {
		f := r.following[t.Shard]
		if f == nil || f.Tenure != t {
			return
		}
		delete(r.following, t.Shard)
		partitions := map[string][]int32{}
		for topic := range f.next {
			partitions[topic] = []int32{t.Shard}
			r.problems.set(readProblem(topic, t.Shard), nil)
		}
		r.client.RemoveConsumePartitions(partitions)
		r.resume(f)
	})
}

func (r *reader) run(ctx context.Context, reopen func()) {
	r.reopen = reopen
	defer r.client.Close()
	defer r.waits.Wait()
	for ctx.Err() == nil {
		poll, cancel := context.WithCancel(ctx)
		r.mu.Lock()
		changes := r.changes
		r.changes, r.interrupt = nil, cancel
		r.mu.Unlock()
		for _, change := range changes {
			change()
		}
		fetches := r.client.PollFetches(poll)
		r.unpacker.Refill()
		cancel()
		r.current = fetches.NumRecords() > 0 && r.SyncManaged(ctx)
		for _, fetch := range fetches {
			for _, topic := range fetch.Topics {
				for _, part := range topic.Partitions {
					r.receive(ctx, topic, part)
				}
			}
		}
	}
}

func (r *reader) receive(ctx context.Context, topic kgo.FetchTopic, part kgo.FetchPartition) {
	f := r.following[part.Partition]
	if f == nil || f.next[topic.Topic] == nil || !f.Held() {
		return
	}
	mark := f.next[topic.Topic]
	if errors.Is(part.Err, kerr.UnknownTopicID) || !stream.SameTopic(topic.TopicID, mark.TopicID) {
		r.changeTopic(ctx, topic.Topic, part.Partition)
		return
	}
	if errors.Is(part.Err, stream.ErrPacked) {
		r.unpack(ctx, f, kgo.FetchTopicPartition{Topic: topic.Topic, FetchPartition: part})
		return
	}
	r.deliver(ctx, f, kgo.FetchTopicPartition{Topic: topic.Topic, FetchPartition: part})
}

// changeTopic meets a topic that has been deleted. Once there is one in its place,
// the shards are taken over anew, which reports the gap and finds its start.
func (r *reader) changeTopic(ctx context.Context, topic string, number int32) {
	asking, cancel := context.WithTimeout(ctx, r.Config().SessionTimeout)
	defer cancel()
	if _, err := stream.FindLog(asking, r.admin, topic); err != nil {
		r.problems.set(readProblem(topic, number), fmt.Errorf("topic %s was deleted; create it again, or restart a processor that may", topic))
		return
	}
	r.client.PurgeTopicsFromConsuming(topic)
	r.reopen()
}

var errEnough = errors.New("other partitions come next")

// unpack reads a stretch of a partition that the client had no room to decompress,
// a slice at a time, and moves the client past it.
func (r *reader) unpack(ctx context.Context, f *following, part kgo.FetchTopicPartition) {
	mark, slices := f.next[part.Topic], 0
	stretch := stream.Range{Topic: part.Topic, TopicID: mark.TopicID, Partition: part.Partition, From: max(mark.Offset, part.LogStartOffset), To: part.LastStableOffset, Markers: true}
	// A broker that stops answering must not hold up the other partitions for long.
	scanning, cancel := context.WithTimeout(ctx, r.Config().SessionTimeout)
	defer cancel()
	part.Err = nil
	err := stream.Scan(scanning, r.admin, stretch, func(records []*kgo.Record, _ int64) error {
		part.Records = records
		r.deliver(ctx, f, part)
		slices++
		if slices >= packedSlices && len(records) > 0 || !f.Held() || f.paused && part.Topic == r.Config().Topics.Input {
			return errEnough
		}
		return nil
	})
	if err != nil && slices == 0 {
		r.problems.set(readProblem(part.Topic, part.Partition), err)
	}
	r.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{part.Topic: {part.Partition: {Epoch: -1, Offset: mark.Offset}}})
	r.unpacker.Refill() // that has dropped whatever the client had read ahead
}

func (r *reader) deliver(ctx context.Context, f *following, part kgo.FetchTopicPartition) {
	r.check(f, part)
	cfg, now := r.Config(), time.Now()
	if part.Topic == cfg.Topics.Input && part.Err == nil {
		f.inputEnd.Store(part.HighWatermark)
	}
	asking, cancel := context.WithTimeout(ctx, schemaPatience)
	defer cancel()
	for records := part.Records; len(records) > 0 && f.Held(); {
		n := 0
		for size := 0; n < len(records) && size < chunkBytes; n++ {
			size += recordBytes + len(records[n].Value)
		}
		c := chunk{f.Tenure, make([]intake.Item, 0, n)}
		for _, record := range records[:n] {
			item, later := intake.Decode(asking, cfg, r.layout.Shards, record, now)
			if later != nil {
				r.pause(f, record.Offset, func() { f.awaitSchema(ctx, later) })
			} else if item.Refusal != nil && item.Refusal.UnknownDestination && !r.current && record.Offset >= f.judgedUntil {
				r.pauseForManaged(ctx, f, record.Offset, part)
			}
			if f.paused && !item.Inbox {
				n = len(records)
				break
			}
			r.reportJunk(part, &item)
			c.items = append(c.items, item)
		}
		select {
		case r.chunks <- c:
		case <-ctx.Done():
			return
		}
		records = records[n:]
	}
}

// reportJunk tells of an inbox record that the engine will pass over.
func (r *reader) reportJunk(part kgo.FetchTopicPartition, item *intake.Item) {
	switch {
	case item.Fault == nil, errors.Is(item.Fault, wire.ErrNewer):
	case errors.Is(item.Fault, wire.ErrMalformed):
		// It claims to be an event or a command.
		r.reportGap(part.Topic, part.Partition, fmt.Sprintf("offset %d is passed over, since it is a %v; check who else writes to this topic", item.Offset, item.Fault))
	default:
		r.log.Warn("skipped an inbox record that is not Duebell's", "shard", part.Partition, "offset", item.Offset, "error", item.Fault)
	}
}

// check reports a fetch's error, and records that the broker no longer has.
func (r *reader) check(f *following, part kgo.FetchTopicPartition) {
	err, expected := part.Err, f.next[part.Topic].Offset
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	switch {
	case lost || len(part.Records) > 0 && part.Records[0].Offset < expected:
		// The position is now beyond records that it has not seen.
		r.fail(fmt.Errorf("the broker lost the end of %s partition %d; check its replication, then start again", part.Topic, part.Partition))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		err = fmt.Errorf("cannot read topic %s; grant Read on it", part.Topic)
	case err != nil:
		err = fmt.Errorf("reading %s partition %d: %w", part.Topic, part.Partition, err)
	case part.LogStartOffset > expected && len(part.Records) > 0 && part.Records[0].Offset > expected:
		r.reportGap(part.Topic, part.Partition, deletedUnread(expected, part.LogStartOffset))
	}
	if err != nil || r.problems.any() {
		r.problems.set(readProblem(part.Topic, part.Partition), err)
	}
	if n := len(part.Records); n > 0 {
		f.next[part.Topic].Offset = part.Records[n-1].Offset + 1
	}
}
