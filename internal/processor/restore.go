package processor

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
)

// A restore goes span by span, and only so many spans are under way at once. That bounds
// memory however many shards are restored, and since shards take turns, a small one does
// not wait for a large one. Standbys have places of their own, so no takeover waits for them.
const (
	maxRestoring = 3
	maxBuilding  = 1
	// maxCatchingUp is for spans of at most warmOffsets.
	maxCatchingUp = 4
)

// restorer brings one shard's rows up to date, for a takeover or a standby. Its user must hold the rows.
type restorer struct {
	*site
	number int32
	copy   *shardCopy
	// long and short are the places for spans.
	long, short chan struct{}

	// waitingFor says what it waits for, if anything in particular.
	waitingFor atomic.Pointer[string]
	// toRestore is changelog offsets left.
	toRestore atomic.Int64

	// rows and checkpoint are set by open.
	rows       *statestore.Shard
	checkpoint statestore.Checkpoint
}

func (r *restorer) waitFor(what string) { r.waitingFor.Store(&what) }

func (r *restorer) waiting() string {
	if what := r.waitingFor.Load(); what != nil {
		return *what
	}
	return ""
}

// onDisk lets the watchdog see work that nothing but the disk can hold up.
func (r *restorer) onDisk(work func() error) error {
	defer r.watchdog.watch(fmt.Sprint("the restore of shard ", r.number))()
	return work()
}

// open makes sure that the rows can be caught up, or else empties them. It returns the changelog's end.
func (r *restorer) open(ctx context.Context) (end int64, _ error) {
	log, settings, err := r.describeChangelog(ctx)
	if err != nil {
		return 0, err
	}
	bounds, err := log.Partition(r.number)
	if err != nil {
		return 0, err
	}
	err = r.onDisk(func() (err error) {
		r.rows, err = r.store.Shard(r.number)
		return err
	})
	if err != nil {
		return 0, err
	}
	now, checkpoint := time.Now(), r.rows.Checkpoint()
	if err := checkCopy(checkpoint, log, r.number); err != nil {
		return 0, err
	}
	if why := staleness(checkpoint, settings, bounds, now); why != "" {
		if checkpoint.At != 0 {
			r.log.Warn("rebuilding from the changelog", "shard", r.number, "because", why)
			if err := r.onDisk(r.rows.Clear); err != nil {
				return 0, err
			}
		}
		checkpoint = statestore.Checkpoint{Offset: bounds.Start, At: contract.At(now)}
	}
	checkpoint.TopicID = knownID(log.ID, checkpoint.TopicID)
	r.checkpoint = checkpoint
	r.copy.reached.Store(checkpoint.Offset)
	return bounds.End, nil
}

// readTo restores up to an offset that was the changelog's end after asOf.
func (r *restorer) readTo(ctx context.Context, end int64, asOf time.Time) error {
	r.toRestore.Store(end - r.checkpoint.Offset)
	for r.checkpoint.Offset < end {
		if err := r.readSpan(ctx, end); err != nil {
			return err
		}
	}
	// The time moves only now: an interrupted restore has not seen every tombstone.
	r.checkpoint.At = contract.At(asOf)
	return r.onDisk(func() error { return r.rows.Apply(nil, r.checkpoint) })
}

func (r *restorer) readSpan(ctx context.Context, end int64) error {
	cp, places, scan := r.checkpoint, r.long, stream.ScanLatest
	if end-cp.Offset <= warmOffsets {
		places, scan = r.short, stream.Scan
	}
	release, err := acquire(ctx, places)
	if err != nil {
		return err
	}
	defer release()
	span := stream.Range{
		Topic: r.Config().Topics.Changelog(), TopicID: cp.TopicID, Partition: r.number, From: cp.Offset, To: min(cp.Offset+stream.LatestSpan, end),
		Waiting: func(what string) {
			r.waitFor(what)
			<-places // others may go meanwhile
			places <- struct{}{}
		},
		Append: r.appendNothing,
	}
	return scan(ctx, r.admin, span, func(records []*kgo.Record, next int64) error {
		r.waitFor("")
		cp.Offset = next
		if err := r.onDisk(func() error { return r.rows.Restore(statestore.ChangesIn(records), cp) }); err != nil {
			return err
		}
		r.checkpoint = cp
		r.copy.reached.Store(next)
		r.toRestore.Store(end - next)
		return nil
	})
}

// appendNothing deletes a receipt that no command can have. It needs no fence, and
// a build of any format level reads it.
func (r *restorer) appendNothing(ctx context.Context) error {
	cfg := r.Config()
	ctx, cancel := context.WithTimeout(ctx, cfg.SessionTimeout)
	defer cancel()
	return stream.Write(ctx, r.writer, &kgo.Record{Topic: cfg.Topics.Changelog(), Partition: r.number, Key: statestore.Key(statestore.KindAction, "")})
}

// knownID adopts a topic's id as soon as the broker gives one, and keeps it if the
// broker stops doing so.
func knownID(now, before [16]byte) [16]byte { return cmp.Or(now, before) }
