package processor

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/stream"
)

const (
	// forwardPatience is how long other partitions may make no progress before a
	// shard serves without them.
	forwardPatience = time.Minute
	progressEvery   = 25 * time.Millisecond
	// stalledAfter is when a partition that is not being read is looked at, to see
	// whether it has anything to read. hollowPatience bounds that look.
	stalledAfter   = time.Second
	hollowPatience = 10 * time.Second
)

// awaitForwards waits until the group has read every other input partition to
// where it ended at takeover. A cancel for this shard may stand in any of them,
// even if none ever has before, and it reaches the inbox only when it is read.
func (t *takeover) awaitForwards(ctx context.Context, input stream.Log) error {
	if t.Shard >= t.layout.Shards {
		return nil
	}
	others := maps.Clone(input.Partitions)
	delete(others, t.Shard)
	least, moved, looked := int64(-1), time.Now(), time.Now()
	for {
		offsets, err := t.groupOffsets(ctx)
		if err != nil {
			return err
		}
		var unread int64
		var slowest int32
		behind := map[int32]int64{}
		for number, log := range others {
			switch at := max(offsets[number], log.Start, t.layout.Start[number]); {
			case at >= log.End:
			case t.problems.get(rowProblem(number)) != nil:
				t.problems.notice(fmt.Sprintf("shards began to serve although %s partition %d is not being read; a cancel in it may come too late", input.Topic, number))
			default:
				unread, slowest, behind[number] = unread+log.End-at, max(slowest, number), at
			}
		}
		switch {
		case unread == 0:
			return nil
		case least < 0 || unread < least:
			least, moved, looked = unread, time.Now(), time.Now()
		case time.Since(moved) > forwardPatience:
			t.problems.notice(fmt.Sprintf("shards began to serve although %s partition %d had not been read for %s; a cancel in it may have come too late",
				input.Topic, slowest, forwardPatience))
			return nil
		case time.Since(looked) > stalledAfter:
			for _, number := range t.hollowAmong(ctx, input, behind) {
				delete(others, number)
			}
			looked = time.Now()
		}
		t.waitFor(fmt.Sprintf("waiting for %d records in other partitions, such as %d, which may hold cancels", unread, slowest))
		if !stream.Sleep(ctx, progressEvery) {
			return ctx.Err()
		}
	}
}

// hollow reports whether an input partition is known to have no record from an
// offset to where it ended at takeover.
func (t *takeover) hollow(ctx context.Context, input stream.Log, number int32, from int64) bool {
	ctx, cancel := context.WithTimeout(ctx, hollowPatience)
	defer cancel()
	return stream.Hollow(ctx, t.admin, stream.Range{Topic: input.Topic, TopicID: input.ID, Partition: number, From: from, To: input.Partitions[number].End})
}

func (t *takeover) hollowAmong(ctx context.Context, input stream.Log, from map[int32]int64) (numbers []int32) {
	var (
		looking sync.WaitGroup
		mu      sync.Mutex
	)
	for number, offset := range from {
		looking.Go(func() {
			if t.hollow(ctx, input, number, offset) {
				mu.Lock()
				defer mu.Unlock()
				numbers = append(numbers, number)
			}
		})
	}
	looking.Wait()
	return numbers
}
