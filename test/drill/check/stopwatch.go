package check

import (
	"slices"
	"time"
)

// stopwatch is a clock that stands still during crashes. They are in order of
// time, and none overlaps another.
type stopwatch []Crash

func newStopwatch(crashes []Crash) (s stopwatch) {
	byStart := func(a, b Crash) int { return a.From.Compare(b.From) }
	for _, c := range slices.SortedFunc(slices.Values(crashes), byStart) {
		if last := len(s) - 1; last >= 0 && c.From.Before(s[last].Until) {
			s[last].Until = latest(s[last].Until, c.Until)
		} else {
			s = append(s, c)
		}
	}
	return s
}

// read returns what the stopwatch shows at a real time.
func (s stopwatch) read(at time.Time) time.Time {
	var stood time.Duration
	for _, c := range s {
		stood += min(max(at.Sub(c.From), 0), c.Until.Sub(c.From))
	}
	return at.Add(-stood)
}

// stopsBetween reports whether it stands still at some moment from a real time
// until it shows a reading.
func (s stopwatch) stopsBetween(from, reading time.Time) bool {
	return slices.ContainsFunc(s, func(c Crash) bool { return c.Until.After(from) && !s.read(c.From).After(reading) })
}
