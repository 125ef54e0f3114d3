package wire

import (
	"errors"
	"fmt"
)

// Level says which formats a fleet may write. A build reads every level up to its
// own, and nothing of a level is written until every processor can read it.
type Level int

// The levels. The numbers are stored.
const (
	// FirstLevel is that of a build which announces none.
	FirstLevel Level = 1
	// Level2 adds the record of the level itself, one receipt for a whole operation,
	// the mark of a restore, holds and reserves of tokens, results in the inbox, and peers
	// that prove themselves.
	Level2 Level = 2
	// Level3 lets a reminder's record carry its body.
	Level3 Level = 3
	// NewestLevel is the highest that this build reads.
	NewestLevel = Level3
)

// ErrLevel is an ErrNewer about a whole ledger, rather than one record.
var ErrLevel = errors.New("format level")

// Check refuses a level that this build cannot read.
func (l Level) Check() error {
	if l > NewestLevel {
		return fmt.Errorf("%w %d, where this build reads up to %d, was %w", ErrLevel, l, NewestLevel, ErrNewer)
	}
	return nil
}
