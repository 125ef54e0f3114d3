package stack

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/test/broker"
)

// Event is an event's fields. A time.Time among them is written as RFC 3339.
type Event map[string]any

// Record returns the event keyed as a well-behaved producer would: by its key,
// else its id. A cancel without a key has none.
func (e Event) Record() *kgo.Record {
	value, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	r := &kgo.Record{Value: value}
	switch {
	case e["key"] != nil:
		r.Key = fmt.Append(nil, e["key"])
	case e["action"] != "cancel":
		r.Key = fmt.Append(nil, e["id"])
	}
	return r
}

// Events makes n events with the ids prefix0, prefix1 and so on, and the given fields.
func Events(prefix string, n int, fields Event) []Event {
	events := make([]Event, n)
	for i := range events {
		events[i] = Event{"id": fmt.Sprint(prefix, i)}
		maps.Copy(events[i], fields)
	}
	return events
}

// In is a time from now.
func In(d time.Duration) time.Time { return time.Now().Add(d) }

// Send produces events, in order within a key.
func (s *Stack) Send(events ...Event) {
	s.T.Helper()
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = e.Record()
	}
	s.Produce(records...)
}

// Produce writes records, to the input topic unless they name another. They are
// placed by murmur2 unless they went through To.
func (s *Stack) Produce(records ...*kgo.Record) {
	s.T.Helper()
	for _, r := range records {
		if r.Topic == "" {
			r.Topic = s.Names.Input
		}
	}
	s.Must(s.Client.ProduceSync(s.Context(), records...).FirstErr())
}

// To pins a record to a partition.
func To(partition int32, r *kgo.Record) *kgo.Record {
	r.Partition = -1 - partition
	return r
}

func place(string) func(*kgo.Record, int) int {
	return func(r *kgo.Record, n int) int {
		switch {
		case r.Partition < 0:
			return int(-1 - r.Partition)
		case r.Key == nil:
			return 0
		}
		return int(stream.Home(r.Key, int32(n)))
	}
}

// CreateTopics does what a first start would, so that records can be produced
// before any program runs.
func (s *Stack) CreateTopics() topics.Layout {
	s.T.Helper()
	cfg, err := config.LoadWithoutSecrets(s.WriteConfig("topics"))
	s.Must(err)
	layout, err := topics.Ensure(s.Context(), s.Client, cfg.TopicPlan())
	s.Must(err)
	return layout
}

// SpendBursts creates the topics as if an earlier processor had used up every rate budget.
func (s *Stack) SpendBursts() *Stack {
	s.T.Helper()
	shards := s.CreateTopics().Shards
	cfg, err := config.LoadWithoutSecrets(s.WriteConfig("topics"))
	s.Must(err)
	empty := query.Reserves{"*": 0}
	for _, name := range cfg.Destinations.Names() {
		empty["d/"+name] = 0
	}
	for name := range cfg.Regions {
		empty["r/"+name] = 0
	}
	for shard := range shards {
		s.Produce(To(shard, &kgo.Record{Topic: s.Names.Changelog(), Key: statestore.Key(statestore.KindReserves, ""), Value: query.Encode(empty)}))
	}
	return s
}

// ProduceBatch writes records to the input as one batch, whatever they decompress to.
func (s *Stack) ProduceBatch(partition int32, codec kgo.CompressionCodec, records []*kgo.Record) {
	s.T.Helper()
	s.Must(broker.ProduceBatch(s.Context(), s.Client, s.Names.Input, partition, codec, records))
}
