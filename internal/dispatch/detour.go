package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
)

const (
	// failingAfter failures in a row put a lane, or the front of its queue, in doubt.
	failingAfter = 5
	// The front of the queue gets ever fewer turns while it fails, down to one in mostTurns.
	mostTurns = 64
	// scoutEvery spaces the scouts after the first few, while the breaker is closed.
	scoutEvery = 250 * time.Millisecond
	// reviewEvery is how often the ways start again, for what has come back to the queue behind them.
	reviewEvery = 2 * time.Second
)

// detour gets a lane past reminders that always fail. They gather at the front of its queue,
// since they are the oldest, and would take every token and every probe.
//
// While the front keeps failing, scouts are taken from other places. Where one succeeds, a way
// goes on from there. One success at the front ends the detour.
type detour struct {
	// failures counts those in a row, and atFront those of calls from the front.
	failures, atFront int
	// ways has the next first. A source has one at most, unless the front hangs.
	ways []*way
	// The front has its next turn once they have had so many; turns is how many that was last.
	untilFront, turns int
	// scouts counts those since one succeeded. scoutNow is for one beside the ways.
	scouts                int
	scoutNow, tookNewest  bool
	nextScout, nextReview time.Time
	frontHangs            bool
	// takeLikely will find nothing until nextLikely, unless a job ends or a reminder arrives.
	nextLikely time.Time
}

func (d *detour) failing() bool { return d.failures >= failingAfter }

// take returns the candidate's work, or in its place a call from further back, with its way.
func (c candidate) take(lead time.Duration, now time.Time) (Work, *way, bool) {
	l := c.lane
	d, probing := &l.detour, l.receiver.breaker.Open()
	l.giveUpSteps(lead, now)
	switch {
	case !c.lookup && l.stuck(new(revisit), now):
		d.atFront, d.frontHangs = max(d.atFront, failingAfter), true
		return l.takeLikely(true, now)
	case !c.lookup && l.crowded():
		return l.takeLikely(false, now)
	case c.lookup || d.atFront < failingAfter && !probing:
	case len(d.ways) > 0 && d.untilFront == 0 && !probing:
		d.turns = min(4*d.turns+3, mostTurns-1)
		d.untilFront = d.turns
	default:
		if work, way := l.takeAside(probing, now); way != nil {
			d.untilFront = max(d.untilFront-1, 0)
			return work, way, true
		}
	}
	// A walk may have emptied the source.
	if _, has := c.source.Peek(); !has {
		return Work{}, nil, false
	}
	work, ok := c.source.Take(now)
	return work, nil, ok
}

func (l *lane) takeAside(probing bool, now time.Time) (Work, *way) {
	d := &l.detour
	if probing {
		d.ways = nil
	}
	if d.review(now); d.scoutNow {
		if work, w := l.scout(now); w != nil {
			return work, w
		}
	}
	if work, w := d.followWays(now); w != nil {
		return work, w
	}
	if probing || d.scouts < admission.MaxScouts || !now.Before(d.nextScout) {
		return l.scout(now)
	}
	return Work{}, nil
}

func (d *detour) review(now time.Time) {
	if len(d.ways) > 0 && !now.Before(d.nextReview) {
		d.nextReview, d.scoutNow = now.Add(reviewEvery), true
		d.ways[0].stride = max(d.ways[0].stride, 1)
		for _, w := range d.ways {
			w.rewind()
		}
	}
}

// followWays gives each a turn until one has work, and forgets those that are at their end.
func (d *detour) followWays(now time.Time) (Work, *way) {
	for range len(d.ways) {
		w := d.ways[0]
		work, by := w.next(now)
		if d.ways = d.ways[1:]; by != nil || w.step != nil {
			d.ways = append(d.ways, w)
		}
		if by != nil {
			return work, by
		}
	}
	return Work{}, nil
}

// scout takes one from a source that has no way. Every other one is the newest reminder, or the
// last. The rest are spread evenly, however many there turn out to be.
func (l *lane) scout(now time.Time) (Work, *way) {
	d := &l.detour
	d.scoutNow = false
	unexplored := slices.DeleteFunc(slices.Clone(l.calls), func(s Source) bool { return d.wayThrough(s) >= 0 })
	if len(unexplored) == 0 {
		return Work{}, nil
	}
	d.scouts, d.nextScout = d.scouts+1, now.Add(scoutEvery)
	newest, wasNewest := unexplored.newest(), d.tookNewest
	d.tookNewest = false
	source, place := unexplored[d.scouts/2%len(unexplored)], 1.0
	switch {
	case newest != nil && !wasNewest:
		source, d.tookNewest = newest, true
	case d.scouts%2 == 1 && !wasNewest:
	case l.urgency.front:
		return Work{}, nil // an operator may have replayed the first to see whether the destination is back
	default:
		_, place = math.Modf(float64(d.scouts/2) * math.Phi)
	}
	walk := source.Walk(place)
	for back := 1; walk != nil && back <= maxStride; back *= 4 {
		if work, ok := walk.Take(now); ok {
			return work, &way{Walk: walk, source: source, scout: true, reach: math.MaxInt}
		}
		walk = walk.From(back)
	}
	return Work{}, nil
}

func (d *detour) wayThrough(s Source) int {
	return slices.IndexFunc(d.ways, func(w *way) bool { return w.source == s })
}

func (d *detour) succeeded(w *way) {
	if w == nil {
		*d = detour{}
		return
	}
	d.failures = 0
	if w.scout && (w.likely || d.wayThrough(w.source) < 0) {
		w.stride, d.ways = firstStride, append(d.ways, w)
		d.scouts, d.scoutNow, d.tookNewest = 0, true, false
	}
	w.succeeded()
}

func (d *detour) failed(job *Job) {
	if d.failures++; job.way == nil {
		d.atFront, d.frontHangs = d.atFront+1, job.hung
	} else {
		job.way.failed()
	}
}

// retryFront gives the front the next turn, since the destination itself may have been the cause.
func (d *detour) retryFront() { d.untilFront, d.turns = 0, 0 }
