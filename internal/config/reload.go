package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/duebell/duebell/internal/contract"
)

// digest stands for settings whose typed form cannot be compared.
type digest [sha256.Size]byte

func digestOf(parts ...string) digest { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }

func digestOfSpec(spec any) digest {
	text, _ := json.Marshal(spec) // it is all strings
	return digestOf(string(text))
}

// Reloaded returns c with what a running processor can take from next: its
// destinations, regions, schemas, rate and retry schedule, and a parser for them.
// ignored names the other keys that differ, which need a restart. Neither c nor
// next is changed.
func (c *Config) Reloaded(next *Config) (merged *Config, ignored []string) {
	m := *c
	m.Rate, m.Regions, m.SharedParts = next.Rate, next.Regions, c.reloadedParts(next)

	// A new tier has no topic yet, so next's policies must not name one.
	m.Destinations, m.Policy = next.Destinations.Succeeding(c.Destinations)

	// Topics were sized for the running limit, another contract would take other
	// deployments' records, and another mapping could give a repeat a new id.
	m.parserOptions.Destinations, m.parserOptions.Regions = next.parserOptions.Destinations, next.parserOptions.Regions
	m.parserOptions.Schemas = next.parserOptions.Schemas
	m.Parser, _ = contract.NewParser(m.parserOptions) // each option has been through it before
	return &m, c.needsRestart(next)
}

func (c *Config) needsRestart(next *Config) (keys []string) {
	for _, setting := range []struct {
		key  string
		same bool
	}{
		{"kafka.brokers", slices.Equal(c.Cluster.Brokers, next.Cluster.Brokers)},
		{"kafka.group", c.Group == next.Group},
		{"kafka.session_timeout", c.SessionTimeout == next.SessionTimeout},
		{"kafka.compression", c.Cluster.Compression == next.Cluster.Compression},
		{"kafka.replication", c.Replication == next.Replication},
		{"kafka.tls", c.digests["kafka.tls"] == next.digests["kafka.tls"]},
		{"kafka.sasl", c.digests["kafka.sasl"] == next.digests["kafka.sasl"]},
		{"topic", c.Topics.Input == next.Topics.Input},
		{"name", c.Topics.Name == next.Topics.Name},
		{"partitions", c.Partitions == next.Partitions},
		{"create_topics", c.CreateTopics == next.CreateTopics},
		{"start_from", c.StartFrom.Latest == next.StartFrom.Latest && c.StartFrom.At.Equal(next.StartFrom.At)},
		{"success_topic", c.SuccessTopic == next.SuccessTopic},
		{"keep_original", c.KeepOriginal == next.KeepOriginal},
		{"strict", c.Strict == next.Strict},
		{"dry_run", c.DryRun == next.DryRun},
		{"state_dir", c.StateDir == next.StateDir},
		{"standbys", c.Standbys == next.Standbys},
		{"listen", c.Listen == next.Listen},
		{"advertise", c.Advertise == next.Advertise},
		{"tls", c.digests["tls"] == next.digests["tls"]},
		{"tokens", c.Tokens == next.Tokens},
		{"router_listen", c.RouterListen == next.RouterListen},
		{"concurrency", c.Concurrency == next.Concurrency},
		{"start_window", c.StartWindow == next.StartWindow},
		{"retention", c.Retention == next.Retention},
		{"on_duplicate", c.Policy.AnswerRepeats == next.Policy.AnswerRepeats},
		{"max_event_bytes", c.MaxEventBytes == next.MaxEventBytes},
		{"uns", c.parserOptions.UNSContract == next.parserOptions.UNSContract},
		{"schema_registry", c.digests["schema_registry"] == next.digests["schema_registry"]},
		{"managed_destinations.encryption_keys", slices.Equal(c.EncryptionKeys.IDs(), next.EncryptionKeys.IDs())},
		{"mapping", c.digests["mapping"] == next.digests["mapping"]},
		{"retry.tiers", slices.Equal(c.Tiers, next.Tiers)},
		{"retry.router_grace", c.Policy.RouterGrace == next.Policy.RouterGrace},
	} {
		if !setting.same {
			keys = append(keys, setting.key)
		}
	}
	return keys
}
