package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const ranOut = "review lease_expired"

func TestAfterAKillOnlyCallsOnTheWireAreUnknown(t *testing.T) {
	t.Parallel()
	const slots = 4
	// The group would wait longer for the dead member than the test does.
	s := stack.New(t, "concurrency: 4\nstart_window: 5s\nkafka: {session_timeout: 3m}\ndestination_defaults: {timeout: 5s}")
	var (
		mu     sync.Mutex
		seen   int
		onWire = map[string]bool{}
	)
	s.Receiver.Default(func(call receiver.Call) receiver.Reply {
		mu.Lock()
		defer mu.Unlock()
		if seen++; seen > 400 && len(onWire) < slots {
			onWire[call.ID] = true
			return receiver.Delay(time.Hour)
		}
		return receiver.OK()
	})
	events := stack.Events("r", 800, nil)
	s.CreateTopics()
	s.Send(events...)
	a := s.Processor("a")
	s.Until("every slot had a call that hangs", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(onWire) == slots
	})
	a.Kill()

	again := s.Processor("a")
	if !regexp.MustCompile(`"settled_by_the_journal":[1-9]\d*,"unknown":4`).MatchString(again.Log()) {
		t.Errorf("no lease was waiting for a slot, or the journal did not show it")
	}
	for _, e := range events {
		if id := e["id"].(string); onWire[id] {
			s.Expect(id, 1, ranOut)
		} else {
			s.Expect(id, 1, delivered)
		}
	}
}

// cutOff has a call answered while its processor cannot reach the broker, and gives the shard to another.
func cutOff(t *testing.T, timeout string) (s *stack.Stack, owner *stack.Process, reconnect func()) {
	t.Parallel()
	s = stack.New(t, oneShard+"destination_defaults: {timeout: "+timeout+"}")
	answer, proxy := make(chan struct{}), s.Proxy()
	s.Receiver.Script("answered", receiver.Hold(answer))
	owner = proxy.Processor("a")
	s.Send(event{"id": "answered"})
	s.WaitCalls("answered", 1)
	reconnect = proxy.Hold(kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.Heartbeat, kmsg.JoinGroup)
	close(answer)
	s.Processor("b")
	return s, owner, reconnect
}

func TestAResultFollowsAShardThatWasLost(t *testing.T) {
	s, _, reconnect := cutOff(t, "5m")
	reconnect()
	s.Expect("answered", 1, delivered)
}

func TestAResultInTheJournalSettlesAReview(t *testing.T) {
	s, owner, _ := cutOff(t, "3s")
	s.Expect("answered", 1, ranOut)
	owner.Kill()
	s.Processor("a")
	s.Expect("answered", 1, ranOut, delivered)
}

func TestAProcessorDeliversWithoutAJournalAndSaysSo(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.Must(os.MkdirAll(filepath.Join(s.Dir, "a", "journal"), 0o700))
	a := s.Processor("a")
	s.Send(event{"id": "regardless"})
	s.Expect("regardless", 1, delivered)
	operatorOf(s, a).sees(0, "status", "ATTENTION", "the call journal", "is a directory")
}

func TestRunsThatEndWhileJoiningLeaveNoMemberBehind(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*stack.Process){"killed": (*stack.Process).Kill, "stopped": (*stack.Process).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "kafka: {session_timeout: 3m}") // longer than the test waits
			s.Processor("a").Kill()
			second := s.Start("processor", "a")
			s.Until("it was joining", func() bool {
				groups, err := s.Admin.DescribeGroups(s.Context(), s.Group())
				return err == nil && len(groups[s.Group()].Members) == 2 || strings.Contains(second.Log(), "removed the last run")
			})
			end(second)
			s.Processor("a")
			probes := onEveryShard("afterwards", 3)
			s.Send(probes...)
			s.ExpectAll(probes, 1, delivered)
		})
	}
}
