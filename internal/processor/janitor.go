package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const (
	// keepMoved is how long a shard's rows stay once it is neither owned nor a standby. They
	// make it quick to take back, as in a rolling restart.
	keepMoved = time.Hour
	// diskEvery is how often the disk's free space is looked at.
	diskEvery = time.Second
)

// janitor is the goroutine that deletes the copies of other processors' shards: those that are
// no longer kept up, and any of them before the disk runs short.
type janitor struct {
	*copies
	seat *seat
	// movedAt is when each copy was first seen to be behind.
	movedAt map[int32]time.Time
	// freed is what giving way has taken off the disk, and so what the copies would take again.
	freed uint64
}

// diskSpace returns zeros if it cannot tell.
func diskSpace(dir string) (free, total uint64) {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return 0, 0
	}
	return disk.Bavail * uint64(disk.Bsize), disk.Blocks * uint64(disk.Bsize)
}

// diskReserve is the free space that copies must leave to the shards that are owned, for growth and compaction.
func diskReserve(total, stored uint64) uint64 { return min(total/5, 1<<30+stored/4) }

func (j *janitor) run(ctx context.Context) {
	for swept := time.Now(); stream.Sleep(ctx, diskEvery); {
		j.mindDisk(ctx)
		if time.Since(swept) >= 2*j.Config().SessionTimeout {
			swept = time.Now()
			j.deleteMoved(ctx)
		}
	}
}

func (j *janitor) mindDisk(ctx context.Context) {
	free, total := j.diskSpace(j.Config().StateDir)
	var stored uint64
	if free < total/2+j.freed { // or else no reserve comes near it
		stored = j.store.DiskUsage()
	}
	reserve := diskReserve(total, stored)
	if free >= 2*reserve+j.freed {
		j.freed = 0
		j.seat.setFull(false)
	}
	if free >= reserve {
		return
	}
	j.seat.setFull(true)
	others := slices.DeleteFunc(j.withRows(), func(number int32) bool { return j.of(number).owned() })
	slices.SortStableFunc(others, func(a, b int32) int { return cmp.Compare(j.seat.worth(a), j.seat.worth(b)) })
	if len(others) == 0 {
		return
	}
	number := others[0]
	j.seat.giveUp(number)
	if log, _, ok := j.describe(ctx); ok && j.clearIf(ctx, number, log, func(statestore.Checkpoint) bool { return true }) {
		j.log.Warn("deleting the copy of another processor's shard, since state_dir is short of space", "shard", number, "free_bytes", free)
		j.reclaim(ctx, number)
	}
	j.freed += stored - min(j.store.DiskUsage(), stored)
}

// describe returns false in any doubt, and the copies then stay.
func (j *janitor) describe(ctx context.Context) (stream.Log, topics.Topic, bool) {
	ctx, cancel := context.WithTimeout(ctx, j.Config().SessionTimeout)
	defer cancel()
	log, settings, err := j.describeChangelog(ctx)
	return log, settings, err == nil
}

// deleteMoved deletes the rows and payloads of shards that have gone to other processors.
func (j *janitor) deleteMoved(ctx context.Context) {
	log, settings, ok := j.describe(ctx)
	for number := range log.Partitions {
		if ok && j.clearIfMoved(ctx, number, log, settings, time.Now()) {
			j.log.Info("deleting the rows of a shard that has moved", "shard", number)
			j.reclaim(ctx, number)
		}
	}
}

func (j *janitor) clearIfMoved(ctx context.Context, number int32, log stream.Log, settings topics.Topic, now time.Time) bool {
	since, bounds := cmp.Or(j.movedAt[number], now), log.Partitions[number]
	delete(j.movedAt, number)
	return j.clearIf(ctx, number, log, func(cp statestore.Checkpoint) bool {
		if !isBehind(cp, bounds) {
			return false
		}
		j.movedAt[number] = since
		return now.Sub(since) >= keepMoved || staleness(cp, settings, bounds, now) != ""
	})
}

// clearIf empties a copy that is not in use, if the changelog has all of it and unwanted agrees.
func (j *janitor) clearIf(ctx context.Context, number int32, log stream.Log, unwanted func(statestore.Checkpoint) bool) (cleared bool) {
	_, release, ok := j.of(number).borrow(ctx)
	if !ok {
		return false
	}
	defer release()
	defer j.watchdog.watch(fmt.Sprint("a look at the rows of shard ", number))() // a takeover may wait for it
	shard, err := j.store.Shard(number)
	if err == nil {
		cp := shard.Checkpoint()
		if cp.At == 0 || checkCopy(cp, log, number) != nil || cp.Offset < log.Partitions[number].Start || !unwanted(cp) {
			return false
		}
		j.of(number).reached.Store(0)
		err = shard.Clear()
	}
	if err != nil {
		j.fail(err)
	}
	return err == nil
}

func (j *janitor) reclaim(ctx context.Context, number int32) {
	if err := j.store.Reclaim(ctx, number); err != nil && ctx.Err() == nil {
		j.fail(err)
	}
}
