package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// oneShard has a session that is short, because these tests wait for it to end.
const oneShard = "partitions: 1\nkafka: {session_timeout: 3s}\n"

// ownerOfADueReminder starts a processor that has the reminder "due" and may not
// send it yet. Programs that start or reload afterwards may.
func ownerOfADueReminder(t *testing.T, b *broker.Broker) (*stack.Stack, *stack.Proxy, *stack.Process) {
	s := stack.On(t, b, oneShard+heldByRate).SpendBursts()
	proxy := s.Proxy()
	owner := proxy.Processor("a")
	s.Send(event{"id": "due"})
	s.WaitState("due", delivery.Eligible)
	s.Configure(oneShard)
	return s, proxy, owner
}

func TestEvictedOwnerCommitsNothingAndCallsNobody(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *broker.Broker{
		"current protocol": broker.For,
		"Kafka 3.6":        func(t testing.TB) *broker.Broker { return broker.Embedded(t, kfake.MaxVersions(kversion.V3_6_0())) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, proxy, owner := ownerOfADueReminder(t, start(t))
			// Nothing but the fence may tell the owner that it is out.
			proxy.Intercept(kmsg.Heartbeat, func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response {
				forward()
				return req.ResponseKind()
			})
			owner.Freeze()
			successor := s.Processor("b")
			s.Expect("due", 1, delivered)

			var commits atomic.Int32
			proxy.Intercept(kmsg.EndTxn, func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response {
				if req.(*kmsg.EndTxnRequest).Commit {
					commits.Add(1)
				}
				return forward()
			})
			owner.Signal(syscall.SIGCONT)
			owner.Reload()
			owner.WaitLog("a transaction was fenced")
			if n := commits.Load(); n != 0 {
				t.Errorf("the old owner committed %d times", n)
			}

			proxy.Intercept(kmsg.Heartbeat, nil)
			successor.Stop()
			s.Send(event{"id": "afterwards"})
			s.Expect("afterwards", 1, delivered)
		})
	}
}

func TestMemberThatRejoinsUnderANewIDRestoresFirst(t *testing.T) {
	t.Parallel()
	s, proxy, owner := ownerOfADueReminder(t, broker.For(t))
	release := proxy.Hold(kmsg.JoinGroup)
	successor := s.Processor("b")
	s.Expect("due", 1, delivered)
	successor.Stop()

	// The owner gets the same shard again, so the client reports no change.
	release()
	s.WaitMembers(1)
	owner.Reload()
	s.Send(event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
	if n := strings.Count(owner.Log(), `"msg":"restored"`); n < 2 {
		t.Errorf("the owner restored %d times, want once more after it rejoined", n)
	}
}

func TestShardMovesAwayAndBackDuringCalls(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard+"destination_defaults: {timeout: 5m}")
	answer := make(chan struct{})
	s.Receiver.Script("accepted", receiver.Hold(answer))
	s.Receiver.Script("paid", receiver.Status(503).Until(answer), receiver.OK())
	proxy := s.Proxy()
	owner := proxy.Processor("a")
	s.Send(event{"id": "accepted"}, event{"id": "paid"})
	s.Until("both calls were open", func() bool { return s.Receiver.InFlight() == 2 })

	release := proxy.Hold(kmsg.Heartbeat, kmsg.JoinGroup)
	successor := s.Processor("b")
	// The successor records a cancel, which the stale 503 must not undo.
	s.Send(event{"action": "cancel", "id": "paid", "key": "paid"})
	s.WaitConsumed()
	successor.Stop()

	release()
	s.Send(event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
	owner.WaitLog(`"msg":"lost"`)
	close(answer)
	s.Expect("accepted", 1, delivered)
	s.Expect("paid", 1, cancelled)
}

func TestUnconfirmedCommitRepeatsNoCall(t *testing.T) {
	t.Parallel()
	for _, applied := range []bool{true, false} {
		for calls, of := range []string{"the lease", "the result"} {
			t.Run(fmt.Sprintf("%s, applied=%v", of, applied), func(t *testing.T) {
				t.Parallel()
				s := stack.New(t, "partitions: 1\n"+heldByRate).SpendBursts()
				proxy := s.Proxy()
				p := proxy.Processor("a")
				s.Send(event{"id": "once"})
				s.WaitState("once", delivery.Eligible)

				var spoiled atomic.Bool
				proxy.Intercept(kmsg.EndTxn, func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response {
					if s.Receiver.Total() != calls || spoiled.Swap(true) {
						return forward()
					}
					if applied {
						forward()
					}
					resp := req.ResponseKind().(*kmsg.EndTxnResponse)
					resp.ErrorCode = kerr.UnknownServerError.Code
					return resp
				})
				s.Configure("partitions: 1")
				p.Reload()
				s.Until("a commit failed", func() bool { return spoiled.Load() && p.Metric("duebell_commit_failures_total") > 0 })
				s.Send(event{"id": "afterwards"})
				s.Expect("afterwards", 1, delivered)
				s.Expect("once", 1, delivered)
				p.Ready()
			})
		}
	}
}

func TestBrokerThatAcceptsAMadeUpMemberStopsTheProcessor(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	s.Send(event{"id": "unsafe"})
	proxy := s.Proxy()
	proxy.Intercept(kmsg.TxnOffsetCommit, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		resp := forward()
		if r, ok := resp.(*kmsg.TxnOffsetCommitResponse); ok && r.Topics[0].Partitions[0].ErrorCode == kerr.UnknownMemberID.Code {
			r.Topics[0].Partitions[0].ErrorCode = 0
		}
		return resp
	})
	if said := proxy.Start("a").Fails(); !strings.Contains(said, "cannot stop a stale processor; upgrade it") {
		t.Errorf("the processor exited with %q", said)
	}
	s.Expect("unsafe", 0)
	if ledger := s.Ledger(); len(ledger) != 0 {
		t.Errorf("it committed %v", ledger)
	}
}

func TestReminderIsDeliveredAfterTheTransactionalIDExpires(t *testing.T) {
	t.Parallel()
	s := stack.On(t, broker.Forgetful(t), "partitions: 1\nretry: {initial: 1s}")
	s.Receiver.Script("late", receiver.Status(503), receiver.OK())
	p := s.Processor("a")
	s.Send(event{"id": "late"})
	s.WaitState("late", delivery.Retryable)
	s.Eventually(func() error {
		listed, err := s.Admin.ListTransactions(s.Context(), nil, nil)
		for id := range listed {
			if strings.HasPrefix(id, s.Group()) {
				return fmt.Errorf("transactional id %s has not expired", id)
			}
		}
		return err
	})
	// The retry waits for its ticket, so the router's start is what ends the idleness.
	s.Router()
	s.Expect("late", 2, delivered)
	if p.Ready().Metric("duebell_commit_failures_total") == 0 {
		t.Error("no commit met the expired id")
	}
}
