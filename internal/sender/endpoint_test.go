package sender

import (
	"cmp"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
)

func TestBadSettingsNameTheKeyAndNoSecret(t *testing.T) {
	const base = "https://sms.example"
	header := func(name, value string) Settings {
		return Settings{Request: Request{Headers: map[string]string{name: value}}}
	}
	for _, test := range []struct {
		key      string
		settings Settings
	}{
		{"url", Settings{Request: Request{URL: "sms.example/hunter2"}}},
		{"url", Settings{Request: Request{URL: "ftp://sms.example"}}},
		{"url", Settings{Request: Request{URL: "https:///hunter2"}}},
		{"url", Settings{Request: Request{URL: "https://me:hunter2/x@sms.example"}}},
		{"url", Settings{Request: Request{URL: "https://{{payload.host}}/"}}},
		{"url", Settings{Request: Request{URL: base + "{{payload.suffix}}"}}},
		{"url", Settings{Request: Request{URL: base + ":70000"}}},
		{"url", Settings{Request: Request{URL: "https://bücher.example"}}},
		{"url", Settings{Request: Request{URL: base + "/hunter2/{{id"}}},
		{"url", Settings{Request: Request{URL: base + "/hunter2/%{{id}}"}}},
		{"url", Settings{Request: Request{URL: base + "/#hunter2"}}},
		{"url", Settings{Request: Request{URL: base + "/{{account}}"}}},
		{"method", Settings{Request: Request{Method: "CONNECT"}}},
		{"timeout", Settings{Request: Request{Timeout: -1}}},
		{"headers.X Y", header("X Y", "hunter2")},
		{"headers.X", header("X", "hunter2\r\nY: 1")},
		{"headers.X", header("X", "{{id}}")},
		{"headers.Content-Length", header("Content-Length", "1")},
		{"headers.idempotency-key", header("idempotency-key", "1")},
		{"headers.x", Settings{Request: Request{Headers: map[string]string{"X": "1", "x": "2"}}}},
		{"headers.Authorization", Settings{Request: Request{URL: "https://me:hunter2@sms.example", Headers: map[string]string{"Authorization": "x"}}}},
		{"idempotency_header.name", Settings{IdempotencyHeader: "a: b"}},
		{"idempotency_header.name", Settings{IdempotencyHeader: "Host"}},
		{"signing_secrets", Settings{SigningSecrets: []Secret{{Text: "hunter2!"}}}},
		{"encoding", Settings{Request: Request{Encoding: "xml"}}},
		{"encoding", Settings{Request: Request{Encoding: "form"}}},
		{"body", Settings{Request: Request{Body: "{to: details.phone}"}}},
		{"body", Settings{Request: Request{Body: "payload", Method: "GET"}}},
		{"retry_when", Settings{RetryWhen: "code == 1"}},
		{"record.n", Settings{Record: map[string]string{"n": "body."}}},
		{"precheck.url", Settings{Precheck: &PrecheckSettings{Request: Request{URL: base + "/{{details.a}}", Timeout: brief}}}},
		{"precheck.suppress_when", Settings{Precheck: &PrecheckSettings{Request: Request{URL: base, Timeout: brief}, SuppressWhen: "!"}}},
		{"lookup.timeout", Settings{Lookup: &LookupSettings{Request: Request{URL: base}}}},
		{"lookup.delivered_when", Settings{Lookup: &LookupSettings{Request: Request{URL: base, Timeout: brief}}}},
	} {
		s := test.settings
		s.URL, s.Timeout = cmp.Or(s.URL, base), cmp.Or(s.Timeout, brief)
		_, err := NewEndpoint(s)
		var bad *SettingError
		if !errors.As(err, &bad) || bad.Key != test.key || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: error %v, want one for %s with no secret", test.settings, err, test.key)
		}
	}
}

func TestServerNameAppliesToTheDestinationsHostOnly(t *testing.T) {
	e := endpoint(t, Settings{
		Request: Request{URL: "https://sms.example"}, TLS: &tls.Config{ServerName: "internal.example"},
		Lookup:   &LookupSettings{Request: Request{URL: "https://sms.example:8443", Timeout: brief}, DeliveredWhen: "true"},
		Precheck: &PrecheckSettings{Request: Request{URL: "https://crm.example", Timeout: brief}},
	})
	equal(t, "address", e.call.peer.address, "sms.example:443")
	equal(t, "lookup's name", e.lookup.route.peer.serverName, "internal.example")
	equal(t, "precheck's name", e.precheck.route.peer.serverName, "crm.example")
	equal(t, "has both", e.HasLookup() && e.HasPrecheck(), true)
}
