package e2e

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestLedgerOutlivesKillAndALostDisk(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "kafka: {session_timeout: 3s}")
	p := s.Processor("a")
	events := stack.Events("r", 300, nil)
	s.Send(events...)
	s.ExpectAll(events, 1, delivered)
	s.Send(event{"id": "scheduled", "not_before": stack.In(4 * time.Second)})
	s.WaitConsumed()
	p.Kill()
	p.Wipe()

	s.Send(events...)
	p = s.Processor("a")
	s.Expect("scheduled", 1, delivered)
	s.Until("every repeat was dropped", func() bool { return p.Metric("duebell_duplicates_suppressed_total") == 300 })
}

// writeInTransaction leaves a transaction with one changelog record open.
func writeInTransaction(s *stack.Stack, r delivery.Record) *kgo.Client {
	s.T.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Broker.Addrs...), kgo.TransactionalID(rand.Text()),
		kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.Must(err)
	s.T.Cleanup(client.Close)
	s.Must(client.BeginTransaction())
	row := &kgo.Record{Topic: s.Names.Changelog(), Key: statestore.Key(statestore.KindRecord, r.ID), Value: r.Append(nil)}
	s.Must(client.ProduceSync(s.Context(), row).FirstErr())
	return client
}

func TestRestoreWaitsForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	finished := func(id string, seq uint64) delivery.Record {
		return delivery.Record{ID: id, Key: id, Seq: seq, Destination: "default", State: delivery.Delivered, Reason: delivery.Accepted, Changed: contract.At(time.Now())}
	}
	open := writeInTransaction(s, finished("aborted", 100))
	s.Must(writeInTransaction(s, finished("behind", 101)).EndTransaction(s.Context(), kgo.TryCommit))
	s.Send(event{"id": "behind"}, event{"id": "aborted"})

	p := s.Start("processor", "a")
	p.NotReady("waiting for an open transaction")
	if n := s.Receiver.Total(); n != 0 {
		t.Fatalf("%d calls were made during the restore", n)
	}
	s.Must(open.EndTransaction(s.Context(), kgo.TryAbort))
	s.Expect("aborted", 1, delivered)
	s.Expect("behind", 0)
}

func TestRestoreFinishesHoweverTheLogEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*stack.Stack){
		"commit marker": func(*stack.Stack) {},
		"aborted batch": func(s *stack.Stack) {
			s.Must(writeInTransaction(s, delivery.Record{ID: "done"}).EndTransaction(s.Context(), kgo.TryAbort))
		},
		"compacted gap": func(s *stack.Stack) { s.Broker.Fake.Compact() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := broker.Embedded
			if name != "compacted gap" {
				b = func(t testing.TB, _ ...kfake.Opt) *broker.Broker { return broker.For(t) }
			}
			s := stack.On(t, b(t), "partitions: 1")
			p := s.Processor("a") // on an empty log
			s.Send(event{"id": "done"})
			s.Expect("done", 1, delivered)
			p.Stop()
			end(s)
			for _, disk := range []string{"a", "empty"} {
				p = s.Processor(disk)
				s.Send(event{"id": "done"}, event{"id": disk})
				s.Expect(disk, 1, delivered)
				p.Stop()
				end(s)
			}
		})
	}
}

// storedReminders returns the reminders in a state directory that is not in use.
// It fails if the store has to be rebuilt.
func storedReminders(s *stack.Stack, stateDir string, shards int32) map[string]delivery.Record {
	s.T.Helper()
	var warnings strings.Builder
	log := slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	store, err := statestore.Open(stateDir, statestore.Options{Log: log})
	s.Must(err)
	onDisk := map[string]delivery.Record{}
	for number := range shards {
		shard, err := store.Shard(number)
		s.Must(err)
		for _, g := range shard.Groups() {
			s.Must(shard.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
				r, err := shard.Record(l.ID)
				if err == nil && r.State != delivery.CancelledAhead {
					onDisk[l.ID] = *r
				}
				return err
			}))
		}
	}
	if s.Must(store.Close()); warnings.Len() > 0 {
		s.T.Fatal(&warnings)
	}
	return onDisk
}

// expectStoreEqualsChangelog compares a stopped processor's disk with the log.
func expectStoreEqualsChangelog(s *stack.Stack, stateDir string, shards int32) {
	s.T.Helper()
	onDisk := storedReminders(s, stateDir, shards)
	s.Eventually(func() error {
		if logged := s.Ledger(); !reflect.DeepEqual(onDisk, logged) {
			return fmt.Errorf("the store has %+v\nand the changelog %+v", onDisk, logged)
		}
		return nil
	})
}

func TestKillAroundACommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		committed, diskLost bool
		want                string
	}{
		"just before":                     {false, false, delivered},
		"just before, with the disk lost": {false, true, ranOut},
		"just after, with the disk lost":  {true, true, delivered},
		"just after":                      {true, false, delivered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.On(t, broker.Embedded(t), "kafka: {session_timeout: 3s}\ndestination_defaults: {timeout: 3s}")
			p := s.Processor("a")
			s.Send(event{"id": "earlier"})
			s.Expect("earlier", 1, delivered)

			// The process dies while the broker holds the commit of the call's result.
			fake := s.Broker.Fake
			fake.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
				if s.Receiver.Count("cut") == 0 {
					return nil, nil, false
				}
				fake.DropControl()
				if err := syscall.Kill(p.Pid(), syscall.SIGKILL); err != nil {
					t.Error(err)
				}
				if c.committed {
					return nil, nil, false
				}
				return nil, net.ErrClosed, true
			})
			s.Send(event{"id": "cut"})
			p.Wait()
			if c.diskLost {
				p.Wipe()
			}

			p = s.Processor("a")
			s.Expect("cut", 1, c.want)
			p.Stop()
			expectStoreEqualsChangelog(s, p.StateDir, 3)
		})
	}
}

func TestRefusedWriteStopsTheOffsetAndRecovers(t *testing.T) {
	t.Parallel()
	refuse := func(s *stack.Stack, topic string, err *kerr.Error) *kfake.FaultHandle {
		return s.Broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: err, Count: -1})
	}
	t.Run("error topic", func(t *testing.T) {
		t.Parallel()
		s := stack.On(t, broker.Embedded(t), "partitions: 1")
		p := s.Processor("a")
		fault := refuse(s, s.Names.Error(), kerr.TopicAuthorizationFailed)
		s.Send(event{"id": "bad", "nonsense": 1}, event{"id": "good"})
		p.NotReady(s.Names.Error())
		s.Must(fault.Wait(s.Context(), 3))
		if progress, err := stream.Committed(s.Context(), s.Client, s.Group(), s.Names.Input); err != nil || progress.Offsets[0] != 0 {
			t.Errorf("the group is at %v: %v", progress.Offsets, err)
		}
		fault.Remove()
		s.Expect("bad", 0, "rejected contract_violation")
		s.Expect("good", 1, delivered)
		p.Ready()
	})
	t.Run("retry topic", func(t *testing.T) {
		t.Parallel()
		s := stack.On(t, broker.Embedded(t), "kafka: {session_timeout: 3s}\nretry: {initial: 1s}")
		s.Receiver.Script("again", receiver.Status(503), receiver.OK())
		p := s.Processor("a")
		s.Router()
		tier := s.Names.Retry(time.Second)
		fault := refuse(s, tier, kerr.NotEnoughReplicas)
		s.Send(event{"id": "again"})
		p.NotReady(tier)
		fault.Remove()
		// The 503 was kept through the failed commit, so it is no unknown outcome.
		s.Expect("again", 2, delivered)
		p.Ready()
	})
}
