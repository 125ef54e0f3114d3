package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/units"
)

// minDeleteRetention lets a processor restart without rebuilding its store.
const minDeleteRetention = time.Hour

// processorNeeds lists each topic with what a processor must be allowed on it.
func processorNeeds(cfg *config.Config) map[string][]kadm.ACLOperation {
	n, both, write := cfg.Topics, []kadm.ACLOperation{kadm.OpRead, kadm.OpWrite}, []kadm.ACLOperation{kadm.OpWrite}
	needs := map[string][]kadm.ACLOperation{n.Input: {kadm.OpRead}, n.Changelog(): both, n.Inbox(): both, n.Error(): write}
	if cfg.SuccessTopic {
		needs[n.Success()] = write
	}
	if cfg.Destinations.Table != nil {
		needs[n.Destinations()] = both
	}
	for _, tier := range cfg.Tiers {
		needs[n.Retry(tier)] = write
	}
	return needs
}

// broker makes every check that needs the broker. It only reads.
func (c *checkup) broker(ctx context.Context, cfg *config.Config) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := cfg.Cluster.Connect(ctx)
	if err != nil {
		c.add("broker", levelProblem, "correct the kafka settings or start the broker, and run doctor again", "%v", err)
		return
	}
	defer client.Close()
	// This is read before the changelog, which then has all that it shows.
	progress, _ := stream.Committed(ctx, client, cfg.Group, cfg.Topics.Input) // the permissions check reports a refusal
	found := c.topics(ctx, client, cfg, progress.Earlier(cfg.Group))
	if len(found) == 0 {
		return
	}
	c.retention(cfg, found)
	c.storage(cfg.Topics, found)
	if _, exists := found[cfg.Topics.Destinations()]; exists {
		c.keys(ctx, cfg)
	}
	admin, names := kadm.NewClient(client), slices.Sorted(maps.Keys(found))
	metadata, err := admin.Metadata(kadm.WithAuthorizedOps(ctx), names...)
	if err != nil {
		c.add("broker", levelProblem, "check the broker, and run doctor again", "replication and permissions were not checked: %v", err)
		return
	}
	c.replication(ctx, admin, metadata.Topics)
	c.permissions(ctx, admin, cfg, metadata.Topics)
}

// topics takes what shows, if anything does, that the deployment has had a ledger.
func (c *checkup) topics(ctx context.Context, client *kgo.Client, cfg *config.Config, earlier string) map[string]topics.Topic {
	found, n := map[string]topics.Topic{}, cfg.Topics
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(processorNeeds(cfg))) {
		topic, err := topics.Describe(ctx, kadm.NewClient(client), name)
		switch {
		case errors.Is(err, kerr.UnknownTopicOrPartition) && name == n.Changelog() && earlier != "":
			c.add("topics", levelProblem, lostFix, "%s is missing, but %s", name, earlier)
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			missing = append(missing, name)
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			c.add("permissions", levelProblem, "grant Describe and DescribeConfigs on topic "+name, "%v", err)
		case err != nil:
			c.add("topics", levelProblem, "check the broker, and run doctor again", "%v", err)
		default:
			found[name] = topic
		}
		switch {
		case err != nil || name == n.Input:
		case name == n.Changelog() && topic.CleanupPolicy != "compact":
			c.add("topics", levelProblem, "set cleanup.policy=compact on it", "%s has cleanup.policy=%s, which would delete the ledger", name, topic.CleanupPolicy)
		case name == n.Destinations() && topic.CleanupPolicy != "compact":
			c.add("topics", levelProblem, "set cleanup.policy=compact on it", "%s has cleanup.policy=%s, which would delete destinations", name, topic.CleanupPolicy)
		case name != n.Changelog() && name != n.Destinations() && topic.CleanupPolicy != "delete":
			c.add("topics", levelProblem, "set cleanup.policy=delete on it", "%s has cleanup.policy=%s, which would drop records that share a key", name, topic.CleanupPolicy)
		}
	}
	if len(missing) > 0 {
		fix := "start a processor, which creates them"
		if !cfg.CreateTopics {
			fix = "create them, the changelog and any topic of destinations with cleanup.policy=compact, or set create_topics: true"
		}
		c.add("topics", levelProblem, fix, "missing: %s", strings.Join(missing, ", "))
	}
	if _, exists := found[n.Changelog()]; exists {
		c.pin(ctx, client, n, found, earlier)
	}
	if len(found) == len(processorNeeds(cfg)) {
		c.passed("topics", "all %d exist, with the right cleanup policies and enough partitions", len(found))
	}
	return found
}

const lostFix = "the ledger is lost: keep every state_dir, and see duebell restore --help"

func (c *checkup) pin(ctx context.Context, client *kgo.Client, n topics.Names, found map[string]topics.Topic, earlier string) {
	pin, err := topics.ReadPin(ctx, client, n)
	switch {
	case errors.Is(err, topics.ErrNoPin) && earlier != "":
		c.add("topics", levelProblem, lostFix, "%s is empty, but %s", n.Changelog(), earlier)
	case errors.Is(err, topics.ErrLost):
		c.add("topics", levelProblem, lostFix, "%s", topics.Evidence(err))
	case errors.Is(err, topics.ErrNoPin):
		c.add("topics", levelAdvice, "check the partition count of "+n.Input+" first, since the first start fixes it as the shard count", "%v", err)
	case err != nil:
		c.add("topics", levelProblem, "check topic and name in the file, and Read on "+n.Changelog(), "%v", err)
	}
	for _, name := range []string{n.Input, n.Inbox(), n.Changelog()} {
		if topic, exists := found[name]; exists && topic.Partitions < pin.Shards {
			c.add("topics", levelProblem, "add partitions to it", "%s has %d partitions, but the deployment has %d shards", name, topic.Partitions, pin.Shards)
		}
	}
}

func (c *checkup) retention(cfg *config.Config, found map[string]topics.Topic) {
	n := cfg.Topics
	// A negative retention is for ever.
	shorter := func(name string, than time.Duration) (string, bool) {
		t, exists := found[name]
		return units.Brief(t.Retention), exists && t.Retention >= 0 && t.Retention < than
	}
	raise := func(setting string, d time.Duration) string {
		return fmt.Sprintf("set %s on it to at least %d", setting, d.Milliseconds())
	}
	for _, name := range []string{n.Input, n.Inbox()} {
		if t, exists := found[name]; exists && (t.Retention < 0 || t.Retention > cfg.Retention) {
			kept := units.Brief(t.Retention)
			if t.Retention < 0 {
				kept = "ever"
			}
			c.add("retention", levelProblem, fmt.Sprintf("raise retention in the file, or set retention.ms on the topic to at most %d", cfg.Retention.Milliseconds()),
				"%s keeps records for %s but ids are remembered for %s, so reading it again could send twice", name, kept, units.Brief(cfg.Retention))
		}
	}
	for _, tier := range cfg.Tiers {
		if kept, short := shorter(n.Retry(tier), 2*tier); short {
			c.add("retention", levelProblem, raise("retention.ms", 2*tier), "%s keeps tickets for %s, under twice its delay, so retries can be late", n.Retry(tier), kept)
		}
	}
	if kept, short := shorter(n.Error(), cfg.Retention); short {
		c.add("retention", levelProblem, raise("retention.ms", cfg.Retention),
			"%s keeps records for %s, so dead letters are forgotten sooner than delivered ids (%s)", n.Error(), kept, units.Brief(cfg.Retention))
	}
	if t, exists := found[n.Changelog()]; exists && t.DeleteRetention >= 0 && t.DeleteRetention < minDeleteRetention {
		c.add("retention", levelProblem, raise("delete.retention.ms", minDeleteRetention),
			"%s keeps tombstones for %s, so a processor that is away for longer rebuilds its whole store", n.Changelog(), units.Brief(t.DeleteRetention))
	}
	c.passed("retention", "the topics' retention fits retention: %s and the retry tiers", units.Brief(cfg.Retention))
}

// keys tries the file's encryption keys on every managed destination.
func (c *checkup) keys(ctx context.Context, cfg *config.Config) {
	if slices.Contains(cfg.Withheld, "managed_destinations.encryption_keys") {
		return // the advice about secrets covers that
	}
	table := destination.NewTable()
	log, err := managed.Open(ctx, managed.Options{Cluster: cfg.Cluster, Topic: cfg.Topics.Destinations(), Keys: cfg.EncryptionKeys, Table: table, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		c.add("keys", levelProblem, "check the topic and the rights on it, and run doctor again", "%v", err)
		return
	}
	defer log.Close()
	for m := range table.From(destination.Faulty, "") {
		c.add("keys", levelProblem, "see docs/destinations.md", "%s cannot be opened with this file's keys, such as %s: %v", count(table.Count(destination.Faulty), "managed destination"), m.Name, m.Fault)
		break
	}
	c.passed("keys", "they open all %d managed destinations, of which %d are sealed with the first", table.Count(destination.All), table.SealedWith()[cfg.EncryptionKeys[0].ID])
}

func (c *checkup) storage(n topics.Names, found map[string]topics.Topic) {
	if input, exists := found[n.Input]; exists {
		if risk, holds := input.CompactionRisk(n.Input); holds {
			c.add("storage", levelProblem, risk.Fix, "%s", risk.Text)
		}
		if risk, holds := input.IdentityRisk(n.Input); holds {
			c.add("storage", levelAdvice, risk.Fix, "%s", risk.Text)
		}
	}
	for _, risk := range found[n.Changelog()].ChangelogRisks(n.Changelog()) {
		c.add("storage", levelAdvice, risk.Fix, "%s", risk.Text)
	}
	c.passed("storage", "compaction cannot drop unread events, and the changelog forgets what is erased")
}

func (c *checkup) replication(ctx context.Context, admin *kadm.Client, details kadm.TopicDetails) {
	var thin, lax []string
	configs, _ := admin.DescribeTopicConfigs(ctx, details.Names()...) // the topics check has reported any failure
	for _, name := range details.Names() {
		if details[name].Partitions.NumReplicas() < topics.SoundReplicas {
			thin = append(thin, name)
			continue
		}
		settings, _ := configs.On(name, nil) // Redpanda, which needs no minimum, omits it
		for _, setting := range settings.Configs {
			if n, err := strconv.Atoi(setting.MaybeValue()); setting.Key == "min.insync.replicas" && err == nil && n < 2 {
				lax = append(lax, name)
			}
		}
	}
	if len(thin) > 0 {
		c.add("replication", levelAdvice, "in production, give each 3 replicas and min.insync.replicas=2", "fewer than 3 replicas: %s", strings.Join(thin, ", "))
	}
	if len(lax) > 0 {
		c.add("replication", levelAdvice, "set min.insync.replicas=2 on each", "a write that one broker alone holds is confirmed: %s", strings.Join(lax, ", "))
	}
	c.passed("replication", "every topic has at least %d replicas", topics.SoundReplicas)
}

func (c *checkup) permissions(ctx context.Context, admin *kadm.Client, cfg *config.Config, details kadm.TopicDetails) {
	reported, needs := false, processorNeeds(cfg)
	lacks := func(have []kadm.ACLOperation, op kadm.ACLOperation) bool {
		return len(have) > 0 && !slices.Contains(have, op) && !slices.Contains(have, kadm.OpAll)
	}
	verbs := map[kadm.ACLOperation]string{kadm.OpRead: "Read", kadm.OpWrite: "Write"}
	for _, name := range details.Names() {
		have := details[name].AuthorizedOperations
		reported = reported || len(have) > 0
		for _, op := range needs[name] {
			if lacks(have, op) {
				c.add("permissions", levelProblem, "grant "+verbs[op]+" on topic "+name, "these credentials lack %s on %s, which a processor needs", verbs[op], name)
			}
		}
	}
	if name := cfg.Topics.Error(); lacks(details[name].AuthorizedOperations, kadm.OpRead) {
		c.add("permissions", levelAdvice, "grant Read on topic "+name, "replay --rejected cannot read %s", name)
	}
	if name := cfg.Topics.Input; lacks(details[name].AuthorizedOperations, kadm.OpWrite) {
		c.add("permissions", levelAdvice, "grant Write on topic "+name, "POST /v1/reminders cannot write to %s", name)
	}
	groups, err := admin.DescribeGroups(ctx, cfg.Group)
	if errors.Is(errors.Join(err, groups.Error()), kerr.GroupAuthorizationFailed) || lacks(groups[cfg.Group].AuthorizedOperations, kadm.OpRead) {
		c.add("permissions", levelProblem, "grant Read on group "+cfg.Group, "these credentials cannot join group %s", cfg.Group)
	}
	if !reported {
		c.add("permissions", levelAdvice, "compare the broker's ACLs with docs/security.md", "the broker does not say what these credentials may do")
	}
	c.passed("permissions", "these credentials have a processor's rights on the topics and the group; transactional ids are not checked")
}
