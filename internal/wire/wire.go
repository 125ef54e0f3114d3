// Package wire has the primitives of Duebell's binary formats: a version byte,
// then varints and length-prefixed strings in a fixed order.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var (
	// ErrNewer means that a later release wrote the bytes.
	ErrNewer = errors.New("written by a newer release of Duebell; upgrade this one")
	// ErrMalformed means that no release wrote the bytes.
	ErrMalformed = errors.New("malformed")
)

// Unreadable reports whether err is about stored bytes, so that trying again cannot help.
func Unreadable(err error) bool { return errors.Is(err, ErrNewer) || errors.Is(err, ErrMalformed) }

// Writer appends fields to a byte slice.
type Writer []byte

// Uint appends an unsigned varint.
func (w *Writer) Uint(n uint64) { *w = binary.AppendUvarint(*w, n) }

// Int appends a zig-zag varint.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// String appends a length and the bytes.
func (w *Writer) String(s string) {
	w.Uint(uint64(len(s)))
	*w = append(*w, s...)
}

// Bytes is like String, but keeps nil apart from empty, as Kafka does.
func (w *Writer) Bytes(b []byte) {
	if b == nil {
		w.Uint(0)
		return
	}
	w.Uint(uint64(len(b)) + 1)
	*w = append(*w, b...)
}

// Reader reads what a Writer wrote. After the first fault every read gives
// zero, and Done reports it.
type Reader struct {
	what string
	rest []byte
	err  error
}

// NewReader reads the version byte of b, and refuses one above newest.
func NewReader(what string, newest byte, b []byte) Reader {
	r := Reader{what: what, rest: b}
	switch version := r.take(1); {
	case version == nil || version[0] == 0:
		r.Fail()
	case version[0] > newest:
		r.rest, r.err = nil, fmt.Errorf("%s in format %d: %w", what, version[0], ErrNewer)
	}
	return r
}

// Fail marks the bytes as malformed.
func (r *Reader) Fail() {
	if r.err == nil {
		r.rest, r.err = nil, fmt.Errorf("%w %s", ErrMalformed, r.what)
	}
}

// Done returns the first fault. Bytes left over are one.
func (r *Reader) Done() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.err
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

// Below reads one byte that must be less than limit.
func (r *Reader) Below(limit byte) byte {
	b := r.take(1)
	if b == nil || b[0] >= limit {
		r.Fail()
		return 0
	}
	return b[0]
}

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads a zig-zag varint.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads the length of a list, which cannot be above limit or the number
// of bytes left.
func (r *Reader) Count(limit int) int {
	n := r.Uint()
	if n > uint64(min(limit, len(r.rest))) {
		r.Fail()
		return 0
	}
	return int(n)
}

// String reads a string.
func (r *Reader) String() string { return string(r.take(r.Uint())) }

// Bytes reads a copy of a byte slice.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n == 0 {
		return nil
	}
	return append([]byte{}, r.take(n-1)...)
}

// Fill reads exactly len(b) bytes into b.
func (r *Reader) Fill(b []byte) { copy(b, r.take(uint64(len(b)))) }
