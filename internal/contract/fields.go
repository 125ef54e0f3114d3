package contract

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// field is one of an event's top-level fields.
type field uint8

const (
	fieldID field = iota
	fieldKey
	fieldAction
	fieldType
	fieldSchemaVersion
	fieldDestination
	fieldRegion
	fieldNotBefore
	fieldDeadline
	fieldReason
	fieldPayload
	fieldCount
)

var fieldNames = [fieldCount]string{
	fieldID: "id", fieldKey: "key", fieldAction: "action", fieldType: "type",
	fieldSchemaVersion: "schema_version", fieldDestination: "destination", fieldRegion: "region",
	fieldNotBefore: "not_before", fieldDeadline: "business_deadline", fieldReason: "reason", fieldPayload: "payload",
}

// FieldNames lists an event's top-level fields.
func FieldNames() []string { return slices.Clone(fieldNames[:]) }

func (f field) String() string { return fieldNames[f] }

func (f field) expects() string {
	switch f {
	case fieldSchemaVersion:
		return "a whole number from 1"
	case fieldNotBefore, fieldDeadline:
		return "a time such as " + exampleTime
	}
	return "a string"
}

var fieldWords, actionWords = newWordSet(fieldNames[:]), newWordSet(actionNames)

// fieldNamed matches a name in any case, with or without separators.
func fieldNamed(name []byte) (field, bool) {
	i, known := fieldWords.find(name)
	return field(i), known
}

// fields is an event before its values are checked. Everything after the scan
// works from it alone, wherever the values came from.
type fields struct {
	// raw holds each field as well-formed JSON, or nil. Only the payload can be
	// an object or an array.
	raw         [fieldCount][]byte
	payloadHash Hash
}

// value returns nil for a field that is absent, null or "".
func (f *fields) value(which field) []byte {
	raw := f.raw[which]
	if string(raw) == "null" || string(raw) == `""` {
		return nil
	}
	return raw
}

// unboundedText returns a string's contents or a number's digits as written.
func (f *fields) unboundedText(which field) ([]byte, *Refusal) {
	raw := f.value(which)
	switch {
	case raw == nil:
		return nil, nil
	case raw[0] == 't' || raw[0] == 'f':
		return nil, violation("%s: is %s; it must be %s", which, raw, which.expects())
	case raw[0] != '"':
		return raw, nil
	}
	text := raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text = appendUnescaped(nil, text)
	}
	return text, nil
}

func (f *fields) isNumber(which field) bool {
	raw := f.raw[which]
	return len(raw) > 0 && (raw[0] == '-' || isDigit(raw[0]))
}

func (f *fields) text(which field) ([]byte, *Refusal) {
	text, r := f.unboundedText(which)
	switch {
	case r != nil:
		return nil, r
	case len(text) > MaxKeyBytes:
		return nil, tooLarge("%s: %d bytes is over the limit of %d", which, len(text), MaxKeyBytes)
	case !utf8.Valid(text):
		return nil, violation("%s: is not valid Unicode; it holds half of a surrogate pair or a stray byte", which)
	}
	return text, nil
}

// string refuses numbers such as 81.0 and 1.2e21. They have been through a
// float, so their digits may not be the ones that a repeat or a cancel has.
func (f *fields) string(which field) (string, *Refusal) {
	text, r := f.text(which)
	if r == nil && f.isNumber(which) {
		if bytes.ContainsAny(text, "eE") || bytes.IndexByte(text, '.') >= 0 && text[len(text)-1] == '0' {
			return "", violation("%s: the number %s is in floating-point form and may have lost digits; send it as a string", which, quote(text))
		}
	}
	return string(text), r
}

func (f *fields) id() (string, *Refusal) {
	id, r := f.string(fieldID)
	if id != "" && strings.TrimSpace(id) == "" {
		return "", violation("id: is only white space")
	}
	return id, r
}

func (f *fields) action() (Action, *Refusal) {
	text, r := f.text(fieldAction)
	if r != nil || text == nil {
		return Schedule, r
	}
	i, known := actionWords.find(text)
	if !known {
		return 0, violation("action: %s is unknown; use one of: %s", quote(text), strings.Join(actionNames, ", "))
	}
	return Action(i), nil
}

// maxVersionDigits keeps a schema_version within 32 bits.
const maxVersionDigits = 9

func (f *fields) schemaVersion() (int, *Refusal) {
	text, r := f.text(fieldSchemaVersion)
	if r != nil || text == nil {
		return 1, r
	}
	if f.isNumber(fieldSchemaVersion) || isPlainNumber(text) {
		d := splitDecimal(text)
		if n := d.wholeDigits(); !d.negative && 1 <= n && n <= maxVersionDigits {
			if version, fractional := d.leading(int(n)); !fractional {
				return int(version), nil
			}
		}
	}
	return 0, violation("schema_version: is %s; it must be %s", quote(text), fieldSchemaVersion.expects())
}

func (f *fields) time(which field, zone *time.Location) (t moment, given bool, r *Refusal) {
	text, r := f.text(which)
	if r != nil || text == nil {
		return moment{}, false, r
	}
	var err error
	if f.isNumber(which) {
		t, err = parseEpoch(text)
	} else {
		t, err = parseTime(text, zone)
	}
	if err != nil {
		return moment{}, false, violation("%s: %s %v", which, quote(text), err)
	}
	return t, true, nil
}
