package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// changelogHas reads the changelog as the broker has it now, aborted records too.
func changelogHas(s *stack.Stack, m stack.Marker) (found bool) {
	bounds, err := stream.LogBounds(s.Context(), s.Client, s.Names.Changelog())
	s.Must(err)
	for partition, b := range bounds {
		s.Must(stream.Scan(s.Context(), s.Client, stream.Range{Topic: s.Names.Changelog(), Partition: partition, From: b.Start, To: b.End, Uncommitted: true},
			func(records []*kgo.Record, _ int64) error {
				found = found || slices.ContainsFunc(records, func(r *kgo.Record) bool { return m.In(r.Value) })
				return nil
			}))
	}
	return found
}

func TestAnErasedKeyLeavesEveryDiskAndTheChangelog(t *testing.T) {
	t.Parallel()
	b := broker.For(t)
	if b.Fake != nil {
		b = broker.Embedded(t) // it is told to compact, which must not reach other tests' topics
	}
	s := stack.On(t, b, "partitions: 2\non_duplicate: answer\nretry: {initial: 1h, max: 1h}\ndestination_defaults: {record: {to: body.to}}")
	s.CreateTopics()
	s.AlterTopic(s.Names.Changelog(), "min.compaction.lag.ms", "0")
	first := s.Processor("a")
	payload, reply, kept := stack.NewMarker(), stack.NewMarker(), stack.NewMarker()
	states := map[string]delivery.State{"200": delivery.Delivered, "400": delivery.DeadLettered, "503": delivery.Retryable, "504": delivery.Review, "later": delivery.Scheduled}
	events := []event{{"id": "other", "payload": kept, "not_before": stack.In(time.Hour)}}
	for id := range states {
		e, status := event{"id": id, "key": "acct", "payload": map[string]any{"phone": payload}}, 0
		if _, err := fmt.Sscan(id, &status); err != nil {
			e["not_before"] = stack.In(time.Hour)
		}
		s.Receiver.Script(id, receiver.JSON(status, fmt.Sprintf(`{"to":%q}`, reply)))
		events = append(events, e)
	}
	s.Send(events...)
	for id, state := range states {
		s.WaitState(id, state)
	}
	// Each has served every shard by the time that it stops, which puts the rows in files.
	first.Stop()
	second := s.Processor("b")
	second.Stop()
	for _, p := range []*stack.Process{first, second} {
		assert.True(t, s.OnDisk(p.StateDir, payload) && s.OnDisk(p.StateDir, reply), "before, on %s", p.Name)
	}
	assert.True(t, changelogHas(s, payload) && changelogHas(s, reply), "before, in the changelog")
	s.AlterTopic(s.Names.Changelog(), "max.compaction.lag.ms", "5000")
	fleet := []*stack.Process{s.Processor("a"), s.Processor("b")}
	s.WaitMembers(2)

	o := operatorOf(s, fleet[0])
	o.sees(exitOK, "erase --key acct", "Would erase 5 of 5", "For 3: it is unfinished", "For 1: its call may have taken effect", s.Names.Error())
	op := answerTo[query.Operation](o, exitOK, "erase --key acct --yes")
	require.Equal(t, "5 of 5 erased", op.Summary)
	assert.WithinDuration(t, time.Now(), *op.Copies[1].Until, 15*time.Second, op.Copies[1].Topic)
	for _, p := range fleet {
		s.Until("they had left the disk of "+p.Name, func() bool { return !s.OnDisk(p.StateDir, payload) && !s.OnDisk(p.StateDir, reply) })
		assert.True(t, s.OnDisk(p.StateDir, kept))
	}
	if s.Broker.Fake != nil {
		s.Broker.Fake.Compact()
	}
	s.Until("they had left the changelog", func() bool {
		time.Sleep(time.Second / 4)
		return !changelogHas(s, payload) && !changelogHas(s, reply)
	})
	assert.True(t, changelogHas(s, kept))

	s.Send(append(events, event{"id": "new", "key": "acct"})...)
	s.Expect("new", 1, delivered)
	assert.Equal(t, 4+1, s.Receiver.Total())
	assert.False(t, changelogHas(s, payload), "a repeat has brought it back")
}
