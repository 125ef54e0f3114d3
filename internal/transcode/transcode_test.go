package transcode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

var usual = Options{MaxBytes: 64 << 10, MaxDepth: 64, Indexes: []int{0}}

func source(t testing.TB, name string) Source {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return Source{name, string(text)}
}

// compiled returns a schema of testdata, which may refer to the address.
func compiled(t testing.TB, name string) Schema {
	compile := map[string]func([]Source) (Schema, error){".avsc": Avro, ".proto": Protobuf}[filepath.Ext(name)]
	schema, err := compile([]Source{source(t, "address"+filepath.Ext(name)), source(t, name)})
	require.NoError(t, err)
	return schema
}

type golden struct {
	data             []byte
	indexes          []int
	name, json, bare string
}

func goldens(t testing.TB, schema string) (all []golden) {
	for block := range strings.SplitSeq(source(t, schema+".golden").Text, "\n\n") {
		lines := map[string]string{}
		for line := range strings.Lines(block) {
			name, value, _ := strings.Cut(line, ":")
			lines[name] = strings.TrimSpace(value)
		}
		data, err := hex.DecodeString(lines["data"])
		require.NoError(t, err)
		g := golden{data: data, name: lines["name"], json: lines["json"], bare: lines["bare"]}
		for index := range strings.FieldsSeq(lines["indexes"]) {
			n, err := strconv.Atoi(index)
			require.NoError(t, err)
			g.indexes = append(g.indexes, n)
		}
		all = append(all, g)
	}
	return all
}

var avroSchemas = []string{"order.avsc", "logical.avsc", "debezium.avsc"}

func TestGoldenJSON(t *testing.T) {
	for _, name := range append(avroSchemas, "order.proto") {
		schema := compiled(t, name)
		for _, g := range goldens(t, name) {
			o := usual
			o.Indexes = g.indexes
			whole, err := schema.Transcode(g.data, o)
			require.NoError(t, err, g.json)
			assert.Equal(t, g.json, string(whole.JSON))
			assert.Equal(t, g.name, whole.Name)
			assert.Equal(t, g.bare != "", whole.HasDefaults, g.json)

			o.OmitDefaults = true
			bare, err := schema.Transcode(g.data, o)
			require.NoError(t, err)
			if g.bare != "" {
				assert.Equal(t, g.bare, string(bare.JSON))
			} else {
				assert.Equal(t, g.json, string(bare.JSON))
			}
		}
	}
}

func longs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

func TestAvroFaultsAreNamed(t *testing.T) {
	const nested = `{"type": "record", "name": "N", "fields": [{"name": "next", "type": ["null", "N"]}]}`
	for _, c := range []struct {
		schema   string
		data     []byte
		says     string
		tooLarge bool
	}{
		{`"string"`, longs(5), "ends too soon", false},
		{`"string"`, longs(-5), "negative", false},
		{`"string"`, append(longs(1), 0xff), "not valid UTF-8", false},
		{`"long"`, longs(1, 1), "goes on after its end, at byte 1 of 2", false},
		{`"long"`, bytes.Repeat([]byte{0xff}, 11), "over 64 bits", false},
		{`"int"`, longs(1 << 31), "over 32 bits", false},
		{`"boolean"`, []byte{2}, "neither 0 nor 1", false},
		{nested, longs(1, 2), "at next.next: the union's branch is not one of the 2", false},
		{`{"type": "enum", "name": "E", "symbols": ["A"]}`, longs(-1), "symbol is not one of the 1", false},
		{`{"type": "array", "items": "null"}`, longs(1<<62, 0), "over the limit of 65536 bytes", true},
		{`{"type": "array", "items": "null"}`, longs(-1<<63, 0, 0), "over the limit of 65536 bytes", true},
		{`{"type": "array", "items": {"type": "record", "name": "R", "fields": []}}`, longs(1<<62, 0), "over the limit", true},
		{nested, bytes.Repeat(longs(1), 1000), "nesting is over the limit of 64", true},
		{`{"type": "bytes", "logicalType": "big-decimal"}`, append(longs(7, 1), append([]byte{1}, longs(1<<30)...)...), "decimal is over the limit", true},
	} {
		schema, err := Avro([]Source{{Text: c.schema}})
		require.NoError(t, err)
		_, err = schema.Transcode(c.data, usual)
		if assert.ErrorContains(t, err, c.says, c.schema) && c.tooLarge {
			assert.ErrorIs(t, err, ErrTooLarge)
		}
	}
}

func TestAvroSchemasAsRegistriesKeepThem(t *testing.T) {
	const slips = `{"type": "record", "name": "R", "fields": [
		{"name": "a", "type": "string", "default": null}, {"name": "b", "type": ["null", "long"], "default": "null"},
		{"name": "c", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, "default": 0},
		{"name": "d", "type": {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 4}},
		{"name": "e", "type": {"type": "array", "items": {"type": "bytes", "logicalType": "decimal"}}},
		{"name": "f", "type": ["null", "int"], "default": null}]}`
	for _, c := range []struct {
		schema, json string
		data         []byte
	}{
		{slips, `{"a":"","b":null,"c":0.07,"d":"Bw==","e":[]}`, []byte{0, 0, 2, 7, 2, 7, 0, 0}},
		{`"bytes"`, `"aGVsbG8="`, []byte("hello")},
	} {
		schema, err := Avro([]Source{{Text: c.schema}})
		require.NoError(t, err)
		r, err := schema.Transcode(c.data, Options{MaxBytes: 100, MaxDepth: 9, OmitDefaults: true})
		require.NoError(t, err)
		assert.Equal(t, c.json, string(r.JSON))
	}
}

func TestAvroBlocksMayGiveTheirSize(t *testing.T) {
	schema, err := Avro([]Source{{Text: `{"type": "array", "items": "long"}`}})
	require.NoError(t, err)
	r, err := schema.Transcode(longs(-2, 2, 7, 8, 1, 9, 0), usual)
	require.NoError(t, err)
	assert.Equal(t, "[7,8,9]", string(r.JSON))
}

func TestProtobufFaultsAreNamed(t *testing.T) {
	var deep []byte
	for range 300 {
		deep = protowire.AppendBytes([]byte{2<<3 | 2}, deep)
	}
	schema := compiled(t, "order.proto")
	for _, c := range []struct {
		indexes []int
		data    []byte
		says    string
	}{
		{[]int{2}, nil, "lead to no message"},
		{[]int{-1}, nil, "lead to no message"},
		{[]int{1, 0}, nil, "lead to no message"},
		{[]int{0}, []byte{4<<3 | 2, 9, 'a'}, "cut short, or is not a shop.Order"},
		{[]int{0}, []byte{6<<3 | 2, 4, 1 << 3, 7, 1<<3 | 2, 0}, "at names.key: it was written as another type"},
		{[]int{0}, []byte{1<<3 | 2, 1, 7}, "at order_id: it was written as another type"},
		{[]int{0}, bytes.Repeat([]byte{9<<3 | 2, 0}, maxMessages), "over the limit of 100000 messages"},
		{[]int{0}, []byte{4<<3 | 2, 1, 0xff}, "not valid UTF-8"},
		{[]int{0}, []byte{9<<3 | 2, 3, 1<<3 | 2, 1, 0xff}, "at to.city: a string is not valid UTF-8"},
		{[]int{0, 1}, deep, "nesting is over the limit of 64"},
		{[]int{0, 1}, deep[len(deep)-191:], "nesting is over the limit of 64"},
		{[]int{0}, protowire.AppendBytes([]byte{5<<3 | 2}, make([]byte, 40_000)), "over the limit of 65536 bytes"},
	} {
		o := usual
		o.Indexes = c.indexes
		_, err := schema.Transcode(c.data, o)
		assert.ErrorContains(t, err, c.says)
	}
}

func TestProtobufSchemasAsRegistriesKeepThem(t *testing.T) {
	const entry = `syntax = "proto3"; import "buf/validate/validate.proto";
		message M {
		  repeated .M.TagsEntry tags = 1 [(buf.validate.field).required = true];
		  message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
		}`
	schema, err := Protobuf([]Source{{"m", entry}})
	require.NoError(t, err)
	r, err := schema.Transcode([]byte("\x0a\x06\x0a\x01k\x12\x01v"), usual)
	require.NoError(t, err)
	assert.Equal(t, `{"tags":{"k":"v"}}`, string(r.JSON))

	for source, want := range map[string]string{
		`syntax = "proto2"; message M { enum E { A = 1; B = 2; } optional E e = 2 [default = B]; optional group N = 1 { optional string q = 1; } }`: `{"e":"B","n":{"q":"z"}}`,
		`edition = "2023"; message M { N n = 1 [features.message_encoding = DELIMITED]; int32 i = 2; } message N { string q = 1; }`:                 `{"n":{"q":"z"},"i":null}`,
		`edition = "2023"; option features = {message_encoding: DELIMITED}; option features.(pb.go).api_level = API_OPEN;
		 message M { N n = 1; int32 i = 2 [features.field_presence = IMPLICIT]; } message N { string q = 1; }`: `{"n":{"q":"z"},"i":0}`,
	} {
		schema, err := Protobuf([]Source{{"m", source}})
		require.NoError(t, err)
		r, err := schema.Transcode([]byte("\x0b\x0a\x01z\x0c"), usual)
		require.NoError(t, err)
		assert.Equal(t, want, string(r.JSON))
	}

	schema, err = Protobuf([]Source{{"m", `syntax = "proto3"; message O { map<string, string> m = 1; message A {} message B {} }`}})
	require.NoError(t, err)
	_, err = schema.Transcode(nil, Options{Indexes: []int{0, 1}})
	assert.ErrorContains(t, err, "may mean O.A or O.B")

	_, err = Protobuf([]Source{{"m", `syntax = "proto3"; import "gone.proto"; message M { other.Thing a = 1; }`}})
	assert.ErrorContains(t, err, "other.Thing")
	_, err = Protobuf([]Source{{"schema 7", "message {"}})
	assert.ErrorContains(t, err, "schema 7:1:9: syntax error")
}

// checkResult holds what is true of any data under any schema.
func checkResult(t *testing.T, schema Schema, data []byte, o Options) (whole Result, err error) {
	before := bytes.Clone(data)
	whole, err = schema.Transcode(data, o)
	require.Equal(t, before, data, "the data was written to")
	if err != nil {
		return whole, err
	}
	o.OmitDefaults = true
	bare, err := schema.Transcode(data, o)
	switch {
	case err != nil:
		t.Fatalf("%s has no bare form: %v", whole.JSON, err)
	case !json.Valid(whole.JSON) || !json.Valid(bare.JSON) || len(whole.JSON) > o.MaxBytes:
		t.Fatalf("it gives %s and %s", whole.JSON, bare.JSON)
	case whole.HasDefaults && len(bare.JSON) >= len(whole.JSON):
		t.Fatalf("%s is no shorter than %s", bare.JSON, whole.JSON)
	}
	return whole, nil
}
