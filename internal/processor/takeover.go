package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// takeover is the goroutine that brings one tenure from assigned to serving: it restores
// the ledger, then looks through what was written while nobody served it.
type takeover struct {
	restorer
	*ownership.Tenure
	loop   *loop
	cancel context.CancelFunc
	// warned says that the scout may have given the shard further forwards to await.
	warned chan struct{}

	// inputEnd is the furthest end seen.
	inputEnd atomic.Int64
	// needsSchema is why the registry keeps the input waiting, or nil.
	needsSchema atomic.Pointer[registry.Later]
	// groupOffset is the shard's own, from before the restore.
	groupOffset int64
	// restored belongs to the loop. It is nil until the shard is open.
	restored *ledger.Restored
	// followed belongs to it too, and says that the readers have been given the shard.
	followed bool
}

// run returns when the tenure has ended, and with it ctx.
func (t *takeover) run(ctx context.Context, pause time.Duration) {
	defer t.copy.seize()()
	var (
		restored *ledger.Restored
		input    stream.Log
	)
	ok := stream.Sleep(ctx, pause) && t.retry(ctx, func() (err error) {
		if restored, err = t.load(ctx); err == nil {
			input, err = t.locate(ctx, restored)
		}
		return err
	})
	if ok {
		t.inputEnd.Store(input.Partitions[t.Shard].End)
		t.loop.do(func(time.Time) {
			t.restored = restored
			t.loop.carryOut(t.loop.machine.Restored(t.Tenure))
		})
		t.catchUp(ctx, input, restored.Position)
	}
	<-ctx.Done()
}

func (t *takeover) load(ctx context.Context) (*ledger.Restored, error) {
	offsets, err := t.groupOffsets(ctx)
	if err != nil {
		return nil, err
	}
	t.groupOffset = offsets[t.Shard]
	if err := t.restore(ctx); err != nil {
		return nil, err
	}
	var restored *ledger.Restored
	err = t.onDisk(func() (err error) {
		restored, err = ledger.Load(t.Shard, t.rows, t.skip)
		return err
	})
	if err != nil {
		return nil, err
	}
	return restored, t.checkPosition(restored, offsets)
}

// restore brings the shard's rows up to the end of its changelog.
func (t *takeover) restore(ctx context.Context) error {
	if cfg := t.Config(); t.Shard >= t.layout.Topics[cfg.Topics.Changelog()].Partitions {
		if err := topics.GrowChangelog(ctx, t.admin, cfg.TopicPlan(), t.Shard); err != nil {
			return err
		}
	}
	began := time.Now()
	end, err := t.open(ctx)
	if err != nil {
		return err
	}
	from := t.checkpoint.Offset
	if err := t.readTo(ctx, end, began); err != nil {
		return err
	}
	t.log.Info("restored", "shard", t.Shard, "offsets", end-from, "took", time.Since(began).Round(time.Millisecond).String())
	return nil
}

// catchUp lets the shard serve all that no unread record may bar, and then the rest.
func (t *takeover) catchUp(ctx context.Context, input stream.Log, from ledger.Position) {
	var unread ledger.Unread
	follow := time.AfterFunc(headStart, func() { t.whileHeld(func(*ledger.Shard) { t.follow() }) })
	defer follow.Stop()
	ok := t.retry(ctx, func() (err error) {
		unread, err = t.lookAhead(ctx, input, from)
		return err
	})
	if !ok {
		return
	}
	t.waitFor("")
	t.whileHeld(func(s *ledger.Shard) {
		s.Ahead.Looked(unread)
		t.follow()
	})
	for t.retry(ctx, func() error { return t.awaitForwards(ctx, input.Topic) }) {
		t.waitFor("")
		select {
		case <-t.warned:
		case <-ctx.Done():
		}
	}
}

// follow has the shard's input and inbox read. It is for the loop.
func (t *takeover) follow() {
	if !t.followed {
		t.followed = true
		t.loop.feeds.follow(t)
	}
}

func (t *takeover) sawInputEnd(end int64) { t.inputEnd.Store(max(end, t.inputEnd.Load())) }

func (t *takeover) whileHeld(f func(*ledger.Shard)) {
	t.loop.do(func(time.Time) {
		if t.Held() {
			f(t.loop.engine.Shard(t.Shard))
		}
	})
}

// retry repeats a step until it succeeds or the tenure ends. A loss and an unreadable row
// are tried again too: the shard stays stopped for as long as the evidence stands.
func (t *takeover) retry(ctx context.Context, step func() error) bool {
	defer t.problems.set(lossProblem(t.Shard), nil)
	defer t.problems.forget(rowProblem(t.Shard))
	for pause, shown := ownership.FirstPause, ""; ; pause = min(2*pause, ownership.LongestPause) {
		err := step()
		switch {
		case ctx.Err() != nil:
			return false
		case err == nil:
			return true
		case errors.Is(err, wire.ErrLevel):
			// That is no fault of one shard, and a newer processor can take them all.
			t.fail(fmt.Errorf("shard %d: %w", t.Shard, err))
			return false
		case wire.Unreadable(err):
			t.problems.set(rowProblem(t.Shard), t.explainSetAside(t.Shard, err))
			pause = t.Config().SessionTimeout
		case errors.Is(err, topics.ErrLost):
			t.flush()
			t.waitFor("stopped, since " + topics.ErrLost.Error())
			t.problems.set(lossProblem(t.Shard), err)
		default:
			t.waitFor(err.Error())
			if err.Error() != shown {
				shown = err.Error()
				t.log.Warn("cannot take over yet; trying again", "shard", t.Shard, "error", err)
			}
		}
		stream.Sleep(ctx, pause)
	}
}
