package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/charset"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/setting"
)

const (
	// maxConfigBytes is room for about a hundred thousand destinations.
	maxConfigBytes = 64 << 20
	// maxPartitions catches a slip that would create a topic nobody can use.
	maxPartitions = 10_000
	// An event must have room for an id and a key, and a batch of the largest
	// must still fit in one transaction.
	minEventBytes, maxEventBytes = 1 << 10, 4 << 20
	// maxNameBytes leaves room for a suffix within Kafka's 249.
	maxNameBytes = 200
)

// Load reads and checks the file at path. A fault in it is an *Error.
func Load(path string) (*Config, error) { return load(path, false) }

// LoadWithoutSecrets is Load for a program that calls no receiver and serves no
// API. A variable or file that it cannot read is no error under destinations,
// destination_defaults, encryption_keys, schema_registry, schemas, tokens or tls: that setting is left at its default.
// Every Endpoint is nil, and Tokens and ListenTLS may be empty although the
// file sets them, so the result must never guard a listener.
func LoadWithoutSecrets(path string) (*Config, error) { return load(path, true) }

// Parse is Load for a file that is already in memory. path is used in errors,
// and relative paths in text start from its folder.
func Parse(path string, text []byte) (*Config, error) { return parse(path, text, false) }

// FromYAML is Parse for what ReadYAML returned, which the caller may have changed.
func FromYAML(path string, root *yaml.Node) (*Config, error) { return fromYAML(path, root, false) }

func load(path string, withoutSecrets bool) (*Config, error) {
	text, err := readAtMost(path, maxConfigBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the configuration: %w; check the path given to --config", path, err)
	}
	return parse(path, text, withoutSecrets)
}

func parse(path string, text []byte, withoutSecrets bool) (*Config, error) {
	root, err := ReadYAML(path, charset.String(text))
	if err != nil {
		return nil, err
	}
	return fromYAML(path, root, withoutSecrets)
}

func fromYAML(path string, root *yaml.Node, withoutSecrets bool) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	l := &loader{
		sources: sources{dir: dir, files: map[string]string{}, references: map[string]string{}},
		faults:  faults{path: path}, withoutSecrets: withoutSecrets,
		withheld: map[string]bool{},
	}
	top := section{l: l, place: place{line: 1}, keys: topKeys}
	top.push(layer{top.place, root})
	c := readConfig(top)
	if l.err != nil {
		return nil, l.err
	}
	c.Warnings, c.Withheld, c.References = l.warnings, slices.Sorted(maps.Keys(l.withheld)), l.references
	return c, nil
}

func readConfig(top section) *Config {
	c := &Config{Path: top.l.path, digests: map[string]digest{}}
	c.readTopics(top)
	c.readKafka(top.section("kafka", kafkaKeys))
	c.readListeners(top)
	c.StateDir = top.l.abs(top.get("state_dir").filled())
	c.Standbys = setting.Int(top.get("standbys"), 0, maxStandbys)
	c.Concurrency = setting.Int(top.get("concurrency"), 1, setting.MaxConcurrency)
	c.StartWindow = readStartWindow(top.get("start_window"), c.SessionTimeout)
	c.Retention = setting.Duration(top.get("retention"), time.Millisecond)
	c.MaxEventBytes = readEventBytes(top.get("max_event_bytes"))
	c.Rate = readRate(top)
	c.Strict, c.DryRun = setting.Bool(top.get("strict")), setting.Bool(top.get("dry_run"))
	if c.DryRun {
		top.get("dry_run").warn("is on, so reminders end as delivered without a call, and are never sent afterwards")
	}

	zones := c.readRegions(top.section("regions", nil))
	c.readDestinations(top, zones)

	registry := top.holdingSecrets().section("schema_registry", registryKeys)
	c.readRegistry(registry)
	c.parserOptions = contract.ParserOptions{
		Destinations:  c.Destinations.Names(),
		Regions:       zones,
		Strict:        c.Strict,
		MaxEventBytes: c.MaxEventBytes,
		UNSContract:   readUNS(top.section("uns", unsKeys)),
		Mapping:       c.readMapping(top.section("mapping", mappingKeys), registry.present()),
		Schemas:       readSchemas(top.holdingSecrets().section("schemas", nil)),
	}
	if table := c.Destinations.Table; table != nil {
		c.parserOptions.Managed = table.Spelling
	}
	parser, err := contract.NewParser(c.parserOptions)
	if err != nil {
		top.get("destinations").Fail("%v", err)
	}
	c.Parser = parser
	if top.l.err == nil {
		c.readShared(top)
	}
	return c
}

func (c *Config) readTopics(top section) {
	c.Topics.Input = readTopicName(top.get("topic"))
	c.Topics.Name = c.Topics.Input
	if name := top.get("name"); name.Given() {
		c.Topics.Name = readTopicName(name)
		if input := c.Topics.Input; input == c.Topics.Inbox() || input == c.Topics.Changelog() || input == c.Topics.Destinations() && top.get("managed_destinations").Given() ||
			strings.HasPrefix(input, c.Topics.Name+"_retry-") {
			name.Fail("would make the input topic one of Duebell's own; choose another name")
		}
	}
	c.Partitions = int32(setting.Int(top.get("partitions"), 1, maxPartitions))
	c.CreateTopics = setting.Bool(top.get("create_topics"))
	c.SuccessTopic = setting.Bool(top.get("success_topic"))
	c.KeepOriginal = setting.Bool(top.get("keep_original"))
	c.StartFrom = readStartFrom(top.get("start_from"))
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func readTopicName(v value) string {
	name, _ := v.Text()
	if !topicName.MatchString(name) || len(name) > maxNameBytes || name == "." || name == ".." {
		v.Refuse("is not a topic name; use up to %d letters, digits, dots, underscores and hyphens", maxNameBytes)
	}
	return name
}

func readStartFrom(v value) StartFrom {
	if setting.Is(v, "earliest") || setting.Is(v, "latest") {
		return StartFrom{Latest: setting.Is(v, "latest")}
	}
	text, _ := v.Text()
	at, err := contract.ParseTime(text, nil)
	if err != nil || at.UnixMilli() <= 0 {
		v.Refuse("is not a place to start; write earliest, latest, or a time after 1970 with its zone, such as 2027-03-01T09:00:00Z")
	}
	return StartFrom{At: at}
}

func readEventBytes(v value) int {
	word, _ := setting.Word(v)
	size, ok := parseSize(word)
	if !ok || size < minEventBytes || size > maxEventBytes {
		v.Refuse("is not a size from 1KiB to 4MiB; write one such as 256KiB or 1MiB")
	}
	return size
}

func readUNS(s section) string {
	if !s.present() {
		return ""
	}
	const fix = "write the path's segment that starts with _, such as _mes_request_v1"
	v := s.get("contract")
	name := v.required(fix)
	if !contract.IsUNSContract(name) {
		v.Refuse("is not a contract; %s", fix)
	}
	return name
}

// readStartWindow keeps a processor that wakes within its window from having been evicted.
func readStartWindow(v value, sessionTimeout time.Duration) time.Duration {
	window := setting.Duration(v, delivery.StartWindow)
	if window > max(delivery.StartWindow, sessionTimeout/2) {
		v.Refuse("is more than half of kafka.session_timeout; raise that to %v or more", 2*window)
	}
	return window
}

func readTiers(v value) delay.Tiers {
	tiers := delay.Tiers{}
	v.eachWord(func(item value, word string) {
		tier := setting.DurationIn(item, word, time.Millisecond)
		if tier%time.Millisecond != 0 || slices.Contains(tiers, tier) {
			item.Refuse("repeats a tier or splits a millisecond; list different delays, such as [30s, 5m, 30m]")
		}
		tiers = append(tiers, tier)
	})
	slices.Sort(tiers)
	return tiers
}

// maxStandbys only catches a slip. A fleet keeps no more than it has other processors.
const maxStandbys = 16
