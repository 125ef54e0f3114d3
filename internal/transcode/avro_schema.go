package transcode

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// avroType is a schema as the reader walks it. A recursive one has a cycle.
type avroType struct {
	kind avroKind
	// name is a record's full one.
	name   string
	fields []avroField
	// inner has a union's branches, or the one type of an array's items or a map's values.
	inner   []*avroType
	symbols []string
	size    int

	meaning meaning
	scale   int64
	clock   clock
}

type avroField struct {
	name string
	// label is the name as JSON, with its colon.
	label string
	of    *avroType
	// fallback is its default as JSON, and bareFallback that under OmitDefaults. Both are empty if there is none.
	fallback, bareFallback string
}

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroBytes
	avroString
	avroRecord
	avroEnum
	avroArray
	avroMap
	avroUnion
	avroFixed
)

var avroKinds = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroInt, "long": avroLong, "float": avroFloat, "double": avroDouble,
	"bytes": avroBytes, "string": avroString, "record": avroRecord, "error": avroRecord, "enum": avroEnum,
	"array": avroArray, "map": avroMap, "union": avroUnion, "fixed": avroFixed,
}

// meaning is what a logical type makes of bytes, or of a record.
type meaning uint8

const (
	asItIs meaning = iota
	asDecimal
	// asBigDecimal and asScaledRecord have their scale beside their digits.
	asBigDecimal
	asScaledRecord
	asUUID
	asDuration
)

// clock is how an integer stands for a time. The zero value is for one that does not.
type clock struct {
	unit   time.Duration
	layout string
}

// clocks is by logical type, and by the connect.name that Debezium writes in place of one.
var clocks = map[string]clock{
	"date":                   {24 * time.Hour, dateLayout},
	"time-millis":            {time.Millisecond, clockLayout},
	"time-micros":            {time.Microsecond, clockLayout},
	"timestamp-millis":       {time.Millisecond, instantLayout},
	"timestamp-micros":       {time.Microsecond, instantLayout},
	"timestamp-nanos":        {time.Nanosecond, instantLayout},
	"local-timestamp-millis": {time.Millisecond, localLayout},
	"local-timestamp-micros": {time.Microsecond, localLayout},
	"local-timestamp-nanos":  {time.Nanosecond, localLayout},

	"io.debezium.time.Date":           {24 * time.Hour, dateLayout},
	"io.debezium.time.Time":           {time.Millisecond, clockLayout},
	"io.debezium.time.MicroTime":      {time.Microsecond, clockLayout},
	"io.debezium.time.NanoTime":       {time.Nanosecond, clockLayout},
	"io.debezium.time.Timestamp":      {time.Millisecond, localLayout},
	"io.debezium.time.MicroTimestamp": {time.Microsecond, localLayout},
	"io.debezium.time.NanoTimestamp":  {time.Nanosecond, localLayout},
}

// Avro compiles the last of the sources. Each may use the types of those before it.
func Avro(sources []Source) (Schema, error) {
	var (
		cache  avro.SchemaCache
		parsed *avro.Schema
	)
	for _, source := range sources {
		var err error
		// A registry takes names that the specification does not, such as with a hyphen.
		if parsed, err = cache.Parse(source.Text, avro.WithLaxNames(nil)); err != nil {
			parsed, err = cache.Parse(withoutSlips(source.Text), avro.WithLaxNames(nil))
		}
		if err != nil {
			return nil, err
		}
	}
	c := avroCompiler{named: map[string]*avroType{}}
	root, err := c.compile(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	for _, d := range c.defaults {
		d.into.fallback, d.into.bareFallback = d.render()
	}
	return avroSchema{root}, nil
}

type avroCompiler struct {
	named map[string]*avroType
	// defaults lists inner fields before outer ones. They are rendered once every type is complete.
	defaults []avroDefault
}

func (c *avroCompiler) compile(n *avro.SchemaNode, namespace string) (t *avroType, err error) {
	kind, defined := avroKinds[n.Type]
	if !defined {
		if t = cmp.Or(c.named[fullName(namespace, n.Type)], c.named[n.Type]); t == nil {
			return nil, fmt.Errorf("the type %q is not defined", n.Type)
		}
		return t, nil
	}
	t = &avroType{kind: kind, symbols: n.Symbols, size: n.Size}
	var inner []avro.SchemaNode
	switch kind {
	case avroRecord, avroEnum, avroFixed:
		name := fullName(n.Namespace, n.Name)
		c.named[name] = t
		if kind == avroRecord {
			t.name = name
			err = c.compileFields(t, n.Fields)
		}
	case avroArray:
		inner = append(inner, *n.Items)
	case avroMap:
		inner = append(inner, *n.Values)
	case avroUnion:
		inner = n.Branches
	}
	t.inner = make([]*avroType, len(inner))
	for i := 0; i < len(inner) && err == nil; i++ {
		t.inner[i], err = c.compile(&inner[i], namespace)
	}
	if err == nil {
		t.interpret(n)
	}
	return t, err
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c *avroCompiler) compileFields(t *avroType, fields []avro.SchemaField) error {
	namespace := t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]
	t.fields = make([]avroField, len(fields))
	for i := range fields {
		of, err := c.compile(&fields[i].Type, namespace)
		var label output
		if err = cmp.Or(err, writeText(&label, fields[i].Name)); err != nil {
			return err
		}
		t.fields[i] = avroField{name: fields[i].Name, label: string(label.JSON) + ":", of: of}
		if fields[i].HasDefault {
			c.defaults = append(c.defaults, avroDefault{&fields[i], &t.fields[i]})
		}
	}
	return nil
}

// interpret ignores a logical type that does not suit its type, as the specification says.
func (t *avroType) interpret(n *avro.SchemaNode) {
	connectName, _ := n.Props["connect.name"].(string)
	switch logical := cmp.Or(n.LogicalType, connectName); {
	case t.kind == avroInt || t.kind == avroLong:
		t.clock = clocks[logical]
	case logical == "decimal" && n.Precision > 0:
		t.meaning, t.scale = asDecimal, int64(n.Scale)
	case logical == "big-decimal" && t.kind == avroBytes:
		t.meaning = asBigDecimal
	case logical == "uuid" && t.kind == avroFixed && t.size == 16:
		t.meaning = asUUID
	case logical == "duration" && t.kind == avroFixed && t.size == 12:
		t.meaning = asDuration
	case t.name == "io.debezium.data.VariableScaleDecimal" && len(t.fields) == 2 && t.fields[0].of.kind == avroInt && t.fields[1].of.kind == avroBytes:
		t.meaning = asScaledRecord
	}
}

type avroDefault struct {
	field *avro.SchemaField
	into  *avroField
}

// A default beyond these is taken for none.
const maxDefaultBytes, maxDefaultDepth = 4 << 10, 16

// render takes the default through its binary form, so that it reads just as data does.
func (d avroDefault) render() (whole, bare string) {
	if d.field.Default == nil {
		return "null", "null"
	}
	schema, err := d.field.Type.Schema(avro.WithLaxNames(nil))
	var data []byte
	if err == nil {
		data, err = schema.Encode(d.field.Default)
	}
	if err != nil {
		return "", ""
	}
	as := func(omitDefaults bool) string {
		r, _ := d.into.of.read(data, Options{MaxBytes: maxDefaultBytes, MaxDepth: maxDefaultDepth, OmitDefaults: omitDefaults}) // it is then empty
		return string(r.JSON)
	}
	return as(false), as(true)
}
