package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
)

const (
	// forwardPatience is how long another partition may make no progress before a shard
	// that waits for all of it serves without it.
	forwardPatience = time.Minute
	// The group's offsets are asked for every progressEvery at first, and then less often.
	progressEvery, slowestProgress = 25 * time.Millisecond, 500 * time.Millisecond
	// A scan is broken off after scanRound, to skip what has been read meanwhile, or after
	// scanPatience if nothing comes.
	scanRound, scanPatience = 250 * time.Millisecond, 10 * time.Second
	// For its first headStart a look ahead serves the scout too, and a backlog of over smallBacklog
	// offsets is not read, so that it need not pass through the store.
	headStart    = time.Second
	smallBacklog = 4096
	// maxScans bounds the memory for fetches.
	maxScans = 4
)

// lookouts lets the shards that are taken over together share one scan of each input partition.
type lookouts struct {
	scans chan struct{}

	mu     sync.Mutex
	users  int
	shared map[lookoutKey]*lookout
}

type lookoutKey struct {
	topicID   [16]byte
	partition int32
}

// lookout has seen all of a partition before next that its shard had not read.
type lookout struct {
	// inUse has a value while somebody does.
	inUse chan struct{}
	engine.Lookout
	next         int64
	began, moved time.Time
	// waited is how long it has for the schema registry, and blind that it has given up on a record.
	waited time.Duration
	blind  bool
}

func newLookout() *lookout {
	return &lookout{inUse: make(chan struct{}, 1), began: time.Now(), moved: time.Now()}
}

// use keeps the shared lookouts until done is called.
func (ls *lookouts) use() (done func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.users++; ls.users == 1 {
		ls.shared = map[lookoutKey]*lookout{}
	}
	return func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if ls.users--; ls.users == 0 {
			ls.shared = nil
		}
	}
}

func (ls *lookouts) of(input stream.Log, partition int32) *lookout {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	key := lookoutKey{input.ID, partition}
	if ls.shared[key] == nil {
		ls.shared[key] = newLookout()
	}
	return ls.shared[key]
}

func acquire(ctx context.Context, places chan struct{}) (release func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lookAhead finds what may bar the shard's reminders in all that was unread at takeover. A cancel
// may stand in any partition, even if none ever has before. The inbox comes last, since what
// another shard has read by then is there.
func (t *takeover) lookAhead(ctx context.Context, input stream.Log, from ledger.Position) (unread ledger.Unread, err error) {
	if t.Shard >= t.layout.Shards {
		return unread, nil // it only forwards
	}
	defer t.loop.lookouts.use()()
	unread.Input = map[int32][]ledger.Warning{}
	numbers := slices.Sorted(maps.Keys(input.Partitions))
	for i := range numbers {
		// Each shard begins with its own, so that they work on different ones.
		number := numbers[(int(t.Shard)+i)%len(numbers)]
		first := max(input.Partitions[number].Start, t.layout.Start[number])
		if number == t.Shard {
			first = from.Input.Offset
		}
		l, start := t.loop.lookouts.of(input, number), func() (int64, error) {
			offsets, err := t.groupOffsets(ctx)
			return max(offsets[number], first), err
		}
		if number == t.Shard && t.groupOffset > first {
			// That offset is of a topic or a ledger that is gone.
			l, start = newLookout(), func() (int64, error) { return first, nil }
		}
		unread.Input[number], err = t.scan(ctx, l, input, number, start)
		if err != nil && number != t.Shard && errors.Is(err, errNoProgress) {
			t.giveUpOn(input.Topic, number)
		} else if err != nil {
			return unread, err
		}
	}
	inbox, _, err := t.findInbox(ctx)
	if err == nil {
		unread.Inbox, err = t.scan(ctx, newLookout(), inbox, t.Shard, func() (int64, error) { return from.Inbox.Offset, nil })
	}
	return unread, err
}

var errNoProgress = fmt.Errorf("nothing could be read for %s", forwardPatience)

// scan returns the shard's warnings in one partition. start gives its first unread offset.
func (t *takeover) scan(ctx context.Context, l *lookout, log stream.Log, number int32, start func() (int64, error)) ([]ledger.Warning, error) {
	release, err := acquire(ctx, l.inUse)
	if err != nil {
		return nil, err
	}
	defer release()
	for end := log.Partitions[number].End; ; {
		from, err := start()
		if err != nil {
			return nil, err
		}
		if from > l.next {
			l.Lookout, l.next, l.moved = engine.Lookout{}, from, time.Now()
		}
		if l.next >= end {
			return l.For(t.Shard, t.layout.Shards, from), nil
		}
		t.waitFor(fmt.Sprintf("looking for cancels in %d unread offsets of %s partition %d", end-l.next, log.Topic, number))
		if err := t.scanRound(ctx, l, stream.Range{Topic: log.Topic, TopicID: log.ID, Partition: number, From: l.next, To: end}); err != nil {
			return nil, err
		}
		if time.Since(l.moved) > forwardPatience {
			return nil, fmt.Errorf("%s partition %d: %w", log.Topic, number, errNoProgress)
		}
	}
}

func (t *takeover) scanRound(ctx context.Context, l *lookout, r stream.Range) error {
	release, err := acquire(ctx, t.loop.lookouts.scans)
	if err != nil {
		return err
	}
	defer release()
	round, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	began := time.Now()
	r.Uncommitted, r.Markers, r.Waiting = true, true, t.waitFor
	err = stream.Scan(round, t.admin, r, func(records []*kgo.Record, next int64) error {
		l.next, l.moved, l.Scout = next, time.Now(), nil
		if time.Since(l.began) < headStart && r.Topic == t.Config().Topics.Input {
			l.Scout = &t.loop.scout.Scout
		}
		// Other shards rely on this lookout, so the end of one tenure must not make it pass over a record.
		l.Read(context.WithoutCancel(ctx), t.Config(), t.layout.Shards, records, l.moved, func(later *registry.Later) bool { return t.waitForRegistry(l, later) })
		if time.Since(began) > scanRound {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) || round.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (t *takeover) giveUpOn(topic string, number int32) {
	t.problems.notice(fmt.Sprintf("shards began to serve although %s partition %d had not been read for %s; a cancel in it may have come too late",
		topic, number, forwardPatience))
}

// awaitForwards tells the shard as the warnings in other partitions reach its inbox.
func (t *takeover) awaitForwards(ctx context.Context, topic string) error {
	var last map[int32]int64
	moved := time.Now()
	for pause := progressEvery; ; pause = min(pause*5/4, slowestProgress) {
		var awaited map[int32]int64
		waitsWhole := false
		t.whileHeld(func(s *ledger.Shard) { awaited, waitsWhole = s.Ahead.Awaited(), s.Phase() == query.CatchingUp })
		if len(awaited) == 0 {
			return nil
		}
		offsets, err := t.groupOffsets(ctx)
		if err != nil {
			return err
		}
		read, progress := map[int32]int64{}, map[int32]int64{}
		for number, first := range awaited {
			if progress[number] = offsets[number]; offsets[number] > first {
				read[number] = offsets[number]
			} else if waitsWhole && time.Since(moved) > forwardPatience {
				t.giveUpOn(topic, number)
				read[number] = math.MaxInt64
			}
		}
		if !maps.Equal(progress, last) {
			last, moved = progress, time.Now()
		}
		if len(read) > 0 {
			_, inbox, err := t.findInbox(ctx)
			if err != nil {
				return err
			}
			t.whileHeld(func(s *ledger.Shard) { s.Ahead.Forwarded(read, inbox.End) })
		}
		if !stream.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
