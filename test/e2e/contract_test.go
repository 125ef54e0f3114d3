package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/stack"
)

const rejectedByContract = "rejected contract_violation"

// rawRecord takes headers as names and values in turn.
func rawRecord(value string, headers ...string) *kgo.Record {
	r := &kgo.Record{Value: []byte(value)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

func expectPayloadBytes(s *stack.Stack, id, want string) {
	s.T.Helper()
	s.Expect(id, 1, delivered)
	var body struct {
		ID      string
		Payload json.RawMessage
	}
	s.Must(json.Unmarshal(s.Receiver.Calls(id)[0].Body, &body))
	if body.ID != id || string(body.Payload) != want {
		s.T.Errorf("the receiver got %q with %s, want %q with %s", body.ID, body.Payload, id, want)
	}
}

func expectDetail(s *stack.Stack, id, want string) {
	s.T.Helper()
	if o := s.Expect(id, 0, rejectedByContract)[0]; !strings.Contains(o.Detail, want) {
		s.T.Errorf("%q was refused with %q, want %q", id, o.Detail, want)
	}
}

func TestPayloadsMeetTheirSchemas(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "schemas: {due: {1: overdue.v1.json, 2: overdue.v2.json}}")
	putFile(s, "overdue.v1.json", `{"properties": {"amount": {"type": "number"}}}`)
	putFile(s, "overdue.v2.json", `{"properties": {"amount": {"type": "string"}}}`)
	s.Processor("a")
	text := event{"amount": "10"}
	s.Send(
		event{"id": "v1", "type": "due", "payload": text},
		event{"id": "v2", "type": "due", "schema_version": 2, "payload": text},
		event{"id": "v3", "type": "due", "schema_version": 3, "payload": text},
		event{"id": "unlisted", "type": "other", "payload": text},
	)
	expectDetail(s, "v1", strings.TrimSpace(codeBlocks(t, "docs/events.md", "text")[0]))
	expectDetail(s, "v3", "no schema for version 3")
	s.Expect("v2", 1, delivered)
	s.Expect("unlisted", 1, delivered)
}

func TestLocalTimesFollowTheRegion(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "regions: {eu: {timezone: Europe/Berlin}, jp: {timezone: Asia/Tokyo}, sea: {}}")
	s.Processor("a")
	lastSunday := func(month time.Month) string {
		end := time.Date(time.Now().Year()+1, month, 31, 0, 0, 0, 0, time.UTC)
		return end.AddDate(0, 0, -int(end.Weekday())).Format(time.DateOnly)
	}
	spring, autumn := lastSunday(time.March), lastSunday(time.October)
	for id, c := range map[string]struct{ region, day, local, utc string }{
		"winter":   {"eu", spring, "01:30", "00:30"},
		"skipped":  {"eu", spring, "02:30", "01:30"},
		"summer":   {"EU", spring, "09:00", "07:00"},
		"repeated": {"eu", autumn, "02:30", "01:30"},
		"tokyo":    {"jp", spring, "09:00", "00:00"},
	} {
		s.Send(event{"id": id, "region": c.region, "not_before": c.day + " " + c.local})
		if got := s.WaitState(id, delivery.Scheduled).NotBefore.String(); got != c.day+"T"+c.utc+":00.000Z" {
			t.Errorf("%s: %s in %s was read as %s", id, c.local, c.region, got)
		}
		s.Expect(id, 0)
	}
	// Read as UTC or as Berlin time, this would be hours ahead.
	tokyoNow := time.Now().UTC().Add(9 * time.Hour).Format(time.DateTime)
	s.Send(event{"id": "due", "region": "jp", "not_before": tokyoNow}, event{"id": "no-zone", "region": "sea", "not_before": tokyoNow})
	s.Expect("due", 1, delivered)
	expectDetail(s, "no-zone", "has no time zone")
}
