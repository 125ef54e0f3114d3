package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
)

// receiver is what this processor knows about one destination right now. Unless it has
// a rate in the file, it is made when first needed.
type receiver struct {
	name string
	// endpoint is nil if the destination is not in the configuration, or is managed and cannot be opened.
	endpoint *sender.Endpoint
	managed  opened
	policy   *delivery.Policy
	limits   admission.Limits
	claim    admission.Claim
	// waitsForLevel names a setting that holds it until the format level rises.
	waitsForLevel string
	// allSlots is the processor's number.
	allSlots int

	budget  *admission.Budget
	hold    admission.Hold
	breaker admission.Breaker
	// lastSucceeded is the highest Order of a call that has closed the breaker.
	lastSucceeded uint64
	lanes         []*lane

	// wanted says that it has been roused since the last search for those that are idle.
	roused, wanted bool
	// alarm is zero unless the receiver is at this place in the scheduler's alarms.
	alarm time.Time
	place int
	// hasNews says that it is in Peers.withNews.
	hasNews          bool
	breakerNewsUntil time.Time
	// These are sums over the lanes.
	outstanding, slots, payloadBytes int
	precheckTime                     time.Duration
}

// region is the budget that a region's lanes share. line is nil until that has been limited.
type region struct {
	budget *admission.Budget
	line   *line
}

// lane is a destination's work in one region.
type lane struct {
	admission.Lane
	receiver       *receiver
	region         *region
	calls, lookups sources
	detour

	// line is nil unless the lane is at this place in one. filedAt tells when it got there.
	line    *line
	place   int
	urgency urgency
	filedAt uint64

	// ownHold is the end of the latest hold that was not only heard of.
	hold    admission.Hold
	ownHold time.Time

	standing admission.Standing
	// lastAnswered is the highest Order of a call that did not time out.
	lastAnswered uint64
	chance       chance
	offers       offers

	// Each outstanding job counts as a slot, except the first ahead of them.
	outstanding, ahead, slots int
	finishing                 admission.Pace
	// Of those jobs, so many are lookups, and so many are calls by a way that is blind.
	lookupsOut, blind int
	// followers counts those that are behind another of their run.
	followers   int
	lookupsHang bool
	// These tell whether it Declines further input.
	quickest   quickest
	callsSaved int
	// throttles counts throttled replies in a row, for backing off.
	throttles int
	// servedAt and lastOrder are of the latest job.
	servedAt  contract.Instant
	lastOrder uint64
	// heldBy is why due reminders wait now; lastHeld and lastHeldAt outlive it.
	heldBy, lastHeld delivery.Reason
	lastHeldAt       contract.Instant
	progress         progress
}

// finishingWindow is that of the estimate which steers leasing.
const finishingWindow = 100 * time.Millisecond

func (s *Scheduler) receiver(name string) *receiver {
	r := s.receivers[name]
	if r == nil {
		r = &receiver{name: name, budget: s.meter.Budget(destinationBudget + name)}
		s.configure(r)
		s.receivers[name], s.all = r, append(s.all, r)
		s.capacity.shared = s.capacity.shared || len(s.all) > 1
		if r.managed.data != nil {
			s.meter.Wake(r.budget)
		}
	}
	return r
}

func (s *Scheduler) configure(r *receiver) {
	all := s.limits.Destinations
	r.endpoint, r.policy, r.limits = nil, all.PolicyFor(r.name), admission.Limits{}
	if d := all.Get(r.name); d != nil {
		r.endpoint, r.limits = d.Endpoint, d.Limits
	}
	if all.Table != nil && !all.InFile(r.name) {
		s.outsiders.add(r)
	}
	if r.managed.update(all, r.name) {
		r.breaker = admission.Breaker{}
	}
	r.endpoint = cmp.Or(r.endpoint, r.managed.endpoint)
	r.limits.Rate = cmp.Or(s.limits.Overrides[admission.Lane{Destination: r.name}], r.limits.Rate)
	r.claim = admission.Claim{Limit: r.limits.Concurrency, Sole: all.Sole(), Regional: len(s.limits.Regions) > 1 || len(r.lanes) > 1}
	r.allSlots, r.waitsForLevel = s.limits.Concurrency, s.needsLevel(r)
	s.meter.SetRate(r.budget, r.limits.Rate)
	s.rouse(r)
}

// laneIn returns nil if there is none, also of a receiver that is nil.
func (r *receiver) laneIn(region string) *lane {
	if r == nil {
		return nil
	}
	for _, l := range r.lanes {
		if l.Region == region {
			return l
		}
	}
	return nil
}

func (s *Scheduler) lane(r *receiver, region string) *lane {
	if l := r.laneIn(region); l != nil {
		return l
	}
	l := &lane{
		Lane: admission.Lane{Destination: r.name, Region: region}, receiver: r, region: s.region(region),
		finishing: admission.Pace{Window: finishingWindow},
	}
	r.lanes = append(r.lanes, l)
	s.configure(r)
	return l
}

// region takes a name in any case.
func (s *Scheduler) region(name string) *region {
	name = contract.FoldName(name)
	r := s.regions[name]
	if r == nil {
		r = &region{budget: s.meter.Budget(regionBudget + name)}
		s.regions[name] = r
	}
	if r.line == nil && s.regionRates[name].PerSecond > 0 {
		r.line = s.newLine(func(now time.Time) (bool, time.Time) {
			again := s.meter.Await(r.budget, s.Lead.length(), now)
			return again.IsZero() && s.capacity.free() > 0, again
		})
	}
	return r
}

func (l *lane) sources(q Queue) *sources {
	if q.Lookups {
		return &l.lookups
	}
	return &l.calls
}

// heldUntil returns the end of the latest hold that a 429 has put on the lane, or zero.
// It may be called from any goroutine.
func (l *lane) heldUntil() time.Time {
	whole, own := l.receiver.hold.Until(), l.hold.Until()
	if whole.After(own) {
		return whole
	}
	return own
}

func (l *lane) setHeld(reason delivery.Reason, now time.Time) {
	if l.heldBy != delivery.NoReason {
		l.lastHeld, l.lastHeldAt = l.heldBy, contract.At(now)
	}
	l.heldBy = reason
}
