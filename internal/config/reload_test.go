package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
)

func TestReloadTakesWhatCanChange(t *testing.T) {
	old := mustParse(t, oneDestination)
	next := mustParse(t, `
rate: 5/s
retry: {max_attempts: 2, tiers: [1s], router_grace: 1s}
on_duplicate: answer
max_event_bytes: 1KiB
uns: {contract: _a}
regions: {eu: {rate: 1/s}}
destinations: {email: {url: "https://example.com"}}
`)
	merged, ignored := old.Reloaded(next)
	equal(t, "ignored", ignored, []string{"on_duplicate", "max_event_bytes", "uns", "retry.tiers", "retry.router_grace"})
	equal(t, "rate", merged.Rate, next.Rate)
	equal(t, "regions", merged.Regions, next.Regions)
	want := old.Policy
	want.MaxAttempts = 2
	equal(t, "policy", merged.Policy, want)
	equal(t, "destination's policy", merged.Destinations.Get("email").Policy, want)
	equal(t, "next's own policy", next.Destinations.Get("email").Policy.RouterGrace, time.Second)
	equal(t, "old destinations", old.Destinations.Get("sms") != nil && merged.Destinations.Get("sms") == nil, true)

	m := contract.Message{Value: []byte(`{"id":"a","region":"eu"}` + strings.Repeat(" ", 2000))}
	if e, refusal := merged.Parser.ParseToSend(m, 1, nil); refusal != nil || e.Destination != "email" || merged.Parser.Skips(m) {
		t.Errorf("the parser gave %+v, %v", e, refusal)
	}
	_, again := merged.Reloaded(next)
	equal(t, "ignored by a second reload", again, ignored)
}

func TestEveryKeyIsReloadedOrReported(t *testing.T) {
	const sasl = "kafka: {sasl: {mechanism: PLAIN, username: u, password: %}}"
	changes := []string{
		"kafka: {brokers: a}", "kafka: {group: a}", "kafka: {session_timeout: 7s}", "kafka: {tls: true}", sasl,
		"topic: a", "name: a", "partitions: 1", "create_topics: false", "start_from: latest", "success_topic: true",
		"state_dir: a", "listen: localhost:1", "advertise: a:1", "tokens: {operate: a}", "router_listen: :1",
		"concurrency: 1", "start_window: 3s", "retention: 1d", "on_duplicate: answer", "max_event_bytes: 1MiB", "uns: {contract: _a}",
		"mapping: {id: key}", "schema_registry: {url: 'http://registry.invalid'}", "standbys: 0", "keep_original: false", "strict: true", "dry_run: true",
		managedWith(""),
	}
	// TestTLS covers tls.
	covered := []string{"destinations", "destination_defaults", "regions", "rate", "burst", "retry", "schemas", "per_processor_headers", "tls"}
	old := mustParse(t, oneDestination)
	for _, change := range changes {
		name, _, _ := strings.Cut(change, ":")
		covered = append(covered, name)
		_, ignored := old.Reloaded(mustParse(t, oneDestination+strings.Replace(change, "%", "p", 1)))
		if !slices.ContainsFunc(ignored, func(key string) bool { return key == name || strings.HasPrefix(key, name+".") }) {
			t.Errorf("%s: reported %v", change, ignored)
		}
	}
	for _, k := range topKeys {
		if !slices.Contains(covered, k.name) {
			t.Errorf("%s is neither reloaded nor reported", k.name)
		}
	}
	withPassword := func(p string) *Config { return mustParse(t, oneDestination+strings.Replace(sasl, "%", p, 1)) }
	equal(t, "same password", withPassword("a").needsRestart(withPassword("a")), nil)
	equal(t, "new password", withPassword("a").needsRestart(withPassword("b")), []string{"kafka.sasl"})
}
