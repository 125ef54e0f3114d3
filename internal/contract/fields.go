package contract

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/rule"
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
	fieldDestinations
	fieldRegion
	fieldNotBefore
	fieldDeadline
	fieldReason
	fieldPayload
	fieldCount
)

var fieldNames = [fieldCount]string{
	fieldID: "id", fieldKey: "key", fieldAction: "action", fieldType: "type",
	fieldSchemaVersion: "schema_version", fieldDestination: "destination", fieldDestinations: "destinations", fieldRegion: "region",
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
	case fieldDestinations:
		return `a list of names, such as ["crm", "warehouse"]`
	}
	return "a string"
}

// isScalar reports whether the field can be neither an object nor an array.
func (f field) isScalar() bool { return f != fieldPayload && f != fieldDestinations }

var fieldWords, actionWords = newWordSet(fieldNames[:]), newWordSet(actionNames)

// fieldNamed matches a name in any case, with or without separators.
func fieldNamed(name []byte) (field, bool) {
	i, known := fieldWords.find(name)
	return field(i), known
}

// fields is an event before its values are checked. Everything after the scan
// works from it alone, wherever the values came from.
type fields struct {
	// raw holds each field as well-formed JSON, or nil.
	raw         [fieldCount][]byte
	payloadHash Hash
	// refusal is the event's first fault. A field that is at fault reads as absent,
	// and reading goes on, so no value counts until this is known to be nil.
	refusal *Refusal
}

func (f *fields) refuse(r *Refusal) { f.refusal = cmp.Or(f.refusal, r) }

// value returns nil for a field that is absent, null or "".
func (f *fields) value(which field) []byte {
	raw := f.raw[which]
	if string(raw) == "null" || string(raw) == `""` {
		return nil
	}
	return raw
}

// unboundedText returns a string's contents or a number's digits as written.
func (f *fields) unboundedText(which field) []byte {
	raw := f.value(which)
	switch {
	case raw == nil || f.isNumber(which):
		return raw
	case raw[0] != '"':
		f.refuse(violation("%s: is %s; it must be %s", which, raw, which.expects()))
		return nil
	}
	text := raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text = appendUnescaped(nil, text)
	}
	return text
}

func (f *fields) isNumber(which field) bool {
	raw := f.raw[which]
	return len(raw) > 0 && (raw[0] == '-' || isDigit(raw[0]))
}

func (f *fields) text(which field) []byte {
	switch text := f.unboundedText(which); {
	case len(text) > MaxKeyBytes:
		f.refuse(tooLarge("%s: %d bytes is over the limit of %d", which, len(text), MaxKeyBytes))
	case !utf8.Valid(text):
		f.refuse(violation("%s: is not valid Unicode; it holds half of a surrogate pair or a stray byte", which))
	default:
		return text
	}
	return nil
}

// string refuses numbers such as 81.0 and 1.2e21. They have been through a
// float, so their digits may not be the ones that a repeat or a cancel has.
func (f *fields) string(which field) string {
	text := f.text(which)
	if f.isNumber(which) && rule.MayHaveLostDigits(json.Number(text)) {
		f.refuse(violation("%s: the number %s is in floating-point form and may have lost digits; send it as a string", which, quote(text)))
		return ""
	}
	return string(text)
}

func (f *fields) id() string {
	id := f.string(fieldID)
	if id != "" && strings.TrimSpace(id) == "" {
		f.refuse(violation("id: is only white space"))
		return ""
	}
	return id
}

func (f *fields) action() Action {
	text := f.text(fieldAction)
	if text == nil {
		return Schedule
	}
	i, known := actionWords.find(text)
	if !known {
		f.refuse(violation("action: %s is unknown; use one of: %s", quote(text), strings.Join(actionNames, ", ")))
	}
	return Action(i)
}

// maxVersionDigits keeps a schema_version within 32 bits.
const maxVersionDigits = 9

func (f *fields) schemaVersion() int {
	text := f.text(fieldSchemaVersion)
	if text == nil {
		return 1
	}
	if f.isNumber(fieldSchemaVersion) || isPlainNumber(text) {
		d := splitDecimal(text)
		if n := d.wholeDigits(); !d.negative && 1 <= n && n <= maxVersionDigits {
			if version, fractional := d.leading(int(n)); !fractional {
				return int(version)
			}
		}
	}
	f.refuse(violation("schema_version: is %s; it must be %s", quote(text), fieldSchemaVersion.expects()))
	return 1
}

func (f *fields) time(which field, zone *time.Location) (t moment, given bool) {
	text := f.text(which)
	if text == nil || isUnset(text) {
		return moment{}, false
	}
	var err error
	if f.isNumber(which) {
		t, err = parseEpoch(text)
	} else {
		t, err = parseTime(text, zone)
	}
	if err != nil {
		f.refuse(violation("%s: %s %v", which, quote(text), err))
	}
	// That is the epoch in any zone.
	return t, err == nil && t != moment{}
}
