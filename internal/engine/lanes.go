package engine

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/statestore"
)

// destination is what this processor knows about one receiver right now. It is
// made when first needed, so unused destinations cost nothing.
type destination struct {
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
	// keys has the outstanding job of each key, if the destination is ordered.
	keys map[string]*Job

	active bool
	// idleUntil spares dispatch from looking at lanes that wait for a time.
	idleUntil time.Time
	// These are sums over the lanes.
	outstanding, claimed, payloadBytes int
	precheckTime                       time.Duration
}

// lane is a destination's work in one region.
type lane struct {
	destination *destination
	region      string
	budgets     admission.Budgets
	hold        admission.Hold
	// calls and lookups have a window for each shard with such work.
	calls, lookups []*window

	// outstanding jobs claim slots, except the first ahead of them.
	outstanding, ahead, claimed int
	finishing                   admission.Pace
	// throttles counts throttled replies in a row, for backing off.
	throttles int
	// servedAt and turn are of the last grant.
	servedAt contract.Instant
	turn     uint64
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

func (e *Engine) destination(name string) *destination {
	d := e.destinations[name]
	if d == nil {
		d = &destination{name: name, keys: map[string]*Job{}}
		e.configure(d)
		e.destinations[name] = d
	}
	return d
}

func (e *Engine) configure(d *destination) {
	d.endpoint, d.policy, d.limits, d.idleUntil = nil, e.Config.Destinations.PolicyFor(d.name), admission.Limits{}, time.Time{}
	if c := e.Config.Destinations.Get(d.name); c != nil {
		d.endpoint, d.limits = c.Endpoint, c.Limits
	}
	d.claim = admission.Claim{Limit: d.limits.Concurrency, Sole: e.Config.Destinations.Len() == 1, Regional: len(e.Config.Regions) > 1 || len(d.lanes) > 1}
	e.meter.SetRate(&d.budget, d.limits.Rate)
}

func (e *Engine) lane(d *destination, region string) *lane {
	for _, l := range d.lanes {
		if l.region == region {
			return l
		}
	}
	l := &lane{
		destination: d, region: region, budgets: e.budgets(d, region),
		finishing: admission.Pace{Window: finishingWindow}, draining: admission.Pace{Window: drainingWindow},
	}
	d.lanes = append(d.lanes, l)
	e.configure(d)
	return l
}

func (e *Engine) budgets(d *destination, region string) admission.Budgets {
	if e.regions[region] == nil {
		e.regions[region] = new(admission.Budget)
		e.meter.SetRate(e.regions[region], e.Config.Regions[region])
	}
	return admission.Budgets{&d.budget, e.regions[region], &e.budget}
}

// openWindow returns a shard's window on a lane's queue. A window is closed only
// when its queue is empty, so a new one is complete, except at takeover.
func (e *Engine) openWindow(s *shard, q statestore.Queue, complete bool) *window {
	d := e.destination(q.Destination)
	if d.idleUntil = (time.Time{}); !d.active {
		d.active, e.active = true, append(e.active, d)
	}
	l := e.lane(d, q.Region)
	windows := &l.calls
	if q.Kind == statestore.Lookups {
		windows = &l.lookups
	}
	for _, w := range *windows {
		if w.shard == s {
			return w
		}
	}
	w := &window{shard: s, queue: q, complete: complete}
	*windows = append(*windows, w)
	return w
}

// first returns the window whose head comes first, closing those that are empty.
func (e *Engine) first(windows *[]*window) (first *window) {
	for i := len(*windows) - 1; i >= 0; i-- {
		w := (*windows)[i]
		if head := e.head(w); head == nil {
			*windows = slices.Delete(*windows, i, i+1)
		} else if first == nil || head.Compare(first.entries[0].Cursor) <= 0 {
			first = w
		}
	}
	return first
}

// supplied reports whether the lane has enough committed leases to outlast a
// commit, when this many of its jobs wait for one.
func (l *lane) supplied(staged int) bool { return l.outstanding > l.ahead && 2*staged < l.ahead }

func (l *lane) forget(s *shard) {
	ours := func(w *window) bool { return w.shard == s }
	l.calls, l.lookups = slices.DeleteFunc(l.calls, ours), slices.DeleteFunc(l.lookups, ours)
}

func (l *lane) setHeld(reason delivery.Reason, now time.Time) {
	if l.heldBy != delivery.NoReason {
		l.lastHeld, l.lastHeldAt = l.heldBy, contract.At(now)
	}
	l.heldBy = reason
}

// heldLast returns what has held the lane since a reminder became due.
func (l *lane) heldLast(due contract.Instant) delivery.Reason {
	if l.lastHeldAt > due {
		return l.lastHeld
	}
	return delivery.NoReason
}
