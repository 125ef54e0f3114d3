package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duebell/duebell/internal/charset"
)

func TestErrorsNameTheLineAndTheFix(t *testing.T) {
	t.Setenv("EMPTY", "")
	const sms = "destinations.sms."
	for _, c := range []struct {
		more      string // follows oneDestination, from line 4
		line      int
		key, says string
	}{
		{"topci: x", 4, "topci", "nearest known one is topic"},
		{"successTopic: true", 4, "successTopic", "success_topic"},
		{"brokers: [a:1]", 4, "brokers", "belongs under kafka"},
		{"kafka:\n  broker: a:1", 5, "kafka.broker", "nearest known one is brokers"},
		{"    time_out: 1s", 4, sms + "time_out", "nearest known one is timeout"},
		{"    max_attempts: 1", 4, sms + "max_attempts", "belongs under lookup or under retry"},
		{"    suppress_on: [404]", 4, sms + "suppress_on", "belongs under precheck"},
		{"    settle: 1s", 4, sms + "settle", "belongs under lookup"},
		{"destination_defaults:\n  breaker: {failure: 1}", 5, "destination_defaults.breaker.failure", "failures"},
		{"destination_defaults:\n  timeout: soon", 5, "destination_defaults.timeout", "not a duration"},
		{"topic: a\ntopic: b", 5, "topic", "already set on line 4"},
		{"  sms: {}", 4, "destinations.sms", "already set on line 2"},
		{"  SMS: {url: 'https://example.com'}", 4, "destinations.SMS", "differs only by case from sms on line 2"},
		{"regions:\n  eu:\n  Eu:", 6, "regions.Eu", "differs only by case"},
		{"regions:\n  ' eu':", 5, "regions. eu", "not a usable name"},
		{"regions:\n  ${R}:", 5, "regions.${R}", "values only"},
		{"regions: [eu, us]", 4, "regions", "must be a map"},
		{"regions:\n  eu:\n    timezone: Berlin", 6, "regions.eu.timezone", "IANA"},
		{"regions:\n  eu: {timezone: Local}", 5, "regions.eu.timezone", "IANA"},
		{"  email:\n    timeout: 1s", 4, "destinations.email.url", "missing"},
		{"  email: https://example.com", 4, "destinations.email", "url: …"},
		{"  email:\n    url: example.com", 5, "destinations.email.url", "https://"},
		{"topic: a b", 4, "topic", "not a topic name"},
		{"topic: [a]", 4, "topic", "not a list"},
		{"topic: a_inbox\nname: a", 5, "name", "Duebell's own"},
		{"partitions: 0", 4, "partitions", "from 1 to"},
		{"partitions: 1.5", 4, "partitions", "whole number"},
		{"success_topic: maybe", 4, "success_topic", "true or false"},
		{"start_from: 2027-03-01", 4, "start_from", "with its zone"},
		{"retention: 30", 4, "retention", "a number and a unit"},
		{"retention: 0s", 4, "retention", "too short"},
		{"on_duplicate: reply", 4, "on_duplicate", "ignore, answer"},
		{"max_event_bytes: 1023", 4, "max_event_bytes", "1KiB to 4MiB"},
		{"max_event_bytes: 4097KiB", 4, "max_event_bytes", "1KiB to 4MiB"},
		{"uns: {}", 4, "uns.contract", "missing"},
		{"uns: {contract: mes}", 4, "uns.contract", "starts with _"},
		{"rate: 50", 4, "rate", "50/s"},
		{"burst: 5", 4, "burst", "no rate"},
		{"state_dir: ${EMPTY}", 4, "state_dir", "is empty"},
		{"kafka: {brokers: []}", 4, "kafka.brokers", "is empty"},
		{"kafka: {brokers: [a, null]}", 4, "kafka.brokers", "empty entry"},
		{"kafka:\n  brokers:\n  - a:1\n  - PLAINTEXT://b:1", 7, "kafka.brokers", "no scheme"},
		{"kafka:\n  tls:\n  group: g", 5, "kafka.tls", "true or false"},
		{"kafka:\n  tls:\n    ca: absent.pem", 6, "kafka.tls.ca", "cannot read"},
		{"kafka:\n  tls:\n    cert: a.pem", 5, "kafka.tls.key", "missing"},
		{"kafka:\n  sasl:\n    mechanism: GSSAPI", 6, "kafka.sasl.mechanism", "PLAIN, SCRAM-SHA-256"},
		{"kafka:\n  sasl: {mechanism: PLAIN, username: u}", 5, "kafka.sasl.password", "missing"},
		{"listen: 8080", 4, "listen", "HOST:PORT"},
		{"listen: :8080", 4, "listen", "needs tokens"},
		{"listen: host.internal:8080\ntokens: {operate: a}", 4, "listen", "needs tokens"},
		{"listen: 0.0.0.0:1\ntokens:\n  read: ${EMPTY}\n  operate: a", 6, "tokens.read", "is empty"},
		{"tokens: {read: a}", 4, "tokens.operate", "missing"},
		{"tokens: {read: a, operate: a}", 4, "tokens.operate", "different"},
		{"advertise: 0.0.0.0:8080", 4, "advertise", "can reach"},
		{"advertise: https://p1/path", 4, "advertise", "can reach"},
		{"tls: {}", 4, "tls.cert", "missing"},
		{"retry:\n  jitter: 25", 5, "retry.jitter", "from 0 to 1"},
		{"retry:\n  multiplier: .nan", 5, "retry.multiplier", "from 1 to"},
		{"retry:\n  initial: 1h", 5, "retry.initial", "set max too"},
		{"retry:\n  tiers: [1m, 60s]", 5, "retry.tiers", "repeats"},
		{"    retry:\n      tiers: [1s]", 5, sms + "retry.tiers", "top-level retry"},
		{"    retry: {router_grace: 1s}", 4, sms + "retry.router_grace", "top-level retry"},
		{"    on_unknown: lookup", 4, sms + "on_unknown", "has no lookup"},
		{"    on_exhausted: block", 4, sms + "on_exhausted", "explicit on_unknown"},
		{"    on_exhausted: block\n    on_unknown: resend\n    ordered: false", 6, sms + "ordered", "in order"},
		{"    method: FETCH", 4, sms + "method", "POST"},
		{"    body: {to: payload.to}", 4, sms + "body", "in quotes"},
		{"    success_when: status ==", 4, sms + "success_when", ""},
		{"    success_when: ${EMPTY}", 4, sms + "success_when", "is empty"},
		{"    record:\n      a: body.a\n      b.c: body.(", 6, sms + "record.b.c", ""},
		{"    headers:\n      A: b\n      Bad Name: c", 6, sms + "headers.Bad Name", "header name"},
		{"destination_defaults:\n  headers:\n    Content-Length: 1", 6, "destination_defaults.headers.Content-Length", "remove"},
		{"    lookup:\n      url: https://example.com", 4, sms + "lookup.delivered_when", "missing"},
		{"    precheck:\n      url: https://{{id}}.example.com", 5, sms + "precheck.url", "choose a host"},
		{"    precheck:\n      suppress_when: !body.consent\ntopic: a", 5, sms + "precheck.suppress_when", "in quotes"},
		{"topic: ${UNSET_FOR_TEST}", 4, "topic", "UNSET_FOR_TEST is not set"},
		{"topic: ${A:-b}", 4, "topic", "$${"},
		{"topic: ${A", 4, "topic", "not closed"},
		{"topic: ${file:absent.txt}", 4, "topic", "absent.txt"},
		{"retry: *missing", 4, "retry", "no anchor"},
		{"retry: &r {max: *r}", 4, "retry.max", "no anchor"},
		{"retry:\n  <<: 5", 5, "retry.<<", "only maps"},
		{"kafka:\n\tgroup: a", 5, "yaml", "not tabs"},
		{"tokens: {operate: ${T}}", 4, "yaml", "quote"},
		{"    headers:\n      A: Bearer\tb", 5, sms + "headers.A", "a tab"},
		{"kafka: {brokers: [a: 1]}", 4, "kafka.brokers", "not a map"},
		{"kafka:\n  brokers:\n  - a: 1", 6, "kafka.brokers", "not a map"},
		{"topic: 'a", 4, "yaml", "quote"},
		{"    success_when: ! body.failed", 4, sms + "success_when", "in quotes"},
		{"    success_when: !body.failed", 4, sms + "success_when", "in quotes"},
		{"partitions: !!int 5", 4, "partitions", "as a tag"},
		{"regions: {eu, us}", 4, "regions", "has no value"},
		{"regions:\n  [eu]: {}", 5, "regions", "a map or a list"},
		{"retry:\n    max: 1h\n    jitter: 0\n  initial: 1s\ntopic: a", 7, "yaml", "indentation"},
		{"kafka: {\n  group: g,\n  tls: true\n  brokers: a\n}", 6, "yaml", "expected ','"},
		{"---\ntopic: a", 5, "yaml", "second document"},
		{"# caf\xe9", 4, "yaml", "UTF-8"},
	} {
		t.Run(c.more, func(t *testing.T) {
			for _, end := range []string{"\n", "\r\n"} {
				_, err := Parse("duebell.yaml", []byte(strings.ReplaceAll(oneDestination+c.more+"\n", "\n", end)))
				wantError(t, err, c.line, c.key, c.says)
			}
		})
	}
}

func TestFileWithNothingToRun(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "destinations: {}", "topic: a"} {
		_, err := Parse("f", []byte(text))
		wantError(t, err, 1, "destinations", "none is set")
	}
	_, err := Parse("f", []byte("- a"))
	wantError(t, err, 1, "yaml", "not a map")
	if _, err := Load(filepath.Join(t.TempDir(), "absent.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	const secret = "hunter2"
	t.Setenv("S", secret)
	t.Setenv("BROKEN", secret+"\nx y")
	sasl := "kafka:\n  sasl:\n    username: u\n    mechanism: PLAIN\n    "
	for _, more := range []string{
		"retention: ${S}", "partitions: ${S}", "topic: ${BROKEN}", "rate: ${S}", "start_from: ${S}", "listen: ${S}",
		"regions: {eu: {timezone: '${S}'}}", "kafka: {tls: {ca: '${S}'}}", "kafka: {tls: {cert: a, key: hunter2}}",
		"kafka: {brokers: ['u:hunter2@a:1']}", "kafka: {sasl: {password:hunter2}}", "kafka: {sasl: {password: a,hunter2}}",
		"kafka: {sasl: {password: a, hunter2 }}", "kafka: {sasl: 'u:hunter2'}", "tokens: {operate: 'hunter2 x'}", "tokens: hunter2",
		sasl + "password: *hunter2", sasl + "password: !hunter2", sasl + "password: |hunter2", sasl + "password: @hunter2",
		sasl + "password: 'hunter2", sasl + "password: hunter2: x", sasl + "password: [hunter2]", sasl + "password: a${hunter2!}",
		sasl + "password:hunter2", sasl + "pasword: hunter2",
		"    headers: {Authorization: '${BROKEN}'}", "    headers: {Authorization: a,hunter2}", "    signing_secrets: [hunter2]",
		"    success_when: body.token == ${S}", "    body: '{a: ${S}}'",
		"  b: {url: 'ftp://u:hunter2@example.com'}", "  b: {url: 'https://example.com/{{ ${S} }}'}",
	} {
		_, err := Parse("f", []byte(oneDestination+more+"\n"))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v", more, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(strings.NewReplacer("  tls: true\n", "", "${SMS_TOKEN}", "t", "${SMS_WHSEC}", "whsec_c2VjcmV0").Replace(fullExample))
	f.Add("x-a: &a {timeout: 1s}\n" + oneDestination + "    <<: [*a]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if decoded := charset.String([]byte(text)); strings.Contains(decoded, "file:") || strings.Contains(decoded, "tls") || strings.Contains(decoded, `\`) {
			t.Skip("it could name a file to open")
		}
		c, err := Parse("duebell.yaml", []byte(text))
		if _, placed := errors.AsType[*Error](err); placed == (c != nil) {
			t.Fatalf("got %v, %v", c, err)
		}
	})
}

func TestTextCopiedFromAPageNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		text      string
		line      int
		key, says string
	}{
		{"```yaml\n" + oneDestination + "```\n", 1, "yaml", "Markdown"},
		{oneDestination + "topic:\u00A0a\nname: b\n", 4, "yaml", "no-break space"},
		{"topic:\u00A0a\n" + oneDestination, 1, "yaml", "no-break space"},
		{"retry:\n\u00A0\u00A0max: 1m\n" + oneDestination, 2, "\u00A0\u00A0max", "no-break space"},
	} {
		_, err := Parse("duebell.yaml", []byte(c.text))
		wantError(t, err, c.line, c.key, c.says)
	}
}
