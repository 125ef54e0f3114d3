// Package dispatch decides which due reminder gets the next token and slot, across
// a processor's shards. It sees a shard only as a Source, and has no clock.
//
// A rule about when or how fast a destination may be called belongs in holdOn
// (choose.go), and one about what a reply says of a destination in results.go.
package dispatch

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/wire"
)

// Limits are the settings that a scheduler works within.
type Limits struct {
	Destinations *destination.Catalogue
	// Rate is over all destinations, and Regions over all of them in one region.
	Rate    admission.Rate
	Regions map[string]admission.Rate
	// Overrides replace the rates of destinations and of regions, each named alone.
	Overrides map[admission.Lane]admission.Rate
	// Concurrency is the processor's number of slots.
	Concurrency int
	// StartWindow is how soon after its commit a call must start.
	StartWindow time.Duration
	// Level is the ledger's format level, which DryRun and windows wait for.
	Level  wire.Level
	DryRun bool
}

// Scheduler is not safe for concurrent use; only its Jobs are.
type Scheduler struct {
	Lead  *Lead
	Peers *Peers

	limits Limits
	log    *slog.Logger
	pauses Pauses

	meter  admission.Meter
	budget *admission.Budget
	// These are by folded name.
	regions     map[string]*region
	regionRates map[string]admission.Rate

	// all lists the receivers in the order in which they were made.
	receivers map[string]*receiver
	all       []*receiver
	outsiders outsiders
	// A receiver is looked at when it is roused, when its alarm goes, and when one of its lanes
	// is first in a line that is open.
	roused, wereRoused []*receiver
	alarms             alarms
	lines              lines
	// room is that of the last Dispatch.
	room Room

	capacity capacity
	draws    [2]draw
	// newHolds is for TakeNewHolds.
	newHolds []Hold
	// granted counts jobs, which gives each its Order.
	granted uint64
}

// The names of budgets start with these.
const (
	topBudget         = "*"
	regionBudget      = "r/"
	destinationBudget = "d/"
)

// New returns a scheduler with no work, and no share of any budget. Call SetLimits first.
// name must be unique to this run of this processor.
func New(name uint64, log *slog.Logger) *Scheduler {
	s := &Scheduler{log: log, regions: map[string]*region{}, receivers: map[string]*receiver{}, draws: newDraws()}
	s.Lead, s.Peers = newLead(&s.limits), &Peers{scheduler: s}
	s.capacity = capacity{limits: &s.limits, lead: s.Lead}
	s.outsiders.byName = map[string][]*receiver{}
	s.meter.SetName(name)
	s.budget = s.meter.Budget(topBudget)
	s.makeLines()
	return s
}

// SetLimits switches to new destinations, regions and rates.
func (s *Scheduler) SetLimits(limits Limits) {
	s.limits, s.capacity.pools.Total = limits, limits.Concurrency
	s.meter.SetRate(s.budget, limits.Rate)
	s.regionRates = map[string]admission.Rate{}
	for name, rate := range limits.Regions {
		s.regionRates[contract.FoldName(name)] = rate
	}
	for scope, rate := range limits.Overrides {
		if scope.Region != "" {
			s.regionRates[contract.FoldName(scope.Region)] = rate
		}
	}
	// A budget must be there to fill, or to be lent, before it is first used here.
	for _, name := range slices.Sorted(maps.Keys(s.regionRates)) {
		s.region(name)
	}
	for _, name := range limits.Destinations.Names() {
		if limits.Destinations.Get(name).Limits.Rate.PerSecond > 0 || limits.Overrides[admission.Lane{Destination: name}].PerSecond > 0 {
			s.receiver(name)
		}
	}
	for name, region := range s.regions {
		s.meter.SetRate(region.budget, s.regionRates[name])
	}
	for _, r := range s.all {
		s.configure(r)
	}
}

// SetShare sets the fraction of every budget that this processor may spend.
func (s *Scheduler) SetShare(share float64, now time.Time) {
	s.meter.SetShare(share, now)
	s.rouseAll()
}

// HandOver takes out the tokens of a part of the share, which is about to be given up.
func (s *Scheduler) HandOver(part float64, now time.Time) admission.Reserves {
	reserves := s.meter.Withdraw(part, now)
	if s.limits.Destinations.Table != nil {
		s.meter.NoteUnsure(reserves, now)
	}
	return reserves
}

// TakeOver adds the tokens of a part that has been added to the share.
func (s *Scheduler) TakeOver(part float64, reserves admission.Reserves, now time.Time) {
	s.wakeBudgets(slices.Sorted(maps.Keys(reserves)))
	s.meter.Deposit(part, reserves, now)
	s.rouseAll()
}

// SetPauses replaces what operators have paused.
func (s *Scheduler) SetPauses(pauses Pauses) {
	s.pauses = pauses
	s.rouseAll()
}

// rouse must follow anything but time or a line's opening that could let a receiver's work start.
func (s *Scheduler) rouse(r *receiver) {
	if !r.roused {
		r.roused, r.wanted, s.roused = true, true, append(s.roused, r)
	}
}

func (s *Scheduler) rouseAll() {
	for _, r := range s.all {
		s.rouse(r)
	}
}

// Offer says that a source has something new. The scheduler keeps it until it is
// withdrawn, or until a Peek finds it empty.
func (s *Scheduler) Offer(q Queue, source Source) {
	r := s.receiver(q.Destination)
	s.rouse(r)
	l := s.lane(r, q.Region)
	l.offers.uncounted++
	if list := l.sources(q); !slices.Contains(*list, source) {
		*list = append(*list, source)
	}
}

// Withdraw takes back a source that was offered.
func (s *Scheduler) Withdraw(q Queue, source Source) {
	r := s.receiver(q.Destination)
	s.rouse(r)
	list := s.lane(r, q.Region).sources(q)
	*list = slices.DeleteFunc(*list, func(other Source) bool { return other == source })
}

// Pauses is a set of paused lanes. An empty Destination or Region stands for all.
type Pauses map[admission.Lane]bool

// Add pauses a lane, with its region in any case.
func (p Pauses) Add(l admission.Lane) {
	l.Region = contract.FoldName(l.Region)
	p[l] = true
}

// Cover reports whether a lane is paused.
func (p Pauses) Cover(l admission.Lane) bool {
	if len(p) == 0 {
		return false
	}
	l.Region = contract.FoldName(l.Region)
	return p[l] || p[admission.Lane{Destination: l.Destination}] || p[admission.Lane{Region: l.Region}]
}
