package sender

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
)

func only(t *testing.T, log *receiver.Log) receiver.Call {
	t.Helper()
	if log.Total() != 1 {
		t.Fatalf("%d requests arrived, want 1", log.Total())
	}
	return log.All()[0]
}

// sent returns the one request that a call makes. s.URL is a path.
func sent(t *testing.T, s Settings, r *Reminder) receiver.Call {
	t.Helper()
	rx := receiver.Start(t)
	s.URL = rx.URL + s.URL
	expect(t, call(t, s, r), delivery.Accepted)
	return only(t, rx.Log)
}

func TestDefaultRequest(t *testing.T) {
	const payload = "{ \"b\" : 1.10,\n\"a\":\"<\\u00e9>\\r\\n\", \"n\": 18446744073709551616 }"
	r := withPayload(payload)
	r.Attempt, r.Traceparent = 3, "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	got := sent(t, Settings{Request: Request{URL: "?v=1", Headers: map[string]string{"user-agent": "mine", "X-Token": "secret\n"}}}, r)
	equal(t, "request line", got.Method+" "+got.Path, "POST /?v=1")
	equal(t, "body", string(got.Body), `{"id":"a","type":"overdue","schema_version":1,"region":"eu","payload":`+payload+"}")
	for name, want := range map[string]string{
		"Idempotency-Key": "a", "Duebell-Attempt": "3", "Traceparent": r.Traceparent,
		"Content-Type": "application/json", "User-Agent": "mine", "X-Token": "secret",
	} {
		equal(t, name, strings.Join(got.Header.Values(name), "|"), want)
	}

	equal(t, "payload alone", string(sent(t, Settings{Request: Request{Body: "payload"}}, r).Body), payload)
	equal(t, "bare body", string(sent(t, Settings{}, &Reminder{ID: "a", SchemaVersion: 1}).Body),
		`{"id":"a","type":null,"schema_version":1,"region":null,"payload":null}`)
	for _, method := range []string{"GET", "HEAD", "DELETE"} {
		equal(t, method+" body", len(sent(t, Settings{Request: Request{Method: method}}, r).Body), 0)
	}
}

func TestUserinfoBecomesBasicAuth(t *testing.T) {
	rx := receiver.Start(t)
	expect(t, call(t, Settings{Request: Request{URL: strings.Replace(rx.URL, "//", "//me:p%40ss@", 1)}}, reminder("a")), delivery.Accepted)
	equal(t, "authorization", only(t, rx.Log).Header.Get("Authorization"), "Basic bWU6cEBzcw==")
}

func TestInvalidTraceparentIsDropped(t *testing.T) {
	for _, value := range []string{
		"junk",
		"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba\r\nX: 1-01",
		"00-00000000000000000000000000000000-00f067aa0ba902b7-01",
		"ff-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
	} {
		r := reminder("a")
		r.Traceparent = value
		header := sent(t, Settings{}, r).Header
		equal(t, "headers", header.Get("Traceparent")+header.Get("X"), "")
	}
}

func TestHostileIDsStayDistinctAndSigned(t *testing.T) {
	secrets := []string{"whsec_bmV3IHNlY3JldCBmb3IgdGVzdHM=", "b2xkIHNlY3JldCBmb3IgdGVzdHM="}
	ids := []string{
		"a b", "a%20b", "a%2520b", "a.b", "a%2Eb", " a", "a ", "é", "😀\u2028", `"\`, "\x00\x7f", "{{id}}",
		"a\r\nX-Added: 1", "a\r\n\r\nPOST / HTTP/1.1\r\nHost: x\r\n\r\n",
	}
	rx := receiver.Start(t)
	c, e := newClient(t), endpoint(t, Settings{Request: Request{URL: rx.URL}, SigningSecrets: []Secret{{Text: secrets[0]}, {Text: secrets[1]}}})
	for _, id := range ids {
		expect(t, c.Call(t.Context(), e, reminder(id), nil), delivery.Accepted)
	}
	equal(t, "requests", rx.Total(), len(ids))
	webhookIDs := map[string]bool{}
	for i, got := range rx.All() {
		var body struct{ ID string }
		if err := json.Unmarshal(got.Body, &body); err != nil || body.ID != ids[i] || got.ID != ids[i] || got.Header.Get("X-Added") != "" {
			t.Errorf("%q arrived as %q with body %s", ids[i], got.ID, got.Body)
		}
		webhookID := got.Header.Get("webhook-id")
		if webhookIDs[webhookID] || strings.Contains(webhookID, ".") {
			t.Errorf("%q has webhook-id %q", ids[i], webhookID)
		}
		webhookIDs[webhookID] = true
		for _, secret := range secrets {
			verifier, err := standardwebhooks.NewWebhook(secret)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "verification", verifier.Verify(got.Body, got.Header), nil)
		}
	}
}

func TestQuotedIdempotencyHeader(t *testing.T) {
	header := sent(t, Settings{IdempotencyHeader: "Request-Id", IdempotencyQuoted: true}, reminder(`a:"b\é`)).Header
	equal(t, "key", header.Get("Request-Id")+header.Get("Idempotency-Key"), `"a:\"b\\%C3%A9"`)
}

func TestPlaceholdersAreEscaped(t *testing.T) {
	for value, want := range map[string]string{
		`"/"`: "%2F", `"a?b=1&c#d"`: "a%3Fb%3D1%26c%23d", `"%2e%2e"`: "%252e%252e", `"a b+é\r\n"`: "a%20b%2B%C3%A9%0D%0A",
		`"..."`: "...", `"..;x"`: "..%3Bx", `1e21`: "1000000000000000000000", `9007199254740993`: "9007199254740993", `true`: "true",
	} {
		got := sent(t, Settings{Request: Request{URL: "/é x/{{ payload.v }}/send?v={{payload.v}}&t={{type}}"}}, withPayload(`{"v":`+value+`}`))
		equal(t, "target", got.Path, "/%C3%A9%20x/"+want+"/send?v="+want+"&t=overdue")
	}
	got := sent(t, Settings{Request: Request{URL: "/?a={{payload.a}}&b={{payload.b}}"}}, withPayload(`{"a":"","b":".."}`))
	equal(t, "target", got.Path, "/?a=&b=..")
}

func TestBodyEncodings(t *testing.T) {
	r := withPayload(`{"to":["+49 1","a&b=c"],"n":18446744073709551616,"price":19.9,"meta":{"k":"<é>"}}`)
	const body = `{To: payload.to, N: payload.n, P: payload.price, M: payload.meta, Gone: payload.gone, S: split("a,b", ",")}`
	got := sent(t, Settings{Request: Request{Body: body, Encoding: "form"}}, r)
	equal(t, "type", got.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	equal(t, "form", string(got.Body), "M%5Bk%5D=%3C%C3%A9%3E&N=18446744073709551616&P=19.9&S=a&S=b&To=%2B49+1&To=a%26b%3Dc")
	equal(t, "JSON", string(sent(t, Settings{Request: Request{Body: body}}, r).Body),
		`{"Gone":null,"M":{"k":"<é>"},"N":18446744073709551616,"P":19.9,"S":["a","b"],"To":["+49 1","a&b=c"]}`)

	r.NotBefore = 1803891600000
	equal(t, "fields", string(sent(t, Settings{Request: Request{Body: "[id, key, schema_version, not_before, business_deadline]"}}, r).Body),
		`["a","k",1,"2027-03-01T09:00:00.000Z",null]`)
}

func TestUnbuildableRequestIsNotSent(t *testing.T) {
	inPath := Settings{Request: Request{URL: "/hidden/{{payload.v}}/send"}}
	w := startWire(t, says(plainOK))
	for _, test := range []struct {
		settings Settings
		value    string
	}{
		{inPath, `".."`}, {inPath, `"."`}, {inPath, `""`}, {inPath, `"hidden/../b"`}, {inPath, `"..\\hidden"`},
		{inPath, `null`}, {inPath, `["hidden"]`}, {inPath, `"` + strings.Repeat("hidden", maxTargetBytes) + `"`},
		{Settings{Request: Request{URL: "/?a={{payload.missing}}"}}, `1`},
		{Settings{Request: Request{URL: `/{{"hidden" + string(payload.v)}}`}}, `null`},
		{Settings{Request: Request{Body: `{key: "hidden", n: int(payload.v)}`}}, `"hidden"`},
		{Settings{Request: Request{Body: "payload.missing"}}, `1`},
		{Settings{Request: Request{Body: "{n: 1 / payload.v}"}}, `0`},
		{Settings{Request: Request{Body: "payload.v", Encoding: "form"}}, `"hidden"`},
		{Settings{Request: Request{Body: "payload.v", Encoding: "form"}}, `{"hidden":[{}]}`},
	} {
		test.settings.URL = w.url + test.settings.URL
		result := call(t, test.settings, withPayload(`{"v":`+test.value+`}`))
		expect(t, result, delivery.RequestInvalid)
		if strings.Contains(result.Detail, "hidden") {
			t.Errorf("the detail quotes data: %s", result.Detail)
		}
	}
	equal(t, "connections", w.conns.Load(), 0)
}

func TestTextBodiesAndEventHeaders(t *testing.T) {
	r := withPayload(`{"text":"<a>\"Zoë\"</a>\n","tenant":7,"evil":"a\r\nX-Added: 1"}`)
	r.Traceparent, r.Tracestate = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "acme=1"
	got := sent(t, Settings{Request: Request{Encoding: "text", Body: "payload.text", EventHeaders: map[string]string{"X-Tenant": "payload.tenant", "X-Gone": "payload.gone"}}}, r)
	equal(t, "body", string(got.Body), "<a>\"Zoë\"</a>\n")
	equal(t, "headers", fmt.Sprint(got.Header["Content-Type"], got.Header["X-Tenant"], got.Header["X-Gone"], got.Header["Tracestate"]), "[text/plain; charset=utf-8] [7] [] [acme=1]")

	w := startWire(t, says(plainOK))
	for _, s := range []Settings{
		{Request: Request{Encoding: "text", Body: "payload"}}, {Request: Request{EventHeaders: map[string]string{"X": "payload.evil"}}},
		{Request: Request{Body: "{a: payload.gone}"}, Strict: true}, {Request: Request{EventHeaders: map[string]string{"X": "payload.gone"}}, Strict: true},
	} {
		s.URL = w.url
		expect(t, call(t, s, r), delivery.RequestInvalid)
	}
	equal(t, "connections", w.conns.Load(), 0)
}
