package topics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/test/broker"
)

const (
	input     = "reminders"
	changelog = "reminders_changelog"
	inbox     = "reminders_inbox"
	day       = 24 * time.Hour
)

// world is an empty broker, and a plan that a test may change.
type world struct {
	*testing.T
	fake *kfake.Cluster
	plan topics.Plan
}

func newWorld(t *testing.T, opts ...kfake.Opt) *world {
	t.Parallel()
	return &world{T: t, fake: broker.Embedded(t, opts...).Fake, plan: topics.Plan{
		Names: topics.Names{Input: input, Name: input}, Partitions: 3, Create: true,
		Tiers: delay.Tiers{30 * time.Second}, MaxEventBytes: 256 << 10,
	}}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// refused checks that there is an error, and that it says each of these things.
func (w *world) refused(err error, says ...string) {
	w.Helper()
	for _, text := range says {
		if err == nil || !strings.Contains(err.Error(), text) {
			w.Fatalf("the error is %v, want one that says %q", err, text)
		}
	}
}

// connect returns a client that has cached nothing, as that of a program just started.
func (w *world) connect() *kgo.Client {
	client, err := stream.Cluster{Brokers: w.fake.ListenAddrs()}.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) ensure() (topics.Layout, error) {
	return topics.Ensure(w.Context(), w.connect(), w.plan)
}

func (w *world) mustEnsure() topics.Layout {
	w.Helper()
	layout, err := w.ensure()
	w.must(err)
	return layout
}

func (w *world) ensureError() error {
	_, err := w.ensure()
	return err
}

// create makes a topic with settings of the form name=value.
func (w *world) create(name string, partitions int32, settings ...string) {
	w.Helper()
	configs := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = value
	}
	w.must(w.fake.CreateTopic(name, partitions, configs))
}

func (w *world) exists(name string) bool { return w.fake.TopicInfo(name) != nil }

func (w *world) partitions(name string) int { return len(w.fake.PartitionInfos(name)) }

func (w *world) growInput(partitions int) {
	w.Helper()
	grown, err := kadm.NewClient(w.connect()).UpdatePartitions(w.Context(), partitions, input)
	w.must(err)
	w.must(grown.Error())
}

// ownSettings returns those that were set on the topic itself.
func (w *world) ownSettings(name string) map[string]string {
	w.Helper()
	configs, err := kadm.NewClient(w.connect()).DescribeTopicConfigs(w.Context(), name)
	w.must(err)
	settings := map[string]string{}
	for _, c := range configs[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			settings[c.Key] = c.MaybeValue()
		}
	}
	return settings
}

func (w *world) produce(records ...*kgo.Record) {
	w.Helper()
	w.must(w.connect().ProduceSync(w.Context(), records...).FirstErr())
}

func (w *world) end(topic string, partition int32) int64 {
	return w.fake.PartitionInfo(topic, partition).HighWatermark
}

// fail answers every request of one kind about a topic with an error.
func (w *world) fail(key kmsg.Key, topic string, err *kerr.Error) {
	fault := kfake.Fault{Keys: []kmsg.Key{key}, Topic: topic, Err: err, Count: -1}
	if key == kmsg.DescribeConfigs {
		fault.Topic, fault.Resource = "", topic
	}
	w.fake.Fault(fault)
}

// onCreate lets answer speak for the broker about a topic to create, or about a trial of
// that. If it returns nil, the broker goes on.
func (w *world) onCreate(answer func(asked kmsg.CreateTopicsRequestTopic, trial bool) *kmsg.CreateTopicsResponseTopic) {
	w.fake.ControlKey(int16(kmsg.CreateTopics), func(r kmsg.Request) (kmsg.Response, error, bool) {
		w.fake.KeepControl()
		req := r.(*kmsg.CreateTopicsRequest)
		topic := answer(req.Topics[0], req.ValidateOnly)
		if topic == nil {
			return nil, nil, false
		}
		topic.Topic = req.Topics[0].Topic
		resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
		resp.Topics = append(resp.Topics, *topic)
		return resp, nil, true
	})
}

func refusal(err *kerr.Error, reason string) *kmsg.CreateTopicsResponseTopic {
	return &kmsg.CreateTopicsResponseTopic{ErrorCode: err.Code, ErrorMessage: &reason}
}
