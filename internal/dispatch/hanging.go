package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
)

// A request that hangs says nothing until its timeout, and keeps its slot that long. These rules
// keep a way open within its lane meanwhile.

const (
	// mostBlind bounds a lane's calls from the front of its queue, or from anywhere, while those hang.
	mostBlind = 10
	// stepPatience is how much longer than is usual a step of a search may take there.
	stepPatience = 500 * time.Millisecond
)

// stuck reports whether a lane has started nothing for a probe's interval, for want of its own
// slots, and has a new reminder. That one may go beyond its window.
func (l *lane) stuck(again *revisit, now time.Time) bool {
	if l.slots < l.window() {
		return false
	}
	if at := l.servedAt.Add(l.receiver.limits.BreakerProbe); contract.At(now) < at {
		again.by(delay.Alarm(at.Time(), now))
		return false
	}
	return l.calls.newest() != nil
}

// crowded reports whether the lane keeps its other slots for reminders that are likely to be good.
func (l *lane) crowded() bool {
	return l.frontHangs && l.atFront >= failingAfter && l.blind >= mostBlind
}

// giveUpSteps keeps a search from waiting for timeouts.
func (l *lane) giveUpSteps(lead time.Duration, now time.Time) {
	if l.frontHangs {
		for _, w := range l.ways {
			w.giveUpStep(now.Add(-stepPatience - lead - 2*l.standing.Latency))
		}
	}
}

// takeLikely returns the work of a way, or else the newest reminder. A search from there covers
// only those that arrived with it.
func (l *lane) takeLikely(newestOnly bool, now time.Time) (Work, *way, bool) {
	if !newestOnly && !l.receiver.breaker.Open() {
		l.review(now)
		if work, w := l.followWays(now); w != nil {
			return work, w, true
		}
	}
	if source := l.calls.newest(); source != nil {
		others := source.Arrivals() - 1
		walk := source.Walk(1)
		if work, ok := walk.Take(now); ok {
			return work, &way{Walk: walk, source: source, scout: true, likely: true, reach: others}, true
		}
	}
	l.nextLikely = now.Add(stepPatience / 4)
	return Work{}, nil, false
}

// dueLookups returns the source of a lookup that should go before any call, or nil. Lookups may
// go to another server, and while that hangs they get one slot.
func (l *lane) dueLookups(again *revisit, now time.Time) (Source, Head) {
	lookups, head := l.lookups.first()
	switch {
	case lookups == nil:
	case head.Time > contract.At(now):
		again.by(delay.Alarm(head.Time.Time(), now))
	case len(l.calls) > 0 && (l.lookupsHang && l.lookupsOut > 0 || l.stuck(again, now)):
	default:
		return lookups, head
	}
	return nil, head
}
