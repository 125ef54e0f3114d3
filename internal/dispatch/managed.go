package dispatch

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/sender"
)

// There may be far more managed destinations than have work. So a receiver for one is made when it is
// needed, and forgotten when nothing about it is worth keeping.

// opened is a managed destination as its receiver has compiled it.
type opened struct {
	// data is nil for a destination that is not managed.
	data     *destination.Managed
	template *destination.Template
	endpoint *sender.Endpoint
	// fault is why there is no endpoint.
	fault error
	// version is data's, for jobs. One that was made for another does not start.
	version atomic.Int64
}

// update reports whether the destination has been put or enabled, so that its past failures say nothing.
func (o *opened) update(all *destination.Catalogue, name string) (renewed bool) {
	m := all.Managed(name)
	if m == o.data && all.Template == o.template {
		return false
	}
	renewed = m != nil && o.data != nil && m.Edition != o.data.Edition
	o.data, o.template, o.endpoint, o.fault = m, all.Template, nil, nil
	if m == nil {
		return false
	}
	var d *destination.Destination
	if m.Exists() {
		d, o.fault = all.Open(m)
	} else {
		d, o.fault = all.Template.StandIn(name) // for the lookups that are left
	}
	if o.fault == nil {
		o.endpoint = d.Endpoint
	}
	o.version.Store(m.Version)
	return renewed
}

// Refresh follows a change to a managed destination.
func (s *Scheduler) Refresh(name string) {
	for _, r := range s.outsiders.byName[contract.FoldName(name)] {
		s.configure(r)
	}
}

// wakeBudgets makes the receivers of those that belong to managed destinations.
func (s *Scheduler) wakeBudgets(names []string) {
	for _, name := range names {
		if name, ok := strings.CutPrefix(name, destinationBudget); ok && s.limits.Destinations.Managed(name) != nil {
			s.receiver(name).wanted = true
		}
	}
}

const (
	// An idle receiver stays for at least forgetEvery, unless there are crowd more than after the last search for such.
	forgetEvery = 30 * time.Second
	crowd       = 4000
	// grudge is how long one is remembered to have failed, which keeps its retries from others' slots.
	grudge = time.Hour
)

// outsiders are the receivers that may be, or become, those of managed destinations.
type outsiders struct {
	// byName is by folded name, since the ledger may spell one as the file once did.
	byName map[string][]*receiver
	// kept is how many receivers were left at the last search, and next is when another is due.
	kept int
	next time.Time
}

func (o *outsiders) add(r *receiver) {
	if name := contract.FoldName(r.name); !slices.Contains(o.byName[name], r) {
		o.byName[name] = append(o.byName[name], r)
	}
}

// forgetIdle returns when to call it again.
func (s *Scheduler) forgetIdle(now time.Time) time.Time {
	o := &s.outsiders
	if len(o.byName) == 0 {
		return time.Time{}
	}
	crowded := len(s.all) >= o.kept+max(crowd, o.kept/4)
	if !crowded && now.Before(o.next) {
		return o.next
	}
	var budgets []*admission.Budget
	s.all = slices.DeleteFunc(s.all, func(r *receiver) bool {
		wanted := r.wanted && !crowded
		r.wanted = false
		if wanted || r.managed.data == nil || !r.idle(now) || !s.meter.Dormant(r.budget, now) {
			return false
		}
		name := contract.FoldName(r.name)
		if o.byName[name] = slices.DeleteFunc(o.byName[name], func(other *receiver) bool { return other == r }); len(o.byName[name]) == 0 {
			delete(o.byName, name)
		}
		delete(s.receivers, r.name)
		s.alarms.clear(r)
		budgets = append(budgets, r.budget)
		return true
	})
	s.meter.Forget(budgets)
	o.kept, o.next = len(s.all), now.Add(forgetEvery)
	return o.next
}

func (r *receiver) idle(now time.Time) bool {
	return !r.roused && !r.hasNews && r.outstanding == 0 && !slices.ContainsFunc(r.lanes, func(l *lane) bool {
		failing := r.policy.Switch == delivery.On && l.progress.failedCalls > 0 && now.Sub(l.progress.failedAt) < grudge
		return len(l.calls)+len(l.lookups) > 0 || l.line != nil || now.Before(l.heldUntil()) || failing
	})
}
