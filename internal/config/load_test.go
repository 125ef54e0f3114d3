package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/topics"
)

const day = 24 * time.Hour

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	c, err := Load(writeFile(t, dir, "duebell.yaml", oneDestination))
	if err != nil {
		t.Fatal(err)
	}
	tiers := delay.Tiers{30 * time.Second, 5 * time.Minute, 30 * time.Minute}
	want := *c
	want.Cluster.Brokers, want.Cluster.TLS, want.Cluster.SASL = []string{"localhost:9092"}, nil, nil
	want.Group, want.SessionTimeout = "reminders_duebell", 10*time.Second
	want.Topics = topics.Names{Input: "reminders", Name: "reminders"}
	want.Partitions, want.CreateTopics, want.SuccessTopic, want.StartFrom = 12, true, false, StartFrom{}
	want.StateDir, want.Listen, want.RouterListen = filepath.Join(dir, "data"), "127.0.0.1:8080", "127.0.0.1:8081"
	want.Concurrency, want.Retention, want.MaxEventBytes = 256, 30*day, contract.DefaultMaxEventBytes
	want.Tiers, want.Rate = tiers, admission.Rate{}
	want.Policy = delivery.Policy{
		MaxAttempts: 5, Backoff: delay.Backoff{Initial: 30 * time.Second, Multiplier: 4, Max: 30 * time.Minute, Jitter: 0.25},
		MaxAge: day, Tiers: tiers, RouterGrace: time.Minute, Timeout: 15 * time.Second,
		LookupSettle: 30 * time.Second, MaxLookups: 10, Probe: 5 * time.Second,
	}
	equal(t, "config", *c, want)
	sms := c.Destinations.Get("sms")
	equal(t, "policy", sms.Policy, want.Policy)
	equal(t, "limits", sms.Limits, admission.Limits{MaxHold: 30 * time.Minute, BreakerFailures: 20, BreakerProbe: 5 * time.Second})
}

const fullExample = `
kafka:
  brokers: [a:9092, "b, [::1]:9093"]   # a comment
  session_timeout: 6s
  tls: true
  sasl: {mechanism: scram-sha-512, username: duebell, password: "${SMS_TOKEN}"}
topic: events
name: billing
partitions: 3
create_topics: no
start_from: 2027-03-01T09:00:00+01:00
success_topic: true
state_dir: /var/lib/duebell
listen: :8080
advertise: https://p1.internal:8080/
tokens: {read: 007, operate: 0x10}
router_listen: 0.0.0.0:8081
concurrency: 1_000
rate: 1000/s
retention: 1d12h
on_duplicate: answer
max_event_bytes: 1 MiB
uns: {contract: _mes_request_v1}
retry: {max_attempts: 3, max_age: 2d, tiers: [1m, 500ms], router_grace: 5s}
regions:
  eu: {rate: 50/s, burst: 10, timezone: Europe/Berlin}
  no:
destination_defaults: {}
destinations:
  sms:
    url: https://sms.example.com/v1/messages
    headers: {Authorization: "Bearer ${SMS_TOKEN}"}
    timeout: 5s
    rate: 120/m
    concurrency: 64
    throttle_scope: destination
    ordered: true
    on_unknown: lookup
    on_exhausted: dead_letter
    retry: {initial: 1s, multiplier: 1.5, max: 1h, jitter: 0}
    breaker: {failures: 0, probe: 1s}
    body: '{to: details.phone, template: payload.template}'
    success_when: 'status == 200 && body.state == "queued"'
    unknown_when: status in [500, 502]
    provider_message_id: body.sid
    record: {tokens: body.usage.total}
    idempotency_header: {name: Idempotency-Key, quoted: false}
    signing_secrets: ["${SMS_WHSEC}"]
    precheck: {url: "https://crm.example.com/accounts/{{payload.account}}", suppress_when: "!body.consent"}
    lookup:
      url: https://sms.example.com/v1/messages/{{id}}
      delivered_when: status == 200
      not_sent_when: >
        status == 404 &&
        body.code == "unknown_key"
      settle: 2s
      max_attempts: 4
`

func setExampleSecrets(t *testing.T) {
	t.Setenv("SMS_TOKEN", "token")
	t.Setenv("SMS_WHSEC", "whsec_c2VjcmV0")
}

func TestEverySetting(t *testing.T) {
	setExampleSecrets(t)
	c := mustParse(t, fullExample)
	tiers := delay.Tiers{500 * time.Millisecond, time.Minute}
	want := *c
	want.Cluster.Brokers = []string{"a:9092", "b:9092", "[::1]:9093"}
	want.Group, want.SessionTimeout = "billing_duebell", 6*time.Second
	want.Topics = topics.Names{Input: "events", Name: "billing"}
	want.Partitions, want.CreateTopics, want.SuccessTopic = 3, false, true
	want.StartFrom = StartFrom{At: time.Date(2027, 3, 1, 8, 0, 0, 0, time.UTC)}
	want.StateDir, want.Listen, want.RouterListen = "/var/lib/duebell", ":8080", "0.0.0.0:8081"
	want.Advertise, want.Tokens = "https://p1.internal:8080", Tokens{Read: "007", Operate: "0x10"}
	want.Concurrency, want.Retention, want.MaxEventBytes = 1000, 36*time.Hour, 1<<20
	want.Tiers, want.Rate = tiers, admission.Rate{PerSecond: 1000, Burst: 100}
	want.Regions = map[string]admission.Rate{"eu": {PerSecond: 50, Burst: 10}, "no": {}}
	equal(t, "mechanism", c.Cluster.SASL.Name(), "SCRAM-SHA-512")
	c.Cluster.SASL, want.Cluster.SASL = nil, nil // it holds functions, which are never equal
	equal(t, "config", *c, want)
	equal(t, "broker TLS", c.Cluster.TLS != nil, true)

	sms := c.Destinations.Get("sms")
	equal(t, "policy", sms.Policy, delivery.Policy{
		MaxAttempts: 3, Backoff: delay.Backoff{Initial: time.Second, Multiplier: 1.5, Max: time.Hour},
		MaxAge: 2 * day, Tiers: tiers, RouterGrace: 5 * time.Second, Timeout: 5 * time.Second,
		OnUnknown: delivery.UnknownLookup, LookupSettle: 2 * time.Second, MaxLookups: 4,
		Probe: time.Second, Ordered: true, AnswerRepeats: true,
	})
	equal(t, "limits", sms.Limits, admission.Limits{
		Rate: admission.Rate{PerSecond: 2, Burst: 1}, Concurrency: 64, ThrottleScope: admission.ScopeDestination,
		MaxHold: time.Hour, BreakerProbe: time.Second,
	})
	equal(t, "precheck and lookup", sms.Endpoint.HasPrecheck() && sms.Endpoint.HasLookup(), true)

	m := contract.Message{Value: []byte(`{"id":"a","region":"EU","not_before":"2027-03-01 09:00"}`)}
	e, refusal := c.Parser.ParseToSend(m, contract.At(want.StartFrom.At), nil)
	if refusal != nil || e.Destination != "sms" || !e.NotBefore.Time().Equal(want.StartFrom.At) || !c.Parser.Skips(m) {
		t.Errorf("the parser gave %+v, %v", e, refusal)
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	setExampleSecrets(t)
	crlf := strings.ReplaceAll(fullExample, "\n", "\r\n")
	wide := func(text string, bigEndian bool) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			pair := [2]byte{byte(unit), byte(unit >> 8)}
			if bigEndian {
				pair[0], pair[1] = pair[1], pair[0]
			}
			b = append(b, pair[:]...)
		}
		return string(b)
	}
	clean := mustParse(t, fullExample)
	for name, text := range map[string]string{
		"byte-order mark":     "\uFEFF" + strings.TrimSpace(fullExample),
		"CRLF":                crlf,
		"CR":                  strings.ReplaceAll(fullExample, "\n", "\r"),
		"UTF-16LE":            wide("\uFEFF"+crlf, false),
		"UTF-16BE":            wide("\uFEFF"+crlf, true),
		"UTF-16 with no mark": wide(crlf, false),
		"document markers":    "%YAML 1.2\n---" + fullExample + "...\n",
		"closing marker":      "# comment\n---" + fullExample + "---\n",
		"trailing spaces":     strings.ReplaceAll(fullExample, "s\n", "s  \n"),
	} {
		t.Run(name, func(t *testing.T) {
			c := mustParse(t, text)
			equal(t, "changed keys", clean.needsRestart(c), nil)
			equal(t, "policy", c.Destinations.Get("sms").Policy, clean.Destinations.Get("sms").Policy)
		})
	}
	mustParse(t, "{\n\t\"destinations\": {\"sms\": {\"url\": \"https://example.com\"}}\n}")
}

func TestBrokerLists(t *testing.T) {
	for _, text := range []string{
		"kafka: {brokers: [localhost:9092, 127.0.0.1:19092]}",
		"kafka: {group: g, brokers: [ localhost:9092,127.0.0.1:19092 ]}",
		"kafka:\n  brokers: [localhost:9092, 127.0.0.1:19092]",
		"kafka:\n  brokers:\n  - localhost\t# a comment\n  - 127.0.0.1:19092",
		"kafka:\n  brokers:\tlocalhost:9092,127.0.0.1:19092",
	} {
		equal(t, text, mustParse(t, oneDestination+text).Cluster.Brokers, []string{"localhost:9092", "127.0.0.1:19092"})
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "30d": 30 * day, "1.5d": 36 * time.Hour,
		"1d 12h": 36 * time.Hour, "30 s": 30 * time.Second, "0": 0,
		"30": -1, "": -1, "d": -1, "-1s": -1, "1d-1h": -1, "1M": -1, "2w": -1, "1h1d": -1, "3651d": -1, "1e9d": -1, "3650d1s": -1,
	} {
		c, err := Parse("f", []byte(oneDestination+"retry: {router_grace: '"+text+"'}"))
		if ok := err == nil; ok != (want >= 0) || ok && c.Policy.RouterGrace != want {
			t.Errorf("duration %q: got %+v, %v", text, c, err)
		}
	}
	for text, want := range map[string]float64{
		"50/s": 50, "120/m": 2, "7200 / h": 2, "86400/d": 1, "0.5/s": 0.5, "10/20s": 0.5, "60/min": 1,
		"50": 0, "0/s": 0, "-1/s": 0, "5/0s": 0, "5/M": 0, "NaN/s": 0, "Inf/s": 0, "1,000/s": 0,
	} {
		c, err := Parse("f", []byte(oneDestination+"rate: '"+text+"'"))
		if ok := err == nil; ok != (want > 0) || ok && c.Rate.PerSecond != want {
			t.Errorf("rate %q: got %+v, %v", text, c, err)
		}
	}
	for text, want := range map[string]int{
		"1024": 1024, "256KiB": 256 << 10, "1.5 MiB": 3 << 19, "2Mi": 2 << 20, "1MB": 1e6, "1m": 0, "-1": 0, "KiB": 0,
	} {
		if got, ok := parseSize(text); ok != (want > 0) || ok && got != want {
			t.Errorf("size %q: got %v, %v", text, got, ok)
		}
	}
}

func manyDestinations(n int) []byte {
	text := []byte("destination_defaults:\n  timeout: 5s\n  headers: {X-Source: duebell}\n  success_when: status == 200\ndestinations:\n")
	for i := range n {
		text = fmt.Appendf(text, "  tenant-%d:\n    url: https://t%d.example.com/hook\n    rate: 10/s\n    headers: {Authorization: Bearer t%d}\n", i, i, i)
	}
	return text
}

func TestThousandsOfDestinations(t *testing.T) {
	c := mustParse(t, string(manyDestinations(5000)))
	equal(t, "count", c.Destinations.Len(), 5000)
	equal(t, "timeout", c.Destinations.Get("tenant-4999").Policy.Timeout, 5*time.Second)
}

func BenchmarkLoad5000Destinations(b *testing.B) {
	text := manyDestinations(5000)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse("duebell.yaml", text); err != nil {
			b.Fatal(err)
		}
	}
}
