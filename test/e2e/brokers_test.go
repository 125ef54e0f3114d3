package e2e

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/stack"
)

func findLog(s *stack.Stack, topic string) stream.Log {
	s.T.Helper()
	log, err := stream.FindLog(s.Context(), s.Client, topic)
	s.Must(err)
	return log
}

// hideBatches takes a topic's batches out of the answers to fetches, with no error.
func hideBatches(proxy *stack.Proxy, log stream.Log, hidden func(partition int32, offset int64) bool) {
	proxy.Intercept(kmsg.Fetch, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		answer := forward()
		resp, _ := answer.(*kmsg.FetchResponse)
		for i := 0; resp != nil && i < len(resp.Topics); i++ {
			topic := resp.Topics[i]
			for j := 0; j < len(topic.Partitions) && (topic.Topic == log.Topic || topic.TopicID == log.ID); j++ {
				part, kept := &topic.Partitions[j], []byte{}
				for rest := part.RecordBatches; len(rest) > 12; {
					size := min(12+int(binary.BigEndian.Uint32(rest[8:])), len(rest))
					if !hidden(part.Partition, int64(binary.BigEndian.Uint64(rest))) {
						kept = append(kept, rest[:size]...)
					}
					rest = rest[size:]
				}
				if len(kept) == 0 && len(part.RecordBatches) > 0 {
					time.Sleep(20 * time.Millisecond) // as a broker with nothing to give would
				}
				part.RecordBatches = kept
			}
		}
		return answer
	})
}

// compactTail makes the offsets from before to a topic's present end look as
// compaction would leave them: there, and without records.
func compactTail(s *stack.Stack, proxy *stack.Proxy, before stream.Log) {
	after := findLog(s, before.Topic)
	gone := func(partition int32, offset int64) bool {
		return offset >= before.Partitions[partition].End && offset < after.Partitions[partition].End
	}
	hideBatches(proxy, after, gone)
	proxy.Intercept(kmsg.ListOffsets, func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		answer, asked := forward(), req.(*kmsg.ListOffsetsRequest).Topics[0]
		if resp, ok := answer.(*kmsg.ListOffsetsResponse); ok && asked.Topic == after.Topic && asked.Partitions[0].Timestamp >= 0 {
			if part := &resp.Topics[0].Partitions[0]; gone(part.Partition, part.Offset) {
				part.Offset = -1
			}
		}
		return answer
	})
}

func TestRestoreOutlastsABrokerThatAnswersWithNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	p := s.Processor("a")
	s.Send(event{"id": "done"})
	s.Expect("done", 1, delivered)
	p.Stop()
	s.DeleteGroup() // whose offsets would catch a restore that ended early

	var empty atomic.Int64
	proxy := s.Proxy()
	hideBatches(proxy, findLog(s, s.Names.Changelog()), func(_ int32, offset int64) bool {
		if offset == 1 {
			empty.Add(1)
		}
		return offset > 0 // the pin is at hand, and the rest in slow storage
	})
	p = proxy.Start("empty")
	s.Until("the broker had answered with nothing for long", func() bool { return empty.Load() > 60 || s.Receiver.Total() > 1 })
	p.NotReady("shard 0 is restoring: the broker answers with no records at offset 1 of " + s.Names.Changelog())

	proxy.Intercept(kmsg.Fetch, nil)
	s.Send(event{"id": "done"}, event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
}

func TestTakeoverEndsWhereCompactionHasRemovedTheTail(t *testing.T) {
	t.Parallel()
	for name, topicOf := range map[string]func(*stack.Stack) string{
		"changelog": func(s *stack.Stack) string { return s.Names.Changelog() },
		"input":     func(s *stack.Stack) string { return s.Names.Input },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "partitions: 2\n"+heldByRate).SpendBursts()
			p := s.Processor("a")
			due := []event{{"id": idOnShard("due", 0, 2)}, {"id": idOnShard("due", 1, 2)}}
			s.Send(due...)
			s.WaitConsumed()
			p.Stop()

			proxy, before := s.Proxy(), findLog(s, topicOf(s))
			s.Produce(stack.To(1, &kgo.Record{Topic: before.Topic, Key: []byte("rgone"), Timestamp: stack.In(time.Second)}))
			compactTail(s, proxy, before)
			s.Configure("partitions: 2")
			p = proxy.Processor("a")
			s.ExpectAll(due, 1, delivered)
			operatorOf(s, p).sees(exitOK, "status", "HEALTHY")
		})
	}
}

func TestCatchUpOutlastsABrokerThatWithholdsTheInput(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\n"+heldByRate).SpendBursts()
	p := s.Processor("a")
	s.Send(event{"id": "paid"})
	s.WaitState("paid", delivery.Eligible)
	p.Stop()
	cancel := event{"action": "cancel", "id": "paid", "key": "paid"}.Record()
	cancel.Timestamp = stack.In(time.Second)
	s.Produce(cancel)

	var asked atomic.Int64
	proxy := s.Proxy()
	hideBatches(proxy, findLog(s, s.Names.Input), func(_ int32, offset int64) bool { return offset > 0 })
	proxy.Intercept(kmsg.ListOffsets, func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		if req.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp >= 0 {
			asked.Add(1)
		}
		return forward()
	})
	s.Configure("partitions: 1")
	p = proxy.Start("a")
	s.Until("it had looked into the gap twice", func() bool { return asked.Load() >= 2 || s.Receiver.Total() > 0 })
	p.NotReady("catching_up")
	proxy.Intercept(kmsg.Fetch, nil)
	s.Expect("paid", 0, cancelled)
}

func TestProducerIDThatIsReloadedCommitsNoHalfTransaction(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	proxy := s.Proxy()
	p := proxy.Processor("a")
	s.Send(event{"id": "first"})
	s.Expect("first", 1, delivered)

	// The broker says that retention has made it forget the producer.
	var refused atomic.Bool
	outcomes := findLog(s, s.Names.Success())
	proxy.Intercept(kmsg.Produce, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		answer := forward()
		if resp, ok := answer.(*kmsg.ProduceResponse); ok {
			for _, topic := range resp.Topics {
				if (topic.Topic == outcomes.Topic || topic.TopicID == outcomes.ID) && topic.Partitions[0].ErrorCode == 0 && !refused.Swap(true) {
					topic.Partitions[0].ErrorCode, topic.Partitions[0].LogStartOffset = kerr.UnknownProducerID.Code, 1000
				}
			}
		}
		return answer
	})
	s.Send(event{"id": "second"})
	s.Expect("second", 1, delivered)
	if state := s.Ledger()["second"].State; state != delivery.Delivered || !refused.Load() {
		t.Errorf("its outcome is out, and the ledger has it as %s; refused: %v", state, refused.Load())
	}
	p.Stop()
	expectStoreEqualsChangelog(s, p.StateDir, 1)
}

func recreateInput(s *stack.Stack, partitions int32) {
	s.T.Helper()
	s.DeleteTopics(s.Names.Input)
	s.CreateTopic(s.Names.Input, partitions)
}

func TestRecreatedInputIsReadOnce(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard+heldByRate).SpendBursts()
	proxy := s.Proxy()
	release := proxy.Hold(kmsg.JoinGroup)
	older := proxy.Start("older")
	older.NotReady("joining")
	recreateInput(s, 1)

	other := s.Processor("other")
	s.Send(event{"action": "cancel", "key": "account"}, event{"id": "later", "key": "account"}, event{"id": "bad", "nonsense": 1})
	s.WaitState("later", delivery.Eligible)
	s.Expect("bad", 0, "rejected contract_violation")
	other.Stop()

	release()
	s.Configure(oneShard)
	older.Reload()
	s.Send(event{"id": "afterwards"})
	s.WaitConsumed()
	s.Expect("later", 1, delivered)
	s.Expect("afterwards", 1, delivered)
}

func TestInputRecreatedUnderARunningProcessorIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	p := s.Processor("a")
	before, after := stack.Events("before", 3, nil), stack.Events("after", 5, nil)
	s.Send(before...)
	s.ExpectAll(before, 1, delivered)
	recreateInput(s, 1)
	s.Send(after...)
	s.ExpectAll(after, 1, delivered)
	operatorOf(s, p).sees(exitOK, "status", "ATTENTION", "the topic was deleted and created again")
}

// withoutTopicIDs offers only the versions of requests that go by a topic's name.
func withoutTopicIDs(proxy *stack.Proxy) {
	last := map[kmsg.Key]int16{kmsg.Metadata: 9, kmsg.Fetch: 12, kmsg.Produce: 12, kmsg.OffsetFetch: 9, kmsg.OffsetCommit: 9, kmsg.CreateTopics: 6}
	proxy.Intercept(kmsg.ApiVersions, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		answer := forward()
		if resp, ok := answer.(*kmsg.ApiVersionsResponse); ok {
			for i, key := range resp.ApiKeys {
				if version, capped := last[kmsg.Key(key.ApiKey)]; capped {
					resp.ApiKeys[i].MaxVersion = min(key.MaxVersion, version)
				}
			}
		}
		return answer
	})
}

func TestTopicIDsAreMissedAndThenAdopted(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	proxy := s.Proxy()
	withoutTopicIDs(proxy)
	p := proxy.Processor("a")
	before, after := stack.Events("before", 3, nil), stack.Events("after", 5, nil)
	s.Send(before...)
	s.ExpectAll(before, 1, delivered)
	const warning = "the broker gives no topic ids"
	operatorOf(s, p).does(exitOK, "doctor", warning)
	p.WaitLog(warning)
	p.Stop()

	upgraded := s.Processor("a")
	upgraded.Stop()
	store, err := statestore.Open(p.StateDir, statestore.Options{Log: slog.New(slog.DiscardHandler)})
	s.Must(err)
	shard, err := store.Shard(0)
	s.Must(err)
	if shard.Checkpoint().TopicID != findLog(s, s.Names.Changelog()).ID || strings.Contains(upgraded.Log(), warning) {
		t.Errorf("the checkpoint is of topic %x, after:\n%s", shard.Checkpoint().TopicID, upgraded.Log())
	}
	s.Must(store.Close())

	recreateInput(s, 1)
	s.Send(after...)
	s.Processor("a")
	s.ExpectAll(after, 1, delivered)
}

func TestChangelogLostOnABrokerWithoutTopicIDs(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	proxy := s.Proxy()
	withoutTopicIDs(proxy)
	p := proxy.Processor("a")
	s.Send(event{"id": "done"})
	s.Expect("done", 1, delivered)
	s.DeleteTopics(s.Names.Changelog())
	s.CreateTopics()
	s.Send(event{"id": "new"})
	p.NotReady(lostLedger)
	s.Expect("new", 0)
}

func TestTightlyPackedInputStaysWithinTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const partitions, perBatch, batches, budget = 4, 1000, 4, 400 << 20
	s := stack.New(t, fmt.Sprint("partitions: ", partitions))
	s.CreateTopics()
	text := strings.Repeat("a", 200<<10)
	var events []event
	for partition := range int32(partitions) {
		// Repeats cost the ledger nothing, so what is held is what has been read.
		e := event{"id": idOnShard("packed", partition, partitions), "payload": event{"text": text}}
		events = append(events, e)
		size := perBatch / (1 + 19*int(partition%2)) // batches of 200 MB, and of 10 MB
		for range batches * perBatch / size / partitions {
			s.ProduceBatch(partition, kgo.ZstdCompression(), slices.Repeat([]*kgo.Record{e.Record()}, size))
		}
	}
	p := s.Processor("a")
	s.ExpectAll(events, 1, delivered)
	s.Until("every repeat was dropped", func() bool { return p.Metric("duebell_duplicates_suppressed_total") == batches*perBatch-partitions })
	if peak := p.PeakResident(); peak > budget && !stack.Race {
		t.Errorf("the processor took %d MB", peak>>20)
	} else {
		t.Logf("the processor took %d MB", peak>>20)
	}
}
