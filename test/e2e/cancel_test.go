package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const cancelled = "suppressed cancelled"

func TestPaymentSettledWhileRetryableByCancel(t *testing.T) {
	t.Parallel()
	s := stack.New(t, retryOnCue+"partitions: 1")
	s.Processor("a")
	for _, id := range []string{"paid", "unpaid"} {
		s.Receiver.Script(id, receiver.Status(503), receiver.OK())
		s.Send(event{"id": id})
		s.WaitState(id, delivery.Retryable)
	}
	s.Send(event{"action": "cancel", "id": "paid", "reason": "settled"})
	if o := s.Expect("paid", 1, cancelled)[0]; !strings.Contains(o.Detail, "settled") || o.Original != nil {
		t.Errorf("the outcome is %s", o.Record.Value)
	}
	// The cancelled reminder's ticket comes back first.
	s.Router()
	s.Expect("unpaid", 2, delivered)
}

func TestPaymentSettledWhileRetryableByPrecheck(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `
retry: {max_attempts: 2}
destination_defaults:
  headers: {Authorization: Bearer sms}
  body: '{to: details.phone, template: payload.template}'
  precheck: {url: "$RECEIVER/precheck/{{id}}", suppress_when: body.settled}`)
	account := func(status int, phone string, settled bool) receiver.Reply {
		return receiver.JSON(status, fmt.Sprintf(`{"phone":"tel-private-%s","settled":%t}`, phone, settled))
	}
	s.Receiver.Prechecks.Script("paid", account(200, "1", false), account(200, "1", true))
	s.Receiver.Prechecks.Script("moved", account(200, "1", false), account(200, "2", false))
	s.Receiver.Prechecks.Script("refused", account(200, "1", false))
	s.Receiver.Prechecks.Script("crm-down", account(500, "1", true), account(404, "1", false), receiver.HangUp(), account(200, "1", false))
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		switch {
		case c.ID == "refused":
			return receiver.JSON(400, string(c.Body))
		case c.N == 1 && c.ID != "crm-down":
			return receiver.JSON(503, string(c.Body))
		}
		return receiver.JSON(200, string(c.Body))
	})
	p := s.Processor("a")
	for _, id := range []string{"paid", "moved", "refused", "crm-down"} {
		s.Send(event{"id": id, "payload": event{"template": "v3"}})
	}
	s.Expect("paid", 1, "suppressed precheck_suppressed")
	s.Expect("moved", 2, delivered)
	s.Expect("refused", 1, "dead_lettered permanently_rejected")
	if o := s.Expect("crm-down", 1, delivered)[0]; o.Attempts != 1 {
		t.Errorf("failed prechecks left %d attempts, want 1", o.Attempts)
	}
	if body := string(s.Receiver.Calls("moved")[1].Body); body != `{"template":"v3","to":"tel-private-2"}` {
		t.Errorf("the retry's body is %s", body)
	}
	if c := s.Receiver.Prechecks.Calls("paid")[0]; c.Method != http.MethodGet || c.Header.Get("Authorization") != "" {
		t.Errorf("the precheck inherited from its destination: %+v", c)
	}

	p.Stop()
	if strings.Contains(p.Log(), "tel-private") {
		t.Error("the log holds a precheck's reply")
	}
	for _, topic := range []string{s.Names.Changelog(), s.Names.Error(), s.Names.Success()} {
		for _, r := range s.Records(topic) {
			if bytes.Contains(r.Value, []byte("tel-private")) {
				t.Errorf("%s holds a precheck's reply: %q", topic, r.Value)
			}
		}
	}
}

func TestCancelByID(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {timeout: 2m}")
	s.Processor("a")
	later := stack.In(time.Hour)

	s.Send(event{"action": "cancel", "id": "ahead", "key": "k"}, event{"id": "ahead", "key": "k"})
	s.Expect("ahead", 0, cancelled)

	// A cancel without a key reaches every shard, and is answered by one.
	for shard := range int32(3) {
		key := idOnShard("account", shard, 3)
		waiting, sent, ahead := key+"-waiting", key+"-sent", key+"-ahead"
		s.Send(event{"id": waiting, "key": key, "not_before": later}, event{"id": sent, "key": key})
		s.Expect(sent, 1, delivered)
		s.Send(event{"action": "cancel", "id": ahead}, event{"action": "cancel", "id": sent},
			event{"action": "cancel", "id": waiting}, event{"action": "cancel", "id": waiting})
		s.Expect(waiting, 0, cancelled)
		s.Expect(sent, 1, "rejected cancel_too_late", delivered)
		s.Send(event{"id": ahead, "key": key})
		s.Expect(ahead, 0, cancelled)
	}

	answer := make(chan struct{})
	s.Receiver.Script("under-way", receiver.Hold(answer))
	s.Receiver.Script("about-to-fail", receiver.Status(503).Until(answer), receiver.OK())
	for _, id := range []string{"under-way", "about-to-fail"} {
		s.Send(event{"id": id})
		s.WaitCalls(id, 1)
		s.Send(event{"action": "cancel", "id": id, "key": id})
	}
	s.WaitConsumed()
	close(answer)
	s.Expect("under-way", 1, "rejected cancel_too_late", delivered)
	s.Expect("about-to-fail", 1, cancelled)
}

func TestCancelByKeyAndType(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.Receiver.Script("dead", receiver.Status(400))
	s.Processor("a")
	later := stack.In(time.Hour)
	s.Send(
		event{"id": "overdue", "key": "ann", "type": "overdue", "not_before": later},
		event{"id": "statement", "key": "ann", "type": "statement", "not_before": later},
		event{"id": "dead", "key": "ann"}, event{"id": "sent", "key": "ann"},
		event{"id": "stale", "key": "ann", "business_deadline": stack.In(-time.Hour)},
		event{"id": "other-key", "key": "anna", "type": "overdue", "not_before": later},
		event{"id": "own-key", "not_before": later},
	)
	s.Expect("dead", 1, "dead_lettered permanently_rejected")
	s.Expect("sent", 1, delivered)

	s.Send(event{"action": "cancel", "key": "ann", "type": "overdue"}, event{"id": "marker", "key": "ann", "type": "overdue"})
	s.Expect("overdue", 0, cancelled)
	s.Expect("marker", 1, delivered)
	s.Expect("statement", 0)

	s.Send(event{"action": "cancel", "key": "ann"}, event{"id": "next-month", "key": "ann"}, event{"action": "cancel", "key": "own-key"})
	s.Expect("statement", 0, cancelled)
	s.Expect("dead", 1, "dead_lettered permanently_rejected", cancelled)
	s.Expect("stale", 0, "expired business_deadline_reached", cancelled)
	s.Expect("own-key", 0, cancelled)
	s.Expect("next-month", 1, delivered)
	s.Expect("other-key", 0)
}

// heldByRate lets no call through, once its burst is spent.
const heldByRate = "destination_defaults: {rate: 1/d}\n"

func TestCancelWrittenDuringDowntimeWins(t *testing.T) {
	t.Parallel()
	s := stack.New(t, heldByRate).SpendBursts()
	p := s.Processor("a")
	key := idOnShard("account", 2, 3)
	ids := []string{"by-id", "by-key", "keyless", "misplaced"}
	for _, id := range ids {
		s.Send(event{"id": id, "key": key, "type": id})
	}
	s.Send(event{"id": "wanted", "key": key})
	s.WaitConsumed()
	p.Stop()

	// The cancels sit behind a backlog, two of them on a partition that is not
	// their reminder's.
	s.Send(stack.Events("home", 1500, event{"key": key, "not_before": stack.In(time.Hour)})...)
	s.Send(stack.Events("away", 6000, event{"key": idOnShard("account", 0, 3), "not_before": stack.In(time.Hour)})...)
	s.Send(event{"action": "cancel", "id": "by-id", "key": key}, event{"action": "cancel", "key": key, "type": "by-key"})
	s.Produce(stack.To(0, event{"action": "cancel", "id": "keyless"}.Record()),
		stack.To(0, event{"action": "cancel", "id": "misplaced", "key": key}.Record()))
	s.Configure("")
	s.Processor("a")
	s.Expect("wanted", 1, delivered)
	for _, id := range ids {
		s.Expect(id, 0, cancelled)
	}
}

// This test needs both cores, so it is not parallel.
func TestCancelOfAKeyWithAHundredThousandReminders(t *testing.T) {
	const total = 100_000
	for _, heldBy := range []string{"concurrency: 1", "ordered: true"} {
		t.Run(heldBy, func(t *testing.T) {
			s := stack.New(t, "partitions: 1\ndestination_defaults: {timeout: 10m, "+heldBy+"}")
			answer := make(chan struct{})
			events := stack.Events("r", total, event{"key": "big"})
			s.Receiver.Script("r0", receiver.Hold(answer))
			p := s.Processor("a")
			s.Send(events[0])
			s.WaitCalls("r0", 1)
			s.Send(events[1:]...)
			s.Send(event{"action": "cancel", "key": "big"}, event{"id": "same-key", "key": "big"}, event{"id": "other-key"})
			s.WaitConsumed()

			// The slot or the key comes free while the sweep is under way.
			close(answer)
			s.Until("all were suppressed", func() bool { return p.Metric("duebell_outcomes_total", `outcome="suppressed"`) == total-1 })
			s.ExpectAll(events[1:], 0, cancelled)
			s.ExpectAll([]event{events[0], {"id": "same-key"}, {"id": "other-key"}}, 1, delivered)
		})
	}
}
