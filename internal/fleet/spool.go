package fleet

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// member is one reminder of an operation's cohort.
type member struct {
	ID    string
	Copy  int
	Shard int32
	// Mark is a delivery.Mark, if it was previewed.
	Mark int
	// These are set for a rejected record.
	Event  []byte
	source contract.Source
}

func (m member) rowID() string { return delivery.RowID(m.ID, m.Copy) }

// spool is a cohort of any size, as a queue. Its front is in memory, and the rest
// in a file that has no name, so that a crash leaves nothing behind. All members
// are added before any is taken.
type spool struct {
	dir   string
	size  int64
	front []member

	// onDisk counts the members that are still in the file.
	onDisk  int64
	file    *os.File
	writing *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// spoolFront is how many members are held in memory.
const spoolFront = 10 * maxWave

func (s *spool) add(m member) error {
	s.size++
	if s.size <= spoolFront {
		s.front = append(s.front, m)
		return nil
	}
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "cohort-")
		if err != nil {
			return s.explain(err)
		}
		s.file, s.writing = file, bufio.NewWriter(file)
		s.encoder = gob.NewEncoder(s.writing)
		if err := os.Remove(file.Name()); err != nil {
			return s.explain(err)
		}
	}
	s.onDisk++
	return s.explain(s.encoder.Encode(m))
}

// take returns the next wave, of at most so many.
func (s *spool) take(most int) ([]member, error) {
	if s.file != nil && s.decoder == nil {
		if err := s.writing.Flush(); err != nil {
			return nil, s.explain(err)
		}
		s.decoder = gob.NewDecoder(io.NewSectionReader(s.file, 0, 1<<62))
	}
	for ; len(s.front) < most && s.onDisk > 0; s.onDisk-- {
		var m member
		if err := s.decoder.Decode(&m); err != nil {
			return nil, s.explain(err)
		}
		s.front = append(s.front, m)
	}
	wave := cut(s.front, most)
	s.front = s.front[len(wave):]
	return wave, nil
}

func (s *spool) more() bool { return len(s.front) > 0 || s.onDisk > 0 }

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s *spool) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keeping the operation's reminders in %s: %w", s.dir, err)
}
