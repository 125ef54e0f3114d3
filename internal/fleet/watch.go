package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

const (
	// maxHeldBy429 is how long a wave may stand still behind a 429. That 429 may
	// have answered a reminder outside the replay, which no count here would show.
	maxHeldBy429 = 10 * time.Second
	// aftermath is how long the last wave of a stopped replay is still counted.
	aftermath = 15 * time.Minute
)

// wave is the reminders that a replay has taken last.
type wave struct {
	ids map[int32][]string
	// before is the operation's counts without them.
	before query.Progress
	query.WaveCount
}

// count brings the wave and the operation up to date, unless a shard is missing.
func (r *run) count(ctx context.Context, w *wave) bool {
	all := r.fleet.ask(ctx, query.Question{Watch: w.ids})
	if !all.Complete() {
		return false
	}
	var sum query.WaveCount
	for _, s := range all.shards {
		if c := s.Watched; c != nil {
			sum = query.WaveCount{
				Queued: sum.Queued + c.Queued, Held: sum.Held + c.Held, Behind429: sum.Behind429 + c.Behind429,
				Delivered: sum.Delivered + c.Delivered, Throttled: sum.Throttled + c.Throttled, Failed: sum.Failed + c.Failed,
			}
		}
	}
	w.WaveCount = sum
	r.update(func(op *query.Operation) {
		op.Delivered, op.Throttled, op.Failed = w.before.Delivered+sum.Delivered, w.before.Throttled+sum.Throttled, w.before.Failed+sum.Failed
		op.Waiting, op.Counted = w.before.Waiting+sum.Queued+sum.Held, time.Now().UTC()
	})
	return true
}

// watch follows a wave until each reminder has had its call, and stops the replay if too
// many of the calls fail or are throttled. The second is judged as they come, since a 429
// holds the rest of the wave back.
func (r *run) watch(ctx context.Context, w *wave, more bool) error {
	throttles, failures := r.Request.StopFraction(), r.Request.FailureFraction()
	moving := time.Now()
	for pause := pollEvery; ; pause = slowerPoll(pause) {
		if r.count(ctx, w) {
			if w.Behind429 < w.Queued {
				moving = time.Now()
			}
			calls := w.Delivered + w.Throttled + w.Failed
			failed, judged := r.unjudged.failed+w.Failed, r.unjudged.calls+calls
			switch {
			case float64(w.Throttled) > throttles*float64(calls) && (more || w.Queued > 0):
				return stopped(fmt.Sprintf("%d of the last %d calls were throttled, which is over %.4g%%", w.Throttled, calls, 100*throttles))
			case float64(failed) > failures*float64(max(judged+w.Queued, firstWave)) && more:
				return stopped(fmt.Sprintf("%d of the last %d calls failed, which is over %.4g%%; duebell causes says why", failed, judged, 100*failures))
			case w.Queued == 0:
				if r.unjudged.failed, r.unjudged.calls = 0, 0; judged < firstWave {
					r.unjudged.failed, r.unjudged.calls = failed, judged
				}
				return nil
			case throttles < 1 && time.Since(moving) > maxHeldBy429:
				return stopped(fmt.Sprintf("calls to the receiver were throttled, and its Retry-After holds the last %d back", w.Queued))
			case pause == longestPoll:
				r.waitFor(fmt.Sprintf("waiting for %d to be called", w.Queued))
			}
		}
		if !stream.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// followUp goes on counting the last wave of a replay that has ended before it. It reports whether the counts have changed.
func (r *run) followUp(ctx context.Context) bool {
	w, before := r.wave, r.current().Waiting
	ctx, cancel := context.WithTimeout(ctx, aftermath)
	defer cancel()
	for pause := pollEvery; w != nil && w.Queued > 0 && stream.Sleep(ctx, pause); pause = min(2*pause, 4*longestPoll) {
		r.count(ctx, w)
	}
	return r.current().Waiting != before
}
