package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
)

const (
	// A swift lane makes at least swiftPace calls a second.
	swiftPace = 4000
	// A lane counts as swift for its first benefitOfDoubt, while it gathers speed.
	benefitOfDoubt = 500 * time.Millisecond
	// A lane that has not been empty for longestBrim has a backlog of its own.
	longestBrim = time.Second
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

// Brimming reports whether a lane has all the work that it can take, and will want more in a
// moment. That is so if only the processor's own speed holds it, and no receiver or limit.
func (s *Scheduler) Brimming(at admission.Lane, now time.Time) bool {
	r := s.receivers[at.Destination]
	if r == nil {
		return false
	}
	for _, l := range r.lanes {
		if l.Region == at.Region {
			return l.brimming(now)
		}
	}
	return false
}

func (l *lane) brimming(now time.Time) bool {
	p := &l.progress
	switch {
	case l.outstanding == 0 || p.waitingSince.IsZero() || now.Sub(p.waitingSince) > longestBrim:
		return false
	case l.heldBy != delivery.ConcurrencyLimit && l.heldBy != delivery.NoReason:
		return false
	case now.Sub(p.busySince) < benefitOfDoubt:
		return true
	}
	r := l.receiver
	slots := min(l.window(), cmp.Or(r.claim.Limit, r.allSlots), r.allSlots)
	pace := l.finishing.PerSecond(now)
	return pace >= swiftPace && pace*l.quickest.took().Seconds() < float64(slots)/2
}
