package dispatch

import (
	"slices"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
)

func TestAHoldIsSharedAndCallsComeBackGradually(t *testing.T) {
	const settings = "destinations: {sms: {}}"
	a, b := newRig(t, settings), newRig(t, settings)
	a.flood("sms", 1)
	jobs, _ := a.dispatch(0)
	a.finish(0, delivery.Result{Class: delivery.ClassThrottled, Reason: delivery.RateLimited, RetryAfter: 3 * time.Second}, jobs...)
	q, _ := a.Peers.Ask(1, start)
	b.Peers.Answer(q, start, start)
	if b.Peers.Answer(q, start, start); len(b.TakeNewHolds()) != 1 {
		t.Error("a hold that was heard of twice is not given to the ledger once")
	}
	if _, has := b.Peers.Ask(1, start); has {
		t.Error("a hold that was only heard of is passed on, and so would never end")
	}

	b.flood("sms", 100_000)
	var rounds []int
	for now := 3*time.Second - admission.RampStep; len(rounds) < 16; now += admission.RampStep {
		jobs, _ := b.dispatch(now)
		rounds = append(rounds, len(jobs))
		b.finish(now, accepted, jobs...)
	}
	if !slices.Equal(rounds[:4], []int{0, 1, 2, 4}) || rounds[15] < 200 {
		t.Errorf("the calls in each round were %v", rounds)
	}
	if _, has := a.Peers.Ask(1, start.Add(time.Minute)); has {
		t.Error("a hold is still told of after its end")
	}
}

func TestNothingIsLentBeyondTheMembershipThatIsProven(t *testing.T) {
	const settings = "destinations: {sms: {rate: 10/s}}"
	a, b := newRig(t, settings), newRig(t, settings)
	a.SetShare(0.5, start)
	b.SetShare(0.5, start)
	a.flood("sms", 100)
	a.dispatch(0)
	q, _ := a.Peers.Ask(1, start)
	if loans := b.Peers.Answer(q, start.Add(admission.LoanTerm/2), start); len(loans.Budgets) > 0 {
		t.Errorf("it lent %v", loans.Budgets)
	}
	a.Peers.Borrow(b.Peers.Answer(q, start.Add(time.Minute), start), start, start)
	lane := admission.Lane{Destination: "sms"}
	if during, after := a.Lanes(start)[lane].Budgets[0].Allowed, a.Lanes(start.Add(admission.LoanTerm))[lane].Budgets[0].Allowed; during != 10 || after != 5 {
		t.Errorf("the borrower has %v a second, and %v after the loan", during, after)
	}
}
