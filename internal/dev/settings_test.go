package dev

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/config"
)

var somewhere = place{
	broker: "127.0.0.1:1", processor: "127.0.0.1:2", router: "127.0.0.1:3",
	receiverURL: "http://127.0.0.1:4", stateDir: "/tmp/a: b #c",
}

const production = `# A comment.
kafka:
  brokers: [kafka.invalid:9092]
  sasl: {mechanism: plain, username: duebell, password: "${DUEBELL_TEST_UNSET}"}

topic: payments
create_topics: false
listen: 0.0.0.0:8080
tokens: {read: "${DUEBELL_TEST_UNSET}"}
destinations:
  sms: {url: "${DUEBELL_SAMPLE_RECEIVER}/sms"}
state_dir: /var/lib/duebell`

func TestOwnSettingsAreMovedToTheStack(t *testing.T) {
	utf16 := "\xff\xfe"
	for _, c := range production {
		utf16 += string(c) + "\x00"
	}
	for name, text := range map[string]string{
		"UTF-16":   utf16,
		"merged":   "<<:\n  " + strings.ReplaceAll(production, "\n", "\n  "),
		"block":    production,
		"windows":  strings.ReplaceAll(production, "\n", "\r\n"),
		"indented": "---\n  " + strings.ReplaceAll(production, "\n", "\n  "),
		"json":     `{"kafka": {"brokers": ["kafka.invalid:9092"]}, "topic": "payments", "destinations": {"sms": {"url": "${DUEBELL_SAMPLE_RECEIVER}"}}}`,
	} {
		path := filepath.Join(t.TempDir(), "own.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		own, err := readSettings(path, "")
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := own.load(somewhere)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if !slices.Equal(cfg.Cluster.Brokers, []string{somewhere.broker}) || cfg.Cluster.SASL != nil || !cfg.CreateTopics ||
			cfg.Listen != somewhere.processor || cfg.StateDir != somewhere.stateDir || cfg.Topics.Input != "payments" {
			t.Errorf("%s: got %+v", name, cfg)
		}
	}
}

func TestSettingsThatCannotBeMovedAreRefused(t *testing.T) {
	if cfg, err := (settings{"own.yaml", production + "\n---\n" + production}).load(somewhere); err == nil {
		t.Errorf("the stack would use the brokers %v", cfg.Cluster.Brokers)
	}
}

func TestPublishedSettingsMeanTheSame(t *testing.T) {
	dir := t.TempDir()
	s := settings{"own.yaml", `
x-shared: &shared {url: http://127.0.0.1:4/a?b=c, rate: , timeout: 7s}
destination_defaults: {rate: 2/s, concurrency: 3}
destinations:
  a: *shared
  "null":
    <<: *shared
    concurrency: null
    success_when: >
      status == 200 &&
        body.ok
`}
	if err := s.publish(somewhere, dir); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(ConfigPath(dir))
	if err != nil {
		t.Fatal(err)
	}
	for name, concurrency := range map[string]int{"a": 3, "null": 0} {
		if d := cfg.Destinations.Get(name); d.Limits.Rate.PerSecond != 2 || d.Limits.Concurrency != concurrency || d.Policy.Timeout.Seconds() != 7 {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestErrorsPointIntoTheOwnFile(t *testing.T) {
	_, err := settings{"own.yaml", strings.Replace(production, "topic:", "topik:", 1)}.load(somewhere)
	if at, ok := errors.AsType[*config.Error](err); !ok || at.Path != "own.yaml" || at.Line != 6 {
		t.Errorf("got %v, want an error at own.yaml:6", err)
	}
}

func TestPublishedSchemaPathsHoldFromAnotherFolder(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	s := settings{filepath.Join(home, "own.yaml"), "schemas:\n  overdue: {1: schemas/v1.json}\ntopic: payments\n"}
	if err := s.publish(somewhere, dir); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(ConfigPath(dir))
	var file struct{ Schemas map[string]map[int]string }
	if err := yaml.Unmarshal(text, &file); err != nil || file.Schemas["overdue"][1] != filepath.Join(home, "schemas", "v1.json") {
		t.Errorf("published %s (%v)", text, err)
	}
}
