package contract

import (
	"bytes"
	"cmp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	jsonSpace     = " \t\r\n"
	byteOrderMark = "\uFEFF"
	// registryPrefixBytes is Schema Registry's zero byte and 32-bit schema id.
	registryPrefixBytes = 5
)

// unwrapObject returns the part of a record's value that starts a JSON object, or
// says what the value is instead.
func unwrapObject(value []byte) ([]byte, *Refusal) {
	body := objectText(value)
	if len(body) == 0 || body[0] != '{' {
		return nil, violation("value: %s", cmp.Or(describeForeign(value, body), describeNonObject(body)))
	}
	return body, nil
}

// unwrapAny is unwrapObject for any JSON value. A tombstone is null.
func unwrapAny(value []byte) ([]byte, *Refusal) {
	body := objectText(value)
	switch {
	case value == nil:
		return []byte("null"), nil
	case len(body) > 0 && body[0] == '{':
		return body, nil
	// After a registry's prefix, a number is more likely a byte of Avro.
	case jsontext.Value(body).IsValid(decoderOptions...) && (!hasRegistryPrefix(value) || body[0] == '[' || body[0] == '"'):
		return body, nil
	}
	if foreign := describeForeign(value, body); foreign != "" {
		return nil, violation("value: %s", foreign)
	}
	if body[0] == '[' {
		return body, nil // the scanner says where it is wrong
	}
	return nil, violation("value: text that is not JSON; a mapping can read it as raw")
}

func objectText(value []byte) []byte {
	if len(value) > 0 && value[0] == '{' {
		return value
	}
	if hasRegistryPrefix(value) {
		value = value[registryPrefixBytes:]
	}
	return bytes.TrimLeft(bytes.TrimPrefix(value, []byte(byteOrderMark)), jsonSpace)
}

func hasRegistryPrefix(value []byte) bool {
	return len(value) >= registryPrefixBytes && value[0] == 0
}

// describeForeign is empty for a value that is text.
func describeForeign(value, body []byte) string {
	starts := func(prefix string) bool { return bytes.HasPrefix(value, []byte(prefix)) }
	switch {
	case value == nil:
		return `null (a tombstone); to withdraw a reminder, send {"action": "cancel", "id": …}`
	case starts("\xff\xfe"), starts("\xfe\xff"), starts("\x00{\x00"):
		return notUTF16
	case starts("\x1f\x8b"):
		return "gzip bytes, not JSON; use the producer's own compression setting instead"
	case starts("Obj\x01"), starts("\xc3\x01"):
		return "Avro bytes without Schema Registry framing; produce with a registry's serializer, or a JSON one"
	case hasRegistryPrefix(value):
		return "Avro or Protobuf bytes in Schema Registry framing, not JSON; set schema_registry"
	case len(body) == 0:
		return "empty; an event is a JSON object"
	case isBinary(body):
		return "binary, perhaps Avro or Protobuf, not JSON; it can be read only if it names its schema, and schema_registry is set"
	}
	return ""
}

func describeNonObject(body []byte) string {
	switch {
	case bytes.HasPrefix(body, []byte("[")):
		return "an array, not a JSON object; send one event in each record"
	case bytes.HasPrefix(body, []byte(`"{`)):
		return "a string, not a JSON object; the event was encoded twice"
	case string(bytes.TrimRight(body, jsonSpace)) == "null":
		return "null, not a JSON object"
	}
	return `not a JSON object; an event looks like {"id": …}`
}

const notUTF16 = "UTF-16 text; send JSON as UTF-8"

func isBinary(b []byte) bool {
	return !utf8.Valid(b) || bytes.ContainsFunc(b, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\r' && r != '\n'
	})
}
