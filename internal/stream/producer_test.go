package stream

import (
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/placement"
	"github.com/duebell/duebell/test/broker"
)

// assignee passes on the member id that it is assigned partitions under.
type assignee chan string

func (assignee) Joining(string) placement.Report                        { return placement.Report{} }
func (a assignee) Assigned(member string, _ []int32, _ *placement.Part) { a <- member }
func (assignee) Revoked([]int32)                                        {}
func (assignee) Lost([]int32)                                           {}
func (assignee) Excluded(error)                                         {}

func TestCommitFailsIfTheProducersEpochChangesInsideIt(t *testing.T) {
	const topic, name = "log", "group"
	cluster, log := Cluster{Brokers: broker.Embedded(t, kfake.SeedTopics(1, topic)).Addrs}, slog.New(slog.DiscardHandler)
	assigned := make(assignee, 4)
	group, err := Join(cluster, GroupOptions{Group: name, Topic: topic, SessionTimeout: time.Minute, Log: log}, assigned)
	if err != nil {
		t.Fatal(err)
	}
	defer group.Leave()
	member := <-assigned
	p := NewProducer(cluster, ProducerOptions{
		TransactionalID: "writer", Group: name, Topic: topic, Timeout: time.Minute, MaxBatchBytes: func(string) int32 { return 1 << 20 }, Log: log,
	})
	defer p.Close()
	commit := func(afterTheWrites func()) error {
		return p.Commit(t.Context(), Transaction{
			Records: []*kgo.Record{{Topic: topic, Value: []byte("row")}}, Offsets: map[int32]int64{0: 1}, Member: member,
			Generation: func() (int32, bool) {
				afterTheWrites()
				return group.Generation(member)
			},
		})
	}
	if err := commit(func() {}); err != nil {
		t.Fatal(err)
	}
	// The client aborts and goes on under a new epoch, as one that reloads its id does.
	err = commit(func() {
		if err := p.client.EndTransaction(t.Context(), kgo.TryAbort); err != nil {
			t.Error(err)
		}
		if err := p.client.BeginTransaction(); err != nil {
			t.Error(err)
		}
	})
	if err == nil {
		t.Error("a transaction whose records were aborted was reported as committed")
	}
}
