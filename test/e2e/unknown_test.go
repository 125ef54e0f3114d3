package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// unknownPolicies has one destination for each on_unknown setting, named after it.
const unknownPolicies = `
destinations:
  review: {}
  resend: {on_unknown: resend}
  lookup:
    on_unknown: lookup
    lookup:
      url: "$RECEIVER/lookup/{{id}}"
      delivered_when: status == 200
      not_sent_when: status == 404 && body.code == "unknown_key"
      settle: 300ms
      max_attempts: 3
`

// retryOnCue makes every retry wait until the test starts the router.
const retryOnCue = "retry: {initial: 1s, jitter: 0}\n"

type replies = []receiver.Reply

// refusingAddress names a port that is bound, so that nothing else takes it, and
// not listened on.
func refusingAddress(t *testing.T) string {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	syscall.CloseOnExec(fd)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	address, err := syscall.Getsockname(fd)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", address.(*syscall.SockaddrInet4).Port)
}

func TestRefusedConnectionIsRetriedAndNeverUnknown(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	settings := retryOnCue + "destinations: {back: {url: %q}, gone: {url: %q, retry: {max_attempts: 2}}}"
	down := "http://" + refusingAddress(t)
	s.Configure(fmt.Sprintf(settings, down, down))
	p := s.Processor("a")
	s.Send(event{"id": "back", "destination": "back"}, event{"id": "gone", "destination": "gone"})
	if r := s.WaitState("back", delivery.Retryable); r.Reason != delivery.ConnectBeforeSend {
		t.Errorf("the reason is %s", r.Reason)
	}

	s.Configure(fmt.Sprintf(settings, s.Receiver.URL, down))
	p.Reload()
	s.Router()
	if o := s.Expect("back", 1, delivered)[0]; o.Attempts != 2 {
		t.Errorf("delivered after %d attempts, want 2", o.Attempts)
	}
	s.Expect("gone", 0, "dead_lettered retry_limit")
}

func TestUnknownOutcomeUnderEachPolicy(t *testing.T) {
	t.Parallel()
	s := stack.New(t, unknownPolicies+"retry: {max_attempts: 3}\ndestination_defaults: {timeout: 3s, breaker: {failures: 0}}")
	accepted, dropped, ok := receiver.Hold(nil), receiver.Hold(nil).WithEffect(false), receiver.OK()
	const timedOut, confirmed = "review request_timeout", "delivered confirmed_by_lookup"
	cases := map[string]struct {
		policy           string
		replies, answers replies
		calls, lookups   int
		want             string
	}{
		"left-to-a-person": {"review", replies{accepted, ok}, nil, 1, 0, timedOut},
		"found":            {"lookup", replies{accepted, ok}, nil, 1, 1, confirmed},
		"not-found":        {"lookup", replies{dropped, ok}, nil, 2, 1, delivered},
		"found-at-last":    {"lookup", replies{accepted, ok}, replies{receiver.Status(503), receiver.HangUp(), ok}, 1, 3, confirmed},
		"gateway-404":      {"lookup", replies{accepted, ok}, replies{receiver.Status(404).WithBody("no route")}, 1, 3, timedOut},
		"never-arrives":    {"lookup", replies{receiver.HangUp()}, nil, 3, 3, "dead_lettered retry_limit"},
		"cleared-then-400": {"lookup", replies{dropped, receiver.Status(400)}, nil, 2, 1, "dead_lettered permanently_rejected"},
		"resent":           {"resend", replies{accepted, ok}, nil, 2, 0, delivered},
		"resent-400":       {"resend", replies{accepted, receiver.Status(400)}, nil, 2, 0, timedOut},
		"resent-503":       {"resend", replies{accepted, receiver.Status(503)}, nil, 3, 0, timedOut},
		"resent-409":       {"resend", replies{accepted, receiver.Status(409), ok}, nil, 3, 0, delivered},
	}
	p := s.Processor("a")
	for id, c := range cases {
		s.Receiver.Script(id, c.replies...)
		s.Receiver.Lookups.Script(id, c.answers...)
		s.Send(event{"id": id, "destination": c.policy})
	}
	for id, c := range cases {
		s.Expect(id, c.calls, c.want)
		if n := s.Receiver.Lookups.Count(id); n != c.lookups {
			t.Errorf("%s was looked up %d times, want %d", id, n, c.lookups)
		}
	}
	call := s.Ledger()["found"].Timeline[0]
	expectNotBefore(t, "the lookup", s.Receiver.Lookups.Calls("found")[0].Time, call.At.Time().Add(3300*time.Millisecond))
	s.Until("the resends were counted", func() bool { return p.Metric("duebell_unknown_resends_total") == 6 })
}

func TestUnknownOutlivesACancelAndADeadline(t *testing.T) {
	t.Parallel()
	s := stack.New(t, unknownPolicies+"retry: {initial: 1h, max: 1h}")
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.AcceptAndHangUp() })
	s.Receiver.Script("not-found", receiver.HangUp())
	answer := make(chan struct{})
	s.Receiver.Lookups.Script("found", receiver.Hold(answer))
	s.Receiver.Lookups.Script("not-found", receiver.JSON(404, `{"code":"unknown_key"}`).Until(answer))
	s.Processor("a")
	s.Send(
		event{"id": "out-of-time", "destination": "resend", "business_deadline": stack.In(30 * time.Minute)},
		event{"id": "cancelled", "destination": "resend"},
		event{"id": "found", "destination": "lookup"}, event{"id": "not-found", "destination": "lookup"},
	)
	for _, id := range []string{"cancelled", "found", "not-found"} {
		s.WaitState(id, delivery.Ambiguous)
		s.Send(event{"action": "cancel", "id": id, "key": id})
	}
	s.WaitConsumed()
	close(answer)
	s.Expect("out-of-time", 1, "review connection_lost_after_send")
	s.Expect("cancelled", 1, "review connection_lost_after_send")
	s.Expect("found", 1, "rejected cancel_too_late", "delivered confirmed_by_lookup")
	s.Expect("not-found", 1, cancelled)
}

// freezeDuringCalls stops a processor while it has one call open under each
// policy, and then lets the receiver answer them.
func freezeDuringCalls(t *testing.T) (*stack.Stack, *stack.Process) {
	s := stack.New(t, unknownPolicies+"kafka: {session_timeout: 3s}\ndestination_defaults: {timeout: 5s}")
	p := s.Processor("a")
	answer := make(chan struct{})
	var events []event
	for _, policy := range []string{"review", "lookup", "resend"} {
		reply := receiver.Hold(answer)
		if policy == "review" {
			// A process that wakes may or may not read a reply before its timeout, and a 200 would settle the review.
			reply = receiver.AcceptAndHangUp().Until(answer)
		}
		s.Receiver.Script(policy, reply, receiver.OK())
		events = append(events, event{"id": policy, "key": "account", "destination": policy})
	}
	s.Send(events...)
	s.Until("three calls were open", func() bool { return s.Receiver.InFlight() == 3 })
	p.Freeze() // an answer must not get in ahead of it
	close(answer)
	return s, p
}

func expectLeasesRanOut(s *stack.Stack, successor *stack.Process) {
	s.T.Helper()
	s.Expect("review", 1, "review lease_expired")
	s.Expect("lookup", 1, "delivered confirmed_by_lookup")
	s.Expect("resend", 2, delivered)
	calls := s.Receiver.Calls("resend")
	expectNotBefore(s.T, "the resend", calls[1].Time, calls[0].Time.Add(5*time.Second))
	s.Until("the leases were counted", func() bool { return successor.Metric("duebell_lease_expirations_total") == 3 })
}

func TestCrashBetweenACallAndItsCommit(t *testing.T) {
	t.Parallel()
	s, p := freezeDuringCalls(t)
	p.Kill()
	expectLeasesRanOut(s, s.Processor("a"))
}

func TestLeaseRunsOutWhileItsOwnerIsFrozen(t *testing.T) {
	t.Parallel()
	s, owner := freezeDuringCalls(t)
	successor := s.Processor("b")
	expectLeasesRanOut(s, successor)

	// The old owner wakes with three results in hand, and gets the shard back.
	owner.Signal(syscall.SIGCONT)
	successor.Stop()
	s.Send(event{"id": "afterwards", "key": "account", "destination": "review"})
	s.Expect("afterwards", 1, delivered)
}
