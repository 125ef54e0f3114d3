package contract

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/duebell/duebell/internal/rule"
)

// maxPooledBytes keeps one large record from pinning its buffers in the pool.
const maxPooledBytes = 64 << 10

// scanner is the reusable state of one pass over a record's JSON.
type scanner struct {
	// The decoder reads a bytes.Buffer in place, so the values that it returns
	// alias the record and stay valid after the next read.
	source  bytes.Buffer
	decoder jsontext.Decoder
	// refusal is the first fault since start. It ends every loop, and what the
	// scanner gives after it must not be used.
	refusal *Refusal

	canonical []byte
	// members is a stack: each open object owns the entries above its parent's.
	members []member
	scratch []byte
}

// The decoder's own checks would refuse lone surrogate escapes, which a payload
// may hold, and would take two different ones for a repeated name. The scanner
// checks UTF-8 and repeats itself.
var decoderOptions = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func acquireScanner() *scanner { return scanners.Get().(*scanner) }

func (s *scanner) release() {
	if cap(s.canonical) <= maxPooledBytes && cap(s.scratch) <= maxPooledBytes {
		s.start(nil)
		scanners.Put(s)
	}
}

func (s *scanner) start(body []byte) {
	s.source = *bytes.NewBuffer(body)
	s.decoder.Reset(&s.source, decoderOptions...)
	s.canonical, s.members, s.refusal = s.canonical[:0], s.members[:0], nil
}

func (s *scanner) refuse(r *Refusal) { s.refusal = cmp.Or(s.refusal, r) }

// more reports whether the open object or array goes on. If not, it consumes the end.
func (s *scanner) more(end jsontext.Kind) bool {
	if s.decoder.PeekKind() == end {
		s.skipToken()
		return false
	}
	return s.refusal == nil
}

// open starts on the JSON in a record's value that unwrap finds, and returns its text.
func (s *scanner) open(value []byte, unwrap func([]byte) ([]byte, *Refusal)) ([]byte, *Refusal) {
	body, r := unwrap(value)
	switch {
	case r != nil:
		return nil, r
	case len(body) > 1 && body[1] == 0:
		return nil, violation("value: %s", notUTF16)
	case !utf8.Valid(body):
		return nil, violation("value: not valid UTF-8 at byte %d; send JSON as UTF-8", firstInvalidByte(body))
	}
	s.start(body)
	return body, nil
}

// readRecord splits a record's value into its known fields.
func (s *scanner) readRecord(rec *record, f *fields) *Refusal {
	value, r := rec.text()
	if r != nil {
		return r
	}
	body, r := s.open(value, unwrapObject)
	if r != nil {
		return r
	}
	s.skipToken()
	for s.more('}') {
		name := s.readName()
		switch which, known := fieldNamed(name); {
		case !known:
			s.refuse(violation("%s: unknown field; %sother data belongs in payload",
				quote(name), Hint("the nearest known one is %s, and ", string(name), fieldNames[:])))
		case f.raw[which] != nil:
			s.refuse(violation("%s: repeated, the second time as %s; give each field once", which, quote(name)))
		case which == fieldPayload:
			f.raw[which], f.payloadHash = s.readPayload(body)
		case which.isScalar():
			f.raw[which] = s.readScalar(which)
		default:
			f.raw[which] = s.readValue()
		}
	}
	return s.finish(body)
}

// finish returns the first fault in body, which must have ended.
func (s *scanner) finish(body []byte) *Refusal {
	if end := s.decoder.InputOffset(); len(bytes.TrimLeft(body[end:], jsonSpace)) > 0 {
		s.refuse(violation("value: not JSON: more follows the object at byte %d; send one event in each record", end))
	}
	return s.refusal
}

// readName returns a member's name, valid until the scanner is next used.
func (s *scanner) readName() []byte {
	if raw := s.readValue(); raw != nil {
		return s.unquote(raw)
	}
	return nil
}

func (s *scanner) unquote(quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	s.scratch = appendUnescaped(s.scratch[:0], text)
	return s.scratch
}

func (s *scanner) readScalar(which field) []byte {
	switch s.decoder.PeekKind() {
	case '{':
		s.refuse(violation("%s: is an object; it must be %s", which, which.expects()))
	case '[':
		s.refuse(violation("%s: is an array; it must be %s", which, which.expects()))
	default:
		return s.readValue()
	}
	return nil
}

func (s *scanner) readPayload(body []byte) ([]byte, Hash) {
	afterName := s.decoder.InputOffset()
	s.canonicalize()
	end := s.decoder.InputOffset()
	return bytes.TrimLeft(body[afterName:end:end], ":"+jsonSpace), hashOf(s.canonical)
}

// readValue returns nil at a syntax error.
func (s *scanner) readValue() []byte {
	raw, err := s.decoder.ReadValue()
	if err != nil {
		s.refuse(notJSON(err))
		return nil
	}
	return raw
}

func (s *scanner) skipToken() {
	if _, err := s.decoder.ReadToken(); err != nil {
		s.refuse(notJSON(err))
	}
}

// findID returns the id of a refused record if it comes before any syntax
// error, so that the producer can match the rejection to what it sent.
func (s *scanner) findID(value []byte) string {
	s.start(objectText(value))
	var f fields
	isID := func(name []byte) bool {
		which, known := fieldNamed(name)
		return known && which == fieldID
	}
	if s.seek(isID) {
		f.raw[fieldID] = s.readScalar(fieldID)
	}
	return f.id()
}

// seek enters an object, and stops before the value of its first member that is wanted.
func (s *scanner) seek(wanted func(name []byte) bool) bool {
	if s.decoder.PeekKind() != '{' {
		return false
	}
	s.skipToken()
	for s.more('}') {
		if wanted(s.readName()) {
			return true
		}
		if s.decoder.SkipValue() != nil {
			break
		}
	}
	return false
}

func notJSON(err error) *Refusal {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return violation("value: not JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	return violation("value: not JSON: it ends before its object is closed")
}

func firstInvalidByte(b []byte) int {
	at := 0
	for {
		r, size := utf8.DecodeRune(b[at:])
		if r == utf8.RuneError && size <= 1 {
			return at
		}
		at += size
	}
}

// tree keeps lone surrogates distinct, since replacing them would make two ids one.
func (s *scanner) tree(text []byte, number func(string) any) (any, error) {
	return rule.ParseJSONWith(text, func(quoted []byte) string { return string(s.unquote(quoted)) }, number)
}

// find returns the bytes at a path in JSON that canonicalize has passed, or nil.
func (s *scanner) find(text []byte, path []string) []byte {
	s.start(text)
	for _, step := range path {
		if !s.seek(func(name []byte) bool { return string(name) == step }) {
			return nil
		}
	}
	return slices.Clip(s.readValue())
}
