package processor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const (
	// flushEvery bounds how far the disk of a killed processor is behind. A quiet one would
	// otherwise keep days of rows in memory. Each flush makes a file to compact.
	flushEvery = time.Minute
	// A copy is warm if it is at most warmOffsets behind, which is a tenth of a second's work. The
	// bound is lower without any rows, since the first of a changelog are likely to be large bodies.
	warmOffsets, warmFromNothing = 20_000, 1_000
)

// copies is the shards' rows on the disk, owned or not. If the changelog is lost they are
// the ledger's last copy, so they are kept current, and deleted only when it is sound.
type copies struct {
	*site
	// These are the places for a restorer's spans.
	restoring, building, catchingUp chan struct{}

	mu     sync.Mutex
	shards map[int32]*shardCopy
}

func newCopies(s *site) *copies {
	c := &copies{
		site: s, shards: map[int32]*shardCopy{},
		restoring: make(chan struct{}, maxRestoring), building: make(chan struct{}, maxBuilding), catchingUp: make(chan struct{}, maxCatchingUp),
	}
	for number, offset := range s.reached {
		c.of(number).reached.Store(offset)
	}
	return c
}

func (c *copies) of(number int32) *shardCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shards[number] == nil {
		c.shards[number] = new(shardCopy)
	}
	return c.shards[number]
}

// withRows lists the shards that the disk has anything of.
func (c *copies) withRows() []int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.shards)), func(number int32) bool { return !c.shards[number].hasRows() })
}

// shardCopy is one shard's rows. One goroutine at a time may write them, and a takeover comes before any other.
type shardCopy struct {
	// reached is the changelog offset that the rows have. It is not kept up while they are open in the engine.
	reached atomic.Int64
	open    atomic.Bool
	writing sync.Mutex

	mu        sync.Mutex
	takeovers int
	recall    context.CancelFunc
}

func (c *shardCopy) hasRows() bool { return c.open.Load() || c.reached.Load() > 0 }

// behind returns how many offsets a restore would read, and whether that is few.
func (c *shardCopy) behind(log stream.Bounds) (offsets int64, warm bool) {
	if c.open.Load() {
		return 0, true
	}
	offsets = max(log.End-max(c.reached.Load(), log.Start), 0)
	return offsets, offsets <= warmFromNothing || offsets <= warmOffsets && c.hasRows()
}

// seize gives the rows to a takeover, once whoever has them has let go.
func (c *shardCopy) seize() (release func()) {
	c.mu.Lock()
	c.takeovers++
	if c.recall != nil {
		c.recall()
	}
	c.mu.Unlock()
	c.writing.Lock()
	return func() {
		c.writing.Unlock()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.takeovers--
	}
}

// borrow gives the rows to anyone else, unless they are in use. lent ends when a takeover wants them.
func (c *shardCopy) borrow(ctx context.Context) (lent context.Context, release func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.takeovers > 0 || !c.writing.TryLock() {
		return nil, nil, false
	}
	lent, cancel := context.WithCancel(ctx)
	c.recall = cancel
	return lent, func() {
		cancel()
		c.writing.Unlock()
	}, true
}

func (c *shardCopy) owned() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.takeovers > 0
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
