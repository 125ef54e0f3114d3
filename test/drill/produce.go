package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/drill/trace"
)

// replay produces each arrival at its time, and returns once the broker has
// acknowledged them all. Through a broker fault it falls behind and catches up.
func (t *topics) replay(ctx context.Context, arrivals trace.Trace, start time.Time) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic(t.input)
	var pending sync.WaitGroup
	for _, a := range arrivals {
		if wait := time.Until(start.Add(a.At)); wait > 0 && sleep(ctx, max(wait, 10*time.Millisecond)) != nil {
			break
		}
		r := &kgo.Record{Topic: t.input}
		switch r.Key, r.Value = a.Record(start); {
		case r.Key == nil:
			r.Partition = rand.Int32N(partitions)
		case a.Partitioner == trace.CRC32:
			r.Partition = int32(crc32.ChecksumIEEE(r.Key) % partitions)
		default:
			r.Partition = int32(murmur2.Partition(r, partitions))
		}
		if a.Action != trace.Cancel {
			t.expect(a)
		}
		pending.Add(1)
		t.client.Produce(ctx, r, func(_ *kgo.Record, err error) {
			defer pending.Done()
			if err != nil {
				cancel(fmt.Errorf("producing to %s: %w", t.input, err))
			}
			t.acknowledged.Add(1)
		})
	}
	// A record that is in flight to a dead broker outlasts its context.
	answered := make(chan struct{})
	go func() {
		pending.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	case <-time.After(t.patience):
		return fmt.Errorf("the broker did not acknowledge the input within %s", t.patience)
	}
	return context.Cause(ctx)
}
