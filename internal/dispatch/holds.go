package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
)

// Hold is what is left of one that a 429 in a region has begun. The destination's
// throttle_scope says what it covers.
type Hold struct {
	Destination string        `json:"destination"`
	Region      string        `json:"region,omitempty"`
	For         time.Duration `json:"for"`
}

// worthKeeping is the shortest hold that might outlast a restart.
const worthKeeping = 2 * time.Second

// throttle follows a reply that asks for fewer calls.
func (s *Scheduler) throttle(job *Job, retryAfter time.Duration, now time.Time) {
	l, r := job.lane, job.lane.receiver
	// Calls that were out together are throttled together; that is one round.
	if !now.Before(l.heldUntil()) {
		l.throttles++
	}
	if r.limits.ThrottleScope == admission.ScopeReminder {
		l.failed(job)
		return
	}
	s.Hold(Hold{Destination: r.name, Region: l.Region, For: r.policy.ThrottleWait(l.throttles, retryAfter)}, now)
}

// Hold begins one that this processor has seen, now or in an earlier life of a shard.
func (s *Scheduler) Hold(h Hold, now time.Time) {
	if l, until := s.hold(h, now); l != nil && until.After(l.ownHold) {
		l.ownHold = until
		s.Peers.spread(l.receiver)
	}
}

func (s *Scheduler) hold(h Hold, now time.Time) (l *lane, until time.Time) {
	d := s.limits.Destinations.Get(h.Destination)
	if d == nil || d.Limits.ThrottleScope == admission.ScopeReminder || h.For <= 0 {
		return nil, until
	}
	r := s.receiver(h.Destination)
	l, until = s.lane(r, h.Region), now.Add(min(h.For, r.limits.MaxHold))
	if h.For = until.Sub(now); h.For >= worthKeeping && until.Sub(l.heldUntil()) >= time.Second {
		s.newHolds = append(s.newHolds, h)
	}
	if r.limits.ThrottleScope == admission.ScopeDestination {
		r.hold.Extend(until)
	} else {
		l.hold.Extend(until)
	}
	l.standing.StartSmall()
	s.rouse(r)
	return l, until
}

// TakeNewHolds returns those that have been begun or much lengthened since it was last called,
// here or by a peer.
func (s *Scheduler) TakeNewHolds() []Hold {
	holds := s.newHolds
	s.newHolds = nil
	return holds
}
