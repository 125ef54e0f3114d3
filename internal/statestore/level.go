package statestore

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/wire"
)

// LevelName completes the key of a shard's format level. A build of the first level
// quotes that key when it stops at it, so it is made to be read.
const LevelName = "ormat level"

// EncodeLevel returns the value of a shard's format level: the number, as text. That
// form never changes, so that any build can say which level it has met.
func EncodeLevel(level wire.Level) []byte { return strconv.AppendInt(nil, int64(level), 10) }

func decodeLevel(value []byte) (wire.Level, error) {
	level, err := strconv.Atoi(string(value))
	if err != nil {
		return 0, fmt.Errorf("%w format level", wire.ErrMalformed)
	}
	return wire.Level(level), wire.Level(level).Check()
}

// Level returns the format level that the shard has recorded.
func (s *Shard) Level() (wire.Level, error) {
	value, err := s.Note(KindLevel, LevelName)
	if value == nil {
		return wire.FirstLevel, err
	}
	return decodeLevel(value)
}

// Level returns the highest format level of any row that the store has held.
func (s *Store) Level() wire.Level {
	s.levelMu.Lock()
	defer s.levelMu.Unlock()
	return s.level
}

// raiseLevel migrates the store, before the first row of a higher level is written.
// Until then an older build can still open it. Every level so far has the
// first one's layout, with further notes and fields, so only the mark changes.
func (s *Store) raiseLevel(value []byte) error {
	level, err := decodeLevel(value)
	s.levelMu.Lock()
	defer s.levelMu.Unlock()
	if err != nil || level <= s.level {
		return err
	}
	return s.markLevel(level)
}

func (s *Store) markLevel(level wire.Level) error {
	s.level = level
	return s.db.Set(versionKey, EncodeLevel(level), pebble.NoSync)
}

// oldestLayout is the lowest level whose store this build can read or migrate. One
// that changes the layout without a migration raises this, and older stores are rebuilt.
const oldestLayout = wire.FirstLevel

var errOlder = errors.New("this build cannot migrate its format")

func (s *Store) loadLevel(readOnly bool) error {
	marked, err := s.read(versionKey, func(value []byte) (err error) {
		s.level, err = decodeLevel(value)
		return err
	})
	if err != nil || marked && s.level >= oldestLayout {
		return err
	}
	if marked {
		return errOlder
	}
	// A store without a mark is new, unless it has rows.
	if err := s.scan([]byte{shardPrefix}, nil, func(_, _ []byte) error { return errOlder }); err != nil || readOnly {
		return err
	}
	return s.markLevel(wire.FirstLevel)
}
