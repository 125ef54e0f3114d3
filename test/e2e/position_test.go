package e2e

import (
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/stack"
)

// growInput adds partitions, and waits until the stack's client produces to them.
func growInput(s *stack.Stack, partitions int) {
	s.T.Helper()
	grown, err := s.Admin.UpdatePartitions(s.Context(), partitions, s.Names.Input)
	s.Must(err)
	s.Must(grown.Error())
	s.Eventually(func() error {
		s.Client.ForceMetadataRefresh()
		for partition := range int32(partitions) {
			if leader, _, err := s.Client.PartitionLeader(s.Names.Input, partition); leader < 0 || err != nil {
				return fmt.Errorf("partition %d has no leader yet: %w", partition, err)
			}
		}
		return nil
	})
}

func TestRepeatAndCancelFindTheirReminderFromAnyPartition(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ grow, stopped bool }{
		"same partitions":     {},
		"grown while running": {grow: true},
		"grown while stopped": {grow: true, stopped: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, heldByRate).SpendBursts()
			p := s.Processor("a")
			repeated, paid := stack.Events("repeated", 20, nil), stack.Events("paid", 20, nil)
			var records []*kgo.Record
			for _, e := range slices.Concat(repeated, paid) {
				r := e.Record()
				records = append(records, stack.To(int32(crc32.ChecksumIEEE(r.Key)%3), r))
			}
			s.Produce(records...)
			s.Until("all were in the ledger", func() bool { return len(s.Ledger()) == len(records) })

			if c.stopped {
				p.Stop()
			}
			if c.grow {
				growInput(s, 7)
			}
			second := slices.Clone(repeated)
			for _, e := range paid {
				second = append(second, event{"action": "cancel", "id": e["id"], "key": e["id"]})
			}
			s.Send(second...)
			if s.Configure(""); c.stopped {
				// Nothing holds the calls back now but the catch-up.
				p = s.Processor("a")
			}
			s.ExpectAll(paid, 0, cancelled)
			p.Reload()
			s.ExpectAll(repeated, 1, delivered)
			s.Until("every repeat was dropped", func() bool { return p.Metric("duebell_duplicates_suppressed_total") == 20 })

			// The positions in added partitions are in the changelog too.
			p.Stop()
			p = s.Processor("empty")
			last := stack.Events("last", 30, nil)
			s.Send(last...)
			s.ExpectAll(last, 1, delivered)
			if n := p.Metric("duebell_duplicates_suppressed_total"); n != 0 {
				t.Errorf("%v records were read again", n)
			}
		})
	}
}

func TestGrownInputWaitsForAChangelogThatMayNotBeGrown(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	s.Configure("partitions: 1\ncreate_topics: false")
	p := s.Processor("a")
	s.Send(event{"id": "before"})
	s.Expect("before", 1, delivered)
	growInput(s, 2)
	s.Produce(stack.To(1, event{"id": "added"}.Record()))
	p.NotReady("give " + s.Names.Changelog() + " as many")
	s.Send(event{"id": idOnShard("meanwhile", 0, 2)})
	s.Expect(idOnShard("meanwhile", 0, 2), 1, delivered)

	grown, err := s.Admin.UpdatePartitions(s.Context(), 2, s.Names.Changelog())
	s.Must(err)
	s.Must(grown.Error())
	s.Expect("added", 1, delivered)
	p.Ready()
}

func TestGroupOffsetsNeitherSkipNorRepeat(t *testing.T) {
	t.Parallel()
	commit := func(s *stack.Stack, at func(stream.Bounds) int64) error {
		bounds, err := stream.LogBounds(s.Context(), s.Client, s.Names.Input)
		s.Must(err)
		var offsets kadm.Offsets
		for partition, log := range bounds {
			offsets.AddOffset(s.Names.Input, partition, at(log), -1)
		}
		return s.Admin.CommitAllOffsets(s.Context(), s.Group(), offsets)
	}
	for name, spoil := range map[string]func(*stack.Stack) error{
		"deleted": func(s *stack.Stack) error { _, err := s.Admin.DeleteGroup(s.Context(), s.Group()); return err },
		"rewound": func(s *stack.Stack) error { return commit(s, func(stream.Bounds) int64 { return 0 }) },
		"at the end": func(s *stack.Stack) error {
			return commit(s, func(log stream.Bounds) int64 { return log.End })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "destinations: {default: {}, slow: {rate: 1/d}}").SpendBursts()
			p := s.Processor("a")
			before, during := stack.Events("before", 20, nil), stack.Events("during", 20, nil)
			s.Send(before...)
			// Read a second time, this cancel would cover the reminder behind it.
			s.Send(event{"action": "cancel", "key": "account"}, event{"id": "later", "key": "account", "destination": "slow"})
			paid := idOnShard("paid", 0, 3)
			s.Send(event{"id": paid, "destination": "slow"})
			s.ExpectAll(before, 1, delivered)
			s.WaitState("later", delivery.Eligible)
			s.WaitState(paid, delivery.Eligible)
			p.Stop()

			// This cancel stands behind an open transaction on another shard's partition.
			s.Send(during...)
			producer, err := kgo.NewClient(kgo.SeedBrokers(s.Broker.Addrs...), kgo.TransactionalID(s.Names.Input),
				kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			s.Must(err)
			defer producer.Close()
			s.Must(producer.BeginTransaction())
			s.Must(producer.ProduceSync(s.Context(), &kgo.Record{Topic: s.Names.Input, Partition: 2}).FirstErr())
			s.Produce(stack.To(2, event{"action": "cancel", "id": paid, "key": paid}.Record()))
			s.Eventually(func() error { return spoil(s) })
			s.Configure("start_from: latest\ndestinations: {default: {}, slow: {}}")
			p = s.Processor("a")
			s.ExpectAll(during, 1, delivered)
			s.Expect("later", 1, delivered)
			s.Expect(paid, 0)
			s.Must(producer.EndTransaction(s.Context(), kgo.TryAbort))
			s.Expect(paid, 0, cancelled)
			if n := p.Metric("duebell_duplicates_suppressed_total"); n != 0 {
				t.Errorf("%v records were read again", n)
			}
		})
	}
}

func TestPositionOutsideTheLogIsReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose func(*stack.Stack)
		want string
	}{
		"deleted before it was read": {func(s *stack.Stack) {
			var upTo kadm.Offsets
			upTo.AddOffset(s.Names.Input, 0, 3, -1)
			deleted, err := s.Admin.DeleteRecords(s.Context(), upTo)
			s.Must(err)
			s.Must(deleted.Error())
		}, "offsets 1 to 2 were deleted before they were read"},
		"topic created again": {func(s *stack.Stack) {
			_, err := s.Admin.DeleteTopic(s.Context(), s.Names.Input)
			s.Must(err)
			s.Eventually(func() error { _, err := s.Admin.CreateTopic(s.Context(), 1, -1, nil, s.Names.Input); return err })
		}, "the topic was deleted and created again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "partitions: 1")
			p := s.Processor("a")
			s.Send(event{"id": "read"})
			s.Expect("read", 1, delivered)
			p.Stop()
			s.Send(event{"id": "lost"}, event{"id": "also-lost"})
			c.lose(s)

			p = s.Processor("a")
			p.WaitLog(s.Names.Input + " partition 0: " + c.want)
			if _, stderr, code := s.Run(`{"id": "afterwards"}`, "duebell", "send", "--config", p.Config, "-"); code != 0 {
				t.Fatal(stderr)
			}
			s.Expect("afterwards", 1, delivered)
			s.Expect("lost", 0)
			if n := p.Metric("duebell_input_gaps_total"); n != 1 {
				t.Errorf("counted %v gaps, want 1", n)
			}
		})
	}
}
