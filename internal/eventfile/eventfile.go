// Package eventfile turns JSON Lines, a JSON array or a spreadsheet's CSV into
// events, or into rows of another Form. It refuses what a file's form leaves in doubt, and leaves the rest of
// the judging to the contract.
package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/duebell/duebell/internal/charset"
)

// bufferBytes also bounds a table's header row.
const bufferBytes = 64 << 10

// Row is one event of a file, why that part of the file is not one, or a note.
type Row struct {
	// Line is where the row starts, counted from 1.
	Line int
	// Item is the row's place in a JSON array, counted from 1, or else zero.
	Item int
	// Value is the event as JSON, and the caller's to keep. From a JSON file in
	// UTF-8 it is the file's own bytes.
	Value []byte
	// Err spoils this row only.
	Err error
	// Note tells the user what was skipped or assumed. Such a row has no event.
	Note string
}

// What can be wrong with a row.
var (
	ErrTooLarge = errors.New("the event is larger than max_event_bytes")
	ErrArray    = errors.New("this is a JSON array among JSON Lines; give one event per line, or make the whole file one array")
)

// Options say how to read a file.
type Options struct {
	// Form is nil for events.
	Form *Form
	// MaxBytes is the size of the largest event. Memory is a small multiple of it.
	MaxBytes int
	// Encoding is for a file without a byte-order mark. If it is nil, the
	// encoding is told from the bytes.
	Encoding encoding.Encoding
}

// EncodingNamed takes the names that web browsers do.
func EncodingNamed(name string) (encoding.Encoding, error) {
	known, err := htmlindex.Get(name)
	if err != nil || known == encoding.Replacement {
		return nil, fmt.Errorf("%q is unknown; use a name such as utf-8, windows-1252, windows-1251, macintosh or shift_jis", name)
	}
	return known, nil
}

// errStopped unwinds a reader whose caller wants no more rows.
var errStopped = errors.New("stopped")

// emitFunc hands over a row. A reader must return the error that it gives.
type emitFunc func(Row) error

// Rows reads a file, whose format it tells from the content. Rows are yielded as
// they are read. An error ends the sequence: it means that what follows could
// not be read without guessing where an event starts.
func Rows(r io.Reader, o Options) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		err := read(r, o, func(row Row) error {
			if !yield(row, nil) {
				return errStopped
			}
			return nil
		})
		if !errors.Is(err, io.EOF) && !errors.Is(err, errStopped) {
			yield(Row{}, err)
		}
	}
}

// notText tells files that are often given by mistake from their first four bytes.
var notText = map[string]string{
	"PK\x03\x04":       "a workbook or a zip archive; save the sheet as CSV",
	"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
	"\x1f\x8b":         "compressed with gzip; pipe it through gunzip",
	"PAR1":             "Parquet; export it as CSV or JSON Lines",
}

// read always ends with an error, which is io.EOF if the whole file was read.
func read(r io.Reader, o Options, emit emitFunc) error {
	raw := bufio.NewReaderSize(r, bufferBytes)
	head, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for magic, what := range notText {
		if bytes.HasPrefix(head, []byte(magic)) {
			return errors.New("the file is " + what)
		}
	}
	text, source := charset.NewReader(raw, head, o.Encoding)
	in := bufio.NewReaderSize(text, bufferBytes)
	start, err := cmp.Or(o.Form, events).findStart(in)
	if err != nil {
		return err
	}
	if start.header != nil {
		return readTable(in, start, charset.CodePage{IsUTF8: source != nil}, o.MaxBytes, emit)
	}
	for _, above := range start.above {
		if err := emit(Row{Line: above.line, Err: errors.New("not a JSON object: " + quote(above.text))}); err != nil {
			return err
		}
	}
	return readJSON(in, start.line, o.MaxBytes, func(row Row) error {
		if source != nil && source != unicode.UTF8 && bytes.Contains(row.Value, []byte(lostCharacter)) {
			row.Value, row.Err = nil, errLostCharacters
		}
		return emit(row)
	})
}
