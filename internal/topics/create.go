package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/duebell/duebell/internal/contract"
)

// SoundReplicas survive the loss of one broker, and still take writes.
const SoundReplicas = 3

// essential are the settings without which a topic could not be used at all.
var essential = []string{"cleanup.policy", "max.message.bytes"}

func keptFor(d time.Duration) map[string]string {
	return map[string]string{"cleanup.policy": "delete", "retention.ms": strconv.FormatInt(d.Milliseconds(), 10)}
}

// changelogSettings keep segments small and compaction regular, which bounds a
// restore and how long an erased payload stays on the broker. Redpanda keeps
// tombstones for ever unless it is told otherwise.
func changelogSettings() map[string]string {
	day := strconv.FormatInt((24 * time.Hour).Milliseconds(), 10)
	return map[string]string{
		"cleanup.policy":        "compact",
		"retention.ms":          "-1",
		"segment.bytes":         strconv.Itoa(64 << 20),
		"max.compaction.lag.ms": day,
		"delete.retention.ms":   day,
	}
}

// largestRow is an event, a payload that differs from it, headers twice over,
// and room for the rest.
func (p Plan) largestRow() int { return 2*p.MaxEventBytes + 16*contract.MaxHeaderBytes }

func (p Plan) withRoomForRows(settings map[string]string) map[string]string {
	if need := p.largestRow(); need > brokerMessageBytes {
		settings["max.message.bytes"] = strconv.Itoa(need)
	}
	return settings
}

// create makes a topic. A managed broker may refuse some settings, so it gives up
// those that it can do without, and warns of each.
func (e *ensurer) create(ctx context.Context, name string, partitions int32, settings map[string]string) error {
	replicas, err := e.replicas(ctx, name)
	if err != nil {
		return err
	}
	configs := make(map[string]*string, len(settings))
	for k, v := range settings {
		configs[k] = &v
	}
	for {
		created, err := e.admin.CreateTopic(ctx, partitions, replicas, configs, name)
		refusedSetting := errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.PolicyViolation)
		spare := dispensable(configs, created.ErrMessage)
		switch {
		case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
			return nil
		case denied(err):
			return fmt.Errorf("cannot create topic %s; grant Create on it, or create it yourself: %w", name, err)
		case errors.Is(err, kerr.InvalidReplicationFactor) && e.plan.Replication > 0:
			return fmt.Errorf("cannot create topic %s with %d replicas; change kafka.replication: %w", name, replicas, withReason(err, created))
		case errors.Is(err, kerr.InvalidReplicationFactor) && replicas > 0:
			e.warn("%s has the broker's default replication, since it refused %d replicas: %v", name, replicas, withReason(err, created))
			replicas = brokerDefault
		case refusedSetting && len(spare) > 0:
			e.warn("%s is created without %s, since the broker said: %v", name, strings.Join(spare, ", "), withReason(err, created))
			maps.DeleteFunc(configs, func(key string, _ *string) bool { return slices.Contains(spare, key) })
		default:
			return fmt.Errorf("creating topic %s: %w", name, withReason(err, created))
		}
	}
}

// dispensable returns the settings to give up after a refusal: those that its reason
// names, else all but the essential ones.
func dispensable(configs map[string]*string, reason string) []string {
	words := strings.FieldsFunc(reason, func(r rune) bool { return r != '.' && (r < 'a' || r > 'z') })
	var all, named []string
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		if slices.Contains(essential, key) {
			continue
		}
		all = append(all, key)
		if slices.Contains(words, key) || slices.Contains(words, key+".") {
			named = append(named, key)
		}
	}
	if len(named) > 0 {
		return named
	}
	return all
}

// withReason adds the broker's own words to its error code.
func withReason(err error, answer kadm.CreateTopicResponse) error {
	if answer.ErrMessage == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, answer.ErrMessage)
}

// brokerDefault, as a replication factor, leaves the choice to the broker.
const brokerDefault = -1

// replicas is kafka.replication, or else as many as are sound and possible, and no
// fewer than the broker would give. A broker's own default is often one.
func (e *ensurer) replicas(ctx context.Context, name string) (int16, error) {
	if e.plan.Replication > 0 {
		return e.plan.Replication, nil
	}
	brokers, err := e.admin.ListBrokers(ctx)
	if err != nil {
		return 0, fmt.Errorf("counting the brokers: %w", err)
	}
	// A trial shows the default without any right on the cluster. If it fails, so
	// does the real thing, and says why.
	trial, _ := e.admin.ValidateCreateTopics(ctx, 1, brokerDefault, nil, name)
	if errors.Is(trial[name].Err, kerr.InvalidReplicationFactor) {
		return brokerDefault, nil // brokers are down; a thinner topic would stay thin
	}
	return max(int16(min(len(brokers), SoundReplicas)), trial[name].ReplicationFactor), nil
}
