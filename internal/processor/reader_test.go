package processor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/test/stack"
)

func TestWhatIsUrgentIsReadFirstAndOnlyOnce(t *testing.T) {
	const each, urgentEnd = 3000, 2000
	s := newStack(t, "partitions: 3")
	p := run(s, "a", Options{})
	p.serves(s, 3)
	var records []*kgo.Record
	for i, e := range stack.Events("r", 3*each, stack.Event{"not_before": stack.In(time.Hour)}) {
		records = append(records, stack.To(int32(i%3), e.Record()))
	}
	s.Produce(records...)

	r, err := newReader(p.site, s.Names.Input, kprom.NewMetrics("test"))
	s.Must(err)
	p.loop.do(func(time.Time) {
		for _, taken := range p.loop.takeovers {
			r.follow(taken, ledger.Mark{})
		}
	})
	r.urgent.Store(&map[int32]int64{1: urgentEnd})
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan struct{})
	go func() { r.run(ctx, nil); close(ended) }()
	defer func() { cancel(); <-ended }()

	for next := [3]int64{}; next != [3]int64{each, each, each}; {
		select {
		case c := <-r.chunks:
			require.True(t, c.tenure.Shard == 1 || next[1] >= urgentEnd, "partition %d came first", c.tenure.Shard)
			for _, item := range c.items {
				require.Equal(t, next[c.tenure.Shard], item.Offset)
				next[c.tenure.Shard]++
			}
		case <-ctx.Done():
			t.Fatalf("it stopped at %v", next)
		}
	}
}
