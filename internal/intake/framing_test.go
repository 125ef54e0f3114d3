package intake

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/cloud"
	"github.com/duebell/duebell/test/schemas"
)

type object = map[string]any

const (
	orderFields = `{"name": "n", "type": "long"}, {"name": "kind", "type": "string"}`
	orderV1     = `{"type": "record", "name": "shop.Order", "fields": [` + orderFields + `]}`
	orderV2     = `{"type": "record", "name": "shop.Order", "fields": [` + orderFields + `, {"name": "via", "type": "string", "default": "web"}]}`
	orderProto  = `syntax = "proto3"; package shop; message Other {} message Order { int64 n = 1; string kind = 2; }`
	byNumber    = "mapping: {id: value.n}"
)

// settingsFor takes what follows the registry's url, and then further settings.
func settingsFor(t testing.TB, server *schemas.Registry, login, more string) *config.Config {
	cfg, err := config.Parse("test.yaml", fmt.Appendf(nil, "destinations: {default: {url: 'http://receiver.invalid'}}\nschema_registry: {url: %q, %s}\n%s", server.URL, login, more))
	require.NoError(t, err)
	return cfg
}

func read(t *testing.T, cfg *config.Config, m contract.Message) contract.Reading {
	t.Helper()
	reading, later := Read(t.Context(), cfg, m, time.Time{}, contract.At(now))
	require.Nil(t, later)
	return reading
}

func eventOf(t *testing.T, cfg *config.Config, m contract.Message) contract.Event {
	t.Helper()
	reading := read(t, cfg, m)
	require.Nil(t, reading.Refusal)
	return reading.Event
}

func inHeader(frame, data []byte) contract.Message {
	return contract.Message{Value: data, Headers: []contract.Header{{Key: "__value_schema_id", Value: frame}}}
}

// everyFraming has one order in each form.
func everyFraming(t testing.TB, server *schemas.Registry) map[string]contract.Message {
	avro := server.Avro("avro", orderV1)(object{"n": 7, "kind": "due"})
	proto, text := server.Add("proto", sr.Schema{Schema: orderProto, Type: sr.TypeProtobuf}), server.Add("json", sr.Schema{Schema: "{}", Type: sr.TypeJSON})
	guid := func(subject string, indexes ...int) []byte {
		frame, err := frames.AppendEncodeGUID(nil, server.GUID(subject), indexes)
		require.NoError(t, err)
		return frame
	}
	protoData, jsonData := []byte("\x08\x07\x12\x03due"), []byte(`{"n":7,"kind":"due"}`)
	return map[string]contract.Message{
		"Avro":                    {Value: avro},
		"Avro after a GUID":       {Value: append(guid("avro"), avro[5:]...)},
		"Avro with a GUID header": inHeader(guid("avro"), avro[5:]),
		"Avro with an id header":  inHeader(avro[:5], avro[5:]),
		"Protobuf":                {Value: append(schemas.Frame(proto, 2, 2), protoData...)},
		"Protobuf with a header":  inHeader(guid("proto", 1), protoData),
		"JSON Schema":             {Value: schemas.Frame(text, jsonData...)},
		"JSON with a header":      inHeader(guid("json"), jsonData),
		"plain JSON":              {Value: jsonData},
	}
}

func TestEveryFramingGivesTheSameEvent(t *testing.T) {
	server := schemas.Start(t)
	cfg, forms := settingsFor(t, server, "", "mapping: {id: value.n, type: schema}"), everyFraming(t, server)
	want := eventOf(t, cfg, forms["plain JSON"])
	for name, m := range forms {
		got := eventOf(t, cfg, m)
		assert.Equal(t, strings.Contains(name, "JSON"), got.Type != "shop.Order", name)
		got.Type = ""
		assert.Equal(t, want, got, name)
	}
}

func TestAPlainEventMayBeAvro(t *testing.T) {
	server := schemas.Start(t)
	write := server.Avro("events", `{"type": "record", "name": "Event", "fields": [{"name": "id", "type": "string"}, {"name": "action", "type": ["null", "string"]},
		{"name": "not_before", "type": {"type": "long", "logicalType": "timestamp-micros"}}, {"name": "payload", "type": `+orderV2+`}]}`)
	cfg, event := settingsFor(t, server, "", ""), object{"id": "a", "action": nil, "not_before": now.Add(time.Hour), "payload": object{"n": 1, "kind": "due"}}
	e := eventOf(t, cfg, contract.Message{Value: write(event)})
	assert.Equal(t, contract.At(now.Add(time.Hour)), e.NotBefore)
	assert.Equal(t, `{"n":1,"kind":"due","via":"web"}`, string(e.Payload))
	assert.Equal(t, eventOf(t, cfg, contract.Message{Value: []byte(`{"id": "a", "payload": {"n": 1, "kind": "due"}}`)}).Hash, e.BareHash)

	event["action"] = "cancel"
	bar, _ := Bars(t.Context(), cfg, 1, &kgo.Record{Topic: "reminders", Value: write(event)}, true, now)
	assert.Equal(t, []string{"a"}, bar.IDs)
	event["action"] = "cancle"
	assert.Equal(t, "a", read(t, cfg, contract.Message{Value: write(event)}).Refusal.ID)
}

func TestAnAddedDefaultLeavesTheBareHash(t *testing.T) {
	server := schemas.Start(t)
	v1, v2 := server.Avro("v1", orderV1), server.Avro("v2", orderV2)
	for _, payload := range []string{"value", "'{order: value}'"} {
		cfg := settingsFor(t, server, "", "mapping: {id: value.n, payload: "+payload+"}")
		old := eventOf(t, cfg, contract.Message{Value: v1(object{"n": 7, "kind": "due"})})
		same := eventOf(t, cfg, contract.Message{Value: v2(object{"n": 7, "kind": "due"})})
		other := eventOf(t, cfg, contract.Message{Value: v2(object{"n": 7, "kind": "due", "via": "shop"})})
		assert.Equal(t, old.Hash, same.BareHash)
		assert.NotEqual(t, old.Hash, same.Hash)
		assert.NotContains(t, []contract.Hash{other.Hash, other.BareHash}, old.Hash)
	}
}

func TestFramedKeys(t *testing.T) {
	server := schemas.Start(t)
	text, record := server.Avro("text", `"string"`)("a_7"), server.Avro("record", orderV1)(object{"n": 7, "kind": "x"})
	small, large, value := binary.BigEndian.AppendUint64(nil, 42), binary.BigEndian.AppendUint64(nil, 1803888000000), []byte(`{"n": 1}`)
	cfg := settingsFor(t, server, "", byNumber)
	for key, want := range map[string]string{string(text): "a_7", string(record): `{"n":7,"kind":"x"}`, "plain": "plain", string(small): string(small)} {
		item, _ := Decode(t.Context(), cfg, 12, &kgo.Record{Topic: "reminders", Key: []byte(key), Value: value}, now)
		assert.Equal(t, want, item.Arrival.Key)
		assert.Equal(t, stream.Home([]byte(want), 12), item.Home)
		assert.Equal(t, key, string(item.Arrival.Message.Key), "an outcome has the producer's own")
	}
	headed := contract.Message{Key: text[5:], Value: value, Headers: []contract.Header{{Key: "__key_schema_id", Value: text[:5]}}}
	assert.Equal(t, "a_7", eventOf(t, cfg, headed).Key)

	cancels := settingsFor(t, server, "", `mapping: {id: '"order:" + key.n', key: key.n, action: 'value == nil ? "cancel" : nil'}`)
	e := eventOf(t, cancels, contract.Message{Key: record})
	assert.Equal(t, "cancel order:7 7", e.Action.Name()+" "+e.ID+" "+e.Key)

	e = eventOf(t, cfg, contract.Message{Key: []byte("\x00\xff is no id"), Value: value})
	assert.Equal(t, "\x00\xff is no id", e.Key)
	e = eventOf(t, settingsFor(t, server, "", ""), contract.Message{Key: large, Value: []byte(`{"id": "a", "action": "cancel"}`)})
	assert.Equal(t, "cancel a ", e.Action.Name()+" "+e.ID+" "+e.Key, "it goes to every shard")

	assert.Contains(t, read(t, cfg, contract.Message{Key: large, Value: value}).Refusal.Detail, "set schema_registry.keys: false")
	assert.Equal(t, string(large), eventOf(t, settingsFor(t, server, "keys: false", byNumber), contract.Message{Key: large, Value: value}).Key)
}

func TestBadBytesAreRefusedWithTheirCause(t *testing.T) {
	server := schemas.Start(t)
	forms := everyFraming(t, server)
	avro, proto := forms["Avro"].Value, forms["Protobuf"].Value
	nulls := server.Add("nulls", sr.Schema{Schema: `{"type": "array", "items": "null"}`})
	cfg := settingsFor(t, server, "", "mapping: {id: key}")
	for want, m := range map[string]contract.Message{
		"contract_violation value: the registry does not know schema 99":                                {Value: schemas.Frame(99, 1)},
		"contract_violation value: not readable as Avro with schema 1: at kind: the data ends too soon": {Value: avro[:len(avro)-1]},
		"contract_violation value: not readable as Protobuf with schema 2: it is cut short":             {Value: proto[:len(proto)-1]},
		"contract_violation value: it has no message indexes":                                           {Value: proto[:5]},
		"contract_violation value: the header __value_schema_id names no schema":                        inHeader([]byte("7"), avro[5:]),
		"contract_violation value: it starts like a registry's frame, but 4294967295 is no":             {Value: schemas.Frame(1<<32-1, 1)},
		"contract_violation value: binary":                                                              {Value: avro[5:]},
		"contract_violation value: empty":                                                               {Value: forms["JSON Schema"].Value[:5]},
		"too_large value: not readable as Avro with schema 4: as JSON it is over the limit of 4194304":  {Value: schemas.Frame(nulls, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0)},
		"too_large payload: the mapping's result is over max_event_bytes":                               {Value: schemas.Frame(nulls, 0xfe, 0xff, 0x0f, 0)},
	} {
		m.Key = []byte("k")
		if r := read(t, cfg, m).Refusal; assert.NotNil(t, r, want) {
			assert.Contains(t, r.Reason+" "+r.Detail, want)
		}
	}
}

func TestOnlyARecordThatNeedsTheRegistryWaitsForIt(t *testing.T) {
	server := schemas.Start(t)
	avro := everyFraming(t, server)["Avro"].Value
	server.Guard(schemas.Answers(503, ""))
	cfg := settingsFor(t, server, "", `mapping: {when: 'headers.kind != "other"', id: 'headers.id ?? value.n', action: 'headers.action ?? value.action'}`)
	with := func(pairs ...string) *kgo.Record {
		r := &kgo.Record{Topic: "reminders", Value: avro}
		for i := 0; i < len(pairs); i += 2 {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: pairs[i], Value: []byte(pairs[i+1])})
		}
		return r
	}
	item, later := Decode(t.Context(), cfg, 1, with(), now)
	assert.ErrorContains(t, later, "schema 1 cannot be had: the registry answered 503")
	assert.Nil(t, item.Arrival)
	bar, later := Bars(t.Context(), cfg, 1, with(), true, now)
	assert.True(t, bar.Empty() && later != nil)

	item, later = Decode(t.Context(), cfg, 1, with("kind", "other"), now)
	assert.True(t, item.Skipped && later == nil)
	bar, later = Bars(t.Context(), cfg, 1, with("action", "cancel", "id", "a"), true, now)
	assert.True(t, len(bar.IDs) == 1 && later == nil)
}

func TestLoginsToTheRegistry(t *testing.T) {
	issuer, file := cloud.StartIssuer(t, time.Hour), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("from-a-file\n"), 0o600))
	isBasic := func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return user == "reader" && password == "p@ss:word"
	}
	for login, accepts := range map[string]func(*http.Request) bool{
		`username: reader, password: "p@ss:word"`:                  isBasic,
		`auth: {basic: {username: reader, password: "p@ss:word"}}`: isBasic,
		fmt.Sprintf("auth: {bearer_file: %q}", file):               func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer from-a-file" },
		fmt.Sprintf("headers: {target-sr-cluster: lsrc-1}, auth: {oauth2: {token_url: %q, client_id: duebell, client_secret: %s}}", issuer.URL, cloud.ClientSecret): func(r *http.Request) bool {
			return issuer.Accepts(r.Header) && r.Header.Get("target-sr-cluster") == "lsrc-1"
		},
	} {
		server := schemas.Start(t)
		m := everyFraming(t, server)["Avro"]
		server.Guard(func(w http.ResponseWriter, r *http.Request) bool {
			return !accepts(r) && schemas.Answers(401, "")(w, r)
		})
		assert.Equal(t, "7", eventOf(t, settingsFor(t, server, login, byNumber), m).ID, login)
		_, later := Read(t.Context(), settingsFor(t, server, "", byNumber), m, time.Time{}, 1)
		assert.ErrorContains(t, later, "answered 401")
	}
}

// FuzzFraming takes any key, value and header through the decoders and a mapping.
func FuzzFraming(f *testing.F) {
	server := schemas.Start(f)
	key := server.Avro("v2", orderV2)(object{"n": 7, "kind": "due"})
	for _, m := range everyFraming(f, server) {
		f.Add(key, m.Value, []byte(m.Header("__value_schema_id")))
	}
	f.Add([]byte("k"), key, []byte(nil))
	f.Add([]byte("k"), []byte(`"{\"n\": 7, \"destinations\": [\"default\"]}"`), []byte(nil))
	f.Add([]byte("k"), []byte(`{"id": 7, "destinations": ["default", 1]}`), []byte(nil))
	all := []*config.Config{settingsFor(f, server, "", ""), settingsFor(f, server, "", byNumber), settingsFor(f, server, "", `mapping:
  when: value?.kind != "other"
  id: key
  action: 'value == nil ? "cancel" : nil'
  destinations: 'type(value) == "string" ? fromJSON(value).destinations : nil'
  payload: 'headers.raw != nil ? toBase64(raw) : [schema, value]'`)}
	f.Fuzz(func(t *testing.T, key, value, header []byte) {
		m := inHeader(header, value)
		m.Key = key
		for _, cfg := range all {
			reading, later := Read(t.Context(), cfg, m, time.Time{}, contract.At(now))
			bar, _ := Bars(t.Context(), cfg, 1, stream.RecordOf("reminders", 0, m), true, now)
			switch r := reading.Refusal; {
			case later != nil:
				t.Fatal(later)
			case r != nil && (len(r.Detail) > 1023 || !utf8.ValidString(r.Detail+r.ID)):
				t.Fatalf("refused with %q", r.Detail)
			case reading.Payload != nil && (!json.Valid(reading.Payload) || len(reading.Payload) > cfg.MaxEventBytes) || len(reading.Key) > contract.MaxKeyBytes:
				t.Fatalf("accepted as %+v", reading.Event)
			case bar.Empty() != (reading.Action == contract.Schedule):
				t.Fatalf("the look ahead finds %+v in %+v", bar, reading.Event)
			}
		}
	})
}
