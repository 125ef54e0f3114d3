package contract

import (
	"bytes"

	"github.com/duebell/duebell/internal/rule"
)

// Part is a record's value or its key.
type Part string

// The parts.
const (
	ValuePart Part = "value"
	KeyPart   Part = "key"
)

// Decoder reads the parts of a record that a schema describes.
type Decoder interface {
	// Decode returns at most maxBytes of JSON, or none if the part names no schema.
	Decode(m Message, part Part, maxBytes int, omitDefaults bool) (Decoded, *Refusal)
}

// Decoded is one part as JSON.
type Decoded struct {
	JSON []byte
	// Schema is the full name of the record or the message, if it is one.
	Schema string
	// HasDefaults says that some field has its default.
	HasDefaults bool
}

// record is a Message whose parts are decoded when they are first needed. So one that
// a header rules out costs no decoding, and does not wait for its schema.
type record struct {
	Message
	// decoder may be nil.
	decoder Decoder
	// limit is max_event_bytes, and decodedLimit bounds the value's JSON.
	limit, decodedLimit int
	omitDefaults        bool
	value, key          decoding
}

type decoding struct {
	Decoded
	done    bool
	refusal *Refusal
}

// readableBytes is how large a value `when` can read, however low max_event_bytes is. It is a
// broker's default limit, so other people's large records are skipped, not refused.
const readableBytes = 1 << 20

// expansion is how many times larger than that a value's JSON may be under a mapping, which may keep little of it.
const expansion = 4

// text returns the value's JSON if it names a schema, and else its bytes.
func (rec *record) text() ([]byte, *Refusal) {
	d := &rec.value
	switch {
	case d.done:
	case len(rec.Value) > max(rec.limit, readableBytes):
		d.refusal = valueTooLarge(rec.Value, rec.limit)
	case rec.decoder != nil && rec.Value != nil:
		d.Decoded, d.refusal = rec.decoder.Decode(rec.Message, ValuePart, rec.decodedLimit, rec.omitDefaults)
	}
	if d.done = true; d.JSON == nil && d.refusal == nil {
		return rec.Value, nil
	}
	return d.JSON, d.refusal
}

func valueTooLarge(value []byte, limit int) *Refusal {
	return tooLarge("value: %d bytes is over max_event_bytes, %d", len(value), limit)
}

// keyValue returns the key as an expression sees it: what its schema makes of it, else its text, or nil.
func (rec *record) keyValue(s *scanner) (any, *Refusal) {
	d := &rec.key
	if !d.done && rec.decoder != nil && len(rec.Key) > 0 {
		d.Decoded, d.refusal = rec.decoder.Decode(rec.Message, KeyPart, maxMappedKeyBytes, false)
	}
	d.done = true
	switch {
	case d.refusal != nil || len(rec.Key) == 0:
		return nil, d.refusal
	case d.JSON == nil:
		return string(rec.Key), nil
	}
	value, err := s.tree(d.JSON, rule.Number)
	if err != nil {
		return nil, violation("record key: %v, although its schema is for JSON", err)
	}
	return value, nil
}

// keyText returns the key as an event without one takes it. That is a string's text, so that it
// matches the same key from a producer without a schema, and the JSON of anything else.
func (rec *record) keyText(s *scanner) (string, *Refusal) {
	if rec.decoder == nil && len(rec.Key) <= MaxKeyBytes {
		return string(rec.Key), nil
	}
	value, r := rec.keyValue(s)
	text, isText := value.(string)
	if !isText && value != nil {
		text = string(bytes.Trim(rec.key.JSON, jsonSpace))
	}
	if len(text) > MaxKeyBytes {
		return "", tooLarge("record key: as text, %d bytes is over the limit of %d; give mapping.key", len(text), MaxKeyBytes)
	}
	return text, r
}

// bare returns the record as it would be without the fields that have their defaults.
func (rec *record) bare() *record {
	other := *rec
	other.omitDefaults, other.value = true, decoding{}
	return &other
}
