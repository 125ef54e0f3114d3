package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/test/stack"
)

// expectShardAside checks that shard 1 of 3 says why it is stopped, and that the others go on.
// It returns the id of a reminder that waits in that shard.
func expectShardAside(s *stack.Stack, p *stack.Process, cause ...string) (waiting string) {
	s.T.Helper()
	waiting = idOnShard("waiting", 1, 3)
	code := exitUnhealthy
	if strings.HasPrefix(cause[0], "changelog") {
		code = exitIncomplete // its reminders cannot even be counted
	}
	operatorOf(s, p).sees(code, "status", append(cause, "shard 1 is set aside")...)
	p.NotReady("shard 1 is set_aside")
	s.Send(event{"id": waiting}, event{"id": idOnShard("other", 2, 3)})
	s.Expect(idOnShard("other", 2, 3), 1, delivered)
	if status, _ := p.Get("/healthz"); status != http.StatusOK || p.Metric("duebell_problems") != 1 || s.Receiver.Count(waiting) != 0 {
		s.T.Errorf("/healthz is %d, with %v problems and %d calls", status, p.Metric("duebell_problems"), s.Receiver.Count(waiting))
	}
	return waiting
}

func TestAnUnreadableRecordSetsOnlyItsShardAside(t *testing.T) {
	t.Parallel()
	inbox := func(s *stack.Stack, kind string, value []byte) *kgo.Record {
		return &kgo.Record{Topic: s.Names.Inbox(), Value: value, Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(kind)}}}
	}
	for cause, record := range map[string]func(*stack.Stack) *kgo.Record{
		`inbox offset 0: kind "rumour"`: func(s *stack.Stack) *kgo.Record { return inbox(s, "rumour", []byte("{}")) },
		`inbox offset 0: command "shred"`: func(s *stack.Stack) *kgo.Record {
			return inbox(s, contract.InboxCommand, query.Encode(query.Command{Operation: "op", Order: query.Order{Kind: "shred"}}))
		},
		`changelog key "zebra"`: func(s *stack.Stack) *kgo.Record {
			return &kgo.Record{Topic: s.Names.Changelog(), Key: []byte("zebra"), Value: []byte("x")}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "")
			s.CreateTopics()
			// The other shards must not wait for this one to be read.
			s.Send(event{"id": idOnShard("unread", 1, 3), "not_before": stack.In(time.Hour)})
			s.Produce(stack.To(1, record(s)))
			p := s.Start("processor", "a")
			waiting := expectShardAside(s, p, cause, "--skip-unreadable")
			if p.Stop(); strings.Contains(p.Log(), "had not been read") {
				t.Error("the other shards waited for it")
			}

			p = s.Start("processor", "a", "--skip-unreadable").Ready()
			s.Expect(waiting, 1, delivered)
			operatorOf(s, p).sees(exitOK, "status", "--skip-unreadable has passed over shard 1: "+cause)
			for _, r := range s.Records(s.Names.Changelog()) {
				if r.Key[0] == statestore.KindAction && r.Value != nil {
					t.Errorf("there is a receipt: %s", r.Value)
				}
			}
		})
	}
}

func TestATombstoneMendsAForeignChangelogRow(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.CreateTopics()
	s.Produce(stack.To(1, &kgo.Record{Topic: s.Names.Changelog(), Key: []byte("zebra"), Value: []byte("x")}))
	p := s.Start("processor", "a")
	waiting := expectShardAside(s, p, `changelog key "zebra"`, "tombstone")
	s.Produce(stack.To(1, &kgo.Record{Topic: s.Names.Changelog(), Key: []byte("zebra")}))
	s.Expect(waiting, 1, delivered)
	p.Ready()
}

func TestAReminderWithoutItsPayloadSetsItsShardAsideUntilItIsCancelled(t *testing.T) {
	t.Parallel()
	s, id := stack.New(t, ""), idOnShard("lost", 1, 3)
	p := s.Processor("a")
	s.Send(event{"id": id, "not_before": stack.In(time.Hour), "payload": strings.Repeat("too large to be in its record ", 20)})
	seq := s.WaitState(id, delivery.Scheduled).Seq
	p.Stop()
	s.Produce(stack.To(1, &kgo.Record{Topic: s.Names.Changelog(), Key: statestore.AppendBodyKey(nil, seq)}))
	s.Send(event{"id": id, "action": "reschedule", "not_before": stack.In(0)})

	p = s.Start("processor", "a")
	waiting := expectShardAside(s, p, id, "duebell cancel")
	operatorOf(s, p).sees(exitOK, "show "+waiting, "its shard is set aside")
	if status := answerTo[query.Status](operatorOf(s, p), exitUnhealthy, "status"); status.Drain != nil {
		t.Errorf("the time to drain is %v s", *status.Drain)
	}
	operatorOf(s, p).does(exitFailed, "backup "+filepath.Join(s.Dir, "ledger.gz")+" --config "+s.WriteConfig("a"), id, "cancel")
	if _, text := p.Get("/readyz"); strings.Contains(text, id) {
		t.Errorf("/readyz, which needs no token, names the reminder: %s", text)
	}
	operatorOf(s, p).does(exitOK, "cancel "+id)
	s.Expect(id, 0, "suppressed cancelled")
	s.Expect(waiting, 1, delivered)
	p.Ready()
}
