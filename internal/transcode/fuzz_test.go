package transcode

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
)

// FuzzAvro also has the library read whatever passes, as a second opinion on where values end.
func FuzzAvro(f *testing.F) {
	var (
		ours   []Schema
		theirs []*avro.Schema
	)
	for i, name := range avroSchemas {
		var cache avro.SchemaCache
		_, err := cache.Parse(source(f, "address.avsc").Text)
		parsed, parseErr := cache.Parse(source(f, name).Text, avro.WithLaxNames(nil), avro.CustomType{})
		require.NoError(f, errors.Join(err, parseErr))
		ours, theirs = append(ours, compiled(f, name)), append(theirs, parsed)
		for _, g := range goldens(f, name) {
			f.Add(uint(i), g.data)
		}
	}
	f.Fuzz(func(t *testing.T, which uint, data []byte) {
		which %= uint(len(ours))
		r, err := checkResult(t, ours[which], data, usual)
		if err != nil {
			return
		}
		var value any
		if rest, err := theirs[which].Decode(data, &value); err == nil && len(rest) > 0 {
			t.Fatalf("the library ends %d bytes before %s does", len(rest), r.JSON)
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	schema := compiled(f, "order.proto")
	for _, g := range goldens(f, "order.proto") {
		var indexes []byte
		for _, n := range g.indexes {
			indexes = append(indexes, byte(n))
		}
		f.Add(indexes, g.data)
	}
	f.Fuzz(func(t *testing.T, indexes, data []byte) {
		o := usual
		o.Indexes = nil
		for _, n := range indexes {
			o.Indexes = append(o.Indexes, int(int8(n)))
		}
		_, _ = checkResult(t, schema, data, o)
	})
}

// FuzzSchema is for what a registry may hold.
func FuzzSchema(f *testing.F) {
	addresses := map[bool]Source{true: source(f, "address.avsc"), false: source(f, "address.proto")}
	for _, name := range append(avroSchemas, "order.proto") {
		f.Add(name != "order.proto", source(f, name).Text, goldens(f, name)[1].data)
	}
	f.Add(false, `syntax = "proto2"; package google.protobuf; message Value { optional Value a = 1; optional group G = 2 { repeated int32 b = 1; } }`, []byte{10, 0})
	f.Add(false, `edition = "2023"; message M { map<string, M> a = 1; repeated M b = 2 [features.message_encoding = DELIMITED]; }`, []byte{10, 0, 19, 20})
	f.Add(true, `{"type": "record", "name": "R", "fields": [{"name": "a", "type": {"type": "bytes", "logicalType": "decimal"}, "default": 0}]}`, []byte{0})
	f.Fuzz(func(t *testing.T, isAvro bool, text string, data []byte) {
		compile := map[bool]func([]Source) (Schema, error){true: Avro, false: Protobuf}[isAvro]
		if schema, err := compile([]Source{addresses[isAvro], {"fuzzed", text}}); err == nil {
			_, _ = checkResult(t, schema, data, usual)
		}
	})
}
