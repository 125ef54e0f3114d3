// Package charset turns the bytes of a text file, as editors, shells and
// spreadsheets save it, into UTF-8.
package charset

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// NewReader returns raw's text without its byte-order mark, and with every line
// ending in LF or CRLF. head is a look at raw's first four bytes. A mark
// overrules stated, which may be nil.
//
// found is nil if nothing tells the encoding. Such text, and UTF-8, is passed on
// unchecked. Any other has U+FFFD wherever the bytes made no sense.
func NewReader(raw io.Reader, head []byte, stated encoding.Encoding) (text io.Reader, found encoding.Encoding) {
	found = encodingOf(string(head), stated)
	decoder := unicode.BOMOverride(transform.Nop)
	if found != nil && found != unicode.UTF8 {
		decoder = found.NewDecoder()
	}
	return transform.NewReader(transform.NewReader(raw, decoder), loneCRToLF{}), found
}

// String is NewReader for a whole file, with every line ending in LF.
func String(raw []byte) string {
	r, found := NewReader(bytes.NewReader(raw), raw[:min(len(raw), 4)], nil)
	text, _ := io.ReadAll(r) // reading memory cannot fail
	if found != nil && found != unicode.UTF8 && len(raw)%2 == 1 {
		// Half a character, such as a line end that a shell has appended.
		text = bytes.TrimSuffix(text, []byte("\uFFFD"))
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// encodingOf knows UTF-32, and UTF-16 without a mark, which unicode.BOMOverride does not.
func encodingOf(head string, stated encoding.Encoding) encoding.Encoding {
	switch {
	case head == "\xff\xfe\x00\x00", head == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case strings.HasPrefix(head, "\xff\xfe"), strings.HasPrefix(head, "\xfe\xff"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(head, "\uFEFF"):
		return unicode.UTF8
	case stated != nil || len(head) < 2:
	case head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return stated
}

// loneCRToLF reads the line ends that Excel's "CSV (Macintosh)" writes.
type loneCRToLF struct{ transform.NopResetter }

func (loneCRToLF) Transform(dst, src []byte, atEOF bool) (written, taken int, err error) {
	n := copy(dst, src)
	if n < len(src) {
		err = transform.ErrShortDst
	}
	for i, c := range src[:n] {
		switch {
		case c != '\r':
		case i+1 == len(src) && !atEOF:
			return i, i, transform.ErrShortSrc
		case i+1 == len(src) || src[i+1] != '\n':
			dst[i] = '\n'
		}
	}
	return n, n, err
}
