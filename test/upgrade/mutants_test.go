//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/stack"
)

// edit replaces text that a source file has exactly once.
type edit struct{ file, old, new string }

// mutants are this build with one mistake each. Each reads what it writes, so only
// a released processor can tell.
var mutants = map[string][]edit{
	"new inbox kind": {
		{"internal/contract/ticket.go", `= "event"`, `= "early"`},
		{"internal/intake/intake.go", "case contract.InboxEvent:", `case contract.InboxEvent, "event":`},
	},
	"new changelog key": {
		{"internal/statestore/changelog.go", "KindKeyCancel = 'c'", "KindKeyCancel = '!'"},
		{"internal/statestore/changelog.go", "case KindBody, ", "case 'c', KindBody, "},
	},
	earlyLevel: {
		{"internal/processor/level.go", "min(lowest, m.Level)", "max(lowest, m.Level)"},
	},
}

const earlyLevel = "level raised"

func TestRollFailsWhenSomethingNewIsWrittenTooEarly(t *testing.T) {
	// They are built before the parallel tests start, whose processors a compiler would starve.
	builds := map[string]build{}
	for name, edits := range mutants {
		builds[name] = buildMutant(t, edits)
	}
	eachRelease(t, func(t *testing.T, r released) {
		for name, next := range builds {
			t.Run(name, func(t *testing.T) {
				if name == earlyLevel && r.level == thisLevel {
					t.Skip("there is no level above this release's")
				}
				t.Parallel()
				roll := &failures{TB: t}
				// No broker changes what the release can read, so the cheapest will do.
				f := newFleet(stack.On(roll, broker.Embedded(t), ""), r, "")
				roll.collect(func() { f.roll(next) })
				said := strings.Join(roll.said, "\n")
				if said == "" {
					t.Fatal("the roll passed")
				}
				t.Log("the roll failed with:", said)
				if !f.wroteTooEarly() {
					t.Error("that was not for something written too early")
				}
			})
		}
	})
}

// wroteTooEarly looks for the cause of a failed roll, since what shows first is a race.
func (f *fleet) wroteTooEarly() bool {
	members := f.releasedMembers()
	for _, m := range members {
		if strings.Contains(m.Log(), "newer release") {
			return true
		}
	}
	return len(members) > 0 && f.release.level < thisLevel && f.shardsAtLevel(thisLevel) > 0
}

// buildMutant builds a processor with the edits laid over the tree.
func buildMutant(t *testing.T, edits []edit) build {
	sources := map[string]string{}
	for _, e := range edits {
		if sources[e.file] == "" {
			sources[e.file] = readFile(t, filepath.Join(root, e.file))
		}
		if strings.Count(sources[e.file], e.old) != 1 {
			t.Fatalf("%s no longer has %q exactly once; bring the mutant up to date", e.file, e.old)
		}
		sources[e.file] = strings.Replace(sources[e.file], e.old, e.new, 1)
	}
	replace := map[string]string{}
	for file, text := range sources {
		replace[file] = filepath.Join(folderOf(t, map[string]string{"edited.go": text}), "edited.go")
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	dir := folderOf(t, map[string]string{"overlay.json": string(overlay)})
	err = command(root, "go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-ldflags=-s -w", "-o", dir, "./cmd/processor")
	if err != nil {
		t.Fatal(err)
	}
	return build{"mutant", dir}
}

// failures is a test that keeps its failures to itself while it collects them.
type failures struct {
	testing.TB
	collecting bool
	said       []string
}

// collect runs f on a goroutine of its own, which a fatal failure ends.
func (t *failures) collect(f func()) {
	t.collecting = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
	t.collecting = false
}

func (t *failures) Failed() bool { return len(t.said) > 0 || t.TB.Failed() }

func (t *failures) Error(args ...any) { t.Errorf("%s", fmt.Sprint(args...)) }

func (t *failures) Fatal(args ...any) { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *failures) Errorf(format string, args ...any) {
	if !t.collecting {
		t.TB.Errorf(format, args...)
	}
	t.said = append(t.said, fmt.Sprintf(format, args...))
}

func (t *failures) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	if !t.collecting {
		t.FailNow()
	}
	runtime.Goexit()
}
