package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/wire"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestAHandoverDoesNotWaitForCallsAndTheirResultsFollow(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 2\ndestination_defaults: {timeout: 5m}")
	answer, slow := make(chan struct{}), onEveryShard("slow", 2)
	for _, e := range slow {
		s.Receiver.Script(e["id"].(string), receiver.JSON(200, `{"n":1}`).Until(answer))
	}
	expectHealthy := func(prefix string) {
		t.Helper()
		healthy := onEveryShard(prefix, 2)
		s.Send(healthy...)
		s.ExpectAll(healthy, 1, delivered)
	}
	a := s.Processor("a")
	s.Send(slow...)
	s.Until("both calls were open", func() bool { return s.Receiver.InFlight() == 2 })

	s.Processor("b")
	expectHealthy("after-the-join")
	a.Signal(syscall.SIGTERM)
	s.WaitMembers(1)
	expectHealthy("after-the-stop")
	if !a.Running() || s.Receiver.InFlight() != 2 {
		t.Fatal("the processor did not stay for its calls")
	}
	close(answer)
	s.ExpectAll(slow, 1, delivered)
	a.Stop()
}

var restoredOffsets = regexp.MustCompile(`"msg":"restored","shard":\d+,"offsets":(\d+)`)

// longestRestore returns the most offsets that any takeover has read.
func longestRestore(processes ...*stack.Process) (most int) {
	for _, p := range processes {
		for _, match := range restoredOffsets.FindAllStringSubmatch(p.Log(), -1) {
			offsets, _ := strconv.Atoi(match[1]) // the pattern has only digits
			most = max(most, offsets)
		}
	}
	return most
}

// withLedger starts a processor, and gives each of three shards some 3,000 offsets of changelog.
func withLedger(t *testing.T, settings string) (*stack.Stack, *stack.Process) {
	s := stack.New(t, settings)
	a := s.Processor("a")
	s.Send(stack.Events("later", 4500, event{"not_before": stack.In(time.Hour)})...)
	s.WaitConsumed()
	return s, a
}

func TestNoShardIsRestoredOnTheWayToACall(t *testing.T) {
	t.Parallel()
	for _, standbys := range []int{1, 0} {
		t.Run(fmt.Sprint("standbys: ", standbys), func(t *testing.T) {
			t.Parallel()
			s, a := withLedger(t, fmt.Sprintf("standbys: %d\nkafka: {session_timeout: 20s}", standbys))
			all := []*stack.Process{a}
			start := func(name string) {
				p := s.Processor(name)
				if all = append(all, p); p.Metric("duebell_shard_serving") == 0 {
					t.Errorf("%s is ready before it serves a shard", name)
				}
			}
			start("b")
			start("c")
			for _, p := range slices.Clone(all) {
				p.Stop()
				probes := onEveryShard("without-"+p.Name, 3)
				s.Send(probes...)
				s.ExpectAll(probes, 1, delivered)
				start(p.Name)
			}
			if most := longestRestore(all...); most > 100 {
				t.Errorf("a takeover read %d offsets", most)
			}
			status := answerTo[query.Status](operatorOf(s, all[5]), 0, "status")
			if !slices.ContainsFunc(status.Processors, func(p query.Processor) bool { return len(p.Standbys) > 0 }) != (standbys == 0) {
				t.Errorf("the processors are %+v", status.Processors)
			}
		})
	}
}

func TestAStandbyServesTheShardsOfALostMachine(t *testing.T) {
	t.Parallel()
	s, a := withLedger(t, "kafka: {session_timeout: 3s}")
	b := s.Processor("b")
	s.Send(stack.Events("still-later", 4500, event{"not_before": stack.In(time.Hour)})...)
	s.WaitConsumed()
	waitForStandbys(s, b, 2)
	operatorOf(s, a).sees(0, "status", "STANDBY ON", b.URL(), "warm")

	a.Kill()
	probes := onEveryShard("afterwards", 3)
	s.Send(probes...)
	s.ExpectAll(probes, 1, delivered)
	if most, held := longestRestore(b), b.Metric("duebell_reminders", `state="scheduled"`); most > 1000 || held != 9000 {
		t.Errorf("a takeover read %d offsets, and the survivor has %g reminders", most, held)
	}
}

// waitForStandbys waits until a processor has so many, and has said for longer than a round that none is behind.
func waitForStandbys(s *stack.Stack, p *stack.Process, n int) {
	s.T.Helper()
	behindAt := time.Now()
	s.Until("the standbys had caught up", func() bool {
		if _, text := p.Get("/metrics"); strings.Count(text, `state="warm"} 0`) != n {
			behindAt = time.Now()
		}
		return time.Since(behindAt) > 2*time.Second
	})
}

func TestAStandbyThatCannotGoOnSaysSo(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	a, b := s.Processor("a"), s.Processor("b")
	key := []byte("?stranger")
	s.Produce(stack.To(0, &kgo.Record{Topic: s.Names.Changelog(), Key: key, Value: []byte("x")}))
	operatorOf(s, a).sees(0, "status", "ATTENTION", "the standby of shard 0", "is stalled", "?stranger")
	if b.Metric("duebell_standby_lag", `state="stalled"`) == 0 {
		t.Error("no metric shows it")
	}
	s.Produce(stack.To(0, &kgo.Record{Topic: s.Names.Changelog(), Key: key}))
	operatorOf(s, a).sees(0, "status", "HEALTHY", "warm")
}

func TestALedgerThatARouterBeginsTakesItsFirstProcessorsLevel(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "kafka: {session_timeout: 3m}") // the level would not rise by itself meanwhile
	s.Router()
	if level := s.Processor("a").Metric("duebell_format_level"); level != float64(wire.NewestLevel) {
		t.Errorf("it is at level %g", level)
	}
}
