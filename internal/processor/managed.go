package processor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/units"
)

// Records are decoded against a table of managed destinations that is no older than they are. While their
// topic cannot be read, the table stays as it is, and only a record that names an unknown one waits.

const (
	// managedPatience is how long an outage of that topic keeps input, or a question, waiting. It outlasts a change of leader.
	managedPatience = 2 * time.Second
	// managedEvery is how soon a change reaches a processor that has no input. Each verifyEvery-th time checks the topic itself.
	managedEvery = 500 * time.Millisecond
	verifyEvery  = 10
)

// openManaged returns nil without managed_destinations.
func openManaged(ctx context.Context, cfg *config.Config, o Options) (*managed.Log, error) {
	table := cfg.Destinations.Table
	if table == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	log, err := managed.Open(ctx, managed.Options{Cluster: cfg.Cluster, Topic: cfg.Topics.Destinations(), Keys: cfg.EncryptionKeys, Table: table, Log: o.Log})
	if err != nil || o.SkipUnreadable {
		return log, err
	}
	have, needed := cfg.EncryptionKeys.IDs(), table.SealedWith()
	for _, id := range slices.Sorted(maps.Keys(needed)) {
		if n := needed[id]; id != "" && !slices.Contains(have, id) {
			log.Close()
			return nil, fmt.Errorf("%d %s in %s sealed with the key %.16s, and managed_destinations.encryption_keys has only %v; add that key. "+
				"Nothing has been changed. If it is lost for good, start with --skip-unreadable, and put those again",
				n, units.Plural(n, "destination", "destinations"), log.Topic+units.Plural(n, " is", " are"), id, have)
		}
	}
	return log, nil
}

// Managed returns the topic of the managed destinations, and this processor's calls to them. Both are nil without managed_destinations.
// The topic outlasts Run, and is the caller's to close.
func (p *Processor) Managed() (*managed.Log, *managed.Calls) { return p.managed, p.managedCalls }

// SyncManaged brings the table up to date, and reports whether it is. After a failure it does not try until the watcher has got through.
func (s *site) SyncManaged(ctx context.Context) bool {
	if s.managed == nil || s.managedAway.Load() {
		return s.managed == nil
	}
	asking, cancel := context.WithTimeout(ctx, managedPatience)
	defer cancel()
	err := s.managed.Sync(asking)
	if err != nil && ctx.Err() == nil {
		s.managedAway.Store(true)
	}
	return err == nil
}

func (s *site) watchManaged(ctx context.Context) {
	for i, failed := 1, false; s.managed != nil && stream.Sleep(ctx, managedEvery); i++ {
		read := s.managed.Sync
		if failed || i%verifyEvery == 0 {
			read = s.managed.Verify
		}
		asking, cancel := context.WithTimeout(ctx, s.Config().SessionTimeout/2)
		err := read(asking)
		cancel()
		// One failure may be a change of leader.
		if ctx.Err() == nil && (failed || err == nil) {
			s.problems.set(managedProblem, err)
		}
		if failed = err != nil; !failed {
			s.managedAway.Store(false)
		}
	}
}

// pauseForManaged reads a partition again from an offset on, once the table is as new as the fetch that brought it.
func (r *reader) pauseForManaged(ctx context.Context, f *following, offset int64, part kgo.FetchPartition) {
	r.pause(f, offset, func() {
		for f.Held() && stream.Sleep(ctx, schemaPoll) {
			asking, cancel := context.WithTimeout(ctx, r.Config().SessionTimeout)
			err := r.managed.Sync(asking)
			cancel()
			if err == nil {
				r.change(func() { f.judgedUntil = part.HighWatermark })
				return
			}
		}
	})
}
