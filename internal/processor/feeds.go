package processor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"

	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/telemetry"
)

// feeds are what the loop takes records from. The inbox has a reader of its own, so that no
// order, ticket or result waits behind a backlog in the input.
type feeds struct {
	input, inbox feed
	// inputFirst changes when the one that went first has filled a transaction.
	inputFirst bool
}

type feed struct {
	*reader
	// unstaged is what the engine has left of a chunk.
	unstaged chunk
}

// traffic is the part of a client's metrics that a second client can add to.
type traffic interface {
	kgo.HookBrokerConnect
	kgo.HookBrokerDisconnect
	kgo.HookBrokerE2E
	kgo.HookBrokerThrottle
	kgo.HookFetchBatchRead
}

func newFeeds(s *site, registry prometheus.Registerer) (*feeds, error) {
	metrics := kprom.NewMetrics(telemetry.Namespace, kprom.Subsystem("kafka"), kprom.Registerer(registry))
	input, err := newReader(s, s.Config().Topics.Input, metrics)
	if err != nil {
		return nil, err
	}
	inbox, err := newReader(s, s.Config().Topics.Inbox(), struct{ traffic }{metrics})
	if err != nil {
		input.client.Close()
		return nil, err
	}
	return &feeds{input: feed{reader: input}, inbox: feed{reader: inbox}}, nil
}

func (fs *feeds) follow(t *takeover) {
	fs.input.follow(t, t.restored.Position.Input)
	if t.Shard < t.layout.Shards {
		fs.inbox.follow(t, t.restored.Position.Inbox)
	}
}

func (fs *feeds) unfollow(t *ownership.Tenure) {
	fs.input.unfollow(t)
	fs.inbox.unfollow(t)
}

// next returns where the next chunk comes from, or nil if none is wanted yet.
func (f *feed) next(e *engine.Engine) <-chan chunk {
	if e.HasRoom() && len(f.unstaged.items) == 0 {
		return f.chunks
	}
	return nil
}

// stage gives the engine what it will take.
func (fs *feeds) stage(e *engine.Engine, now time.Time) {
	first, second := &fs.inbox, &fs.input
	if fs.inputFirst {
		first, second = second, first
	}
	hadRoom := e.HasRoom()
	if first.stage(e, now); hadRoom && !e.HasRoom() {
		fs.inputFirst = !fs.inputFirst
	}
	second.stage(e, now)
}

func (f *feed) stage(e *engine.Engine, now time.Time) {
	if c := &f.unstaged; len(c.items) > 0 && c.tenure.Held() {
		c.items = e.Intake(c.tenure.Shard, c.items, now)
	} else {
		*c = chunk{}
	}
}

// canStage reports whether stage would get further now.
func (fs *feeds) canStage(e *engine.Engine) bool {
	return e.HasRoom() && (len(fs.inbox.unstaged.items) > 0 || len(fs.input.unstaged.items) > 0 && !e.Pacing.Waiting())
}
