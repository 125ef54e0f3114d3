package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/duebell/duebell/internal/delay"
)

// Describe reads one topic's id, partition count and settings.
func Describe(ctx context.Context, admin *kadm.Client, name string) (Topic, error) {
	details, err := admin.ListTopics(ctx, name)
	err = cmp.Or(err, details.Error())
	if denied(err) {
		return Topic{}, fmt.Errorf("cannot see topic %s; grant Describe on it, which Read and Write imply: %w", name, err)
	}
	if err != nil {
		return Topic{}, fmt.Errorf("topic %s: %w", name, err)
	}
	configs, err := admin.DescribeTopicConfigs(ctx, name)
	config, notListed := configs.On(name, nil)
	err = cmp.Or(err, notListed, config.Err)
	if denied(err) {
		return Topic{}, fmt.Errorf("cannot read the settings of topic %s; grant DescribeConfigs on it: %w", name, err)
	}
	if err != nil {
		return Topic{}, fmt.Errorf("settings of topic %s: %w", name, err)
	}

	// The starting values are Kafka's defaults, for brokers that omit a setting.
	topic := Topic{
		ID:               details[name].ID,
		Partitions:       int32(len(details[name].Partitions)),
		MaxMessageBytes:  brokerMessageBytes,
		CleanupPolicy:    "delete",
		Retention:        defaultRetention,
		DeleteRetention:  24 * time.Hour,
		MaxCompactionLag: delay.Longest,
	}
	var storageMode string
	for _, c := range config.Configs {
		n, err := strconv.ParseInt(c.MaybeValue(), 10, 64)
		switch {
		case c.Key == "cleanup.policy":
			topic.CleanupPolicy = c.MaybeValue()
		case c.Key == "redpanda.remote.write" || c.Key == "remote.storage.enable":
			topic.Tiered = topic.Tiered || c.MaybeValue() == "true"
		case c.Key == "redpanda.storage.mode":
			storageMode = c.MaybeValue()
		case c.Key == "unclean.leader.election.enable":
			topic.UncleanElections = c.MaybeValue() == "true"
		case err != nil:
		case c.Key == "min.compaction.lag.ms":
			topic.MinCompactionLag = millis(n)
		case c.Key == "max.compaction.lag.ms":
			topic.MaxCompactionLag = millis(n)
		case c.Key == "max.message.bytes":
			topic.MaxMessageBytes = int32(min(n, math.MaxInt32))
		case c.Key == "retention.ms":
			topic.Retention = millis(n)
		case c.Key == "delete.retention.ms":
			topic.DeleteRetention = millis(n)
		}
	}
	// Where Redpanda has a storage mode, that overrides the older setting.
	if storageMode != "" && storageMode != "unset" {
		topic.Tiered = strings.HasPrefix(storageMode, "tiered")
	}
	return topic, nil
}

func millis(n int64) time.Duration {
	return time.Duration(min(n, delay.Longest.Milliseconds())) * time.Millisecond
}

func denied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}
