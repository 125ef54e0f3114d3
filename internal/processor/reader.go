package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/engine"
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

// reader reads and decodes the partitions that restored shards have in one topic: the input or the inbox.
type reader struct {
	*site
	topic    string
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
	// urgent, unless it is nil, has the offsets up to which some partitions are to be read first.
	urgent atomic.Pointer[map[int32]int64]

	mu        sync.Mutex
	changes   []func()
	interrupt context.CancelFunc
}

type following struct {
	*takeover
	// next is what is expected.
	next ledger.Mark
	// paused says that the input waits for a schema, or for the managed destinations.
	paused bool
	// The table of those is no older than the input before judgedUntil.
	judgedUntil int64
}

func newReader(s *site, topic string, hooks kgo.Hook) (*reader, error) {
	unpacker := stream.NewUnpacker(unpackedBytes)
	client, err := s.Config().Cluster.Client(
		kgo.WithHooks(hooks),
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
	return &reader{site: s, topic: topic, client: client, unpacker: unpacker, chunks: make(chan chunk, 4), following: map[int32]*following{}}, err
}

func (r *reader) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes = append(r.changes, f)
	if r.interrupt != nil {
		r.interrupt()
	}
}

func (r *reader) follow(t *takeover, from ledger.Mark) {
	r.change(func() {
		r.following[t.Shard] = &following{takeover: t, next: from}
		r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: {t.Shard: kgo.NewOffset().At(from.Offset)}})
	})
}

func (r *reader) unfollow(t *ownership.Tenure) {
	r.change(func() {
		f := r.following[t.Shard]
		if f == nil || f.Tenure != t {
			return
		}
		delete(r.following, t.Shard)
		r.problems.set(readProblem(r.topic, t.Shard), nil)
		r.client.RemoveConsumePartitions(map[string][]int32{r.topic: {t.Shard}})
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
		overtaken := map[int32]bool{}
		for _, fetch := range fetches {
			for _, topic := range fetch.Topics {
				for _, part := range topic.Partitions {
					if r.hurry(ctx, overtaken); !overtaken[part.Partition] {
						r.receive(ctx, topic, part)
					}
				}
			}
		}
	}
}

// hurry reads what is urgent, and notes the partitions for which the last poll is then out of date.
func (r *reader) hurry(ctx context.Context, overtaken map[int32]bool) {
	urgent := r.urgent.Swap(nil)
	if urgent == nil {
		return
	}
	r.current = r.SyncManaged(ctx)
	for number, end := range *urgent {
		if f := r.following[number]; f != nil && f.Held() && !f.paused && f.next.Offset < end {
			overtaken[number] = true
			r.readAside(ctx, f, kgo.FetchPartition{Partition: number, LastStableOffset: min(end, f.next.Offset+engine.MostUnread), HighWatermark: end})
		}
	}
}

func (r *reader) receive(ctx context.Context, topic kgo.FetchTopic, part kgo.FetchPartition) {
	f := r.following[part.Partition]
	if f == nil || !f.Held() {
		return
	}
	if errors.Is(part.Err, kerr.UnknownTopicID) || !stream.SameTopic(topic.TopicID, f.next.TopicID) {
		r.changeTopic(ctx, part.Partition)
		return
	}
	if errors.Is(part.Err, stream.ErrPacked) {
		r.readAside(ctx, f, part)
		return
	}
	r.deliver(ctx, f, part)
}

// changeTopic meets a topic that has been deleted. Once there is one in its place,
// the shards are taken over anew, which reports the gap and finds its start.
func (r *reader) changeTopic(ctx context.Context, number int32) {
	asking, cancel := context.WithTimeout(ctx, r.Config().SessionTimeout)
	defer cancel()
	if _, err := stream.FindLog(asking, r.admin, r.topic); err != nil {
		r.problems.set(readProblem(r.topic, number), fmt.Errorf("topic %s was deleted; create it again, or restart a processor that may", r.topic))
		return
	}
	r.client.PurgeTopicsFromConsuming(r.topic)
	r.reopen()
}

var errEnough = errors.New("other partitions come next")

// readAside reads a partition up to its stable offset without the client, a slice at a time, and
// moves the client past that. It is for what is urgent, and what the client had no room to decompress.
func (r *reader) readAside(ctx context.Context, f *following, part kgo.FetchPartition) {
	slices := 0
	stretch := stream.Range{Topic: r.topic, TopicID: f.next.TopicID, Partition: part.Partition, From: max(f.next.Offset, part.LogStartOffset), To: part.LastStableOffset, Markers: true}
	// A broker that stops answering must not hold up the other partitions for long.
	scanning, cancel := context.WithTimeout(ctx, r.Config().SessionTimeout)
	defer cancel()
	part.Err = nil
	err := stream.Scan(scanning, r.admin, stretch, func(records []*kgo.Record, _ int64) error {
		part.Records = records
		r.deliver(ctx, f, part)
		slices++
		if slices >= packedSlices && len(records) > 0 || !f.Held() || f.paused {
			return errEnough
		}
		return nil
	})
	if err != nil && slices == 0 {
		r.problems.set(readProblem(r.topic, part.Partition), err)
	}
	r.seek(f)
}

// seek has the client go on from what is expected.
func (r *reader) seek(f *following) {
	r.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{r.topic: {f.Shard: {Epoch: -1, Offset: f.next.Offset}}})
	r.unpacker.Refill() // that has dropped whatever the client had read ahead
}

func (r *reader) deliver(ctx context.Context, f *following, part kgo.FetchPartition) {
	r.check(f, part)
	cfg, now := r.Config(), time.Now()
	if r.topic == cfg.Topics.Input && part.Err == nil {
		f.sawInputEnd(part.HighWatermark)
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
			if f.paused {
				n = len(records)
				break
			}
			r.reportJunk(f.Shard, &item)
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
func (r *reader) reportJunk(shard int32, item *intake.Item) {
	switch {
	case item.Fault == nil, errors.Is(item.Fault, wire.ErrNewer):
	case errors.Is(item.Fault, wire.ErrMalformed):
		// It claims to be an event or a command.
		r.reportGap(r.topic, shard, fmt.Sprintf("offset %d is passed over, since it is a %v; check who else writes to this topic", item.Offset, item.Fault))
	default:
		r.log.Warn("skipped an inbox record that is not Duebell's", "shard", shard, "offset", item.Offset, "error", item.Fault)
	}
}

// check reports a fetch's error, and records that the broker no longer has.
func (r *reader) check(f *following, part kgo.FetchPartition) {
	err, expected := part.Err, f.next.Offset
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	switch {
	case lost || len(part.Records) > 0 && part.Records[0].Offset < expected:
		// The position is now beyond records that it has not seen.
		r.fail(fmt.Errorf("the broker lost the end of %s partition %d; check its replication, then start again", r.topic, part.Partition))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		err = fmt.Errorf("cannot read topic %s; grant Read on it", r.topic)
	case err != nil:
		err = fmt.Errorf("reading %s partition %d: %w", r.topic, part.Partition, err)
	case part.LogStartOffset > expected && len(part.Records) > 0 && part.Records[0].Offset > expected:
		r.reportGap(r.topic, part.Partition, deletedUnread(expected, part.LogStartOffset))
	}
	if err != nil || r.problems.any() {
		r.problems.set(readProblem(r.topic, part.Partition), err)
	}
	if n := len(part.Records); n > 0 {
		f.next.Offset = part.Records[n-1].Offset + 1
	}
}
