package dispatch

import (
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/admission"
)

// Question is what a processor puts to each of the others, every admission.AskEvery while it
// has anything to say. Times are lengths, so no two clocks need agree. Only what a processor
// has seen for itself is passed on.
type Question struct {
	admission.Wants
	Holds    []Hold        `json:"holds,omitempty"`
	Breakers []BreakerNews `json:"breakers,omitempty"`
}

// Hold is what is left of one that a 429 in a region has begun. The destination's
// throttle_scope says what it covers.
type Hold struct {
	Destination string        `json:"destination"`
	Region      string        `json:"region,omitempty"`
	For         time.Duration `json:"for"`
}

// BreakerNews says how long ago a breaker opened, or else had the answer that closed it.
type BreakerNews struct {
	Destination string        `json:"destination"`
	Open        bool          `json:"open"`
	Ago         time.Duration `json:"ago"`
}

// Ask returns the question for so many peers, or false if there is none.
func (s *Scheduler) Ask(peers int, now time.Time) (Question, bool) {
	q := Question{Wants: s.meter.Wants(peers, now)}
	s.withNews = slices.DeleteFunc(s.withNews, func(r *receiver) bool {
		before := len(q.Holds) + len(q.Breakers)
		for _, l := range r.lanes {
			if now.Before(l.ownHold) {
				q.Holds = append(q.Holds, Hold{r.name, l.Region, l.ownHold.Sub(now)})
			}
		}
		if now.Before(r.breakerNewsUntil) {
			at := r.breaker.AnsweredAt
			if r.breaker.Open() {
				at = r.breaker.OpenedAt
			}
			q.Breakers = append(q.Breakers, BreakerNews{r.name, r.breaker.Open(), now.Sub(at)})
		}
		r.hasNews = len(q.Holds)+len(q.Breakers) > before
		return !r.hasNews
	})
	return q, len(q.Budgets)+len(q.Holds)+len(q.Breakers) > 0
}

func (s *Scheduler) spread(r *receiver) {
	if !r.hasNews {
		r.hasNews, s.withNews = true, append(s.withNews, r)
	}
}

// Answer takes a peer's news, and lends what it can. keptUntil is a time before which none of
// this processor's shards can have another owner, unless it hands them over.
func (s *Scheduler) Answer(q Question, keptUntil, now time.Time) admission.Loans {
	for _, h := range q.Holds {
		s.hold(h, now)
	}
	for _, news := range q.Breakers {
		s.hearOfBreaker(news, now)
	}
	if keptUntil.Before(now.Add(admission.LentFor)) {
		q.Budgets = nil
	}
	loans, grown := s.meter.Lend(q.Wants, now)
	s.rouseBudgets(grown)
	return loans
}

// Borrow takes a peer's answer to a question that was put at asked.
func (s *Scheduler) Borrow(loans admission.Loans, asked, now time.Time) {
	s.rouseBudgets(s.meter.Borrow(loans, asked, now))
}

// LentUntil returns when the last loan that is out ends. A shard must not be handed over
// before then, or the loan and the new owner's share could add up to more than the rate.
func (s *Scheduler) LentUntil() time.Time { return s.meter.LentUntil() }

// rouseBudgets need not see to those that are shared, whose lines are asked at every Dispatch.
func (s *Scheduler) rouseBudgets(names []string) {
	for _, name := range names {
		if destination, ok := strings.CutPrefix(name, destinationBudget); ok && s.receivers[destination] != nil {
			s.rouse(s.receivers[destination])
		}
	}
}

// Hold begins one that this processor has seen, now or in an earlier life of a shard.
func (s *Scheduler) Hold(h Hold, now time.Time) {
	if l, until := s.hold(h, now); l != nil && until.After(l.ownHold) {
		l.ownHold = until
		s.spread(l.receiver)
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

// worthKeeping is the shortest hold that might outlast a restart.
const worthKeeping = 2 * time.Second

// TakeNewHolds returns those that have been begun or much lengthened since it was last called,
// here or by a peer.
func (s *Scheduler) TakeNewHolds() []Hold {
	holds := s.newHolds
	s.newHolds = nil
	return holds
}

// hearOfBreaker never holds a call on another's word, since the trouble may be that
// processor's own network, or its reminders. It only makes this one find out with fewer calls.
func (s *Scheduler) hearOfBreaker(news BreakerNews, now time.Time) {
	if s.limits.Destinations.Get(news.Destination) == nil {
		return
	}
	r, at := s.receiver(news.Destination), now.Add(-news.Ago)
	switch {
	case !news.Open && r.breaker.Hasten(at):
		s.rouse(r)
	case news.Open && r.breaker.Warn(r.limits, at.Add(-admission.LoanTerm)):
		for _, l := range r.lanes {
			l.standing.StartSmall()
		}
	}
}

// HandOver takes out the tokens of a part of the share, which is about to be given up.
func (s *Scheduler) HandOver(part float64, now time.Time) admission.Reserves {
	return s.meter.Withdraw(part, now)
}

// TakeOver adds the tokens of a part that has been added to the share.
func (s *Scheduler) TakeOver(part float64, reserves admission.Reserves, now time.Time) {
	s.meter.Deposit(part, reserves, now)
	s.rouseAll()
}
