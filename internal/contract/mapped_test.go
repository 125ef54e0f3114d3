package contract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhenSkipsOnlyOnFalse(t *testing.T) {
	p := mappedParser(t, sources{"when": `value.kind == "shipped" ? value.wanted : false`, "id": "value.order"})
	for value, skipped := range map[string]bool{
		`{"kind": "shipped", "wanted": true, "order": 7}`: false,
		`{"kind": "packed"}`:                              true,
		// Other people's records need not meet the contract.
		`{"kind": "packed", "a": 1, "a": 2}`:                                           true,
		`{"kind": "packed", "a": "` + strings.Repeat("x", DefaultMaxEventBytes) + `"}`: true,
	} {
		reading := p.Read(Message{Value: []byte(value)}, nil, testNow)
		assert.Nil(t, reading.Refusal)
		assert.Equal(t, skipped, reading.Skipped)
	}
	wantRefusal(t, p, Message{Value: []byte(`{"kind": "shipped"}`)}, ReasonContractViolation, "neither true nor false", "")
	wantRefusal(t, p, Message{Value: []byte(`{"kind": `)}, ReasonContractViolation, "value: not JSON", "")
	wantRefusal(t, p, Message{}, ReasonContractViolation, "test for value == nil first", "")
	wantRefusal(t, p, Message{Value: []byte(`{"kind": "shipped", "wanted": true, "order": 7, "a": 1, "a": 2}`)}, ReasonContractViolation, "repeated", "")
	wantRefusal(t, p, Message{Value: []byte(`{"a": "` + strings.Repeat("x", readableBytes) + `"}`)}, ReasonTooLarge, "over max_event_bytes", "")
}

func TestValueMayBeAnyJSON(t *testing.T) {
	for _, c := range []struct{ payload, value, want string }{
		{"fromJSON(value)", `"{\"order\":7,\"total\":12345678901234567890.10}"`, `{"order":7,"total":12345678901234567890.10}`},
		{"value", ` [1, 2.50]`, `[1, 2.50]`},
		{"value", `19.90`, `19.90`},
		{"value[0]", `[true]`, `true`},
		{"raw", `not <JSON>`, `"not <JSON>"`},
		{"toBase64(raw)", "\xff\x00", `"/wA="`},
		{`raw startsWith "{" ? value : raw`, `plain`, `"plain"`},
	} {
		e, r := mappedParser(t, sources{"id": "key", "payload": c.payload}).Parse(Message{Key: []byte("k"), Value: []byte(c.value)}, testNow)
		assert.Nil(t, r, c.payload)
		assert.Equal(t, c.want, string(e.Payload))
	}
	deep := strings.Repeat("[", MaxNesting+1) + strings.Repeat("]", MaxNesting+1)
	for _, c := range []struct{ payload, value, reason, says string }{
		{"fromJSON(value)", `"` + deep + `"`, ReasonTooLarge, "payload: nesting"},
		{"fromJSON(value)", `"{"`, ReasonContractViolation, "payload: the mapping fails"},
		{"value.order", `"{\"order\":7}"`, ReasonContractViolation, "fromJSON(value)"},
		{"value", `plain`, ReasonContractViolation, "can read it as raw"},
		{"value", `[1,`, ReasonContractViolation, "not JSON"},
		{"value", "\x00\x00\x00\x00\x012", ReasonContractViolation, "set schema_registry"},
		{"raw", "\xff", ReasonContractViolation, "not valid Unicode"},
	} {
		wantRefusal(t, mappedParser(t, sources{"id": "key", "payload": c.payload}), Message{Key: []byte("k"), Value: []byte(c.value)}, c.reason, c.says, "k")
	}
}

func TestATombstoneSchedulesOnlyIfThePayloadProvidesForIt(t *testing.T) {
	for _, m := range []Message{{Key: []byte("k")}, {Key: []byte("k"), Value: []byte("null")}} {
		for _, payload := range []string{"value", "value?.data ?? nil", "{id: key}", "raw"} {
			wantRefusal(t, mappedParser(t, sources{"id": "key", "payload": payload}), m, ReasonContractViolation, "schedules nothing", "k")
		}
		for _, payload := range []string{"value ?? nil", "value == nil ? nil : value.data"} {
			e, r := mappedParser(t, sources{"id": "key", "payload": payload}).Parse(m, testNow)
			assert.True(t, r == nil && e.ID == "k" && e.Payload == nil, payload)
		}
		e, r := mappedParser(t, sources{"id": "key", "action": `value == nil ? "cancel" : "schedule"`, "type": "value?.kind"}).Parse(m, testNow)
		assert.True(t, r == nil && e.Action == Cancel && e.ID == "k")
		// It would otherwise cancel everything under the record's key.
		wantRefusal(t, mappedParser(t, sources{"id": "nil", "action": `"cancel"`, "key": "value.account"}), m, ReasonContractViolation, "tombstone", "")
	}
}

func TestDestinations(t *testing.T) {
	names := []string{"default"}
	for i := range MaxDestinations {
		names = append(names, fmt.Sprint("d", i))
	}
	list := func(names []string) string { return `["` + strings.Join(names, `", "`) + `"]` }
	plain := newParser(t, ParserOptions{Destinations: names})
	m, err := NewMapping(sources{"id": "value.id", "destination": "value.destination", "destinations": "value.destinations ?? nil"}, false)
	assert.Nil(t, err)
	for _, p := range []*Parser{plain, newParser(t, ParserOptions{Destinations: names, Mapping: m})} {
		event := func(fields string) Message { return Message{Value: []byte(`{"id": "a", ` + fields + `}`)} }
		for fields, want := range map[string][]string{
			`"destinations": ["D2", "d1", "d2"]`:      {"d2", "d1"},
			`"destinations": ["d1"]`:                  {"d1"},
			`"destinations": null`:                    {"default"},
			`"destinations": [], "destination": "d3"`: {"d3"},
			`"destinations": ` + list(names[1:]):      names[1:],
		} {
			e, r := p.Parse(event(fields), testNow)
			assert.Nil(t, r, fields)
			assert.Equal(t, want, e.Destinations())
		}
		for fields, says := range map[string]string{
			`"destinations": []`:                          "is empty",
			`"destinations": "d1"`:                        "a list of names",
			`"destinations": ["d1", null]`:                "a list of names",
			`"destinations": ["d1", ""]`:                  `"" is unknown`,
			`"destinations": ["d1", "fax"]`:               `"fax" is unknown`,
			`"destinations": ["d1"], "destination": "d2"`: "keep one of them",
		} {
			wantRefusal(t, p, event(fields), ReasonContractViolation, says, "a")
		}
		wantRefusal(t, p, event(`"destinations": `+list(names)), ReasonTooLarge, "limit of 16", "a")
	}
}

func TestTheLimitOnAKeyIsForTheOneThatTheMappingMakes(t *testing.T) {
	m := Message{Key: []byte(`{"schema": "` + strings.Repeat("x", MaxKeyBytes) + `", "payload": 7}`), Value: []byte(`{"id": "a"}`)}
	e, r := mappedParser(t, sources{"id": "value.id", "key": "fromJSON(key).payload"}).Parse(m, testNow)
	assert.True(t, r == nil && e.Key == "7")
	wantRefusal(t, mappedParser(t, sources{"id": "value.id", "key": "value.gone"}), m, ReasonTooLarge, "record key", "a")
	wantRefusal(t, mappedParser(t, sources{"id": "value.id"}), m, ReasonTooLarge, "record key", "")
}
