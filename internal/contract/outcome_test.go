package contract

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
)

const recordLimit = 1 << 20

func TestOutcomeGolden(t *testing.T) {
	o := Outcome{
		ID: "pay_81", Outcome: OutcomeDeadLettered, Reason: "permanently_rejected", Detail: "sms answered 400",
		At: 1803888001204, Type: "payment_overdue", Destination: "sms", Region: "eu", Attempts: 1,
		Status: 400, Body: "no\n\xff", Source: Source{"reminders", 3, 812},
		Original: &Message{Key: []byte("a"), Value: []byte(`{"id":"pay_81"}`), Headers: []Header{{"h", []byte("v")}}},
		Key:      []byte("a"), Traceparent: "00-1", CorrelationID: "c",
	}
	want := Message{
		Key: []byte("a"),
		Value: []byte(`{"schema_version":1,"id":"pay_81","outcome":"dead_lettered","reason":"permanently_rejected",` +
			`"detail":"sms answered 400","at":"2027-03-01T08:00:01.204Z","type":"payment_overdue","destination":"sms",` +
			`"region":"eu","attempts":1,"provider_message_id":null,"response":{"status":400,"body":"no\n` + "\uFFFD" + `"},` +
			`"source":{"topic":"reminders","partition":3,"offset":812},` +
			`"original":{"key":"a","value":"{\"id\":\"pay_81\"}","headers":[{"key":"h","value":"v"}]}}`),
		Headers: []Header{
			{"duebell-outcome", []byte("dead_lettered")}, {"duebell-reason", []byte("permanently_rejected")},
			{"traceparent", []byte("00-1")}, {"correlation-id", []byte("c")},
		},
	}
	if got := o.Message(recordLimit); !reflect.DeepEqual(got, want) {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func outcomeField(t *testing.T, m Message, name string) string {
	t.Helper()
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(m.Value, &fields); err != nil {
		t.Fatal(err)
	}
	return string(fields[name])
}

func TestOutcomeFields(t *testing.T) {
	for _, c := range []struct {
		outcome     Outcome
		field, want string
	}{
		{Outcome{}, "id", "null"},
		{Outcome{}, "response", "null"},
		{Outcome{}, "original", ""},
		{Outcome{}, "duplicate", ""},
		{Outcome{Duplicate: true}, "duplicate", "true"},
		{Outcome{Status: 204}, "response", `{"status":204}`},
		{Outcome{ProviderMessageID: "SM1"}, "provider_message_id", `"SM1"`},
		{Outcome{Original: &Message{}}, "original", `{"key":null,"value":null,"headers":[]}`},
		{Outcome{Original: &Message{Value: []byte{}, Headers: []Header{{}}}}, "original", `{"key":null,"value":"","headers":[{"key":"","value":null}]}`},
		{
			Outcome{Original: &Message{Key: []byte{0xff}, Value: []byte{0, 0xfe}, Headers: []Header{{"\xfd", []byte{0xfc}}}}},
			"original", `{"key_base64":"/w==","value_base64":"AP4=","headers":[{"key_base64":"/Q==","value_base64":"/A=="}]}`,
		},
	} {
		if got := outcomeField(t, c.outcome.Message(recordLimit), c.field); got != c.want {
			t.Errorf("%s: got %s, want %s", c.field, got, c.want)
		}
	}
	for outcome, want := range map[string]bool{OutcomeDelivered: false, OutcomeSuppressed: false, OutcomeReview: true, OutcomeRejected: true} {
		if IsFailure(outcome) != want {
			t.Errorf("IsFailure(%s) is not %v", outcome, want)
		}
	}
}

func recordSize(m Message) int {
	size := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

func TestOriginalTooLargeToFit(t *testing.T) {
	for name, value := range map[string][]byte{
		"just under the limit": bytes.Repeat([]byte("x"), recordLimit-100),
		"grows when escaped":   bytes.Repeat([]byte{1}, recordLimit/5),
		"grows as base64":      bytes.Repeat([]byte{0xff}, recordLimit*4/5),
	} {
		m := (&Outcome{Original: &Message{Value: value}}).Message(recordLimit)
		want := fmt.Sprintf(`{"length":%d,"sha256":"%x"}`, len(value), sha256.Sum256(value))
		if got := outcomeField(t, m, "original"); got != want {
			t.Errorf("%s: got %.100s, want %s", name, got, want)
		}
	}
	const limit = 8 << 10
	for size := 0; size < limit; size += 37 {
		o := Outcome{Key: make([]byte, MaxKeyBytes), CorrelationID: strings.Repeat("c", 2000), Original: &Message{Value: bytes.Repeat([]byte("x"), size)}}
		if got := recordSize(o.Message(limit)); got > limit {
			t.Fatalf("an original of %d bytes gave a record of %d", size, got)
		}
	}
}

func TestOversizedKeyAndHeadersAreLeftOut(t *testing.T) {
	for over, kept := range []bool{true, false} {
		o := Outcome{Key: make([]byte, MaxKeyBytes+over), Traceparent: "t", CorrelationID: strings.Repeat("c", MaxHeaderBytes+over)}
		m := o.Message(recordLimit)
		if (m.Key != nil) != kept || (m.Header(HeaderCorrelationID) != "") != kept || m.Header(HeaderTraceparent) != "t" {
			t.Errorf("%d over the limit: a key of %d bytes and %d headers", over, len(m.Key), len(m.Headers))
		}
	}
}

func TestLastHeaderWinsInAnyCase(t *testing.T) {
	m := Message{Headers: []Header{{"correlation-id", []byte("a")}, {"Correlation-ID", []byte("b")}}}
	if m.Header(HeaderCorrelationID) != "b" || m.Header(HeaderTraceparent) != "" {
		t.Errorf("got %q", m.Header(HeaderCorrelationID))
	}
}

// BenchmarkOutcome is why Object exists. Both halves make the same record value.
func BenchmarkOutcome(b *testing.B) {
	o := Outcome{
		ID: "pay_81:overdue", Outcome: OutcomeDelivered, Reason: "accepted", Detail: "sms answered 200", At: 1803888001204,
		Type: "payment_overdue", Destination: "sms", Region: "eu", Attempts: 1, ProviderMessageID: "SM1", Status: 200, Source: Source{"reminders", 3, 812},
	}
	type response struct {
		Status int `json:"status"`
	}
	type tagged struct {
		SchemaVersion     int       `json:"schema_version"`
		ID                *string   `json:"id"`
		Outcome           string    `json:"outcome"`
		Reason            string    `json:"reason"`
		Detail            string    `json:"detail"`
		At                string    `json:"at"`
		Type              *string   `json:"type"`
		Destination       *string   `json:"destination"`
		Region            *string   `json:"region"`
		Attempts          int       `json:"attempts"`
		ProviderMessageID *string   `json:"provider_message_id"`
		Response          *response `json:"response"`
		Source            Source    `json:"source"`
	}
	want := o.Message(recordLimit).Value
	run := func(name string, encode func() []byte) {
		b.Run(name, func(b *testing.B) {
			if got := encode(); !bytes.Equal(got, want) {
				b.Fatalf("got %s", got)
			}
			b.ReportAllocs()
			for b.Loop() {
				encode()
			}
		})
	}
	run("object", func() []byte { return o.addFields(OpenObject(make([]byte, 0, 350))).Close() })
	run("tagged_struct", func() []byte {
		value, _ := jsonv2.Marshal(&tagged{
			1, &o.ID, o.Outcome, o.Reason, o.Detail, o.At.String(), &o.Type, &o.Destination, &o.Region,
			o.Attempts, &o.ProviderMessageID, &response{o.Status}, o.Source,
		})
		return value
	})
}
