package contract

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Hash is the first 16 bytes of the SHA-256 of this form of a JSON value.
// Hashes are stored for ever: a change here would turn every repeat of a
// stored reminder into a payload_conflict.
//
//	null, true, false   n, t, f
//	string              s, its length in bytes, a colon, its bytes
//	number              d, a minus if negative, digits, e, exponent, a semicolon
//	zero, of any sign   d0;
//	array               [, the elements, ]
//	object              {, each name as a string and then its value, }
//
// A string's bytes are UTF-8 with escapes resolved and no normalization; a lone
// surrogate takes the three bytes that its code point would. A number is
// exactly digits × 10^exponent, where the digits neither start nor end with 0
// and the exponent has no plus or leading zero. Members are in the byte order
// of their names. So {"b": [1.50, null], "a": "é"} is {s1:as2:és1:b[d15e-1;n]}.

var nullHash = hashOf([]byte("n"))

func hashOf(canonical []byte) Hash {
	sum := sha256.Sum256(canonical)
	return Hash(sum[:len(Hash{})])
}

// member locates one member of an open object in scanner.canonical.
type member struct{ start, nameStart, nameEnd, end int }

// canonicalize consumes one value and appends its canonical form.
func (s *scanner) canonicalize() {
	switch kind := s.decoder.PeekKind(); {
	case kind != '{' && kind != '[':
		s.appendScalar(s.readValue())
	case s.decoder.StackDepth() >= MaxNesting:
		s.refuse(tooLarge("payload: nesting is over the limit of %d levels, counting the event's own object", MaxNesting))
	case kind == '{':
		s.canonicalizeObject()
	default:
		s.canonicalizeArray()
	}
}

func (s *scanner) appendScalar(raw jsontext.Value) {
	switch raw.Kind() {
	case '"':
		s.appendString(s.unquote(raw))
	case '0':
		s.canonical = appendCanonicalNumber(s.canonical, raw)
	case 'n', 't', 'f':
		s.canonical = append(s.canonical, raw[0])
	}
}

func (s *scanner) appendString(text []byte) {
	s.canonical = strconv.AppendInt(append(s.canonical, 's'), int64(len(text)), 10)
	s.canonical = append(append(s.canonical, ':'), text...)
}

func (s *scanner) canonicalizeArray() {
	s.skipToken()
	s.canonical = append(s.canonical, '[')
	for s.more(']') {
		s.canonicalize()
	}
	s.canonical = append(s.canonical, ']')
}

func (s *scanner) canonicalizeObject() {
	s.skipToken()
	s.canonical = append(s.canonical, '{')
	first := len(s.members)
	for s.more('}') {
		name, m := s.readName(), member{start: len(s.canonical)}
		s.appendString(name)
		m.nameStart, m.nameEnd = len(s.canonical)-len(name), len(s.canonical)
		s.canonicalize()
		m.end = len(s.canonical)
		s.members = append(s.members, m)
	}
	s.sortMembers(s.members[first:])
	s.members = s.members[:first]
	s.canonical = append(s.canonical, '}')
}

// sortMembers reorders the members that end the canonical form. It refuses a
// repeated name, since receivers disagree on which of the two counts.
func (s *scanner) sortMembers(members []member) {
	name := func(m member) []byte { return s.canonical[m.nameStart:m.nameEnd] }
	byName := func(a, b member) int { return bytes.Compare(name(a), name(b)) }
	if len(members) < 2 || s.refusal != nil {
		return
	}
	start := members[0].start
	slices.SortFunc(members, byName)
	s.scratch = s.scratch[:0]
	for i, m := range members {
		if i > 0 && byName(members[i-1], m) == 0 {
			s.refuse(violation("payload: the name %s is repeated in one object; give each field once", quote(name(m))))
			return
		}
		s.scratch = append(s.scratch, s.canonical[m.start:m.end]...)
	}
	copy(s.canonical[start:], s.scratch)
}

// appendUnescaped resolves the escapes in the inside of a well-formed JSON
// string. Unlike jsontext.AppendUnquote it keeps lone surrogates distinct, as
// bytes that are not valid UTF-8.
func appendUnescaped(dst, text []byte) []byte {
	for {
		plain, rest, found := bytes.Cut(text, []byte{'\\'})
		dst = append(dst, plain...)
		if !found {
			return dst
		}
		if rest[0] != 'u' {
			dst, text = append(dst, unescaped(rest[0])), rest[1:]
			continue
		}
		r := hex4(rest[1:])
		text = rest[5:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hex4(text[2:])); pair != utf8.RuneError {
				r, text = pair, text[6:]
			}
		}
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func unescaped(c byte) byte {
	switch c {
	case 'b':
		return '\b'
	case 'f':
		return '\f'
	case 'n':
		return '\n'
	case 'r':
		return '\r'
	case 't':
		return '\t'
	}
	return c
}

func hex4(digits []byte) rune {
	n, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // the decoder has checked them
	return rune(n)
}
