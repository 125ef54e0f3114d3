package fleet

import (
	"fmt"

	"github.com/duebell/duebell/internal/query"
)

// IncompleteError refuses an operation that would silently leave some shards out.
type IncompleteError struct{ query.Coverage }

func (e IncompleteError) Error() string {
	return fmt.Sprintf("shards %v did not answer; see duebell status, and try again when they are served", e.Missing)
}

// NotFoundError is an id or an operation that every shard says it does not have.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// ConflictError is a request that is in order, but that the present state forbids.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }

// NotFound is the error for an empty answer. One that lacks a shard proves nothing.
func NotFound(c query.Coverage, format string, args ...any) error {
	if !c.Complete() {
		return IncompleteError{c}
	}
	return NotFoundError(fmt.Sprintf(format, args...))
}
