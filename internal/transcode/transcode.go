// Package transcode writes Avro and Protobuf data as the JSON that a person would.
//
// That JSON is a stored format: a payload's hash is taken from it, so a change here turns the
// repeat of a stored reminder into a payload_conflict. The files in testdata pin it.
package transcode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Source is a schema's text, with the name under which others refer to it.
type Source struct{ Name, Text string }

// Schema reads the data that was written with it. It is safe for concurrent use.
type Schema interface {
	Transcode(data []byte, o Options) (Result, error)
}

// Options bound one result.
type Options struct {
	MaxBytes, MaxDepth int
	// Indexes lead to a Protobuf message: its place in the file, and then in each message around it.
	Indexes []int
	// OmitDefaults leaves out each field that has its default. Data then reads
	// the same under a later schema that has added such a field.
	OmitDefaults bool
}

// Result is one JSON value. It shares no memory with the data.
type Result struct {
	JSON []byte
	// Name is the full name of the record or the message, if it is one.
	Name string
	// HasDefaults says that OmitDefaults leaves something out.
	HasDefaults bool
}

// ErrTooLarge is the cause of an error about one of the bounds in Options.
var ErrTooLarge = errors.New("over the limit")

// fieldError names the place of a fault. It never quotes data.
type fieldError struct {
	// outward lists the fields from the innermost.
	outward []string
	cause   error
}

// shownSteps keeps a deep path from crowding out its cause.
const shownSteps = 8

func (e *fieldError) Error() string {
	path := slices.Clone(e.outward)
	slices.Reverse(path)
	return fmt.Sprintf("at %s: %v", strings.Join(path[:min(len(path), shownSteps)], "."), e.cause)
}

func (e *fieldError) Unwrap() error { return e.cause }

func inField(name string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		inner = &fieldError{cause: err}
	}
	inner.outward = append(inner.outward, name)
	return inner
}
