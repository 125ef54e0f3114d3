// Package fleet answers for a whole deployment from one of its processors, and
// carries out operators' requests.
package fleet

import (
	"context"
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/processor"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// Fleet is safe for concurrent use.
type Fleet struct {
	asker
	log    *slog.Logger
	writer *kgo.Client

	background     sync.WaitGroup
	stopBackground context.CancelFunc
	// keeper is nil without managed_destinations.
	keeper *keeper

	operations operations
	previews   previews
}

// New returns the fleet of a processor that others reach at url. The caller must
// Close it.
func New(local *processor.Processor, url string, log *slog.Logger) (*Fleet, error) {
	cfg := local.Config()
	writer, err := stream.NewWriter(cfg.Cluster, local.Layout().MaxBytes)
	if err != nil {
		return nil, err
	}
	f := &Fleet{log: log, writer: writer}
	f.asker = asker{local: local, url: url, client: NewClient(cfg.PeerTLS()), own: f.Answer}
	f.operations.ctx, f.operations.cancel = context.WithCancelCause(context.Background())
	f.members.Store(&[]string{url})
	ctx, stop := context.WithCancel(context.Background())
	f.stopBackground = stop
	f.background.Go(func() { f.keepSharing(ctx) })
	if log, calls := local.Managed(); log != nil {
		f.keeper = &keeper{Destinations: Destinations{f, log}, calls: calls}
		f.background.Go(func() { f.keeper.run(ctx) })
	}
	return f, nil
}

// Close stops the operations that this processor runs.
func (f *Fleet) Close() {
	f.stopBackground()
	f.background.Wait()
	f.operations.close()
	f.previews.close()
	f.writer.Close()
	f.client.CloseIdleConnections()
}

// Config returns the configuration in force.
func (f *Fleet) Config() *config.Config { return f.local.Config() }

func (f *Fleet) home(key string) int32 { return stream.Home([]byte(key), f.local.Layout().Shards) }

// Answer answers for this processor alone.
func (f *Fleet) Answer(ctx context.Context, q query.Question) (query.Reply, error) {
	if s := q.Select; s != nil && (s.Limit < 1 || s.Limit > cohortPage || s.Order != nil && s.Order.Input() == nil) ||
		q.Preview != nil && q.Preview.Input() == nil {
		return query.Reply{}, query.Invalid("the question has a limit or a kind that is out of range")
	}
	if q.Start != nil {
		op, err := f.previews.start(f, *q.Start)
		if err != nil {
			return query.Reply{Refusal: err.Error()}, nil //nolint:nilerr // it is an answer, for the operator
		}
		return query.Reply{Operations: []query.Operation{op}}, nil
	}
	if q.Calls != nil && f.keeper != nil {
		return query.Reply{Processor: query.Processor{URL: f.url}, Calls: f.keeper.calls.Recent(*q.Calls)}, nil
	}
	reply, err := f.local.Answer(ctx, q)
	if f.keeper != nil {
		if trouble := f.keeper.trouble.Load(); trouble != nil {
			reply.Processor.Problems = append(reply.Processor.Problems, *trouble)
		}
	}
	// The list comes first, so that it tells whether a stop found its operation running.
	if q.Operations || q.Stop != "" {
		reply.Operations = f.operations.list()
	}
	if q.Stop != "" {
		f.operations.stop(q.Stop)
	}
	return reply, err
}
