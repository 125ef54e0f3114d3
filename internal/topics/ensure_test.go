package topics_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/topics"
)

func TestOutcomesAreNamedAfterTheInputAndTheRestAfterTheDeployment(t *testing.T) {
	plan := topics.Plan{Names: topics.Names{Input: "orders", Name: "billing"}, Tiers: delay.Tiers{90 * time.Second, 5 * time.Minute}}
	want := []string{"orders", "billing_changelog", "billing_inbox", "billing_retry-5m", "billing_retry-90s", "orders_error"}
	if got := plan.All(); !slices.Equal(got, want) {
		t.Errorf("the topics are %q, want %q", got, want)
	}
	plan.WithSuccess = true
	if got := plan.All(); !slices.Equal(got, append(want, "orders_success")) {
		t.Errorf("with success_topic they are %q", got)
	}
}

func TestFirstStartCreatesEveryTopicWithItsRetention(t *testing.T) {
	w := newWorld(t)
	w.plan.WithSuccess, w.plan.Tiers = true, delay.Tiers{30 * time.Second, 5 * day}
	layout := w.mustEnsure()

	keptFor := func(d time.Duration) map[string]string {
		return map[string]string{"cleanup.policy": "delete", "retention.ms": fmt.Sprint(d.Milliseconds())}
	}
	want := map[string]map[string]string{
		input:                  keptFor(7 * day),
		inbox:                  keptFor(7 * day),
		"reminders_success":    keptFor(7 * day),
		"reminders_error":      keptFor(90 * day),
		"reminders_retry-30s":  keptFor(7 * day),
		"reminders_retry-120h": keptFor(10 * day), // a ticket must outlast its tier
		changelog: {
			"cleanup.policy": "compact", "retention.ms": "-1", "segment.bytes": "67108864",
			"max.compaction.lag.ms": "86400000", "delete.retention.ms": "86400000",
		},
	}
	if layout.Shards != 3 || len(layout.Topics) != len(want) || len(layout.Warnings) > 0 {
		t.Errorf("the layout is %+v", layout)
	}
	for name, settings := range want {
		if got := w.ownSettings(name); !maps.Equal(got, settings) {
			t.Errorf("%s has %v, want %v", name, got, settings)
		}
		if got := layout.Topics[name]; got.Partitions != 3 || got.ID != w.fake.TopicInfo(name).TopicID {
			t.Errorf("%s is described as %+v", name, got)
		}
	}
}

func TestExistingInputSetsTheShardCountAndKeepsItsSettings(t *testing.T) {
	w := newWorld(t)
	w.create(input, 5, "retention.ms=1000")
	if shards := w.mustEnsure().Shards; shards != 5 || w.partitions(changelog) != 5 || w.partitions(inbox) != 5 {
		t.Errorf("there are %d shards, with %d partitions of changelog and %d of inbox", shards, w.partitions(changelog), w.partitions(inbox))
	}
	if got := w.ownSettings(input); !maps.Equal(got, map[string]string{"retention.ms": "1000"}) {
		t.Errorf("the input has %v", got)
	}
}

func TestWithoutCreateTopicsAMissingTopicIsNamedAndNotMade(t *testing.T) {
	w := newWorld(t)
	w.plan.Create = false
	w.create(input, 5)
	w.refused(w.ensureError(), changelog+" does not exist", "5 partitions and cleanup.policy=compact", "create_topics: true")
	if w.exists(changelog) {
		t.Error("the changelog was created")
	}
}

func TestTopicThatWouldLoseOrRefuseRecordsStopsTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		topic      string
		partitions int32
		settings   string
		says       string
	}{
		"changelog that deletes":     {changelog, 3, "cleanup.policy=delete", "set it to compact"},
		"changelog that does both":   {changelog, 3, "cleanup.policy=compact,delete", "set it to compact"},
		"compacted inbox":            {inbox, 3, "cleanup.policy=compact", "set it to delete"},
		"compacted outcomes":         {"reminders_error", 3, "cleanup.policy=compact,delete", "set it to delete"},
		"narrow changelog":           {changelog, 2, "cleanup.policy=compact", "has 2 partitions, but this deployment has 3 shards"},
		"narrow inbox":               {inbox, 2, "", "has 2 partitions, but this deployment has 3 shards"},
		"inbox with small records":   {inbox, 3, "max.message.bytes=300000", "too small for max_event_bytes"},
		"changelog of small records": {changelog, 3, "cleanup.policy=compact max.message.bytes=300000", "too small for max_event_bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.create(c.topic, c.partitions, strings.Fields(c.settings)...)
			w.refused(w.ensureError(), c.topic+" has", c.says)
		})
	}
}

func TestLargeEventsGetRoomWhereTheyAreStored(t *testing.T) {
	w := newWorld(t)
	w.plan.MaxEventBytes = 2 << 20
	w.create("reminders_error", 1, "max.message.bytes=2000000000")
	layout := w.mustEnsure()
	// A row may hold an event and a payload that differs from it.
	for _, name := range []string{changelog, inbox} {
		if room := int(layout.MaxBytes(name)); room <= 2*w.plan.MaxEventBytes {
			t.Errorf("%s takes batches of %d bytes", name, room)
		}
	}
	if huge, unknown := layout.MaxBytes("reminders_error"), layout.MaxBytes("another"); huge != 16<<20 || unknown != 1<<20 {
		t.Errorf("batches may have %d bytes under a huge limit, and %d under an unknown one", huge, unknown)
	}
}

func TestSettingsThatTheBrokerRefusesAreGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		code            *kerr.Error
		refused, reason string
		givenUp         string // empty if the start fails
	}{
		"by name":             {kerr.InvalidConfig, "segment.bytes", "You cannot set segment.bytes.", "segment.bytes"},
		"not by part of one":  {kerr.PolicyViolation, "delete.retention.ms", "'delete.retention.ms' is fixed", "delete.retention.ms"},
		"unexplained":         {kerr.PolicyViolation, "segment.bytes", "Not on this plan", "delete.retention.ms, max.compaction.lag.ms, retention.ms, segment.bytes"},
		"never the policy":    {kerr.InvalidConfig, "cleanup.policy", "No cleanup.policy here", ""},
		"never the room":      {kerr.InvalidConfig, "max.message.bytes", "Lower max.message.bytes", ""},
		"not for other codes": {kerr.InvalidRequest, "segment.bytes", "You cannot set segment.bytes.", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan.MaxEventBytes = 2 << 20
			w.onCreate(func(asked kmsg.CreateTopicsRequestTopic, _ bool) *kmsg.CreateTopicsResponseTopic {
				for _, setting := range asked.Configs {
					if asked.Topic == changelog && setting.Name == c.refused {
						return refusal(c.code, c.reason)
					}
				}
				return nil
			})
			if c.givenUp == "" {
				w.refused(w.ensureError(), "creating topic "+changelog, c.reason)
				return
			}
			warnings := w.mustEnsure().Warnings
			if len(warnings) != 1 || !strings.Contains(warnings[0], "without "+c.givenUp+", since") || !strings.Contains(warnings[0], c.reason) {
				t.Errorf("the warnings are %q", warnings)
			}
			kept := w.ownSettings(changelog)
			for _, key := range []string{"cleanup.policy", "max.message.bytes", "retention.ms", "segment.bytes", "max.compaction.lag.ms", "delete.retention.ms"} {
				if (kept[key] == "") != slices.Contains(strings.Split(c.givenUp, ", "), key) {
					t.Errorf("the changelog has %s=%q", key, kept[key])
				}
			}
		})
	}
}

func TestReplicasAreAsManyAsAreSoundAndPossible(t *testing.T) {
	const leftToTheBroker = -1
	for name, c := range map[string]struct {
		brokers                       int
		brokersDefault, setting, want int16
	}{
		"two brokers":      {brokers: 2, brokersDefault: 1, want: 2},
		"five brokers":     {brokers: 5, brokersDefault: 1, want: 3},
		"a higher default": {brokers: 5, brokersDefault: 4, want: 4},
		"the setting":      {brokers: 5, brokersDefault: 4, setting: 2, want: 2},
		"brokers are down": {brokers: 2, brokersDefault: 3, want: leftToTheBroker},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, kfake.NumBrokers(c.brokers))
			w.plan.Replication = c.setting
			asked := make(chan int16, 100)
			w.onCreate(func(topic kmsg.CreateTopicsRequestTopic, trial bool) *kmsg.CreateTopicsResponseTopic {
				switch {
				case !trial:
					asked <- topic.ReplicationFactor
					return nil
				case int(c.brokersDefault) > c.brokers:
					return refusal(kerr.InvalidReplicationFactor, "too few brokers")
				}
				return &kmsg.CreateTopicsResponseTopic{ReplicationFactor: c.brokersDefault}
			})
			for range w.mustEnsure().Topics {
				if got := <-asked; got != c.want {
					t.Errorf("it asked for %d replicas, want %d", got, c.want)
				}
			}
		})
	}
}

func TestRefusedReplicasAreGivenUpUnlessTheSettingAskedForThem(t *testing.T) {
	w := newWorld(t)
	w.onCreate(func(topic kmsg.CreateTopicsRequestTopic, _ bool) *kmsg.CreateTopicsResponseTopic {
		if topic.Topic == input && topic.ReplicationFactor > 0 {
			return refusal(kerr.InvalidReplicationFactor, "replication is managed")
		}
		return nil
	})
	w.plan.Replication = 1
	w.refused(w.ensureError(), "change kafka.replication", "replication is managed")

	w.plan.Replication = 0
	if warnings := w.mustEnsure().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], input+" has the broker's default replication") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestMissingPermissionIsNamed(t *testing.T) {
	for key, says := range map[kmsg.Key]string{
		kmsg.Metadata:        "grant Describe on it",
		kmsg.DescribeConfigs: "grant DescribeConfigs on it",
		kmsg.CreateTopics:    "grant Create on it",
		kmsg.ListOffsets:     "grant Read on it",
		kmsg.Produce:         "with Write on it",
	} {
		t.Run(key.Name(), func(t *testing.T) {
			w := newWorld(t)
			w.fail(key, changelog, kerr.TopicAuthorizationFailed)
			w.refused(w.ensureError(), changelog, says)
		})
	}
}

func TestStartWaitsForANewTopicToReachEveryBroker(t *testing.T) {
	w := newWorld(t)
	lag := w.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Resource: inbox, Err: kerr.UnknownTopicOrPartition, Count: 2})
	creations := w.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Topic: inbox, Observe: true, Count: -1})
	w.plan.Replication = 1 // so that there is no trial to count
	if layout := w.mustEnsure(); layout.Topics[inbox].Partitions != 3 || lag.Hits() != 2 || creations.Hits() != 1 {
		t.Errorf("after %d late answers and %d creations, the inbox is %+v", lag.Hits(), creations.Hits(), layout.Topics[inbox])
	}
}

func TestChangelogGrowsWithTheInputAndTheShardCountDoesNot(t *testing.T) {
	w := newWorld(t)
	w.mustEnsure()
	w.growInput(5)
	grow := func(partition int32) error { return topics.GrowChangelog(t.Context(), w.connect(), w.plan, partition) }

	w.plan.Create = false
	w.must(grow(2))
	w.refused(grow(3), "reminders has grown to 5 partitions; give reminders_changelog as many", "create_topics is false")
	if n := w.partitions(changelog); n != 3 {
		t.Fatalf("without create_topics the changelog grew to %d", n)
	}

	w.plan.Create = true
	w.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreatePartitions}, Err: kerr.TopicAuthorizationFailed})
	w.refused(grow(3), "grant Alter on it")
	// This is the answer when another processor was first.
	w.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreatePartitions}, Err: kerr.InvalidPartitions})
	w.must(grow(3))
	w.must(grow(3))

	w.plan.WithSuccess = true
	if shards := w.mustEnsure().Shards; shards != 3 || w.partitions(changelog) != 5 || w.partitions("reminders_success") != 3 {
		t.Errorf("there are %d shards; the changelog has %d partitions and a new topic %d", shards, w.partitions(changelog), w.partitions("reminders_success"))
	}
}

func TestInputThatIsRecreatedNarrowerIsRefused(t *testing.T) {
	w := newWorld(t)
	w.mustEnsure()
	w.must(w.fake.DeleteTopic(input))
	w.create(input, 2)
	w.refused(w.ensureError(), "reminders has 2 partitions, but this deployment has 3 shards")
}
