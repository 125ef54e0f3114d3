package dispatch

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
)

// receiver is what this processor knows about one destination right now. It is
// made when first needed, so unused destinations cost nothing.
type receiver struct {
	name string
	// endpoint is nil if the destination is not in the configuration.
	endpoint *sender.Endpoint
	policy   *delivery.Policy
	limits   admission.Limits
	claim    admission.Claim

	budget  admission.Budget
	hold    admission.Hold
	breaker admission.Breaker
	lanes   []*lane

	active bool
	// idleUntil spares Dispatch from looking at lanes that wait for a time.
	idleUntil time.Time
	// These are sums over the lanes.
	outstanding, slots, payloadBytes int
	precheckTime                     time.Duration
}

// rouse must follow anything but time that could let the receiver's work start.
func (r *receiver) rouse() { r.idleUntil = time.Time{} }

func (r *receiver) hasWork() bool {
	return r.outstanding > 0 || slices.ContainsFunc(r.lanes, func(l *lane) bool { return len(l.calls)+len(l.lookups) > 0 })
}

// lane is a destination's work in one region.
type lane struct {
	admission.Lane
	receiver       *receiver
	budgets        admission.Budgets
	hold           admission.Hold
	calls, lookups sources

	// Each outstanding job counts as a slot, except the first ahead of them.
	outstanding, ahead, slots int
	finishing                 admission.Pace
	// throttles counts throttled replies in a row, for backing off.
	throttles int
	// servedAt and lastOrder are of the latest job.
	servedAt  contract.Instant
	lastOrder uint64
	// heldBy is why due reminders wait now; lastHeld and lastHeldAt outlive it.
	heldBy, lastHeld delivery.Reason
	lastHeldAt       contract.Instant
	draining         admission.Pace
}

// Windows of the two rate estimates: one steers leasing, one is shown to people.
const (
	finishingWindow = 100 * time.Millisecond
	drainingWindow  = 10 * time.Second
)

func (s *Scheduler) receiver(name string) *receiver {
	r := s.receivers[name]
	if r == nil {
		r = &receiver{name: name}
		s.configure(r)
		s.receivers[name] = r
	}
	return r
}

func (s *Scheduler) configure(r *receiver) {
	all := s.limits.Destinations
	r.endpoint, r.policy, r.limits = nil, all.PolicyFor(r.name), admission.Limits{}
	if d := all.Get(r.name); d != nil {
		r.endpoint, r.limits = d.Endpoint, d.Limits
	}
	r.claim = admission.Claim{Limit: r.limits.Concurrency, Sole: all.Len() == 1, Regional: len(s.limits.Regions) > 1 || len(r.lanes) > 1}
	s.meter.SetRate(&r.budget, r.limits.Rate)
	r.rouse()
}

func (s *Scheduler) lane(r *receiver, region string) *lane {
	for _, l := range r.lanes {
		if l.Region == region {
			return l
		}
	}
	l := &lane{
		Lane: admission.Lane{Destination: r.name, Region: region}, receiver: r, budgets: s.budgets(r, region),
		finishing: admission.Pace{Window: finishingWindow}, draining: admission.Pace{Window: drainingWindow},
	}
	r.lanes = append(r.lanes, l)
	s.configure(r)
	return l
}

func (s *Scheduler) budgets(r *receiver, region string) admission.Budgets {
	if s.regions[region] == nil {
		s.regions[region] = new(admission.Budget)
		s.meter.SetRate(s.regions[region], s.limits.Regions[region])
	}
	return admission.Budgets{&r.budget, s.regions[region], &s.budget}
}

func (l *lane) sources(q Queue) *sources {
	if q.Lookups {
		return &l.lookups
	}
	return &l.calls
}

// throttled returns the hold that a 429 or a 401 has put on the lane, if any. It
// may be called from any goroutine.
func (l *lane) throttled(now time.Time) (time.Time, delivery.Reason) {
	if until, reason := l.receiver.hold.At(now); reason != delivery.NoReason {
		return until, reason
	}
	return l.hold.At(now)
}

func (l *lane) setHeld(reason delivery.Reason, now time.Time) {
	if l.heldBy != delivery.NoReason {
		l.lastHeld, l.lastHeldAt = l.heldBy, contract.At(now)
	}
	l.heldBy = reason
}

// LaneState is what only the scheduler knows about a lane.
type LaneState struct {
	// HeldBy is the reason for which the lane's eligible reminders read as
	// deferred. It is never written to them.
	HeldBy delivery.Reason
	// Rate is calls a second lately, and Allowed this processor's share of the
	// tightest budget, or zero.
	Rate, Allowed float64
	InFlight      int
	Degraded      bool
}

// Lanes returns every lane that has had work.
func (s *Scheduler) Lanes(now time.Time) map[admission.Lane]LaneState {
	lanes, share := map[admission.Lane]LaneState{}, s.meter.Share()
	for _, r := range s.receivers {
		_, held := r.hold.At(now)
		for _, l := range r.lanes {
			state := LaneState{
				Rate: l.draining.PerSecond(now), InFlight: l.outstanding,
				Degraded: r.breaker.Open() || held == delivery.DestinationUnavailable || r.endpoint == nil && len(l.calls) > 0,
			}
			if len(l.calls) > 0 {
				state.HeldBy = l.heldBy
			}
			for _, rate := range []admission.Rate{r.limits.Rate, s.limits.Regions[l.Region], s.limits.Rate} {
				if allowed := rate.PerSecond * share; allowed > 0 && (state.Allowed == 0 || allowed < state.Allowed) {
					state.Allowed = allowed
				}
			}
			lanes[l.Lane] = state
		}
	}
	return lanes
}
