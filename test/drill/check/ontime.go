package check

import (
	"maps"
	"slices"
	"time"
)

// Promptness is the rule for healthy traffic while other traffic fails.
type Promptness struct {
	// Type is that of the reminders which no fault is aimed at.
	Type string
	// Bound is how long one may wait for its first call.
	Bound time.Duration
	// Pace is the least part of its rate that a limited destination must use.
	Pace float64
}

// Crash runs from when a processor was killed or froze until others must have
// taken over. That time counts in no reminder's wait.
type Crash struct{ From, Until time.Time }

// Blockage says that the input from these offsets on, by partition, could not be
// taken in before Until. A reminder there is not due sooner.
type Blockage struct {
	Offsets map[int32]int64
	Until   time.Time
}

// Lateness sums up one destination's healthy reminders. Uncalled counts the late
// ones that were still waiting when the faults were lifted, so with any of those,
// Longest is only a lower bound.
type Lateness struct {
	Judged, Late, Uncalled int
	Longest                time.Duration
}

// onTime judges each healthy reminder's wait from its turn to its first call.
// Its turn is when it came due or, under a rate, when those before it have had theirs.
func (j *judge) onTime(reminders []*Reminder, e Evidence) Check {
	c := Check{Name: OnTime}
	watch := newStopwatch(e.Crashes)
	byDestination := map[string][]*Reminder{}
	for _, r := range reminders {
		if r.Type == j.Prompt.Type {
			byDestination[r.Destination] = append(byDestination[r.Destination], r)
		}
	}
	j.verdict.Lateness = map[string]Lateness{}
	for _, destination := range slices.Sorted(maps.Keys(byDestination)) {
		queue := byDestination[destination]
		slices.SortStableFunc(queue, func(a, b *Reminder) int { return a.due(e.Blockages).Compare(b.due(e.Blockages)) })
		var spacing time.Duration
		if slices.Contains(j.Limited, destination) {
			spacing = time.Duration(float64(time.Second) / (j.Prompt.Pace * j.Rate))
		}
		var sum Lateness
		var turn time.Time
		for _, r := range queue {
			due := r.due(e.Blockages)
			turn = latest(watch.read(due), turn.Add(spacing))
			until, called := r.waitedUntil(e.Lifted)
			wait := watch.read(until).Sub(turn)
			late := wait > j.Prompt.Bound
			// A crash can catch a reminder between its lease and its call.
			caught := r.leaseExpired() && watch.stopsBetween(due, turn.Add(j.Prompt.Bound))
			if !called && (!late || caught) {
				continue
			}
			sum.add(wait, late, called)
			what := "was first called"
			if !called {
				what = "was still not called"
			}
			c.expect(!late, r, "was due at %s and %s at %s, a wait that counts as %s", clock(due), what, clock(until), wait.Round(tick))
		}
		j.verdict.Lateness[destination] = sum
	}
	return c
}

func (l *Lateness) add(wait time.Duration, late, called bool) {
	l.Judged++
	l.Longest = max(l.Longest, wait)
	if late {
		l.Late++
	}
	if !called {
		l.Uncalled++
	}
}

func (r *Reminder) due(blockages []Blockage) time.Time {
	due := latest(r.Written, r.NotBefore)
	for _, b := range blockages {
		if first, blocked := b.Offsets[r.Place.Partition]; blocked && r.Place.Offset >= first {
			due = latest(due, b.Until)
		}
	}
	return due
}

// waitedUntil returns the time of the first call, or end if none came by then.
func (r *Reminder) waitedUntil(end time.Time) (until time.Time, called bool) {
	until = end
	for _, q := range slices.Concat(r.Calls, r.Strays) {
		if q.At.Before(until) {
			until, called = q.At, true
		}
	}
	return until, called
}

func (r *Reminder) leaseExpired() bool {
	return slices.ContainsFunc(r.Outcomes, Outcome.RanOut)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
