package eventfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/charset"
)

const (
	byteOrderMark   = "\uFEFF"
	windows1252Note = "the file is not UTF-8, and is read as Windows-1252; if it is something else, name that with --encoding"
)

// rowBudget bounds the text of one row, which an unclosed quote would make the
// rest of the file. It leaves room to read past a row that is merely too large.
func rowBudget(maxBytes int) int { return 4*maxBytes + bufferBytes }

// table reads the rows of a CSV file.
type table struct {
	text *budgetReader
	csv  *csv.Reader
	// before counts the lines above the header.
	before int
	// lastLine is where the last row that could be read starts.
	lastLine int
	maxBytes int
	codePage charset.CodePage
	emit     emitFunc
}

func readTable(rest io.Reader, s start, codePage charset.CodePage, maxBytes int, emit emitFunc) error {
	t := table{
		text:   &budgetReader{in: io.MultiReader(bytes.NewReader(s.header), rest)},
		before: s.line, maxBytes: maxBytes, codePage: codePage, emit: emit,
	}
	t.csv = newCSVReader(t.text, s.separator)
	names, row, err := t.next()
	if err != nil {
		return err
	}
	var h header
	if row.Err == nil {
		h, row.Err = s.form.newHeader(names)
	}
	if row.Err != nil {
		return fmt.Errorf("line %d: %w", row.Line, row.Err)
	}
	for _, above := range s.above {
		if err := emit(h.rowAbove(above, s.separator)); err != nil {
			return err
		}
	}
	return t.readRows(h)
}

func (t *table) readRows(h header) error {
	for {
		cells, row, err := t.next()
		switch {
		case err != nil:
			return err
		case row.Err != nil:
		case filled(cells) == 0:
			continue
		case h.repeatedBy(cells):
			row.Note = "skipped a repeat of the header"
		case h.form.isHeader(cells):
			return fmt.Errorf("line %d: nothing was read from here on: a second table starts, with other columns; send each from a file of its own", row.Line)
		default:
			row.Value, row.Err = h.event(cells)
			if len(row.Value) > t.maxBytes {
				row.Value, row.Err = nil, ErrTooLarge
			}
		}
		if err := t.emit(row); err != nil {
			return err
		}
	}
}

var errQuote = errors.New(`a quote is out of place; put the whole cell in quotes and double each quote inside it, as in "{""a"":1}"`)

// next returns a row's cells, trimmed and in UTF-8, unless the row has an Err.
func (t *table) next() ([]string, Row, error) {
	t.text.left = rowBudget(t.maxBytes)
	cells, err := t.csv.Read()
	syntax, malformed := errors.AsType[*csv.ParseError](err)
	var row Row
	if malformed {
		row.Line = t.before + syntax.StartLine
	} else if len(cells) > 0 {
		line, _ := t.csv.FieldPos(0)
		row.Line = t.before + line
	}
	switch {
	case errors.Is(t.text.err, errOverBudget), malformed && syntax.Line != syntax.StartLine:
		// The lines that follow may be the inside of a cell.
		return nil, row, t.lostPlace(row.Line)
	case malformed:
		row.Err = errQuote
		return nil, row, nil
	case err != nil:
		return nil, row, err
	}
	t.lastLine = row.Line
	guessed := t.codePage.Is1252
	row.Err = t.codePage.ToUTF8(cells)
	for i, cell := range cells {
		cells[i] = trimCell(cell)
	}
	if t.codePage.Is1252 && !guessed {
		err = t.emit(Row{Line: row.Line, Note: windows1252Note})
	}
	return cells, row, err
}

func (t *table) lostPlace(line int) error {
	cause := "a quote in this row is out of place or never closed"
	if errors.Is(t.text.err, errOverBudget) {
		cause = "a quote is never closed, or the row is far larger than max_event_bytes"
	}
	return fmt.Errorf("line %d: nothing was read from here on: %s", max(line, t.lastLine+1), cause)
}

func trimCell(cell string) string {
	return strings.TrimSpace(strings.TrimPrefix(cell, byteOrderMark))
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if trimCell(cell) != "" {
			n++
		}
	}
	return n
}

// isHeader is stricter than the search for the first header, since "id" is also
// a value: the code for Indonesian.
func (f *Form) isHeader(cells []string) bool {
	unknown := func(cell string) bool {
		field, _ := f.columnNamed(cell)
		return field == "" && cell != ""
	}
	return !slices.ContainsFunc(cells, unknown) && filled(cells) > 1
}

// rowAbove tells a title from data, which sorting a whole sheet moves above its
// header.
func (h header) rowAbove(above textLine, separator rune) Row {
	cells := splitLoosely(above.text, separator)
	if n := filled(cells); n > 1 && 2*n > h.named && len(cells) == len(h.columns) {
		return Row{Line: above.line, Err: fmt.Errorf("%s is above the header, but is filled in like %s; move it below, or delete it", quote(above.text), h.form.one())}
	}
	return Row{Line: above.line, Note: "skipped above the header: " + quote(strings.TrimRight(above.text, string(separator)))}
}

var errOverBudget = errors.New("over budget")

// budgetReader fails for good once it has given left bytes, or met an error.
type budgetReader struct {
	in   io.Reader
	left int
	err  error
}

func (b *budgetReader) Read(p []byte) (n int, err error) {
	if b.err == nil && b.left <= 0 {
		b.err = errOverBudget
	}
	if b.err == nil {
		n, b.err = b.in.Read(p)
		b.left -= n
	}
	return n, b.err
}
