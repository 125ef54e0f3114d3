package sim

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ownership"
)

var lastingSeeds = flag.Uint64("lasting-seeds", 40, "how many seeds to run with faults that never end")

// keepsMoving: a reminder that no lasting fault touches has its first call within the bound.
const keepsMoving = "keeps moving"

// The bound is the sum of those parts that apply, and of the time in which the reminder's
// shard had no owner that was working.
const (
	prompt = 2 * time.Second
	// A slow log stretches the commits that stand between a reminder and its call.
	behindSlowLog = 5 * time.Second
	// Among hundreds that hang, a destination that has not just answered waits for its chance.
	amongHanging = 5 * time.Second
	// A destination that has failed many times in a row is found healthy within two probes.
	twoProbes = 10 * time.Second
	// One that is next to reminders that hang may have to wait until those have timed out.
	oneTimeout = 15 * time.Second
	// A batch for a limited destination takes what the rate, less the steady stream, needs for it.
	behindBatch = 30 * time.Second / (rate * 3 / 10)
	// The search for where good reminders begin takes about two steps for each doubling of the 400
	// before them. A step waits for the one before, which on a slow log takes most of a second.
	slowSearch = 15 * time.Second
)

func TestHealthyRemindersKeepMoving(t *testing.T) {
	if testing.Short() {
		*lastingSeeds = uint64(len(troubles))
	}
	const workers = 2
	for worker := range uint64(workers) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + worker; seed < *firstSeed+*lastingSeeds; seed += workers {
				w := newLastingWorld(t, seed, intact)
				if breaches := w.run(); len(breaches) > 0 {
					t.Errorf("with %q\n%s\nrun it again with: go test ./test/sim -run KeepMoving -seed %d -lasting-seeds 1",
						slices.Sorted(maps.Keys(w.lasting.on)), breaches[0], seed)
				}
			}
		})
	}
}

func (l *lasting) watch() {
	l.after(tick, l.watch)
	if l.now.Sub(l.start) > busyUntil && !slices.ContainsFunc(l.ids, func(id string) bool { return l.reminders[id].calls == 0 && !l.touches(l.reminders[id]) }) {
		l.agenda = nil
	}
	for shard, n := range l.owners {
		if n == nil || n.engine == nil || n.machine.Role(int32(shard)) != ownership.Owning {
			l.unowned[shard] = append(l.unowned[shard], l.now)
		}
	}
}

func (l *lasting) touches(r *reminder) bool {
	blocked := l.blockedFrom[r.home]
	behindInput := !blocked.IsZero() && r.sentAt.After(l.start) && !r.sentAt.Before(blocked.Add(-prompt))
	hangs := strings.HasPrefix(r.destination, "hanging") || l.on[hanging] && slices.Contains(partlyHanging, r.destination)
	return r.always != 0 || r.doubted || hangs || behindInput || r.record.Unknown == delivery.LeaseExpired
}

func (l *lasting) bound(r *reminder, due, called time.Time) time.Duration {
	bound := prompt
	if l.on[slowLog] {
		bound += behindSlowLog
	}
	if l.on[hanging] {
		bound += amongHanging
	}
	// Under a rate, the backlog outlasts that wait.
	if l.hangTogether && (due.Before(l.hangFrom.Add(oneTimeout)) || r.destination == "limited") {
		bound += oneTimeout
	}
	if slices.Contains(partlyHanging, r.destination) {
		bound += twoProbes + oneTimeout
	} else if l.on[poison] && r.destination != "plain" {
		bound += twoProbes
	}
	if l.on[poison] && r.destination == "limited" {
		bound += behindBatch
	}
	if l.on[slowLog] && (l.on[poison] && r.destination == "limited" || slices.Contains(partlyHanging, r.destination)) {
		bound += slowSearch
	}
	away := map[time.Time]bool{}
	for shard, moments := range l.unowned {
		for _, at := range moments {
			// A rate is short of every shard's share meanwhile, and the backlog outlasts that.
			if at.Before(called) && (r.destination == "limited" || int32(shard) == r.home && at.After(due)) {
				away[at] = true
			}
		}
	}
	if l.on[slowLog] && len(away) > 0 {
		bound += behindSlowLog // the new owner begins with those commits again
	}
	if l.on[poison] && r.destination == "limited" {
		// Behind poison that backlog goes newest first.
		return bound + 2*time.Duration(len(away))*tick
	}
	return bound + time.Duration(len(away))*tick
}

func (l *lasting) audit() {
	first, judged := map[*reminder]time.Time{}, 0
	for _, c := range slices.Backward(l.calls) {
		first[c.reminder] = c.at
	}
	for _, id := range l.ids {
		r := l.reminders[id]
		if l.touches(r) {
			continue
		}
		judged++
		due := r.sentAt
		if !r.notBefore.IsZero() {
			due = r.notBefore
		}
		switch called, ok := first[r]; {
		case !ok:
			l.breach(keepsMoving, "%s for %s, due at %s, was never called", id, r.destination, due.Sub(l.start))
		case called.Sub(due) > l.bound(r, due, called):
			l.breach(keepsMoving, "%s for %s, due at %s, was called %s later; the bound is %s", id, r.destination, due.Sub(l.start), called.Sub(due), l.bound(r, due, called))
		}
	}
	if judged < 30 {
		l.breach(keepsMoving, "only %d reminders were left to judge", judged)
	}
}
