package query

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/units"
)

// StallAfter is how long due work may stand still before that is a finding.
const StallAfter = 15 * time.Second

// Conditions of a lane, from worst to best.
const (
	// Failing has an open breaker, no configuration, or nothing but failures lately.
	Failing = "failing"
	// Stalled has due work that does not move, and no limit explains that.
	Stalled = "stalled"
	// Throttled is held by a 429.
	Throttled = "throttled"
	// Retrying has work that waits for a retry or a lookup, and nothing has succeeded lately.
	Retrying = "retrying"
	Paused   = "paused"
	// Limited moves as fast as a rate or the slots allow.
	Limited = "limited"
	Sending = "sending"
	Idle    = "idle"
)

// Conditions lists them in that order.
var Conditions = []string{Failing, Stalled, Throttled, Retrying, Paused, Limited, Sending, Idle}

// Lane is a destination's work in one region, or a sum of such.
type Lane struct {
	Destination string `json:"destination"`
	Region      string `json:"region"`
	Condition   string `json:"condition"`
	// Pending counts reminders that are due and not settled, the first since Oldest. Of those, Due
	// could be called now but for HeldBy, and Retrying wait for a retry or a lookup.
	Pending  int64     `json:"pending"`
	Oldest   time.Time `json:"oldest,omitzero"`
	Due      int64     `json:"due"`
	HeldBy   string    `json:"held_by,omitempty"`
	Retrying int64     `json:"retrying"`
	// OutsideWindow counts those that wait for their window, and so are not pending.
	OutsideWindow int64 `json:"outside_window,omitempty"`
	// Rate is calls a second over about the last ten seconds.
	Rate     float64 `json:"rate"`
	InFlight int     `json:"in_flight"`
	Degraded bool    `json:"degraded"`
	// Stall is how long due work has stood still that no limit holds; zero under StallAfter.
	Stall   float64 `json:"stalled_seconds"`
	Failure string  `json:"last_failure,omitempty"`
	// Unready says what a processor lacks to make its calls, such as a token, and the fix.
	Unready string `json:"unready,omitempty"`
	// Parked counts the pending that wait for their key. Holder is set if one has held them up.
	Parked int64   `json:"waiting_for_key"`
	Holder *Holder `json:"key_held_by,omitempty"`
	// Failures counts the calls and prechecks since the last clear answer.
	Failures int `json:"failures_in_a_row"`
	// AtRisk counts waiting reminders that will miss their deadline at this pace.
	AtRisk int64 `json:"deadlines_at_risk"`
	// Drain is null if there is work and it is not moving, or comes faster than it goes.
	Drain *float64 `json:"drain_seconds"`
	// onlyPaused says of a sum that pauses are all that keeps it from draining.
	onlyPaused bool
}

// ManyFailures in a row are no longer bad luck.
const ManyFailures = 3

// Holder is a review, or a reminder that keeps failing, behind which others have waited for their key.
type Holder struct {
	ID      string  `json:"id"`
	Key     string  `json:"key"`
	Review  bool    `json:"review"`
	Seconds float64 `json:"seconds"`
}

// Worse prefers a review, which never ends by itself. Either may be nil.
func (h *Holder) Worse(o *Holder) *Holder {
	if h == nil || o != nil && (o.Review && !h.Review || o.Review == h.Review && o.Seconds > h.Seconds) {
		return o
	}
	return h
}

// Blocked returns for how many seconds a review has held some of the lane's reminders.
func (l Lane) Blocked() float64 {
	if l.Holder == nil || !l.Holder.Review {
		return 0
	}
	return l.Holder.Seconds
}

// Scope returns the lane's name.
func (l Lane) Scope() Scope { return Scope{l.Destination, l.Region} }

// Add counts another lane's work in l, which keeps its name.
func (l *Lane) Add(o Lane) {
	if l.HeldBy == "" || o.HeldBy != "" && o.Due > l.Due {
		l.HeldBy = o.HeldBy
	}
	if o.Pending > 0 && (l.Pending == 0 || o.Oldest.Before(l.Oldest)) {
		l.Oldest = o.Oldest
	}
	l.Parked, l.Holder, l.Failures = l.Parked+o.Parked, l.Holder.Worse(o.Holder), l.Failures+o.Failures
	if o.Drain == nil {
		l.onlyPaused = o.Condition == Paused && (l.Drain != nil || l.onlyPaused)
	}
	l.Pending, l.Due, l.Retrying, l.AtRisk = l.Pending+o.Pending, l.Due+o.Due, l.Retrying+o.Retrying, l.AtRisk+o.AtRisk
	l.Rate, l.InFlight, l.Stall = l.Rate+o.Rate, l.InFlight+o.InFlight, max(l.Stall, o.Stall)
	l.OutsideWindow, l.Unready = l.OutsideWindow+o.OutsideWindow, cmp.Or(l.Unready, o.Unready)
	l.Degraded, l.Drain, l.Failure = l.Degraded || o.Degraded, Slower(l.Drain, o.Drain), cmp.Or(l.Failure, o.Failure)
}

// Outlook says when the lane will have drained. It reads as clear only if nothing is due.
func (l Lane) Outlook(spell func(time.Duration) string) string {
	switch {
	case l.Drain == nil && (l.Condition == Paused || l.onlyPaused):
		return "not while paused"
	case l.Drain == nil:
		return "never, at this pace"
	case *l.Drain > 0:
		return spell(time.Duration(min(math.Ceil(*l.Drain), 1e9)) * time.Second)
	case l.Retrying > 0:
		return "after retries"
	case l.Pending > 0:
		return "moving"
	case l.OutsideWindow > 0:
		return "when its window opens"
	}
	return "clear"
}

// Overall adds up all lanes.
func (s Status) Overall() Lane {
	sum := Lane{Drain: new(0.0)}
	for _, l := range s.Lanes {
		sum.Add(l)
	}
	sum.Drain = s.Drain
	return sum
}

// Slower combines times to drain, of which nil is never.
func Slower(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(max(*a, *b))
}

// Flow is the lanes of one destination, or of one region.
type Flow struct {
	Lane
	// Allowed is its rate limit, or zero. Override is set if that is an operator's.
	Allowed  float64
	Override *Override
	// Configured says that it is in the file, or else Managed.
	Configured, Managed bool
	// Lanes has the worst first, and PausedLanes counts those of them that are.
	Lanes       []Lane
	PausedLanes int
}

// ByDestination returns a flow for each that is configured or has work, the worst first.
func (s Status) ByDestination() []Flow {
	return s.flows(s.Destinations, func(at Scope) Scope { return Scope{Destination: at.Destination} })
}

// ByRegion is ByDestination for regions.
func (s Status) ByRegion() []Flow {
	return s.flows(s.Regions, func(at Scope) Scope { return Scope{Region: at.Region} })
}

func (s Status) flows(limits []Limit, part func(Scope) Scope) (flows []Flow) {
	index := map[Scope]int{}
	flowOf := func(at Scope) *Flow {
		at = part(at)
		i, known := index[at.Folded()]
		if !known {
			i, index[at.Folded()] = len(flows), len(flows)
			flows = append(flows, Flow{Lane: Lane{Destination: at.Destination, Region: at.Region, Condition: Idle, Drain: new(0.0)}})
		}
		return &flows[i]
	}
	for _, l := range limits {
		f := flowOf(Scope{l.Name, l.Name})
		f.Allowed, f.Configured, f.Managed = l.Rate, true, l.Managed
	}
	for _, o := range s.Overrides {
		if f := flowOf(o.Scope); part(o.Scope) == o.Scope {
			f.Allowed, f.Override = o.Rate, &o
		}
	}
	for _, l := range s.Lanes {
		f := flowOf(l.Scope())
		f.Add(l)
		f.Lanes = append(f.Lanes, l)
		// One paused lane says nothing of the others.
		if l.Condition == Paused {
			f.PausedLanes++
		} else if rank(l.Condition) < rank(f.Condition) {
			f.Condition = l.Condition
		}
	}
	for _, p := range s.Pauses {
		if part(p.Scope) == p.Scope {
			flowOf(p.Scope).Condition = Paused
		}
	}
	flows = slices.DeleteFunc(flows, func(f Flow) bool { return f.Scope() == Scope{} })
	for _, f := range flows {
		slices.SortFunc(f.Lanes, Lane.Compare)
	}
	slices.SortFunc(flows, func(a, b Flow) int { return a.Compare(b.Lane) })
	return flows
}

func rank(condition string) int { return slices.Index(Conditions, condition) }

// Compare puts the worse lane first, by things that change seldom, so that rows stay put.
func (l Lane) Compare(o Lane) int {
	urgency := func(l Lane) int {
		if l.AtRisk > 0 {
			return min(rank(l.Condition), rank(Throttled))
		}
		return rank(l.Condition)
	}
	return cmp.Or(urgency(l)-urgency(o), l.Scope().Compare(o.Scope()))
}

// Limit is a destination's or a region's configured calls a second; zero is none.
type Limit struct {
	Name    string  `json:"name"`
	Rate    float64 `json:"allowed_rate"`
	Managed bool    `json:"managed,omitempty"`
}

// Scope is a destination, a region, or a destination in one region.
type Scope struct {
	Destination string `json:"destination,omitempty"`
	Region      string `json:"region,omitempty"`
}

func (s Scope) String() string {
	switch {
	case s.Region == "":
		return s.Destination
	case s.Destination == "":
		return "region " + s.Region
	}
	return s.Destination + " in " + s.Region
}

// Compare orders scopes by name.
func (s Scope) Compare(o Scope) int {
	return cmp.Or(cmp.Compare(s.Destination, o.Destination), cmp.Compare(s.Region, o.Region))
}

// Folded is the same for every spelling of a region, which producers may write in any case.
func (s Scope) Folded() Scope { return Scope{s.Destination, contract.FoldName(s.Region)} }

// Covers reports whether a lane is within the scope.
func (s Scope) Covers(lane Scope) bool {
	return (s.Destination == "" || s.Destination == lane.Destination) && (s.Region == "" || s.Folded().Region == lane.Folded().Region)
}

// Filter selects the scope's reminders in some states. A scope without a region has all of them.
func (s Scope) Filter(states ...string) Filter {
	f := Filter{State: states}
	if s.Destination != "" {
		f.Destination = []string{s.Destination}
	}
	if s.Region != "" {
		f.Region = []string{s.Region}
	}
	return f
}

// Filter selects the reminders of one lane in some states, even if it is the lane without a region.
func (l Lane) Filter(states ...string) Filter {
	f := l.Scope().Filter(states...)
	f.NoRegion = l.Region == ""
	return f
}

// OnlyPending narrows a filter to what Pending counts. It sets InWindow only where that matters,
// since a processor of the first release refuses it.
func (l Lane) OnlyPending(f Filter) Filter {
	f.State, f.InWindow = PendingStates, l.OutsideWindow > 0
	return f
}

// Pause is a scope that an operator has stopped.
type Pause struct {
	Scope
	Actor string    `json:"actor"`
	Note  string    `json:"note"`
	At    time.Time `json:"at"`
}

// Override is a rate that an operator has put in place of a destination's or a region's.
type Override struct {
	Scope
	Rate  float64   `json:"allowed_rate"`
	Until time.Time `json:"until,omitzero"`
	Actor string    `json:"actor"`
	Note  string    `json:"note"`
	At    time.Time `json:"at"`
}

// InForce reports whether it has not run out.
func (o Override) InForce(now time.Time) bool { return o.Until.IsZero() || now.Before(o.Until) }

// Describe says what it does.
func (o Override) Describe() string {
	until := "it is cleared"
	if !o.Until.IsZero() {
		until = stamp(o.Until)
	}
	return fmt.Sprintf("%s is limited to %s until %s", o.Scope, units.PerTime(o.Rate), until)
}

// The states of reminders that are due and not settled, and of those that have ended unsent.
var (
	PendingStates = []string{
		delivery.Eligible.String(), delivery.Deferred.String(), delivery.Leased.String(), delivery.Retryable.String(), delivery.Ambiguous.String(),
	}
	DeadStates = []string{delivery.DeadLettered.String(), delivery.Expired.String()}
)
