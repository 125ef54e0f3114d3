package intake

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// Bar is what a record would keep from being called when it is due.
type Bar struct {
	// Home is as in an Item.
	Home int32
	IDs  []string
	Key  string
	// All is for a pause or a limit, and for a record that only a newer build can read.
	All bool
}

// Bars returns what a record bars, if anything. It is far quicker than Decode for one that does not.
func Bars(cfg *config.Config, shards int32, r *kgo.Record, now time.Time) (Bar, bool) {
	if r.Topic == cfg.Topics.Input && cfg.Parser.OnlySchedules(stream.MessageOf(r)) {
		return Bar{}, false
	}
	item := Decode(cfg, shards, r, now)
	bar := Bar{Home: item.Home}
	if item.Inbox {
		bar.Home = r.Partition
	}
	switch a, c := item.Arrival, item.Command; {
	case errors.Is(item.Fault, wire.ErrNewer), c != nil && (c.Kind == query.KindPause || c.Kind == query.KindLimit):
		bar.All = true
	case c != nil && c.Forbids():
		bar.IDs = c.IDs
	case a == nil || item.Refusal != nil || a.Action == contract.Schedule:
		return Bar{}, false
	case a.ID == "":
		bar.Key = a.Key
	default:
		bar.IDs = []string{a.ID}
	}
	return bar, true
}
