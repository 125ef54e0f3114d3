package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestTroubleInOneRegionDoesNotHoldAnother(t *testing.T) {
	t.Parallel()
	const regions = "regions: {eu: {}, us: {}}\n"
	expectUSServed := func(s *stack.Stack) {
		s.WaitConsumed()
		us := stack.Events("us", 20, event{"region": "us"})
		s.Send(us...)
		s.ExpectAll(us, 1, delivered)
	}
	answerEU := func(s *stack.Stack, reply receiver.Reply) {
		s.Receiver.Default(func(c receiver.Call) receiver.Reply {
			if strings.HasPrefix(c.ID, "eu") {
				return reply
			}
			return receiver.OK()
		})
	}
	eu := stack.Events("eu", 100, event{"region": "eu"})

	t.Run("out of budget", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t, "regions: {eu: {rate: 1/d}, us: {}}").SpendBursts()
		s.Processor("a")
		s.Send(eu...)
		expectUSServed(s)
		s.ExpectAll(eu, 0)
	})
	t.Run("flooded", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t, regions+"destination_defaults: {rate: 30/s}")
		s.Processor("a")
		// The flood takes longer to drain than the test may wait.
		s.Send(stack.Events("eu", 4000, event{"region": "eu"})...)
		expectUSServed(s)
	})
	t.Run("throttled", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t, regions)
		answerEU(s, receiver.Throttle("3600"))
		s.Processor("a")
		s.Send(eu[0])
		s.WaitState("eu0", delivery.Deferred)
		s.Send(eu[1:]...)
		expectUSServed(s)
		s.Expect("eu0", 1)
		s.ExpectAll(eu[1:], 0)
	})
	t.Run("hanging", func(t *testing.T) {
		t.Parallel()
		s := stack.New(t, regions+"concurrency: 16\ndestination_defaults: {timeout: 10m}")
		answer := make(chan struct{})
		answerEU(s, receiver.Hold(answer))
		s.Processor("a")
		s.Send(eu...)
		s.Until("calls were hanging", func() bool { return s.Receiver.InFlight() >= 8 })
		expectUSServed(s)
		close(answer)
		s.ExpectAll(eu, 1, delivered)
	})
}

func TestDrippingRepliesEndAtTheTimeoutAndHoldNoOtherDestination(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `
concurrency: 16
destinations:
  default: {}
  endless: {timeout: 10m}
  by-status: {timeout: 3s}
  by-body: {timeout: 3s, success_when: body.ok}`)
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if strings.HasPrefix(c.ID, "healthy") {
			return receiver.OK()
		}
		return receiver.Drip(200)
	})
	p := s.Processor("a")
	byStatus, byBody := stack.Events("status", 8, event{"destination": "by-status"}), stack.Events("body", 8, event{"destination": "by-body"})
	s.Send(append(byStatus, byBody...)...)
	s.ExpectAll(byStatus, 1, delivered)
	s.ExpectAll(byBody, 1, "review unconfirmed_response")

	// After those timeouts, a destination that is new would get very few slots.
	p.Stop()
	p = s.Processor("a")
	s.Send(stack.Events("endless", 100, event{"destination": "endless"})...)
	s.WaitConsumed()
	s.Until("most slots were dripping", func() bool { return s.Receiver.Total() > 16+8 })
	healthy := stack.Events("healthy", 50, nil)
	s.Send(healthy...)
	s.ExpectAll(healthy, 1, delivered)
	p.Kill() // a clean stop would wait for the drips
}

func TestTokensGoToTheNearestDeadline(t *testing.T) {
	t.Parallel()
	const regions, n = "regions: {eu: {}, us: {}}\n", 40
	s := stack.New(t, regions+heldByRate).SpendBursts()
	p := s.Processor("a")
	events := stack.Events("r", n, nil)
	for i := range n {
		rank := i * 17 % n
		events[rank]["region"] = []string{"eu", "eu", "us"}[i%3]
		events[rank]["business_deadline"] = stack.In(time.Duration(rank+1) * time.Hour)
		s.Send(events[rank])
	}
	s.WaitConsumed()
	s.Configure(regions + "destination_defaults: {rate: 20/s}")
	p.Reload()
	s.ExpectAll(events, 1, delivered)

	// Calls that are open together arrive in any order; their leases have one.
	leased := map[string]contract.Instant{}
	for _, row := range s.Records(s.Names.Changelog()) {
		if id := string(row.Key[1:]); row.Key[0] == statestore.KindRecord && leased[id] == 0 {
			r, err := delivery.DecodeRecord(id, row.Value)
			s.Must(err)
			leased[id] = r.Lease.Start
		}
	}
	starts := make([]contract.Instant, n)
	for rank := range n {
		starts[rank] = leased[fmt.Sprint("r", rank)]
	}
	if !slices.IsSorted(starts) || starts[0] == 0 || starts[0] == starts[n-1] {
		t.Errorf("by deadline, the first leases were taken at %v", starts)
	}
}

// expectRateCeiling checks every window. A request is written between the start
// in its timeline and its arrival, so a receiver that is short of CPU, and sees
// requests in a bunch, widens a window rather than failing it.
func expectRateCeiling(s *stack.Stack, prefix string, rate, allowance float64) {
	s.T.Helper()
	calls := slices.DeleteFunc(s.Receiver.All(), func(c receiver.Call) bool { return !strings.HasPrefix(c.ID, prefix) })
	starts := make([]time.Time, len(calls))
	for i, call := range calls {
		s.Eventually(func() error {
			r := s.Ledger()[call.ID]
			if len(r.Timeline) == 0 {
				return fmt.Errorf("%s has no timeline", call.ID)
			}
			starts[i] = r.Timeline[0].At.Time()
			return nil
		})
	}
	for _, from := range starts {
		n := 0.0
		for i, call := range calls {
			if starts[i].Before(from) {
				continue
			}
			n++
			if window := call.Time.Sub(from); n > rate*window.Seconds()+allowance {
				s.T.Fatalf("%q: %v calls in %s, at a rate of %v/s", prefix, n, window, rate)
			}
		}
	}
}

func TestEveryBudgetHoldsInEveryWindowAcrossTheFleet(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `
partitions: 4
rate: 60/s
burst: 6
regions: {eu: {rate: 20/s, burst: 3}, us: {}}
destinations: {sms: {rate: 15/s, burst: 2}, mail: {}}`)
	a := s.Processor("a")
	events := slices.Concat(
		stack.Events("sms", 60, event{"destination": "sms", "region": "us"}),
		stack.Events("eu", 80, event{"destination": "mail", "region": "eu"}),
		stack.Events("rest", 130, event{"destination": "mail", "region": "us"}),
	)
	s.Send(events...)
	// The second processor joins while the backlog drains.
	s.Until("calls had begun", func() bool { return s.Receiver.Total() > 0 })
	s.Processor("b")
	s.ExpectAll(events, 1, delivered)
	a.Stop()
	const processors = 2
	expectRateCeiling(s, "sms", 15, 2+processors)
	expectRateCeiling(s, "eu", 20, 3+processors)
	expectRateCeiling(s, "", 60, 6+processors)
}

func TestRemovedDestinationKeepsItsReminders(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\ndestinations: {default: {}, sms: {rate: 1/d}}").SpendBursts()
	p := s.Processor("a")
	held := stack.Events("held", 20, event{"destination": "sms"})
	s.Send(held...)
	s.Send(event{"id": "paid", "destination": "sms"})
	s.WaitConsumed()

	s.Configure("partitions: 1")
	p.Reload()
	s.Send(event{"id": "too-late", "destination": "sms"}, event{"id": "after-reload"})
	s.Expect("too-late", 0, "rejected contract_violation")
	s.Expect("after-reload", 1, delivered)
	p.Stop()
	p.Wipe()
	p = s.Processor("a")
	s.Send(event{"action": "cancel", "id": "paid"}, event{"id": "after-restart"})
	s.Expect("paid", 0, cancelled)
	s.Expect("after-restart", 1, delivered)
	s.ExpectAll(held, 0)

	s.Configure("partitions: 1\ndestinations: {default: {}, sms: {}}")
	p.Reload()
	s.ExpectAll(held, 1, delivered)
}
