package intake

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// Bar is what an unread record would keep from being called when it is due, and whether it could wait itself.
type Bar struct {
	// Home is as in an Item.
	Home int32
	IDs  []string
	Key  string
	// All is for a pause or a limit, and for a record that only a newer build can read.
	All bool
	// Glance is zero unless it is a reminder from the input.
	contract.Glance
	// Idle says that it has no hurry: it is skipped or refused.
	Idle bool
}

// Empty reports whether nothing is barred.
func (b Bar) Empty() bool { return len(b.IDs) == 0 && b.Key == "" && !b.All }

// Bars returns what a record bars. It is far quicker than Decode for one that bars nothing.
// Nothing is known of one that must be read again later. wantsUrgency is as for Parser.Glance.
func Bars(ctx context.Context, cfg *config.Config, shards int32, r *kgo.Record, wantsUrgency bool, now time.Time) (Bar, *registry.Later) {
	if m := stream.MessageOf(r); r.Topic == cfg.Topics.Input {
		decoder, later := decoderFor(ctx, cfg, m, r.Timestamp)
		if cfg.Parser.Skips(m) {
			return Bar{Idle: true}, nil
		}
		if glance := cfg.Parser.Glance(m, decoder, wantsUrgency); glance.OnlySchedules && later() == nil {
			return Bar{Glance: glance}, nil
		}
	}
	item, later := Decode(ctx, cfg, shards, r, now)
	bar := Bar{Home: item.Home}
	if item.Inbox {
		bar.Home = r.Partition
	}
	switch a, c := item.Arrival, item.Command; {
	case errors.Is(item.Fault, wire.ErrNewer), c != nil && (c.Kind == query.KindPause || c.Kind == query.KindLimit):
		bar.All = true
	case c != nil && c.Forbids():
		bar.IDs = c.IDs
	case a == nil || item.Refusal != nil:
		return Bar{Idle: later == nil}, later
	case a.Action == contract.Schedule:
		return Bar{}, nil
	case a.ID == "":
		bar.Key = a.Key
	default:
		bar.IDs = []string{a.ID}
	}
	return bar, nil
}
