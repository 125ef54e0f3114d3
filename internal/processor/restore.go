package processor

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// A restore goes span by span, and only maxRestoring spans are under way at once.
// That bounds memory however many shards are restored, and since shards take turns,
// a small one does not wait for a large one.
const maxRestoring = 3

// restore brings a shard's rows up to the end of its changelog.
func (t *takeover) restore(ctx context.Context) (*statestore.Shard, error) {
	if cfg := t.Config(); t.Shard >= t.layout.Topics[cfg.Topics.Changelog()].Partitions {
		if err := topics.GrowChangelog(ctx, t.admin, cfg.TopicPlan(), t.Shard); err != nil {
			return nil, err
		}
	}
	log, settings, err := t.describeChangelog(ctx)
	if err != nil {
		return nil, err
	}
	bounds, err := log.Partition(t.Shard)
	if err != nil {
		return nil, err
	}
	var store *statestore.Shard
	err = t.onDisk(func() (err error) {
		store, err = t.store.Shard(t.Shard)
		return err
	})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	checkpoint := store.Checkpoint()
	if err := checkCopy(checkpoint, log, t.Shard); err != nil {
		return nil, err
	}
	if why := staleness(checkpoint, settings, bounds, began); why != "" {
		if checkpoint.At != 0 {
			t.log.Warn("rebuilding from the changelog", "shard", t.Shard, "because", why)
			if err := t.onDisk(store.Clear); err != nil {
				return nil, err
			}
		}
		checkpoint = statestore.Checkpoint{Offset: bounds.Start, At: contract.At(began)}
	}
	checkpoint.TopicID = knownID(log.ID, checkpoint.TopicID)
	from := checkpoint.Offset
	t.toRestore.Store(bounds.End - from)

	for checkpoint.Offset < bounds.End {
		if checkpoint, err = t.restoreSpan(ctx, store, checkpoint, bounds.End); err != nil {
			return nil, err
		}
	}
	// The time moves only now: an interrupted restore has not seen every tombstone.
	checkpoint.At = contract.At(began)
	t.log.Info("restored", "shard", t.Shard, "offsets", bounds.End-from, "took", time.Since(began).Round(time.Millisecond).String())
	return store, t.onDisk(func() error { return store.Apply(nil, checkpoint) })
}

func (t *takeover) restoreSpan(ctx context.Context, store *statestore.Shard, cp statestore.Checkpoint, end int64) (statestore.Checkpoint, error) {
	restoring := t.loop.copies.restoring
	restoring <- struct{}{}
	defer func() { <-restoring }()
	span := stream.Range{
		Topic: t.Config().Topics.Changelog(), TopicID: cp.TopicID, Partition: t.Shard, From: cp.Offset, To: min(cp.Offset+stream.LatestSpan, end),
		Waiting: func(what string) {
			t.waitFor(what)
			<-restoring // others may go meanwhile
			restoring <- struct{}{}
		},
		Append: t.appendNothing,
	}
	err := stream.ScanLatest(ctx, t.admin, span, func(records []*kgo.Record, next int64) error {
		t.waitFor("")
		t.toRestore.Store(end - next)
		cp.Offset = next
		return t.onDisk(func() error { return store.Restore(statestore.ChangesIn(records), cp) })
	})
	return cp, err
}

// appendNothing deletes a receipt that no command can have. It needs no fence, and
// a build of any format level reads it.
func (t *takeover) appendNothing(ctx context.Context) error {
	cfg := t.Config()
	writer, err := stream.NewWriter(cfg.Cluster, t.layout.MaxBytes)
	if err != nil {
		return err
	}
	defer writer.Close()
	ctx, cancel := context.WithTimeout(ctx, cfg.SessionTimeout)
	defer cancel()
	return stream.Write(ctx, writer, &kgo.Record{Topic: cfg.Topics.Changelog(), Partition: t.Shard, Key: statestore.Key(statestore.KindAction, "")})
}

// knownID adopts a topic's id as soon as the broker gives one, and keeps it if the
// broker stops doing so.
func knownID(now, before [16]byte) [16]byte { return cmp.Or(now, before) }
