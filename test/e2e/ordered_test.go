package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

var orderedKeys = []string{"ann", "bob", "cyd", "dee"}

// inLine returns the reminders numbered from up to to under each key. Their ids
// sort in input order, and their deadlines, if any, the other way.
func inLine(from, to int, deadlines bool) (events []event) {
	for i := from; i < to; i++ {
		for _, key := range orderedKeys {
			e := event{"id": fmt.Sprintf("%s-%02d", key, i), "key": key}
			if deadlines {
				e["business_deadline"] = stack.In(time.Duration(100-i) * time.Hour)
			}
			events = append(events, e)
		}
	}
	return events
}

func expectInputOrder(s *stack.Stack) {
	s.T.Helper()
	for _, key := range orderedKeys {
		var ids []string
		for _, call := range s.Receiver.All() {
			if strings.HasPrefix(call.ID, key) {
				ids = append(ids, call.ID)
			}
		}
		if !slices.IsSorted(ids) {
			s.T.Errorf("the calls were %v", ids)
		}
	}
}

func TestOrderHoldsThroughRetriesAndARestart(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {ordered: true, throttle_scope: reminder, breaker: {failures: 0}}")
	events := inLine(0, 8, true)
	for _, e := range events {
		s.Receiver.Script(e["id"].(string), receiver.Status(503).After(10*time.Millisecond), receiver.Throttle(""), receiver.OK())
	}
	p := s.Processor("a")
	s.Send(events...)
	s.WaitCalls("ann-02", 1)
	p.Stop()
	p.Wipe()
	s.Processor("a")
	s.ExpectAll(events, 3, delivered)
	expectInputOrder(s)
}

// Each fault comes while one call hangs and the leases of a run wait behind it.
func TestARunKeepsItsOrderThroughAFault(t *testing.T) {
	t.Parallel()
	const hanging = "ann-0300"
	for name, fault := range map[string]func(s *stack.Stack, p *stack.Process, answer func()){
		"a slow call": func(s *stack.Stack, p *stack.Process, answer func()) {
			s.Until("the rest of the run is given back", func() bool { return p.Metric("duebell_reminders", `state="leased"`) == 1 })
			answer()
		},
		"a handover": func(s *stack.Stack, p *stack.Process, answer func()) {
			s.Processor("b")
			p.Signal(syscall.SIGTERM)
			answer()
			p.Wait()
		},
		"a kill": func(s *stack.Stack, p *stack.Process, answer func()) {
			p.Kill()
			answer()
			p = s.Processor("a")
			s.WaitState(hanging, delivery.Review)
			operatorOf(s, p).does(exitOK, "resolve "+hanging+" --as delivered --note seen")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, release := stack.New(t, "destination_defaults: {ordered: true, timeout: 8s}"), make(chan struct{})
			s.Receiver.Script(hanging, receiver.Hold(release))
			var events []event
			for i := range 600 {
				events = append(events, event{"id": fmt.Sprintf("ann-%04d", i), "key": "ann"})
			}
			p := s.Processor("a")
			s.Send(events...)
			s.WaitCalls(hanging, 1)
			fault(s, p, func() { close(release) })
			s.ExpectAll(slices.Delete(events, 300, 301), 1, delivered)
			expectInputOrder(s)
			if leases := mostLeasedTogether(s); leases < 2 {
				t.Errorf("at most %d were leased together", leases)
			}
		})
	}
}

func mostLeasedTogether(s *stack.Stack) (most int) {
	leased := map[string]bool{}
	for _, row := range s.Records(s.Names.Changelog()) {
		if row.Key[0] != statestore.KindRecord {
			continue
		}
		r, err := delivery.DecodeRecord(string(row.Key[1:]), row.Value)
		s.Must(err)
		if leased[r.ID] = true; r.State != delivery.Leased {
			delete(leased, r.ID)
		}
		most = max(most, len(leased))
	}
	return most
}

func TestWhatHoldsAKey(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "retry: {initial: 1h, max: 1h}\ndestination_defaults: {ordered: true}\ndestinations: {default: {}, mail: {}}")
	s.Receiver.Script("dead", receiver.Status(400))
	s.Receiver.Script("retrying", receiver.Status(503))
	s.Receiver.Script("unsure", receiver.Status(504))
	s.Processor("a")
	for _, first := range []event{{"id": "not-due", "not_before": stack.In(time.Hour)}, {"id": "dead"}, {"id": "retrying"}, {"id": "unsure"}} {
		first["key"] = first["id"]
		s.Send(first, event{"id": fmt.Sprint("behind-", first["id"]), "key": first["key"]})
	}
	s.Expect("behind-not-due", 1, delivered)
	s.Expect("behind-dead", 1, delivered)
	s.Expect("unsure", 1, "review unconfirmed_response")
	s.WaitState("retrying", delivery.Retryable)
	for _, id := range []string{"behind-retrying", "behind-unsure"} {
		if r := s.WaitState(id, delivery.Deferred); r.Reason != delivery.WaitingForKey {
			t.Errorf("%s is held by %s", id, r.Reason)
		}
		s.Expect(id, 0)
	}

	s.Send(event{"id": "by-mail", "key": "unsure", "destination": "mail"},
		event{"id": "cannot-wait", "key": "unsure", "business_deadline": stack.In(time.Second)},
		event{"action": "reschedule", "id": "retrying", "not_before": stack.In(5 * time.Hour)},
		event{"action": "cancel", "id": "retrying", "key": "retrying"})
	s.Expect("by-mail", 1, delivered)
	s.Expect("cannot-wait", 0, "expired business_deadline_reached")
	s.Expect("retrying", 1, cancelled)
	s.Expect("behind-retrying", 1, delivered)
}

func TestBlockedDestinationDrainsInOrderWhileIntakeGoesOn(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `
destinations:
  default: {on_exhausted: block, on_unknown: review, retry: {max_attempts: 2}, breaker: {probe: 200ms}}
  mail: {}`)
	var back atomic.Bool
	s.Receiver.Default(func(receiver.Call) receiver.Reply {
		if back.Load() {
			return receiver.OK()
		}
		return receiver.Status(503)
	})
	s.Receiver.Script("by-mail", receiver.OK())
	s.Processor("a")
	events := inLine(0, 30, false)
	for _, e := range events {
		e["not_before"] = stack.In(-48 * time.Hour) // block has no default max_age
	}
	s.Send(events[:40]...)
	s.Until("a reminder outlived its attempts", func() bool {
		return slices.ContainsFunc(s.Receiver.All(), func(c receiver.Call) bool { return c.Attempt > 2 })
	})

	s.Send(events[40:80]...)
	s.Send(event{"id": "by-mail", "key": "ann", "destination": "mail"})
	s.Expect("by-mail", 1, delivered)
	s.WaitConsumed()
	s.ExpectAll(events[len(orderedKeys):], 0)

	back.Store(true)
	s.Send(events[80:]...)
	s.ExpectAll(events[len(orderedKeys):], 1, delivered)
	for _, key := range orderedKeys {
		id := key + "-00"
		s.Expect(id, s.WaitState(id, delivery.Delivered).Attempts, delivered)
		if n := s.Receiver.Effects(id); n != 1 {
			t.Errorf("%s took effect %d times", id, n)
		}
	}
	expectInputOrder(s)
}
