package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
)

// A record whose schema cannot be had pauses its own partition of the input. The other
// partitions go on, and so does every inbox, which retries and commands come through.

const (
	// schemaPatience is how long one fetch of a partition may keep the others waiting for the registry.
	schemaPatience = 200 * time.Millisecond
	// aheadPatience is how long a failing registry keeps a shard from being served. It outlasts a blip,
	// after which a cancel from the downtime still wins.
	aheadPatience = 5 * time.Second
	// schemaPoll is how often a paused partition asks again.
	schemaPoll = 100 * time.Millisecond
)

// pause lets go of a partition's records from an offset on, and reads them again once wait has returned.
func (r *reader) pause(f *following, offset int64, wait func()) {
	f.paused, f.next.Offset = true, offset
	r.client.PauseFetchPartitions(map[string][]int32{r.topic: {f.Shard}})
	r.seek(f)
	r.waits.Go(func() {
		wait()
		r.change(func() { r.resume(f) })
	})
}

func (r *reader) resume(f *following) {
	if f.paused {
		f.paused = false
		r.client.ResumeFetchPartitions(map[string][]int32{r.topic: {f.Shard}})
	}
}

// awaitSchema returns when the schema is at hand or is refused for good, or the tenure has ended.
func (t *takeover) awaitSchema(ctx context.Context, asked *registry.Later) {
	for t.Held() {
		_, err := t.Config().Registry.Schema(ctx, asked.Ref, asked.Written)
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

// waitForRegistry reports whether a look ahead should try a record again.
func (t *takeover) waitForRegistry(l *lookout, later *registry.Later) bool {
	if l.waited < aheadPatience && time.Since(later.Since) < aheadPatience {
		t.waitFor("looking for cancels, and " + later.Error())
		time.Sleep(schemaPoll)
		l.waited += schemaPoll
		return true
	}
	if !l.blind {
		l.blind = true
		t.problems.notice(fmt.Sprintf("shards began to serve while the schema registry was away; a cancel that waited unread in %s may have come too late", t.Config().Topics.Input))
	}
	return false
}
