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

// BreakerNews says how long ago a breaker opened, or else had the answer that closed it.
type BreakerNews struct {
	Destination string        `json:"destination"`
	Open        bool          `json:"open"`
	Ago         time.Duration `json:"ago"`
}

// Peers is a scheduler's side of what processors tell each other. Only LentUntil is for other goroutines.
type Peers struct {
	scheduler *Scheduler
	// withNews is the receivers of which the others are being told.
	withNews []*receiver
}

// Ask returns the question for so many peers, or false if there is none.
func (p *Peers) Ask(peers int, now time.Time) (Question, bool) {
	q := Question{Wants: p.scheduler.meter.Wants(peers, now)}
	p.withNews = slices.DeleteFunc(p.withNews, func(r *receiver) bool {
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

func (p *Peers) spread(r *receiver) {
	if !r.hasNews {
		r.hasNews, p.withNews = true, append(p.withNews, r)
	}
}

// Answer takes a peer's news, and lends what it can. keptUntil is a time before which none of
// this processor's shards can have another owner, unless it hands them over.
func (p *Peers) Answer(q Question, keptUntil, now time.Time) admission.Loans {
	for _, h := range q.Holds {
		p.scheduler.hold(h, now)
	}
	for _, news := range q.Breakers {
		p.hearOfBreaker(news, now)
	}
	if keptUntil.Before(now.Add(admission.LentFor)) {
		q.Budgets = nil
	}
	p.scheduler.wakeBudgets(q.BudgetNames())
	loans, grown := p.scheduler.meter.Lend(q.Wants, now)
	p.rouseBudgets(grown)
	return loans
}

// Borrow takes a peer's answer to a question that was put at asked.
func (p *Peers) Borrow(loans admission.Loans, asked, now time.Time) {
	p.rouseBudgets(p.scheduler.meter.Borrow(loans, asked, now))
}

// LentUntil returns when the last loan that is out ends. A shard must not be handed over
// before then, or the loan and the new owner's share could add up to more than the rate.
func (p *Peers) LentUntil() time.Time { return p.scheduler.meter.LentUntil() }

// rouseBudgets need not see to those that are shared, whose lines are asked at every Dispatch.
func (p *Peers) rouseBudgets(names []string) {
	for _, name := range names {
		if destination, ok := strings.CutPrefix(name, destinationBudget); ok && p.scheduler.receivers[destination] != nil {
			p.scheduler.rouse(p.scheduler.receivers[destination])
		}
	}
}

// hearOfBreaker never holds a call on another's word, since the trouble may be that
// processor's own network, or its reminders. It only makes this one find out with fewer calls.
func (p *Peers) hearOfBreaker(news BreakerNews, now time.Time) {
	if p.scheduler.limits.Destinations.Get(news.Destination) == nil {
		return
	}
	r, at := p.scheduler.receiver(news.Destination), now.Add(-news.Ago)
	switch {
	case !news.Open && r.breaker.Hasten(at):
		p.scheduler.rouse(r)
	case news.Open && r.breaker.Warn(r.limits, at.Add(-admission.LoanTerm)):
		for _, l := range r.lanes {
			l.standing.StartSmall()
		}
	}
}
