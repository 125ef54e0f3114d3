package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// joinGroup adds a member that announces a URL and no format level, and takes no shard.
func joinGroup(s *stack.Stack, url string) *kgo.Client {
	s.T.Helper()
	member, err := kgo.NewClient(kgo.SeedBrokers(s.Broker.Addrs...), kgo.ClientID("duebell@"+url),
		kgo.ConsumerGroup(s.Group()), kgo.ConsumeTopics(s.Names.Error()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
	s.Must(err)
	s.T.Cleanup(member.Close)
	s.Until("the member had joined", func() bool { id, generation := member.GroupMetadata(); return id != "" && generation > 0 })
	return member
}

func TestGroupMemberThatIsNoProcessorGetsNoToken(t *testing.T) {
	t.Parallel()
	s := stack.New(t, bothTokens)
	p := s.Processor("a")
	real := p.URL()
	var (
		mu   sync.Mutex
		seen strings.Builder
	)
	// It passes every request on to the real processor, and so gives that one's answers.
	member := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		fmt.Fprintln(&seen, r.URL, r.Header, string(body))
		mu.Unlock()
		if resp, err := http.Post(real+r.URL.Path, "application/json", strings.NewReader(string(body))); err == nil {
			defer resp.Body.Close()
			_, _ = io.Copy(w, resp.Body)
		}
	}))
	defer member.Close()
	joinGroup(s, member.URL)

	o := operatorOf(s, p)
	var status string
	s.Until("the member was named or sent the token", func() bool {
		status = o.does(anyExit, "status --all")
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(status, member.URL) || strings.Contains(seen.String(), operatorToken)
	})
	o.does(anyExit, "show private-id")
	// With no processor left, the command has only this member to turn to.
	p.Stop()
	o.does(exitFailed, "pause --destination default")
	mu.Lock()
	defer mu.Unlock()
	for _, secret := range []string{operatorToken, readerToken, "private-id"} {
		if strings.Contains(seen.String(), secret) || seen.Len() == 0 {
			t.Errorf("it was sent:\n%s", &seen)
		}
	}
	if !strings.Contains(status, member.URL+" did not answer: it did not prove") {
		t.Errorf("status does not name it:\n%s", status)
	}
}

func TestFormatLevelRisesOnlyWhenEveryMemberCanReadIt(t *testing.T) {
	t.Parallel()
	const session = time.Second
	s := stack.New(t, fmt.Sprintf("kafka: {session_timeout: %s}", 2*session))
	held := s.Start("processor", "held", "--max-format-level", "1").Ready()
	p := s.Processor("a")
	s.WaitMembers(2)
	o := operatorOf(s, p)
	stays := func() {
		for end := time.Now().Add(10 * session); time.Now().Before(end); time.Sleep(session / 4) {
			if level := p.Metric("duebell_format_level"); level != 1 {
				t.Fatalf("the level is %v", level)
			}
		}
	}
	stays()
	o.sees(exitOK, "status", "Format level 1, the highest for "+held.URL())
	silent := joinGroup(s, "http://127.0.0.1:1")
	held.Stop()
	stays()

	silent.Close()
	o.sees(exitOK, "status", fmt.Sprint("Format level ", wire.NewestLevel))
	s.Until("every shard had recorded it", func() bool {
		recorded := map[int32]bool{}
		for _, r := range s.Records(s.Names.Changelog()) {
			if string(r.Key) == "format level" && string(r.Value) == fmt.Sprint(wire.NewestLevel) {
				recorded[r.Partition] = true
			}
		}
		return len(recorded) == 3
	})
	// The level is the ledger's, so neither an empty disk nor the flag takes it back.
	p.Stop()
	s.DeleteGroup()
	p = s.Start("processor", "empty", "--max-format-level", "1").Ready()
	if level := p.Metric("duebell_format_level"); level != float64(wire.NewestLevel) {
		t.Errorf("the level is %v", level)
	}
}

func TestLedgerOfANewerLevelIsRefused(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	s.Produce(stack.To(0, &kgo.Record{Topic: s.Names.Changelog(), Key: []byte("format level"), Value: statestore.EncodeLevel(wire.NewestLevel + 1)}))
	s.Send(event{"id": "waits"})
	if said := refusesToStart(s, "a"); !strings.Contains(said, fmt.Sprint("format level ", wire.NewestLevel+1)) || !strings.Contains(said, "newer release") {
		t.Errorf("it exited with %q", said)
	}
	s.Expect("waits", 0)
}

func TestSlowReplayLeavesOneReceiptInEachShard(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.Receiver.Default(func(call receiver.Call) receiver.Reply {
		if call.N == 1 {
			return receiver.Status(400)
		}
		return receiver.OK()
	})
	o := operatorOf(s, s.Processor("a"))
	events := stack.Events("r", 40, nil)
	s.Send(events...)
	s.ExpectAll(events, 1, deadLettered)
	o.sees(exitOK, "list --state dead_lettered", "40 reminders")
	o.does(exitOK, "replay --state dead_lettered --rate 8/s --yes", "Done: 40 of 40 replayed (40 delivered")
	s.ExpectAll(events, 2, deadLettered, delivered)

	receipts := map[string]bool{}
	for _, r := range s.Records(s.Names.Changelog()) {
		if r.Key[0] == statestore.KindAction {
			receipts[fmt.Sprint(r.Partition, string(r.Key))] = true
		}
	}
	if actions := answerTo[query.Actions](o, exitOK, "actions").Actions; len(receipts) != 3 || len(actions) != 1 || actions[0].Applied != 40 {
		t.Errorf("there are %d receipts, and the audit log has %+v", len(receipts), actions)
	}

	// Every command comes again, and none is applied again.
	for _, r := range s.Records(s.Names.Inbox()) {
		s.Produce(stack.To(r.Partition, &kgo.Record{Topic: r.Topic, Value: r.Value, Headers: r.Headers}))
	}
	o.does(exitOK, "pause --destination default")
	if replay := answerTo[query.Actions](o, exitOK, "actions").Actions[1]; replay.Applied != 40 || len(replay.Skipped) > 0 {
		t.Errorf("after the repeats, the audit log has %+v", replay)
	}
}

func TestCohortThatTakesLongIsSelectedAfterTheAnswer(t *testing.T) {
	t.Parallel()
	const n = 22_000 // several rounds, and more than is held in memory
	s := stack.New(t, "partitions: 4\nkafka: {session_timeout: 40s}")
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	s.Send(stack.Events("r", n, event{"not_before": stack.In(time.Hour)})...)
	o := operatorAt(s, a.URL())
	o.sees(exitOK, "list --state scheduled", fmt.Sprint("of ", n))

	b.Freeze()
	op := answerTo[query.Operation](o, exitOK, "cancel --state scheduled --yes --detach")
	b.Signal(syscall.SIGCONT)
	if op.State != query.Running || !strings.Contains(op.Cause, "selecting") {
		t.Errorf("the answer was %+v", op)
	}
	o.does(exitOK, "operations watch "+op.ID, fmt.Sprintf("Done: %d of %[1]d cancelled", n))
	for id, r := range s.Ledger() {
		if r.State != delivery.Suppressed {
			t.Fatalf("%s is %s", id, r.State)
		}
	}
}
