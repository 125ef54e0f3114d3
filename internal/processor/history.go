package processor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
)

// history is the processor's latest samples.
type history struct {
	mu      sync.Mutex
	samples []query.Sample
}

func (h *history) list() []query.Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}

func (h *history) add(sample query.Sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(len(h.samples)+1-query.SamplesKept, 0):], sample)
}

// keepHistory samples on the wall clock's beat, so that processors' samples add up.
func (p *Processor) keepHistory(ctx context.Context) {
	var before query.Totals
	for {
		at := time.Now().Truncate(query.SampleEvery).Add(query.SampleEvery)
		if !stream.Sleep(ctx, time.Until(at)) {
			return
		}
		now, err := p.snapshot()
		if err != nil {
			continue
		}
		sample := query.Sample{At: at.UTC(), Totals: now.totals.Minus(before)}
		before = now.totals
		for _, s := range now.Shards {
			if s.Store == nil {
				continue
			}
			for _, g := range s.Store.GroupsWhere(func(g statestore.Group) bool { return g.Due() || g.State == delivery.Review }) {
				if g.Due() {
					sample.Waiting += g.Count
				} else {
					sample.Review += g.Count
				}
			}
		}
		p.history.add(sample)
	}
}
