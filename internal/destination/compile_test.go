package destination

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func fromJSON(t *testing.T, text string) (s Spec) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		t.Fatal(err)
	}
	return s
}

const (
	hook = "https://sms.example.com/v1"

	everySetting = `{
  "url": " https://sms.example.com/v1 ", "method": "PUT", "headers": {"Authorization": "Bearer ${TOKEN}"},
  "timeout": "5s", "tls": {}, "body": "{to: details.phone}", "encoding": "Form",
  "idempotency_header": {"name": "Request-Id", "quoted": true}, "signing_secrets": ["whsec_c2VjcmV0"],
  "rate": "120/m", "burst": 3, "concurrency": 64, "throttle_scope": "reminder",
  "breaker": {"failures": 0, "probe": "1s"}, "ordered": true,
  "success_when": "status == 200", "reject_when": "status == 400", "retry_when": "status == 503", "unknown_when": "status == 500",
  "provider_message_id": "body.sid", "record": {"tokens": "body.usage.total"}, "keep_response": true,
  "retry": {"max_attempts": 3, "initial": "1s", "multiplier": 1.5, "max": "1h", "jitter": 0, "max_age": "2d"},
  "on_unknown": "lookup", "on_exhausted": "block",
  "precheck": {"url": "https://crm.example.com", "method": "POST", "headers": {"A": "b"}, "timeout": "2s", "suppress_when": "!body.consent"},
  "lookup": {
    "url": "https://sms.example.com/{{id}}", "method": "HEAD", "headers": {"C": "d"}, "timeout": "3s", "settle": 0, "max_attempts": 4,
    "delivered_when": "status == 200", "not_sent_when": "status == 404", "provider_message_id": "headers.id"
  }
}`
)

func TestSpecDecodesAlikeFromJSONAndYAML(t *testing.T) {
	want := fromJSON(t, everySetting)
	var got Spec
	if err := yaml.Unmarshal([]byte(everySetting), &got); err != nil {
		t.Fatal(err)
	}
	equal(t, "from YAML", got, want)
	text, _ := json.Marshal(want)
	equal(t, "written and read again", fromJSON(t, string(text)), want)
	text, _ = json.Marshal(fromJSON(t, `{"url": "a", "rate": null}`))
	equal(t, "what is left out", string(text), `{"url":"a"}`)
	if err := json.Unmarshal([]byte(`{"rate": [1]}`), &got); err == nil {
		t.Error("a list was taken for a rate")
	}
}

func TestEverySettingIsCompiled(t *testing.T) {
	spec, tiers := fromJSON(t, everySetting), delay.Tiers{time.Minute}
	d, err := NewCompiler(Options{Shared: delivery.Policy{Tiers: tiers, RouterGrace: time.Second, AnswerRepeats: true}}).Compile("sms", spec)
	if err != nil || !d.Endpoint.HasPrecheck() || !d.Endpoint.HasLookup() {
		t.Fatalf("got %+v, %v", d, err)
	}
	equal(t, "policy", d.Policy, delivery.Policy{
		MaxAttempts: 3, Backoff: delay.Backoff{Initial: time.Second, Multiplier: 1.5, Max: time.Hour}, MaxAge: 48 * time.Hour,
		Timeout: 5 * time.Second, OnUnknown: delivery.UnknownLookup, MaxLookups: 4, Block: true, Probe: time.Second, Ordered: true,
		Tiers: tiers, RouterGrace: time.Second, AnswerRepeats: true,
	})
	equal(t, "limits", d.Limits, admission.Limits{
		Rate: admission.Rate{PerSecond: 2, Burst: 3}, Concurrency: 64, ThrottleScope: admission.ScopeReminder,
		MaxHold: time.Hour, BreakerProbe: time.Second,
	})
	equal(t, "settings", NewCompiler(Options{}).settings(new(check), "sms", spec), sender.Settings{
		Name: "sms", TLS: &tls.Config{MinVersion: tls.VersionTLS12}, IdleTimeout: 4 * time.Second, MaxConnectionAge: time.Minute, Request: sender.Request{URL: hook, Method: "PUT", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}, Timeout: 5 * time.Second, Body: "{to: details.phone}", Encoding: "form"},

		SuccessWhen: "status == 200", RejectWhen: "status == 400", RetryWhen: "status == 503", UnknownWhen: "status == 500",
		ProviderMessageID: "body.sid", Record: map[string]string{"tokens": "body.usage.total"},
		IdempotencyHeader: "Request-Id", IdempotencyQuoted: true, SigningSecrets: []sender.Secret{{Text: "whsec_c2VjcmV0"}}, KeepResponse: true,
		Precheck: &sender.PrecheckSettings{
			Request:      sender.Request{URL: "https://crm.example.com", Method: "POST", Headers: map[string]string{"A": "b"}, Timeout: 2 * time.Second, Encoding: "json"},
			SuppressWhen: "!body.consent",
		},
		Lookup: &sender.LookupSettings{
			Request:       sender.Request{URL: "https://sms.example.com/{{id}}", Method: "HEAD", Headers: map[string]string{"C": "d"}, Timeout: 3 * time.Second, Encoding: "json"},
			DeliveredWhen: "status == 200", NotSentWhen: "status == 404", ProviderMessageID: "headers.id",
		},
	})
}

func TestDefaultsReachTheSender(t *testing.T) {
	want := sender.Settings{
		Name: "sms", IdleTimeout: 4 * time.Second, MaxConnectionAge: time.Minute, Request: sender.Request{URL: hook, Method: "POST", Timeout: 15 * time.Second, Encoding: "json"},
		IdempotencyHeader: "Idempotency-Key", KeepResponse: true,
	}
	equal(t, "a URL alone", NewCompiler(Options{}).settings(new(check), "sms", Spec{Request: Request{URL: hook}}), want)

	want.KeepResponse = false
	want.Precheck = &sender.PrecheckSettings{Request: sender.Request{URL: hook, Method: "GET", Timeout: 15 * time.Second, Encoding: "json"}}
	want.Lookup = &sender.LookupSettings{Request: sender.Request{URL: hook, Method: "GET", Timeout: 15 * time.Second, Encoding: "json"}}
	spec := Spec{Request: Request{URL: hook}, Precheck: &Precheck{Request: Request{URL: hook}}, Lookup: &Lookup{Request: Request{URL: hook}}}
	equal(t, "with a precheck and a lookup", NewCompiler(Options{}).settings(new(check), "sms", spec), want)
}

func TestFaultsNameTheKeyAndNotTheValue(t *testing.T) {
	for _, c := range []struct{ more, key, says string }{
		{`"url": ""`, "url", "missing"},
		{`"url": "ftp://u:hunter2@example.com"`, "url", "https://"},
		{`"timeout": "hunter2"`, "timeout", "not a duration"},
		{`"timeout": "${TIMEOUT}"`, "timeout", "not a duration"},
		{`"timeout": 0`, "timeout", "too short"},
		{`"rate": 50`, "rate", "50/s"},
		{`"burst": 5`, "burst", "no rate"},
		{`"concurrency": 0`, "concurrency", "from 1 to"},
		{`"ordered": "hunter2"`, "ordered", "true or false"},
		{`"retry": {"jitter": 25}`, "retry.jitter", "from 0 to 1"},
		{`"retry": {"initial": "1h"}`, "retry.initial", "set max too"},
		{`"on_unknown": "lookup"`, "on_unknown", "has no lookup"},
		{`"on_exhausted": "block"`, "on_exhausted", "explicit on_unknown"},
		{`"on_exhausted": "block", "on_unknown": "resend", "ordered": false`, "ordered", "in order"},
		{`"precheck": {}`, "precheck.url", "missing"},
		{`"lookup": {"url": "https://example.com"}`, "lookup.delivered_when", "missing"},
		{`"proxy": "hunter2@proxy:3128"`, "proxy", "http://host:port"},
		{`"url": "http://sms.example.com", "proxy": "http://proxy:3128", "http2": true`, "http2", "without TLS"},
		{`"url": "http://sms.example.com", "proxy": "http://proxy:3128", "headers": {"Host": "other"}`, "headers.Host", "proxy would"},
		{`"window": {"from": "24:00", "until": "06:00"}`, "window.from", "00:00"},
		{`"auth": {}`, "auth", "exactly one"},
		{`"auth": {"bearer_file": "/a", "basic": {"username": "hunter2"}}`, "auth", "exactly one"},
		{`"auth": {"bearer_file": "/a"}, "headers": {"Authorization": "hunter2"}`, "headers.Authorization", "auth also sets"},
		{`"auth": {"oauth2": {"token_url": "hunter2", "client_id": "a"}}`, "auth.oauth2.token_url", "not a URL"},
		{`"auth": {"google": {"credentials": "hunter2"}}`, "auth.google.credentials", "service account"},
		{`"precheck": {"url": "https://example.com", "auth": {"aws": {"service": "ses"}}}`, "precheck.auth.aws.region", "missing"},
		{`"precheck": {"url": "https://example.com", "suppress_on": [404, 503]}`, "precheck.suppress_on", "404 and 410"},
		{`"event_headers": {"Host": "payload.host"}`, "event_headers.Host", "fixed"},
		{`"encoding": "text"`, "encoding", "needs a body"},
		{`"window": {"from": "08:00"}`, "window", "both from and until"},
		{`"window": {"from": "8pm", "until": "21:00"}`, "window.from", "24-hour clock"},
		{`"window": {"from": "8:00", "until": "08:00"}`, "window.until", "same as from"},
		{`"window": {"days": ["mon-fri"]}`, "window.days", "not a day"},
		{`"window": {"days": ["mon"], "timezone": "Local"}`, "window.timezone", "IANA"},
		{`"window": {"days": ["mon"], "timezone": "{{details.tz}}"}`, "window.timezone", "unknown variable"},
		{`"tls": {"cert": "hunter2"}`, "tls.key", "missing"},
		{`"tls": {"ca": "ca.pem"}`, "tls.ca", "no certificate"},
		{`"tls": {"cert": "a", "key": "hunter2"}`, "tls.cert", "cannot be used with key"},
	} {
		compiler := NewCompiler(Options{})
		for range 2 { // nothing that failed may be remembered as good
			d, err := compiler.Compile("sms", fromJSON(t, `{"url": "`+hook+`", `+c.more+`}`))
			e, ok := errors.AsType[*Error](err)
			if !ok || e.Key != c.key || !strings.Contains(e.Problem, c.says) || strings.Contains(e.Error(), "hunter2") || d.Endpoint != nil {
				t.Errorf("%s gave %v", c.more, err)
			}
		}
	}
	for _, name := range []string{"", " sms", "s\nms", strings.Repeat("s", 2000)} {
		if _, err := NewCompiler(Options{}).Compile(name, Spec{Request: Request{URL: hook}}); err == nil {
			t.Errorf("the name %q was taken", name)
		}
	}
}

func TestEqualTLSSettingsShareAConfig(t *testing.T) {
	compiler := NewCompiler(Options{})
	if compiler.clientTLS(&check{}, &setting.TLS{}) != compiler.clientTLS(&check{}, new(setting.TLS)) {
		t.Error("two destinations could not share connections")
	}
}

func TestSucceedingLeavesTheCatalogueAlone(t *testing.T) {
	own := delivery.Policy{MaxAttempts: 2, RouterGrace: time.Second}
	first := NewCatalogue(map[string]*Destination{"sms": {Policy: own}}, delivery.Policy{MaxAttempts: 3})
	second, fallback := first.Succeeding(NewCatalogue(nil, delivery.Policy{MaxAttempts: 9, RouterGrace: time.Minute}))
	equal(t, "the first", *first.PolicyFor("sms"), own)
	equal(t, "the copy", *second.PolicyFor("sms"), delivery.Policy{MaxAttempts: 2, RouterGrace: time.Minute})
	equal(t, "its fallback", fallback, delivery.Policy{MaxAttempts: 3, RouterGrace: time.Minute})
	equal(t, "a name that it lacks", *second.PolicyFor("gone"), fallback)
}

func TestAWindowsZoneIsItsOwnElseTheRegionsElseUTC(t *testing.T) {
	berlin, _ := setting.Zone("Europe/Berlin")
	compiler := NewCompiler(Options{Zones: map[string]*time.Location{"eu": berlin, "us": nil}})
	for _, c := range [][4]string{
		{"", "eu", "", "Europe/Berlin"}, {"", "us", "", "UTC"}, {"Asia/Tokyo", "eu", "", "Asia/Tokyo"},
		{"{{payload.tz}}", "eu", `{"tz": "America/Lima"}`, "America/Lima"}, {"{{ payload.tz }}", "eu", `{}`, "missing"},
		{"{{payload.tz}}", "eu", `{"tz": ""}`, "not an IANA name"}, {"{{payload.tz}}", "eu", `{"tz": "../../etc/passwd"}`, "not an IANA name"},
	} {
		d, err := compiler.Compile("sms", Spec{Request: Request{URL: hook}, Window: &Window{From: "21:00", Until: "8:00:30", Days: []string{"Mon, saturday"}, Timezone: c[0]}})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "hours", d.Policy.Window.Hours, delay.Hours{From: 21 * time.Hour, Until: 8*time.Hour + 30*time.Second, Days: [7]bool{time.Monday: true, time.Saturday: true}})
		zone, err := d.Policy.Window.Zone(&delivery.Record{Region: c[1]}, func() []byte { return []byte(c[2]) })
		if err == nil && zone.String() != c[3] || err != nil && !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q gave %v, %v", c, zone, err)
		}
	}
}

func TestEqualCredentialsShareTheirTokens(t *testing.T) {
	compiler := NewCompiler(Options{})
	tokens := func(path Path) *credential.Source {
		d, err := compiler.Compile("sms", Spec{Request: Request{URL: hook, Auth: &Auth{BearerFile: path}}})
		if err != nil {
			t.Fatal(err)
		}
		source, _, _ := d.Endpoint.Tokens()
		return source
	}
	if first := tokens("/a"); first != tokens("/a") || first == tokens("/b") {
		t.Error("tokens are shared wrongly")
	}
}
