// Package dispatch decides which due reminder gets the next token and slot, across
// a processor's shards. It sees a shard only as a Source, and has no clock.
//
// A rule about when or how fast a destination may be called belongs in holdOn
// (choose.go), and one about what a reply says of a destination in results.go.
package dispatch

import (
	"log/slog"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/destination"
)

// Limits are the settings that a scheduler works within.
type Limits struct {
	Destinations *destination.Catalogue
	// Rate is over all destinations, and Regions over all of them in one region.
	Rate    admission.Rate
	Regions map[string]admission.Rate
	// Concurrency is the processor's number of slots.
	Concurrency int
}

// Scheduler is not safe for concurrent use; only its Jobs are.
type Scheduler struct {
	limits Limits
	log    *slog.Logger
	pauses Pauses

	meter   admission.Meter
	budget  admission.Budget
	regions map[string]*admission.Budget

	receivers map[string]*receiver
	// active is the receivers with queued or outstanding work.
	active []*receiver
	// slots and payloadBytes are held by all outstanding jobs.
	slots, payloadBytes int
	// granted counts jobs, which gives each its Order.
	granted uint64

	// commitTime is a moving average.
	commitTime time.Duration
	// unsealed counts each lane's leases in the open transaction.
	unsealed map[*lane]int
}

// New returns a scheduler with no work, and no share of any budget. Call SetLimits first.
func New(log *slog.Logger) *Scheduler {
	return &Scheduler{log: log, regions: map[string]*admission.Budget{}, receivers: map[string]*receiver{}, unsealed: map[*lane]int{}}
}

// SetLimits switches to new destinations, regions and rates.
func (s *Scheduler) SetLimits(limits Limits) {
	s.limits = limits
	s.meter.SetRate(&s.budget, limits.Rate)
	for name, budget := range s.regions {
		s.meter.SetRate(budget, limits.Regions[name])
	}
	for _, r := range s.receivers {
		s.configure(r)
	}
}

// SetShare sets the fraction of every budget that this processor may spend.
func (s *Scheduler) SetShare(share float64, now time.Time) {
	s.meter.SetShare(share, now)
	s.rouseAll()
}

// SetPauses replaces what operators have paused.
func (s *Scheduler) SetPauses(pauses Pauses) {
	s.pauses = pauses
	s.rouseAll()
}

func (s *Scheduler) rouseAll() {
	for _, r := range s.active {
		r.rouse()
	}
}

// Offer says that a source has something new. The scheduler keeps it until it is
// withdrawn, or until a Peek finds it empty.
func (s *Scheduler) Offer(q Queue, source Source) {
	r := s.receiver(q.Destination)
	r.rouse()
	if !r.active {
		r.active = true
		s.active = append(s.active, r)
	}
	list := s.lane(r, q.Region).sources(q)
	if !slices.Contains(*list, source) {
		*list = append(*list, source)
	}
}

// Withdraw takes back a source that was offered.
func (s *Scheduler) Withdraw(q Queue, source Source) {
	list := s.lane(s.receiver(q.Destination), q.Region).sources(q)
	*list = slices.DeleteFunc(*list, func(other Source) bool { return other == source })
}

// Pauses is a set of paused lanes. An empty Destination or Region stands for all.
type Pauses map[admission.Lane]bool

// Cover reports whether a lane is paused.
func (p Pauses) Cover(l admission.Lane) bool {
	return len(p) > 0 && (p[l] || p[admission.Lane{Destination: l.Destination}] || p[admission.Lane{Region: l.Region}])
}
