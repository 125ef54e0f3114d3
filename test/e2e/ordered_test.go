package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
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
