package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestRollingRestartCreatesNoUnknownOutcome(t *testing.T) {
	t.Parallel()
	// There are few slots, so leases are waiting for one whenever a shard moves.
	s := stack.New(t, "partitions: 4\nconcurrency: 16\nkafka: {session_timeout: 10s}")
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Delay(400 * time.Millisecond) })
	var events []event
	load := func() {
		more, before := stack.Events(fmt.Sprint("r", len(events), "-"), 80, nil), s.Receiver.Total()
		events = append(events, more...)
		s.Send(more...)
		s.Until("calls were under way", func() bool { return s.Receiver.Total() > before })
	}
	fleet := []*stack.Process{s.Processor("a"), s.Processor("b")}
	for _, p := range fleet {
		s.WaitMembers(2)
		load()
		p.Stop()
		load()
		s.Processor(p.Name)
	}
	s.WaitMembers(2)
	s.ExpectAll(events, 1, delivered)
}

func TestRateHoldsAsAProcessorJoinsAndLeaves(t *testing.T) {
	t.Parallel()
	const rate, burst, processors = 20, 4, 2
	s := stack.New(t, fmt.Sprintf("partitions: 4\ndestination_defaults: {rate: %d/s, burst: %d}", rate, burst))
	var events []event
	load := func(p *stack.Process, calls float64) {
		more, before := stack.Events(fmt.Sprint("r", len(events), "-"), 60, nil), p.Metric("duebell_attempts_total")
		events = append(events, more...)
		s.Send(more...)
		s.Until(p.Name+" made calls", func() bool { return p.Metric("duebell_attempts_total") >= before+calls })
	}
	a := s.Processor("a")
	load(a, 5)
	b := s.Processor("b")
	s.WaitMembers(2)
	load(b, 15)
	b.Stop()
	load(a, 5)
	s.ExpectAll(events, 1, delivered)
	expectRateCeiling(s, "r", rate, burst+processors)
}

func TestSurvivorServesTheShardsOfAKilledProcessor(t *testing.T) {
	t.Parallel()
	const settings = "partitions: 4\nkafka: {session_timeout: 3s}\n"
	s := stack.New(t, settings+heldByRate).SpendBursts()
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	before, after := stack.Events("before", 40, nil), stack.Events("after", 40, nil)
	s.Send(before...)
	s.WaitConsumed()
	a.Kill()
	s.Send(after...)
	s.WaitMembers(1)
	s.Configure(settings)
	b.Reload()
	s.ExpectAll(slices.Concat(before, after), 1, delivered)
}

func onEveryShard(prefix string, shards int32) (events []event) {
	for shard := range shards {
		events = append(events, event{"id": idOnShard(prefix, shard, shards)})
	}
	return events
}

// manyShards leaves a busy broker time for a transaction over all of them.
func manyShards(shards int32) string {
	return fmt.Sprintf("partitions: %d\nkafka: {session_timeout: 30s}\nretry: {tiers: []}", shards)
}

func TestOneProcessorServes128Shards(t *testing.T) {
	t.Parallel()
	s := stack.New(t, manyShards(128))
	p := s.Processor("a")
	first, second := onEveryShard("first", 128), onEveryShard("second", 128)
	s.Send(first...)
	s.ExpectAll(first, 1, delivered)
	p.Stop()
	p.Wipe()
	s.Send(slices.Concat(first, second)...)
	s.Processor("a")
	s.ExpectAll(second, 1, delivered)
}

// BenchmarkMemoryOf128Shards reports the peak resident size of a processor that
// restores and serves 128 shards, against one with the same reminders in 12.
func BenchmarkMemoryOf128Shards(b *testing.B) {
	peak := func(shards int32) float64 {
		s := stack.New(b, manyShards(shards))
		s.CreateTopics()
		var most int64
		for _, prefix := range []string{"first", "second"} {
			p := s.Processor("a")
			s.Send(stack.Events(prefix, 50_000, event{"not_before": stack.In(time.Hour), "payload": strings.Repeat("x", 500)})...)
			s.WaitConsumed()
			probes := onEveryShard(prefix+"-probe", shards)
			s.Send(probes...)
			s.ExpectAll(probes, 1, delivered)
			most = max(most, p.PeakResident())
			p.Stop()
			p.Wipe()
		}
		return float64(most) / (1 << 20)
	}
	var few, many float64
	for b.Loop() {
		few, many = max(few, peak(12)), max(many, peak(128))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(few, "MiB/12shards")
	b.ReportMetric(many, "MiB/128shards")
	if b.ReportMetric(many/few, "ratio"); many > 1.5*few {
		b.Errorf("128 shards took %.0f MiB and 12 took %.0f, want at most half as much again", many, few)
	}
}

func TestPausedTierPartitionMovesBetweenRouters(t *testing.T) {
	t.Parallel()
	// each is more than a router holds of a partition before it pauses it.
	const tier, each = time.Hour, 5000
	s := stack.New(t, "partitions: 2\nretry: {tiers: [1h]}")
	s.CreateTopics()
	a := s.Router()
	due := stack.In(10 * time.Second).Truncate(time.Millisecond)
	var tickets []*kgo.Record
	for i := range 2 * each {
		ticket := contract.Ticket{ID: fmt.Sprint("r", i), Attempt: 1, Due: contract.At(due), Shard: int32(i % 2)}
		tickets = append(tickets, stack.To(ticket.Shard, &kgo.Record{
			Topic: s.Names.Retry(tier), Timestamp: due.Add(-tier), Key: []byte(ticket.ID), Value: ticket.Encode(),
		}))
	}
	s.Produce(tickets...)

	b := s.Start("retry-router", "second")
	b.WaitLog("took tier partitions")
	a.WaitLog("gave up tier partitions")
	b.Stop()
	s.Until("every ticket was released", func() bool {
		released := map[string]bool{}
		for _, r := range s.Records(s.Names.Inbox()) {
			expectNotBefore(t, "a release", r.Timestamp, due)
			released[string(r.Key)] = true
		}
		return len(released) == len(tickets)
	})
}
