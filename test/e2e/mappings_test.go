package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/schemas"
	"github.com/duebell/duebell/test/stack"
)

type object = map[string]any

// documentedMapping returns the manual's one example that has a text in it, under strict.
func documentedMapping(t *testing.T, text string) string {
	blocks := slices.DeleteFunc(codeBlocks(t, "docs/topics.md", "yaml"), func(block string) bool { return !strings.Contains(block, text) })
	require.Len(t, blocks, 1)
	return "strict: true\n" + blocks[0]
}

func keyed[K, V string | []byte](key K, value V) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(value)}
}

func tombstone[K string | []byte](key K) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

func withRegistry(registry *schemas.Registry) string {
	return fmt.Sprintf("\nschema_registry: {url: %q}\n", registry.URL)
}

func expectNoRejection(s *stack.Stack) {
	s.T.Helper()
	s.WaitConsumed()
	for _, r := range s.Records(s.Names.Error()) {
		assert.NotContains(s.T, string(r.Value), `"outcome":"rejected"`)
	}
}

func TestMappingOfAFlatEvent(t *testing.T) {
	t.Parallel()
	s := stack.New(t, documentedMapping(t, `"payment_overdue"`))
	s.Processor("a")
	due := fmt.Sprintf(`{"payment_id": 9007199254740993,  "kind": "overdue", "account": "a", "amount": 10.50, "due_at": %d}`, time.Now().Unix())
	s.Produce(
		rawRecord(due), rawRecord(due),
		rawRecord(fmt.Sprintf(`{"payment_id": 2, "kind": "overdue", "account": "b", "due_at": %d}`, stack.In(time.Hour).UnixMilli())),
		rawRecord(`{"payment_id": 2, "kind": "paid", "account": "b"}`),
		rawRecord(`{"kind": "paid", "account": "a"}`),
		rawRecord(`{"payment_id": 3, "kind": "overdue", "dueAt": 1803888000}`),
		rawRecord(`{"id": "native", "payload": [1]}`, contract.HeaderFormat, contract.FormatEvent),
	)
	expectPayloadBytes(s, "9007199254740993:overdue", due)
	expectPayloadBytes(s, "native", "[1]")
	s.Expect("2:overdue", 0, "suppressed cancelled")
	expectDetail(s, "", "value.payment_id is missing")
	expectDetail(s, "3:overdue", "value.due_at is missing")
}

func TestCloudEventsWithJSONDataKeepTheirBytes(t *testing.T) {
	t.Parallel()
	const data = `{"z": 1.10, "a":  "\u00e9"}`
	binary := func(attributes ...string) *kgo.Record {
		for i := 0; i < len(attributes); i += 2 {
			attributes[i] = "ce_" + attributes[i]
		}
		return rawRecord(data, append(attributes, "ce_specversion", "1.0", "content-type", "application/json")...)
	}
	structured := func(attributes ...string) *kgo.Record {
		value := `{"specversion": "1.0", `
		for i := 0; i < len(attributes); i += 2 {
			value += fmt.Sprintf("%q: %q, ", attributes[i], attributes[i+1])
		}
		return rawRecord(value+`"data": `+data+`}`, "content-type", "application/cloudevents+json")
	}
	for i, form := range []func(...string) *kgo.Record{binary, structured} {
		t.Run([]string{"binary", "structured"}[i], func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, []string{
				`mapping: {id: 'headers.ce_source + ":" + headers.ce_id', type: headers.ce_type, not_before: "headers.ce_notbefore ?? nil"}`,
				`mapping: {id: 'value.source + ":" + value.id', type: value.type, not_before: "value.notbefore ?? nil", payload: value.data}`,
			}[i])
			s.Processor("a")
			s.Produce(
				form("source", "/billing", "id", "1", "type", "due"), form("source", "/billing", "id", "1", "type", "due"),
				form("source", "/shop", "id", "1", "type", "due"), form("source", "/shop", "type", "due"),
				form("source", "/shop", "id", "2", "type", "due", "notbefore", stack.In(time.Hour).Format(time.RFC3339)),
			)
			expectPayloadBytes(s, "/billing:1", data)
			expectPayloadBytes(s, "/shop:1", data)
			expectDetail(s, "", "id is missing")
			if r := s.WaitState("/shop:2", delivery.Scheduled); r.Type != "due" {
				t.Errorf("the type is %q", r.Type)
			}
			s.Expect("/shop:2", 0)
		})
	}
}

func TestMappingOfEveryFormOfCloudEvent(t *testing.T) {
	t.Parallel()
	s := stack.New(t, documentedMapping(t, "data_base64"))
	s.Processor("a")
	later := stack.In(time.Hour).Format(time.RFC3339)
	binary := func(id, contentType string, data []byte, more ...string) *kgo.Record {
		if contentType != "" {
			more = append(more, "content-type", contentType)
		}
		r := rawRecord("", append(more, "ce_specversion", "1.0", "ce_source", "/shop", "ce_id", id, "ce_type", "due")...)
		r.Value = data
		return r
	}
	structured := func(id, more string, headers ...string) *kgo.Record {
		return rawRecord(fmt.Sprintf(`{"specversion": "1.0", "source": "/shop", "id": %q, "type": "due"%s}`, id, more), headers...)
	}
	const asStructured = "Application/CloudEvents+JSON; charset=UTF-8"
	s.Produce(
		binary("json", "application/json; charset=utf-8", []byte(`{"n": 9007199254740993}`)), binary("untyped", "", []byte(`[1]`)),
		binary("text", "text/plain", []byte("Zoë")), binary("xml", "application/xml", []byte("<a/>")),
		binary("bytes", "application/octet-stream", []byte{0, 0xff}), binary("null", "", nil), binary("empty", "application/json", []byte{}),
		binary("sheet", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", []byte{0, 0xff}), binary("later", "", nil, "ce_notbefore", later),
		structured("s-json", `, "data": {"n": 9007199254740993}`, "content-type", asStructured), structured("s-text", `, "data": "Zoë"`),
		structured("s-bytes", `, "data_base64": "AP8="`), structured("s-none", ""), structured("s-false", `, "data": false`),
		structured("s-both", `, "data": 1`, "content-type", asStructured, "ce_id", "s-both"),
		structured("s-later", fmt.Sprintf(`, "notbefore": %q`, later), "content-type", asStructured, "ce_id", "s-later"),
	)
	for id, want := range map[string]string{
		"json": `{"n":9007199254740993}`, "untyped": "[1]", "text": `"Zoë"`, "xml": `"<a/>"`, "bytes": `"AP8="`, "sheet": `"AP8="`, "null": "null", "empty": "null",
		"s-json": `{"n":9007199254740993}`, "s-text": `"Zoë"`, "s-bytes": `"AP8="`, "s-none": "null", "s-false": "false", "s-both": "1",
	} {
		expectPayloadBytes(s, "/shop:"+id, want)
	}
	for _, id := range []string{"/shop:later", "/shop:s-later"} {
		assert.Equal(t, "due", s.WaitState(id, delivery.Scheduled).Type)
	}
	expectNoRejection(s)
}

func TestMappingOfAnOutbox(t *testing.T) {
	t.Parallel()
	registry := schemas.Start(t)
	s := stack.New(t, documentedMapping(t, "eventType")+withRegistry(registry))
	s.Processor("a")
	text := registry.Avro("outbox", `["null", {"type": "string", "connect.name": "io.debezium.data.Json"}]`)
	row := func(id string, key, value []byte) *kgo.Record {
		r := rawRecord("", "id", id, "eventType", "OrderCreated")
		r.Key, r.Value = key, value
		return r
	}
	s.Produce(
		row("string", []byte(`"7"`), []byte(`"{\"order\":7}"`)), row("expanded", []byte("7"), []byte(`{"order": 7}`)),
		row("avro", text("7"), text(`{"order": 7}`)), row("none", []byte("7"), nil),
	)
	for _, id := range []string{"string", "expanded", "avro"} {
		expectPayloadBytes(s, id, `{"order":7}`)
	}
	expectPayloadBytes(s, "none", "null")
	r := s.WaitState("avro", delivery.Delivered)
	assert.Equal(t, "7 OrderCreated", r.Key+" "+r.Type)
}

const invoiceRow = `{"type": "record", "name": "Value", "fields": [{"name": "id", "type": "long"}, {"name": "paid", "type": "boolean"},
	{"name": "due_at", "type": {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"}}]}`

// inBothForms runs a story on JSON and on Avro. It gets what writes keys, and values of that schema.
func inBothForms(t *testing.T, mapping, schema string, story func(s *stack.Stack, key func(id int) []byte, value func(any) []byte)) {
	for _, form := range []string{"JSON", "Avro"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			registry := schemas.Start(t)
			s := stack.New(t, documentedMapping(t, mapping)+withRegistry(registry))
			s.Processor("a")
			key := func(v any) []byte { return stack.Event(v.(object)).Record().Value }
			value := key
			if form == "Avro" {
				key, value = registry.Avro("key", `{"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}`), registry.Avro("value", schema)
			}
			story(s, func(id int) []byte { return key(object{"id": id}) }, value)
			expectNoRejection(s)
		})
	}
}

func invoice(id int, paid bool, due time.Time) object {
	return object{"id": id, "paid": paid, "due_at": due.UTC().Format("2006-01-02T15:04:05.000000Z")}
}

func TestMappingOfChangeEvents(t *testing.T) {
	t.Parallel()
	envelope := `{"type": "record", "name": "Envelope", "namespace": "db.public.invoices", "fields": [{"name": "before", "type": ["null", ` + invoiceRow +
		`], "default": null}, {"name": "after", "type": ["null", "Value"], "default": null}, {"name": "op", "type": "string"}]}`
	inBothForms(t, "value.op", envelope, func(s *stack.Stack, key func(int) []byte, value func(any) []byte) {
		change := func(id int, op string, before, after any) *kgo.Record {
			return keyed(key(id), value(object{"op": op, "before": before, "after": after}))
		}
		later, now := stack.In(time.Hour), time.Now()
		s.Produce(
			change(1, "r", nil, invoice(1, false, now)),
			change(2, "c", nil, invoice(2, false, later)), change(2, "u", nil, invoice(2, false, now)),
			change(3, "c", nil, invoice(3, false, later)), change(3, "u", nil, invoice(3, true, later)),
			change(4, "c", nil, invoice(4, false, later)), change(4, "d", invoice(4, false, time.Unix(0, 0)), nil), tombstone(key(4)),
			change(0, "t", nil, nil),
		)
		s.Expect("invoice:1", 1, delivered)
		s.Expect("invoice:2", 1, delivered)
		s.Expect("invoice:3", 0, cancelled)
		s.Expect("invoice:4", 0, cancelled)
	})
}

func TestMappingOfRowsAndTheirTombstones(t *testing.T) {
	t.Parallel()
	inBothForms(t, `value == nil ? "cancel"`, invoiceRow, func(s *stack.Stack, key func(int) []byte, value func(any) []byte) {
		s.Produce(keyed(key(7), value(invoice(7, false, stack.In(time.Hour)))), keyed(key(8), value(invoice(8, false, time.Now()))))
		s.WaitState("invoice:7", delivery.Scheduled)
		s.Produce(tombstone(key(7)))
		s.Expect("invoice:7", 0, cancelled)
		s.Expect("invoice:8", 1, delivered)
	})
}

func TestMappingOfConnectsEnvelope(t *testing.T) {
	t.Parallel()
	s := stack.New(t, documentedMapping(t, "value.payload"))
	s.Processor("a")
	wrap := func(payload string) string {
		return `{"schema":{"type":"struct","fields":[` + strings.Repeat(`{"type":"int64","optional":false,"field":"id"},`, 12) + `{}]},"payload":` + payload + "}"
	}
	row := fmt.Sprintf(`{"id":9007199254740993,"due_at":%d}`, time.Now().UnixMilli())
	key := wrap(`{"id":9007199254740993}`)
	s.Produce(keyed(key, wrap(row)), tombstone(key), keyed(key, `{"schema":null,"payload":null}`))
	expectPayloadBytes(s, "invoice:9007199254740993", row)
	expectNoRejection(s)
}

func TestMappingSkipsAndFansOut(t *testing.T) {
	t.Parallel()
	s := stack.New(t, documentedMapping(t, "customs")+"destinations: {crm: {}, warehouse: {}, customs: {}}")
	p := s.Processor("a")
	s.Produce(rawRecord(`{"kind": "packed", "order_id": 1}`), tombstone("1"),
		rawRecord(`{"kind": "shipped", "order_id": 1, "export": true}`), rawRecord(`{"kind": "shipped", "order_id": 2, "export": false}`))
	s.Expect("1:shipped", 3, delivered, delivered, delivered)
	s.Expect("2:shipped", 2, delivered, delivered)
	operatorOf(s, p).sees(exitOK, "status", "HEALTHY", "mapping.when has skipped 2 records")
	assert.EqualValues(t, 2, p.Metric("duebell_records_skipped_total"))
	assert.Empty(t, s.Records(s.Names.Error()))
}

func TestMappingByTheNameOfTheSchema(t *testing.T) {
	t.Parallel()
	registry := schemas.Start(t)
	s := stack.New(t, atStandIn(documentedMapping(t, "shop.OrderShipped\""), registry.URL))
	s.Env = []string{"REGISTRY_PASSWORD=secret"}
	s.Processor("a")
	kind := func(name string) string {
		return fmt.Sprintf(`{"type": "record", "name": "shop.%s", "fields": [{"name": "order_id", "type": "int"}]}`, name)
	}
	s.Produce(keyed("a", registry.Avro("packed", kind("OrderPacked"))(object{"order_id": 1})), keyed("a", registry.Avro("shipped", kind("OrderShipped"))(object{"order_id": 2})))
	expectPayloadBytes(s, "2", `{"order_id":2}`)
	s.Expect("1", 0)
}

func TestARowWithoutADueDateIsNotSentAtOnce(t *testing.T) {
	t.Parallel()
	const row = `{"id": 7, "paid": null, "due_at": null}`
	for mapping, value := range map[string]string{"value.op": `{"op": "c", "after": ` + row + "}", `value == nil ? "cancel"`: row, "value.payload": `{"payload": ` + row + "}"} {
		s := stack.New(t, documentedMapping(t, mapping))
		putFile(s, "value", value)
		o := operator{s, []string{"--config", s.WriteConfig("cli")}}
		o.does(exitFailed, `try value --key {"id":7,"payload":{"id":7}}`, "not_before: the mapping fails")
	}
}
