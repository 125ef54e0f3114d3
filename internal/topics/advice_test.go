package topics_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/topics"
)

// describedWith returns a topic for which the broker shows these settings and no others.
func (w *world) describedWith(settings string) topics.Topic {
	w.Helper()
	w.create(input, 1)
	w.fake.ControlKey(int16(kmsg.DescribeConfigs), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resource := kmsg.DescribeConfigsResponseResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: input}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			resource.Configs = append(resource.Configs, kmsg.DescribeConfigsResponseResourceConfig{Name: name, Value: &value})
		}
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = append(resp.Resources, resource)
		return resp, nil, true
	})
	topic, err := topics.Describe(w.Context(), kadm.NewClient(w.connect()), input)
	w.must(err)
	return topic
}

func TestSettingThatIsOmittedOrIsNoNumberReadsAsKafkasDefault(t *testing.T) {
	got := newWorld(t).describedWith("retention.ms=none max.message.bytes=")
	want := topics.Topic{ID: got.ID, Partitions: 1, MaxMessageBytes: 1 << 20, CleanupPolicy: "delete", Retention: 7 * day, DeleteRetention: day, MaxCompactionLag: delay.Longest}
	if got != want {
		t.Errorf("the topic is %+v, want %+v", got, want)
	}
}

func TestHugeSettingsDoNotOverflow(t *testing.T) {
	got := newWorld(t).describedWith("retention.ms=9223372036854775807 max.message.bytes=4294967295")
	if got.Retention < 365*day || got.MaxMessageBytes < 1<<30 {
		t.Errorf("the topic is %+v", got)
	}
}

func TestCompactedInputIsARiskUnlessItsLagCoversThreeDays(t *testing.T) {
	for settings, want := range map[string]bool{
		"cleanup.policy=delete":                                  false,
		"cleanup.policy=compact":                                 true,
		"cleanup.policy=delete,compact":                          true,
		"cleanup.policy=compact min.compaction.lag.ms=259199999": true,
		"cleanup.policy=compact min.compaction.lag.ms=259200000": false,
	} {
		t.Run(settings, func(t *testing.T) {
			risk, found := newWorld(t).describedWith(settings).CompactionRisk(input)
			if found != want || found && !strings.Contains(risk.Fix, "at least 259200000") {
				t.Errorf("the risk is %t: %s", found, risk)
			}
		})
	}
}

func TestTopicWithoutAnIDIsARisk(t *testing.T) {
	for id, want := range map[[16]byte]bool{{}: true, {15: 1}: false} {
		if _, found := (topics.Topic{ID: id}).IdentityRisk(input); found != want {
			t.Errorf("with id %x the risk is %t", id, found)
		}
	}
}

func TestChangelogThatKeepsWhatIsErasedOrLosesItsEndIsARisk(t *testing.T) {
	const tombstones, tiered, unclean = "keeps tombstones for ever", "is in tiered storage", "allows unclean leader elections"
	for settings, want := range map[string][]string{
		"delete.retention.ms=0 remote.storage.enable=false unclean.leader.election.enable=false": nil,

		"delete.retention.ms=-1":                                     {tombstones},
		"delete.retention.ms=-1 unclean.leader.election.enable=true": {tombstones, unclean},
		"remote.storage.enable=true":                                 {tiered},
		"redpanda.remote.write=true remote.storage.enable=false":     {tiered},
		"redpanda.remote.write=true redpanda.storage.mode=unset":     {tiered},
		"redpanda.storage.mode=tiered redpanda.remote.write=false":   {tiered},
		"redpanda.storage.mode=local redpanda.remote.write=true":     nil,
	} {
		t.Run(settings, func(t *testing.T) {
			risks := newWorld(t).describedWith(settings).ChangelogRisks(changelog)
			if len(risks) != len(want) {
				t.Fatalf("the risks are %q, want %q", risks, want)
			}
			for i, risk := range risks {
				if !strings.HasPrefix(risk.Text, changelog+" "+want[i]) || risk.Fix == "" {
					t.Errorf("risk %d is %q, want %q and a fix", i, risk, want[i])
				}
			}
		})
	}
}
