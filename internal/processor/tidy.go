package processor

import (
	"context"
	"time"

	"github.com/duebell/duebell/internal/inspect"
	"github.com/duebell/duebell/internal/stream"
)

// tidyEvery is how soon after an erasure the files begin to be rewritten. It lets several share the cost.
const tidyEvery = 10 * time.Second

// scrub takes what has been erased out of the files of every copy, owned or not.
func (c *copies) scrub(ctx context.Context) {
	for stream.Sleep(ctx, tidyEvery) {
		for _, number := range c.withRows() {
			began := time.Now()
			if scrubbed, err := c.store.Scrub(ctx, number); err != nil && ctx.Err() == nil {
				c.fail(err)
			} else if scrubbed {
				c.log.Info("rewrote a shard's files after an erasure", "shard", number, "took", time.Since(began).Round(time.Millisecond).String())
			}
		}
	}
}

// completeFinders indexes what the first release has stored. Until then a search reads every record.
func (p *Processor) completeFinders(ctx context.Context) {
	for stream.Sleep(ctx, tidyEvery) {
		var shards []inspect.Shard
		if now, err := p.snapshot(); err == nil {
			shards = now.Shards
		}
		for _, s := range shards {
			if s.Store == nil || s.Store.Findable() {
				continue
			}
			if err := s.Store.CompleteFinder(ctx); err == nil {
				p.log.Info("indexed a shard for searches", "shard", s.Number)
			} else if ctx.Err() == nil {
				p.log.Warn("cannot index a shard for searches; they read every record of it meanwhile", "shard", s.Number, "error", err)
			}
		}
	}
}
