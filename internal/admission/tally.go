package admission

import (
	"math"
	"time"
)

// tallySeconds is how far back a Tally remembers.
const tallySeconds = 32

// Tally counts events by the second. Unlike a Pace, it reads zero soon after they stop, and
// the full rate soon after they start.
type Tally struct {
	counts [tallySeconds]uint32
	// first and last are seconds of the wall clock: of the first event after a silence, and of the latest.
	first, last int64
}

// Tick counts one event.
func (t *Tally) Tick(now time.Time) {
	second := now.Unix()
	if second-t.last >= tallySeconds || second < t.last {
		*t = Tally{first: second, last: second}
	}
	for ; t.last < second; t.last++ {
		t.counts[(t.last+1)%tallySeconds] = 0
	}
	t.counts[second%tallySeconds]++
}

// window returns the whole seconds, up to so many, that have passed since the first event's own.
func (t *Tally) window(seconds int64, now time.Time) (from, to int64) {
	to = now.Unix()
	return min(max(to-seconds, t.first+1), to), to
}

func (t *Tally) rate(from, to int64) float64 {
	var sum uint32
	for second := max(from, t.last-tallySeconds+1); second < to && second <= t.last; second++ {
		sum += t.counts[second%tallySeconds]
	}
	return float64(sum) / float64(max(to-from, 1))
}

// PerSecond returns the rate over the last seconds. ok is false until a whole one has passed since the first event.
func (t *Tally) PerSecond(seconds int64, now time.Time) (rate float64, ok bool) {
	from, to := t.window(seconds, now)
	return t.rate(from, to), from < to
}

// Steady returns the rate over the last half minute, without a burst in either half of that.
func (t *Tally) Steady(now time.Time) float64 {
	const least, unlike = 4, 1.5
	from, to := t.window(30, now)
	if to-from < least {
		return 0
	}
	earlier, later := t.rate(from, (from+to)/2), t.rate((from+to)/2, to)
	// Small counts differ by chance, and the lesser of two such would always be too low.
	chance := 3 * math.Sqrt(2*(earlier+later)/float64(to-from))
	if max(earlier, later) > unlike*min(earlier, later) && math.Abs(earlier-later) > chance {
		return min(earlier, later)
	}
	return t.rate(from, to)
}
