package eventfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

const (
	// maxLinesAbove bounds the titles and export details that are held while the
	// header is looked for.
	maxLinesAbove = 100
	// maxQuotedRunes is enough of a cell or a line to recognize it by.
	maxQuotedRunes = 60
	separators     = ",;\t|"
)

// start is where a file's events begin.
type start struct {
	form *Form
	// line counts the lines that come before the header or the first JSON.
	line int
	// above holds those of them that are not blank.
	above []textLine
	// header is a table's first line, already taken from the reader. It is nil
	// for JSON.
	header    []byte
	separator rune
}

type textLine struct {
	line int
	text string
}

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\r\n\x00\x{fffd}])"?[,;\t ]*\r?\n?$`)

// findStart reads up to the first line that starts JSON or is a header row. It
// returns io.EOF for a file of blank lines.
func (f *Form) findStart(in *bufio.Reader) (start, error) {
	s := start{form: f}
	for candidates := separators; len(s.above) < maxLinesAbove; s.line++ {
		isJSON, err := startsJSON(in)
		if isJSON || err != nil && !errors.Is(err, io.EOF) {
			return s, err
		}
		line, err := in.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			return s, fmt.Errorf("line %d is neither JSON nor a header row: %s", s.line+1, quote(string(line)))
		case len(line) == 0 && len(s.above) > 0 && errors.Is(err, io.EOF):
			return s, s.noHeader()
		case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
			return s, err
		}
		text := string(line)
		if stated := separatorLine.FindStringSubmatch(text); stated != nil {
			candidates = stated[1]
		} else if separator := f.headerSeparator(text, candidates); separator != 0 {
			s.header, s.separator = bytes.Clone(line), separator
			return s, nil
		} else if strings.Trim(text, separators+"\" \r\n") != "" {
			s.above = append(s.above, textLine{s.line + 1, strings.TrimRight(text, "\r\n")})
		}
	}
	return s, s.noHeader()
}

func (s start) noHeader() error {
	return fmt.Errorf("found neither a JSON %s nor a header row; line %d is %s. A table needs a row that names its columns, "+
		"one of them %s, with commas, semicolons or tabs between", s.form.noun, s.above[0].line, quote(s.above[0].text), s.form.id)
}

// startsJSON looks no further than it must, since the line may be a whole
// array, or the rest of it may not have been typed yet. "[Draft]" is a title.
func startsJSON(in *bufio.Reader) (bool, error) {
	inArray := false
	for n := 1; n <= in.Size(); n++ {
		head, err := in.Peek(n)
		if err != nil {
			return inArray, err
		}
		switch c := head[n-1]; {
		case c == ' ' || c == '\t' || c == '\r':
		case c == '[' && !inArray:
			inArray = true
		default:
			return c == '{' || inArray && strings.IndexByte("\n]\"[", c) >= 0, nil
		}
	}
	return false, nil
}

// headerSeparator returns the separator under which a line names the most
// columns, or zero if it is no header. One name is not enough unless it is id:
// "Region,Europe" is a line of export details.
func (f *Form) headerSeparator(line, candidates string) (best rune) {
	most := 1
	for _, separator := range candidates {
		score := 0
		for _, cell := range splitLoosely(line, separator) {
			if field, _ := f.columnNamed(cell); field == f.id {
				score += 2
			} else if field != "" {
				score++
			}
		}
		if score > most {
			best, most = separator, score
		}
	}
	return best
}

// splitLoosely is for recognizing a line, never for reading an event from it.
func splitLoosely(line string, separator rune) []string {
	r := newCSVReader(strings.NewReader(line), separator)
	r.LazyQuotes = true
	cells, _ := r.Read()
	return cells
}

func newCSVReader(in io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.FieldsPerRecord = separator, -1
	// Trimming would swallow an empty cell's separator if that is white space.
	r.TrimLeadingSpace = separator != '\t' && separator != ' '
	return r
}

func quote(text string) string {
	if before, _, hasSecret := strings.Cut(text, "whsec_"); hasSecret {
		text = before + "whsec_…"
	}
	if short := fmt.Sprintf("%.*s", maxQuotedRunes, text); len(short) < len(text) {
		text = short + "…"
	}
	return strconv.Quote(text)
}
