package processor

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/stack"
)

// running is a processor in the test's own process.
type running struct {
	*Processor
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

func newStack(t *testing.T, settings string) *stack.Stack {
	t.Parallel()
	if testing.Short() {
		t.Skip("it waits for session timeouts")
	}
	return stack.On(t, broker.Embedded(t), settings)
}

func run(s *stack.Stack, name string, o Options) *running {
	cfg, err := config.Load(s.WriteConfig(name))
	s.Must(err)
	o.Log, o.Registry, o.URL = slog.New(slog.NewTextHandler(s.T.Output(), nil)).With("processor", name), prometheus.NewRegistry(), "http://"+name+".invalid"
	ctx, stop := context.WithCancel(context.Background())
	r := &running{stop: stop, ended: make(chan struct{})}
	r.Processor, err = New(ctx, cfg, o)
	s.Must(err)
	go func() {
		defer close(r.ended)
		r.err = r.Run(ctx)
	}()
	s.T.Cleanup(r.halt)
	return r
}

func (r *running) halt() {
	r.stop()
	<-r.ended
}

// serves waits until the processor is ready with this many shards, and returns them.
func (r *running) serves(s *stack.Stack, n int) (shards []query.ShardReply) {
	s.T.Helper()
	s.Eventually(func() error {
		reply, err := r.Answer(s.T.Context(), query.Question{Status: true})
		if shards = reply.Shards; err != nil || len(shards) != n {
			return fmt.Errorf("it has %d shards, want %d: %w", len(shards), n, err)
		}
		return r.Ready()
	})
	return shards
}
