package stack

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Marker is random text to put in a payload and to look for in files. Compression leaves
// such text as it is, but for a few characters that happen to repeat earlier ones, so any
// quarter of it counts as a find.
type Marker string

// NewMarker returns a marker that is unlike any other.
func NewMarker() Marker { return Marker(rand.Text() + rand.Text()) }

// In reports whether data holds the marker.
func (m Marker) In(data []byte) bool {
	for piece := range slices.Chunk([]byte(m), len(m)/4) {
		if bytes.Contains(data, piece) {
			return true
		}
	}
	return false
}

// OnDisk reports whether a file under dir holds the marker.
func (s *Stack) OnDisk(dir string, m Marker) (found bool) {
	s.T.Helper()
	for {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			found = found || m.In(data)
			return err
		})
		// What a file held when it was deleted may now be in one that was not listed.
		if _, there := os.Stat(dir); there != nil || !errors.Is(err, fs.ErrNotExist) {
			s.Must(err)
			return found
		}
	}
}
