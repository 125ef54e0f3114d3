package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const (
	// flushEvery bounds how far the disk of a killed processor is behind. A quiet one would
	// otherwise keep days of rows in memory. Each flush makes a file to compact.
	flushEvery = time.Minute
	// keepMoved is how long a shard's rows stay after another processor has taken it. They
	// make it quick to take back, as in a rolling restart.
	keepMoved = time.Hour
)

// copies looks after the shards' rows on the disk. If the changelog is lost they are
// the ledger's last copy, so they are kept current, and deleted only when it is sound.
type copies struct {
	*site
	restoring chan struct{}
	// locks has a *sync.Mutex for each shard. Whoever writes the shard's rows holds it.
	locks sync.Map
	// movedAt is when each copy was first seen to be behind. Only deleteMoved uses it.
	movedAt map[int32]time.Time
}

func newCopies(s *site) *copies {
	return &copies{site: s, restoring: make(chan struct{}, maxRestoring), movedAt: map[int32]time.Time{}}
}

func (c *copies) lockOf(number int32) *sync.Mutex {
	lock, _ := c.locks.LoadOrStore(number, new(sync.Mutex))
	return lock.(*sync.Mutex)
}

func (c *copies) keepCurrent(ctx context.Context) {
	for stream.Sleep(ctx, flushEvery) {
		c.flush()
	}
}

func (s *site) flush() {
	if err := s.store.Flush(); err != nil {
		s.fail(err)
	}
}

// watchChangelog finds a loss that no commit would, while the processor is idle.
func (p *Processor) watchChangelog(ctx context.Context) {
	every := p.Config().SessionTimeout
	for lost := false; stream.Sleep(ctx, every); {
		asking, cancel := context.WithTimeout(ctx, every)
		_, err := p.findChangelog(asking)
		cancel()
		if errors.Is(err, topics.ErrLost) && !lost {
			p.loop.reopen()
		}
		lost = errors.Is(err, topics.ErrLost)
	}
}

// deleteMoved deletes the rows and payloads of shards that have gone to other processors.
func (c *copies) deleteMoved(ctx context.Context) {
	every := c.Config().SessionTimeout
	for stream.Sleep(ctx, 2*every) {
		asking, cancel := context.WithTimeout(ctx, every)
		log, settings, err := c.describeChangelog(asking)
		cancel()
		if err != nil {
			continue // in doubt, they stay
		}
		for number := range log.Partitions {
			cleared, err := c.clearIfMoved(number, log, settings, time.Now())
			if cleared && err == nil {
				c.log.Info("deleting the rows of a shard that has moved", "shard", number)
				err = c.store.Reclaim(ctx, number)
			}
			if err != nil && ctx.Err() == nil {
				c.fail(err)
			}
		}
	}
}

func (c *copies) clearIfMoved(number int32, log stream.Log, settings topics.Topic, now time.Time) (cleared bool, _ error) {
	rows := c.lockOf(number)
	if !rows.TryLock() {
		delete(c.movedAt, number)
		return false, nil
	}
	defer rows.Unlock()
	defer c.watchdog.watch(fmt.Sprint("a look at the rows of shard ", number))() // a takeover may wait for it
	shard, err := c.store.Shard(number)
	if err != nil {
		return false, err
	}
	cp, bounds := shard.Checkpoint(), log.Partitions[number]
	if cp.At == 0 || checkCopy(cp, log, number) != nil || cp.Offset < bounds.Start || !isBehind(cp, bounds) {
		delete(c.movedAt, number)
		return false, nil
	}
	if c.movedAt[number].IsZero() {
		c.movedAt[number] = now
	}
	if now.Sub(c.movedAt[number]) < keepMoved && staleness(cp, settings, bounds, now) == "" {
		return false, nil
	}
	return true, shard.Clear()
}

// isBehind reports whether the changelog has more than a copy. One offset past the
// checkpoint is its own commit marker.
func isBehind(cp statestore.Checkpoint, log stream.Bounds) bool { return log.End > cp.Offset+1 }

// staleness says why local rows cannot be caught up, or "" if they can.
func staleness(cp statestore.Checkpoint, changelog topics.Topic, log stream.Bounds, now time.Time) string {
	switch {
	case cp.At == 0:
		return "the disk is empty"
	case cp.Offset < log.Start:
		return "the checkpoint is outside the changelog"
	// A tenth is left as a margin for clocks.
	case isBehind(cp, log) && changelog.DeleteRetention >= 0 && now.Sub(cp.At.Time()) > changelog.DeleteRetention/10*9:
		return "the checkpoint is older than delete.retention.ms, so deletions may have been compacted away"
	}
	return ""
}
