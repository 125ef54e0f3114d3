// Package mutant lays mistakes over the source, to show that a check notices them.
package mutant

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Edit replaces text that a source file has exactly once.
type Edit struct{ File, Old, New string }

// Overlay returns a file for the -overlay flag of a go command that runs in root.
func Overlay(t testing.TB, root string, edits []Edit) string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	replace := map[string]string{}
	for _, e := range edits {
		from := replace[e.File]
		if from == "" {
			from, replace[e.File] = filepath.Join(root, e.File), filepath.Join(t.TempDir(), "edited.go")
		}
		source, err := os.ReadFile(from)
		must(err)
		if strings.Count(string(source), e.Old) != 1 {
			t.Fatalf("%s no longer has %q exactly once; bring the mutant up to date", e.File, e.Old)
		}
		must(os.WriteFile(replace[e.File], []byte(strings.Replace(string(source), e.Old, e.New, 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	must(os.WriteFile(path, overlay, 0o600))
	return path
}
