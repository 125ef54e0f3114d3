package cli

import (
	"errors"
	"fmt"

	"github.com/duebell/duebell/internal/query"
)

// Exit codes. Scripts depend on the numbers.
const (
	exitOK         = 0
	exitFailed     = 1
	exitUsage      = 2
	exitIncomplete = 3
	exitNotFound   = 4
	exitUnhealthy  = 5
)

const exitHelp = `Exit codes:
  0  done
  1  failed
  2  the command line is wrong
  3  the answer lacks a shard
  4  no such reminder, operation or destination
  5  status is degraded, doctor found a problem, or an operation, a reload or a test fell short`

// exitError is an error with an exit code other than exitFailed.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usage(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code
	}
	return exitFailed
}

// covered fails an answer that lacks a shard.
func covered(c query.Coverage) error {
	if c.Complete() {
		return nil
	}
	return exitError{exitIncomplete, fmt.Errorf("this answer is incomplete: shards %v did not answer, so their reminders are left out; duebell status says why", c.Missing)}
}

// atLeast marks a count that lacks a shard, so that it never reads as the whole.
func atLeast(c query.Coverage) string {
	if c.Complete() {
		return ""
	}
	return "at least "
}
