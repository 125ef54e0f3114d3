package eventfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// lineReader groups lines into rows by their brackets alone, so that it can go
// on after a row that is not JSON. A pretty-printed event stays one row when it
// is broken, since an object inside it could pass for an event of its own.
type lineReader struct {
	in       *bufio.Reader
	maxBytes int
	line     int
}

// next reads one group of lines. Rows that come with io.EOF are whole.
func (r *lineReader) next() ([]Row, error) {
	var (
		text  []byte
		shape shape
		first = r.line + 1
		// flush holds while every line has started with "{" in the first column.
		flush = true
	)
	// What follows the limit is dropped, but for room to tell that there was more.
	keep := r.maxBytes + len("\r\n") + 1
	for {
		head, err := r.in.Peek(1)
		startsObject := err == nil && head[0] == '{'
		if err == nil && (!shape.open() || !startsObject || shape.wantsValue()) {
			flush = flush && startsObject
			r.line++
			err = r.readLine(func(chunk []byte) {
				shape.scan(chunk)
				text = append(text, chunk[:min(len(chunk), keep-len(text))]...)
			})
			if err == nil && shape.open() {
				continue
			}
		}
		switch {
		case err != nil && !errors.Is(err, io.EOF), !shape.seen:
			return nil, err
		case len(text) == keep:
			return r.tooLarge(first, flush), err
		case shape.open() && flush:
			return r.split(first, text), err
		}
		return []Row{r.row(first, text)}, err
	}
}

func (r *lineReader) readLine(take func(chunk []byte)) error {
	for {
		chunk, err := r.in.ReadSlice('\n')
		take(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// split undoes a grouping: these were JSON Lines, and the first was cut short.
func (r *lineReader) split(line int, text []byte) (rows []Row) {
	for one := range bytes.Lines(text) {
		rows = append(rows, r.row(line+len(rows), one))
	}
	return rows
}

// tooLarge names every dropped line that may have been an event of its own.
func (r *lineReader) tooLarge(first int, flush bool) []Row {
	rows := []Row{{Line: first, Err: ErrTooLarge}}
	for line := first + 1; flush && line <= r.line; line++ {
		rows = append(rows, Row{Line: line, Err: ErrTooLarge})
	}
	return rows
}

func (r *lineReader) row(line int, text []byte) Row {
	text = bytes.Trim(text, jsonSpace)
	switch {
	case len(text) > r.maxBytes:
		return Row{Line: line, Err: ErrTooLarge}
	case bytes.HasPrefix(text, []byte("[")):
		return Row{Line: line, Err: ErrArray}
	}
	return Row{Line: line, Value: text}
}

// shape follows brackets and strings through text that may not be JSON.
type shape struct {
	// first and last are the outermost bytes that are not white space.
	first, last       byte
	seen              bool
	depth             int
	inString, escaped bool
}

func (s *shape) scan(chunk []byte) {
	for _, c := range chunk {
		switch {
		case c == '\n':
			s.inString, s.escaped = false, false
		case s.inString:
			s.inString, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
		case c != ' ' && c != '\t' && c != '\r':
			s.token(c)
		}
	}
}

func (s *shape) token(c byte) {
	if !s.seen {
		s.first = c
	}
	s.last, s.seen = c, true
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.depth++
	case '}', ']':
		s.depth--
	}
}

func (s *shape) open() bool { return s.depth > 0 && (s.first == '{' || s.first == '[') }

func (s *shape) wantsValue() bool { return s.last == ':' || s.last == '[' || s.last == ',' }
