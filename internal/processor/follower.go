package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// touchEvery is how often the checkpoint of a quiet standby is dated anew, so that it is not taken for stale.
const touchEvery = 10 * time.Minute

// follower is the goroutine that keeps one standby: a restore that never ends.
type follower struct {
	restorer
	stop context.CancelFunc
	// ends has the latest that it has not read to, and done is closed once it has let go of the rows.
	ends chan stableEnd
	done chan struct{}
	// failure is nil unless its last round failed.
	failure atomic.Pointer[failure]
}

// stableEnd is how far a changelog could be read without waiting for a transaction, after a time.
type stableEnd struct {
	offset int64
	asOf   time.Time
}

type failure struct {
	err   error
	since time.Time
}

// offer must be called from one goroutine only.
func (f *follower) offer(end stableEnd) {
	select {
	case <-f.ends:
	default:
	}
	f.ends <- end
}

// run calls warmed after each round that had far to go.
func (f *follower) run(ctx context.Context, warmed func()) {
	var checked time.Time
	for pause := ownership.FirstPause; ; {
		var end stableEnd
		select {
		case end = <-f.ends:
		case <-ctx.Done():
			return
		}
		from := f.copy.reached.Load()
		// The wall clock also counts time in which the machine was asleep.
		err := f.round(ctx, end, time.Since(checked.Round(0)) > f.Config().SessionTimeout)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			checked, pause = end.asOf, ownership.FirstPause
			if f.failure.Store(nil); end.offset-from > warmFromNothing {
				warmed()
			}
		case errors.Is(err, wire.ErrLevel):
			f.fail(fmt.Errorf("shard %d: %w", f.number, err))
			return
		default:
			f.noteFailure(err)
			checked, pause = time.Time{}, min(2*pause, f.Config().SessionTimeout)
			stream.Sleep(ctx, pause)
		}
	}
}

// round looks at the rows afresh unless the last one was lately, and left them within the changelog.
func (f *follower) round(ctx context.Context, end stableEnd, afresh bool) error {
	if afresh || end.offset < f.checkpoint.Offset {
		if _, err := f.open(ctx); err != nil {
			return err
		}
	}
	if end.offset <= f.checkpoint.Offset && end.asOf.Sub(f.checkpoint.At.Time()) < touchEvery {
		return nil
	}
	return f.readTo(ctx, end.offset, end.asOf)
}

func (f *follower) noteFailure(err error) {
	next := &failure{err, time.Now()}
	last := f.failure.Load()
	if last != nil {
		next.since = last.since
	}
	if f.failure.Store(next); last == nil || last.err.Error() != err.Error() {
		f.log.Warn("a standby cannot go on yet; trying again", "shard", f.number, "error", err)
	}
}

func (f *follower) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}
