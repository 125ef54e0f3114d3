package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// Retention of the topics that Duebell creates.
const (
	defaultRetention = 7 * 24 * time.Hour
	errorRetention   = 90 * 24 * time.Hour
)

// Plan is the topics that a configuration needs.
type Plan struct {
	Names
	// Partitions is used only if the input topic has to be created.
	Partitions int32
	// Replication is for topics that are created. Zero is the default.
	Replication                   int16
	Create                        bool
	WithSuccess, WithDestinations bool
	Tiers                         delay.Tiers
	MaxEventBytes                 int
	// StartLatest and StartAt are start_from.
	StartLatest bool
	StartAt     time.Time

	// Level is the format level that a new ledger begins at.
	Level wire.Level
	// Earlier, if not empty, says what shows that this deployment has had a ledger.
	// A new one is then not begun, unless AcceptLoss is set.
	Earlier    string
	AcceptLoss bool
	// Restoring leaves the changelog without a pin, for a restore to fill.
	Restoring bool
}

// needsOldLedger reports whether to begin a new ledger would hide the loss of one.
func (p Plan) needsOldLedger() bool { return p.Earlier != "" && !p.AcceptLoss }

// All lists the plan's topics.
func (p Plan) All() []string {
	all := append([]string{p.Input, p.Changelog()}, slices.Sorted(maps.Keys(p.otherTopics()))...)
	if p.WithDestinations {
		all = append(all, p.Destinations())
	}
	return all
}

// otherTopics has the settings of the topics beside the input and the changelog.
func (p Plan) otherTopics() map[string]map[string]string {
	wanted := map[string]map[string]string{
		p.Inbox(): p.withRoomForRows(keptFor(defaultRetention)),
		p.Error(): keptFor(errorRetention),
	}
	if p.WithSuccess {
		wanted[p.Success()] = keptFor(defaultRetention)
	}
	for _, tier := range p.Tiers {
		wanted[p.Retry(tier)] = keptFor(max(defaultRetention, 2*tier))
	}
	return wanted
}

// Layout is what the broker holds for a plan.
type Layout struct {
	Pin
	Topics map[string]Topic
	// Warnings say how topics that have just been created fall short of the plan.
	Warnings []string
}

// largestMessage keeps a topic with a huge limit from making huge records.
const largestMessage = 16 << 20

// MaxBytes is the largest record batch to write to a topic.
func (l Layout) MaxBytes(topic string) int32 {
	return min(cmp.Or(l.Topics[topic].MaxMessageBytes, brokerMessageBytes), largestMessage)
}

// Topic is one topic as found. A negative Retention is for ever.
type Topic struct {
	ID              [16]byte
	Partitions      int32
	MaxMessageBytes int32
	CleanupPolicy   string
	Retention       time.Duration
	// DeleteRetention is how long a compacted topic keeps tombstones.
	DeleteRetention time.Duration
	// It leaves a record alone for MinCompactionLag, and no longer than MaxCompactionLag.
	MinCompactionLag, MaxCompactionLag time.Duration
	Tiered, UncleanElections           bool
}

const (
	// ensurePatience covers a new topic's way to every broker.
	ensurePatience = 30 * time.Second
	// brokerMessageBytes is the smaller of Kafka's and Redpanda's default limit.
	brokerMessageBytes = 1 << 20
)

// Ensure creates the plan's missing topics, checks all of them, and pins the
// shard count if this is the first start.
func Ensure(ctx context.Context, client *kgo.Client, plan Plan) (Layout, error) {
	ctx, cancel := context.WithTimeout(ctx, ensurePatience)
	defer cancel()
	e := newEnsurer(client, plan)

	if plan.needsOldLedger() {
		if _, err := Describe(ctx, e.admin, plan.Changelog()); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return Layout{}, Lost("topic %s does not exist, but %s", plan.Changelog(), plan.Earlier)
		}
	}
	if err := e.ensure(ctx, plan.Input, plan.Partitions, keptFor(defaultRetention)); err != nil {
		return Layout{}, err
	}
	if err := e.ensure(ctx, plan.Changelog(), e.Topics[plan.Input].Partitions, plan.withRoomForRows(changelogSettings())); err != nil {
		return Layout{}, err
	}
	if err := e.Topics[plan.Changelog()].KeepsLedger(plan.Changelog()); err != nil {
		return Layout{}, err
	}
	pin, err := e.ensurePin(ctx)
	if err != nil {
		return Layout{}, err
	}
	e.Pin = pin
	if err := e.ensureOthers(ctx); err != nil {
		return Layout{}, err
	}
	return e.Layout, e.check()
}

// KeepsLedger refuses a changelog that would drop rows.
func (t Topic) KeepsLedger(name string) error {
	if t.CleanupPolicy != "compact" {
		return fmt.Errorf("%s has cleanup.policy=%s, which would delete the ledger; set it to compact", name, t.CleanupPolicy)
	}
	return nil
}

type ensurer struct {
	client *kgo.Client
	admin  *kadm.Client
	plan   Plan
	Layout
}

func newEnsurer(client *kgo.Client, plan Plan) *ensurer {
	return &ensurer{client: client, admin: kadm.NewClient(client), plan: plan, Layout: Layout{Topics: map[string]Topic{}}}
}

func (e *ensurer) ensureOthers(ctx context.Context) error {
	for name, settings := range e.plan.otherTopics() {
		if err := e.ensure(ctx, name, e.Shards, settings); err != nil {
			return err
		}
		if policy := e.Topics[name].CleanupPolicy; policy != "delete" {
			return fmt.Errorf("%s has cleanup.policy=%s, which would drop records that share a key; set it to delete", name, policy)
		}
	}
	if !e.plan.WithDestinations {
		return nil
	}
	return e.ensureDestinations(ctx)
}

// EnsureDestinations is Ensure for the topic of the managed destinations alone.
func EnsureDestinations(ctx context.Context, client *kgo.Client, plan Plan) error {
	ctx, cancel := context.WithTimeout(ctx, ensurePatience)
	defer cancel()
	return newEnsurer(client, plan).ensureDestinations(ctx)
}

func (e *ensurer) ensureDestinations(ctx context.Context) error {
	name := e.plan.Destinations()
	if err := e.ensure(ctx, name, 1, changelogSettings()); err != nil {
		return err
	}
	if policy := e.Topics[name].CleanupPolicy; policy != "compact" {
		return fmt.Errorf("%s has cleanup.policy=%s, which would delete destinations; set it to compact", name, policy)
	}
	return nil
}

func (e *ensurer) check() error {
	for _, name := range []string{e.plan.Input, e.plan.Inbox(), e.plan.Changelog()} {
		if have := e.Topics[name].Partitions; have < e.Shards {
			return fmt.Errorf("%s has %d partitions, but this deployment has %d shards; add partitions to it", name, have, e.Shards)
		}
	}
	for _, name := range []string{e.plan.Inbox(), e.plan.Changelog()} {
		if have, need := int(e.Topics[name].MaxMessageBytes), e.plan.largestRow(); have < need {
			return fmt.Errorf("%s has max.message.bytes=%d, too small for max_event_bytes: %d; raise it to %d or lower max_event_bytes",
				name, have, e.plan.MaxEventBytes, need)
		}
	}
	return nil
}

func (e *ensurer) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

func (e *ensurer) ensure(ctx context.Context, name string, partitions int32, settings map[string]string) error {
	created := false
	for {
		topic, err := Describe(ctx, e.admin, name)
		switch {
		case err == nil:
			e.Topics[name] = topic
			return nil
		case !errors.Is(err, kerr.UnknownTopicOrPartition) || created:
			if !kerr.IsRetriable(err) || !stream.Sleep(ctx, 50*time.Millisecond) {
				return err
			}
		case !e.plan.Create:
			return fmt.Errorf("topic %s does not exist; create it with %d partitions and cleanup.policy=%s, or set create_topics: true",
				name, partitions, settings["cleanup.policy"])
		default:
			if err := e.create(ctx, name, partitions, settings); err != nil {
				return err
			}
			// The client would go on answering from its cache that there is no such topic.
			e.client.PurgeTopicsFromClient(name)
			created = true
		}
	}
}

// GrowChangelog gives the changelog a partition for an input partition that was
// added after the first start.
func GrowChangelog(ctx context.Context, client *kgo.Client, plan Plan, partition int32) error {
	admin := kadm.NewClient(client)
	input, err := Describe(ctx, admin, plan.Input)
	if err != nil {
		return err
	}
	changelog, err := Describe(ctx, admin, plan.Changelog())
	if err != nil || changelog.Partitions > partition {
		return err
	}
	fix := fmt.Sprintf("%s has grown to %d partitions; give %s as many, or grant Alter on it", plan.Input, input.Partitions, plan.Changelog())
	if !plan.Create {
		return fmt.Errorf("%s: create_topics is false", fix)
	}
	grown, err := admin.UpdatePartitions(ctx, int(input.Partitions), plan.Changelog())
	// Another processor may have grown it first.
	if err := cmp.Or(err, grown.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) {
		return fmt.Errorf("%s: %w", fix, err)
	}
	return nil
}
