package fleet

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// diskDelay covers a copy that a shard has left behind, which is kept for an hour. Owners and standbys take under a minute.
const diskDelay = 70 * time.Minute

// copies lists the places that an erase made now leaves something in.
func (f *Fleet) copies(ctx context.Context) []query.Copy {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	cfg, now := f.Config(), time.Now().UTC().Truncate(time.Second)
	copies := []query.Copy{{Holds: "earlier versions of the rows, in the files of running processors", Until: new(now.Add(diskDelay))}}
	add := func(name, holds string, keeps func(topics.Topic) time.Duration) {
		topic, err := topics.Describe(ctx, kadm.NewClient(f.local.Client()), name)
		if err != nil {
			topic = f.local.Layout().Topics[name]
		}
		c := query.Copy{Topic: name, Holds: holds}
		if keep := keeps(topic); keep > 0 && keep < delay.Longest {
			c.Until = new(now.Add(keep))
		}
		copies = append(copies, c)
	}
	retention := func(t topics.Topic) time.Duration {
		if !strings.Contains(t.CleanupPolicy, "delete") {
			return 0
		}
		return t.Retention
	}
	add(cfg.Topics.Changelog(), "earlier versions of the rows, until it is compacted", func(t topics.Topic) time.Duration {
		return t.MaxCompactionLag + t.MaxCompactionLag/query.WritesPerLag + t.MinCompactionLag
	})
	add(cfg.Topics.Input, "the events as they were produced", retention)
	add(cfg.Topics.Inbox(), "events and replies that were passed between shards", retention)
	add(cfg.Topics.Error(), "the replies of failures, and their events unless keep_original was false", retention)
	if cfg.SuccessTopic {
		add(cfg.Topics.Success(), "the replies of deliveries", retention)
	}
	return append(copies, query.Copy{Holds: "everything, in earlier backups and on the disks of stopped processors"})
}

// erasedKeys returns when each key was last erased, as far back as a rejected record can be replayed.
func (t errorTopic) erasedKeys(ctx context.Context) (map[string]time.Time, query.Coverage) {
	if t.local.Level() < wire.Level2 {
		return nil, query.Coverage{}
	}
	erased, all := map[string]time.Time{}, t.ask(ctx, query.Question{ErasedSince: time.Now().Add(-t.Config().Retention)})
	for _, s := range all.shards {
		for _, receipt := range s.Receipts {
			if _, filter, _ := query.ParseSelection(receipt.Selection); receipt.At.After(erased[filter.Key]) {
				erased[filter.Key] = receipt.At
			}
		}
	}
	return erased, all.Coverage
}
