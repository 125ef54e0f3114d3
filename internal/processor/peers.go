package processor

import (
	"context"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/stream"
)

// Question returns what to put to so many peers, or false if there is nothing.
func (p *Processor) Question(ctx context.Context, peers int) (dispatch.Question, bool) {
	q, _ := ask(ctx, p.loop, func(now time.Time) *dispatch.Question {
		if q, ok := p.loop.engine.Peers().Ask(peers, now); ok {
			return &q
		}
		return nil
	})
	if q == nil {
		return dispatch.Question{}, false
	}
	return *q, true
}

// Share answers a peer's question.
func (p *Processor) Share(ctx context.Context, q dispatch.Question) (admission.Loans, error) {
	ctx, cancel := context.WithTimeout(ctx, admission.LoanTerm)
	defer cancel()
	var kept stream.Membership
	if group := p.group.Load(); group != nil && len(q.Budgets) > 0 {
		kept = group.Confirm(ctx)
	}
	l := p.loop
	loans, ok := ask(ctx, l, func(now time.Time) admission.Loans {
		for _, number := range l.machine.Shards() {
			if l.machine.Tenure(number).Member != kept.Member {
				kept.Until = time.Time{}
			}
		}
		return l.engine.Peers().Answer(q, kept.Until, now)
	})
	if !ok {
		return loans, errNoLoop
	}
	return loans, nil
}

// Borrow takes a peer's answer to a question that was put at asked.
func (p *Processor) Borrow(ctx context.Context, loans admission.Loans, asked time.Time) {
	ask(ctx, p.loop, func(now time.Time) any {
		p.loop.engine.Peers().Borrow(loans, asked, now)
		return nil
	})
}

// outlastLoans must come before anything but a handover that lets the group give the shards to others.
func (l *loop) outlastLoans() { time.Sleep(time.Until(l.engine.Peers().LentUntil())) }
