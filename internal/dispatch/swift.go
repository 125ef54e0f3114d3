package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
)

const (
	// A swift lane makes at least swiftPace calls a second.
	swiftPace = 4000
	// One that is brimming still takes a reminder for every callsForOne, saving up at most mostSaved. So a
	// backlog that it has in the ledger shrinks, and yet the input moves for the other lanes' sake.
	callsForOne, mostSaved = 4, 64
	// quickestSpan is half of how long the quickest call is remembered.
	quickestSpan = 100 * time.Millisecond
)

// quickest is the shortest of a lane's recent calls. That is the receiver's own time: the
// others may also have waited for a core.
type quickest struct {
	earlier, current time.Duration
	until            time.Time
}

func (q *quickest) observe(took time.Duration, now time.Time) {
	if !now.Before(q.until) {
		*q = quickest{earlier: q.current, current: took, until: now.Add(quickestSpan)}
	}
	q.current = min(q.current, took)
}

func (q *quickest) took() time.Duration { return min(q.earlier, q.current) }

// Declines reports whether a lane has all the work that it can take, and will want more in a
// moment. That is so if only the processor's own speed holds it, and no receiver or limit.
// Otherwise it counts one more reminder as taken.
func (s *Scheduler) Declines(at admission.Lane, now time.Time) bool {
	switch l := s.receivers[at.Destination].laneIn(at.Region); {
	case l == nil:
	case l.callsSaved < callsForOne:
		return s.brimming(l, now)
	default:
		l.callsSaved -= callsForOne
	}
	return false
}

// Held reports whether a lane has work that it cannot start.
func (s *Scheduler) Held(at admission.Lane) bool {
	l := s.receivers[at.Destination].laneIn(at.Region)
	return l != nil && len(l.calls) > 0 && l.heldBy != delivery.NoReason
}

// observeSpeed follows each of its calls.
func (l *lane) observeSpeed(took time.Duration, now time.Time) {
	l.quickest.observe(took, now)
	l.callsSaved = min(l.callsSaved+1, mostSaved*callsForOne)
}

func (s *Scheduler) brimming(l *lane, now time.Time) bool {
	// Work that has only just been offered does not wait yet.
	if l.progress.waitingSince.IsZero() || l.heldBy != delivery.ConcurrencyLimit && l.heldBy != delivery.NoReason {
		return false
	}
	pace := l.finishing.PerSecond(now)
	for _, b := range [...]*admission.Budget{l.receiver.budget, l.region.budget, s.budget} {
		if _, rate := b.Limit(); rate > 0 && pace > s.meter.Allowed(b, now)/2 {
			return false
		}
	}
	return pace >= swiftPace && pace*l.quickest.took().Seconds() < float64(l.mostSlots())/2
}
