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
	// A way is given up after wayFailures in a row.
	wayFailures = 3
	// The front of the queue gets ever fewer turns while it fails, down to one in mostTurns.
	mostTurns = 32
	// scoutEvery spaces the scouts after the first few, while the breaker is closed.
	scoutEvery = 250 * time.Millisecond
)

// detour gets a lane past reminders that always fail. They gather at the front of its queue,
// since they are the oldest, and would take every token and every probe.
//
// While the front keeps failing, scouts are taken from other places. Where one succeeds, the lane
// goes on from there, both ways in turn. One success at the front ends the detour.
type detour struct {
	// failures counts those in a row, and atFront those of calls from the front.
	failures, atFront int
	// ways are those that are working, next first.
	ways []*way
	// The front has its next turn once they have had so many; turns is how many that was last.
	untilFront, turns int
	// scouts counts those since one succeeded.
	scouts    int
	nextScout time.Time
}

// way is a walk through a queue, from where a scout was taken.
type way struct {
	Walk
	failures int
	// scouting lasts until its first call has succeeded. other is the way back from there, if any.
	scouting bool
	other    *way
}

func (d *detour) failing() bool { return d.failures >= failingAfter }

// take returns a candidate's work, or in its place a call from further back, with its way.
func (l *lane) take(c candidate, now time.Time) (Work, *way, bool) {
	d, probing := &l.detour, l.receiver.breaker.Open()
	switch {
	case c.lookup || d.atFront < failingAfter && !probing:
	case len(d.ways) > 0 && d.untilFront == 0 && !probing:
		d.turns = min(2*d.turns+1, mostTurns-1)
		d.untilFront = d.turns
	default:
		if work, way := l.takeAside(probing, now); way != nil {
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
	for len(d.ways) > 0 && !probing {
		w := d.ways[0]
		d.ways = d.ways[1:]
		if work, ok := w.Take(now); ok {
			d.ways = append(d.ways, w)
			d.untilFront--
			return work, w
		}
	}
	if !probing && d.scouts >= admission.MaxScouts && now.Before(d.nextScout) {
		return Work{}, nil
	}
	d.scouts, d.nextScout = d.scouts+1, now.Add(scoutEvery)
	if on, back := l.scout(d.scouts); on != nil {
		if work, ok := on.Take(now); ok {
			return work, &way{Walk: on, scouting: true, other: &way{Walk: back}}
		}
		if work, ok := back.Take(now); ok {
			return work, &way{Walk: back, scouting: true}
		}
	}
	return Work{}, nil
}

// scout returns where the nth is taken from, or nil for the front. Every other one is the
// newest reminder. The rest are spread evenly, however many there turn out to be.
func (l *lane) scout(n int) (on, back Walk) {
	if len(l.calls) == 0 {
		return nil, nil
	}
	source := l.calls[n/2%len(l.calls)]
	if n%2 == 1 {
		for _, other := range l.calls {
			if other.Newest() > source.Newest() {
				source = other
			}
		}
		return source.Walk(1)
	}
	if l.urgency.front {
		return nil, nil // an operator may have replayed it to see whether the destination is back
	}
	_, place := math.Modf(float64(n/2) * math.Phi)
	return source.Walk(place)
}

func (d *detour) succeeded(w *way) {
	if w == nil {
		*d = detour{}
		return
	}
	if w.scouting && len(d.ways) < 2*admission.MaxScouts {
		if d.ways = append(d.ways, w); w.other != nil {
			d.ways = append(d.ways, w.other)
		}
	}
	d.failures, d.scouts, w.failures, w.scouting = 0, 0, 0, false
}

func (d *detour) failed(w *way) {
	d.failures++
	if w == nil {
		d.atFront++
	} else if w.failures++; w.failures >= wayFailures {
		d.ways = slices.DeleteFunc(d.ways, func(other *way) bool { return other == w })
	}
}

// retryFront gives the front the next turn, since the destination itself may have been the cause.
func (d *detour) retryFront() { d.untilFront, d.turns = 0, 0 }
