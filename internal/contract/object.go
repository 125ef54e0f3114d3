package contract

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/duebell/duebell/internal/rule"
)

// Object is a JSON object that is still open, at the end of a buffer. It is for two
// things that tagged structs cannot do: keep a payload byte for byte, and stay cheap on
// the delivery path (BenchmarkOutcome, BenchmarkMappedResult). Names are not escaped.
type Object []byte

// OpenObject starts an object at the end of dst.
func OpenObject(dst []byte) Object { return append(dst, '{') }

// Close ends the object.
func (o Object) Close() []byte { return append(o, '}') }

// Name starts a member. The caller appends its value.
func (o Object) Name(name string) []byte {
	return append(append(append(separate(o), '"'), name...), '"', ':')
}

// Raw adds a value that is already JSON, as it is. An empty one is null.
func (o Object) Raw(name string, value []byte) Object {
	if len(value) == 0 {
		return append(o.Name(name), "null"...)
	}
	return append(o.Name(name), value...)
}

// Int adds a number.
func (o Object) Int(name string, n int64) Object { return strconv.AppendInt(o.Name(name), n, 10) }

// Text adds a string. Bytes that are not UTF-8 become U+FFFD.
func (o Object) Text(name, text string) Object {
	o = o.Name(name)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			o, _ = jsontext.AppendQuote(o, text) // the only error reports such bytes
			return o
		}
	}
	return append(append(append(o, '"'), text...), '"')
}

// TextOrNull adds a string, or null for an empty one.
func (o Object) TextOrNull(name, text string) Object {
	if text == "" {
		return o.Raw(name, nil)
	}
	return o.Text(name, text)
}

// appendValue writes an expression's result, with members in the order of their
// names and numbers without an exponent. It stops once dst is longer than limit,
// since a result that repeats its input can be far larger than memory.
func appendValue(dst []byte, value any, limit int) (_ []byte, ok bool) {
	ok = true
	switch v := value.(type) {
	case string:
		out, err := jsontext.AppendQuote(dst, v)
		return out, err == nil
	case int, float64:
		text, ok := rule.Text(v)
		return append(dst, text...), ok
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(v) && ok && len(dst) <= limit; i++ {
			dst, ok = appendValue(separate(dst), v[i], limit)
		}
		return append(dst, ']'), ok
	case map[string]any:
		dst = append(dst, '{')
		names := slices.Sorted(maps.Keys(v))
		for i := 0; i < len(names) && ok && len(dst) <= limit; i++ {
			dst, ok = appendValue(separate(dst), names[i], limit)
			if ok {
				dst, ok = appendValue(append(dst, ':'), v[names[i]], limit)
			}
		}
		return append(dst, '}'), ok
	}
	text, err := json.Marshal(value)
	return append(dst, text...), err == nil
}

// separate adds the comma that all but the first member or element need.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
