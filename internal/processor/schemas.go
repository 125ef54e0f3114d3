package processor

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
)

// A record whose schema cannot be had pauses its own partition of the input. The other
// partitions go on, and so does every inbox, which retries and commands come through.

const (
	// schemaPatience is how long one fetch of a partition may keep the others waiting for the registry.
	schemaPatience = 200 * time.Millisecond
	// schemaPoll is how often a paused partition asks again.
	schemaPoll = 100 * time.Millisecond
)

// pause lets go of a partition's records from an offset on, and reads them again once the registry has answered.
func (r *reader) pause(ctx context.Context, f *following, offset int64, ref registry.Ref) {
	input := r.Config().Topics.Input
	f.paused, f.next[input].Offset = true, offset
	r.client.PauseFetchPartitions(map[string][]int32{input: {f.Shard}})
	r.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{input: {f.Shard: {Epoch: -1, Offset: offset}}})
	r.unpacker.Refill() // that has dropped whatever the client had read ahead
	r.waits.Go(func() {
		f.awaitSchema(ctx, ref)
		r.change(func() { r.resume(f) })
	})
}

func (r *reader) resume(f *following) {
	if f.paused {
		f.paused = false
		r.client.ResumeFetchPartitions(map[string][]int32{r.Config().Topics.Input: {f.Shard}})
	}
}

// awaitSchema returns when the schema is at hand or is refused for good, or the tenure has ended.
func (t *takeover) awaitSchema(ctx context.Context, ref registry.Ref) {
	for t.Held() {
		_, err := t.Config().Registry.Schema(ctx, ref)
		later, waits := errors.AsType[*registry.Later](err)
		if !waits || !stream.Sleep(ctx, schemaPoll) {
			break
		}
		if before := t.needsSchema.Swap(later); before == nil {
			t.log.Error("input waits for the schema registry", "shard", t.Shard, "error", later)
		}
	}
	if t.needsSchema.Swap(nil) != nil && t.Held() && ctx.Err() == nil {
		t.log.Info("the schema registry answers again", "shard", t.Shard)
	}
}
