//go:build upgrade

package upgrade

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/mutant"
	"github.com/duebell/duebell/test/stack"
)

// mutants are this build with one mistake each. Each reads what it writes, so only
// a released processor can tell.
var mutants = map[string][]mutant.Edit{
	"new inbox kind": {
		{File: "internal/contract/ticket.go", Old: `= "event"`, New: `= "early"`},
		{File: "internal/intake/intake.go", Old: "case contract.InboxEvent:", New: `case contract.InboxEvent, "event":`},
	},
	"new changelog key": {
		{File: "internal/statestore/changelog.go", Old: "KindKeyCancel = 'c'", New: "KindKeyCancel = '!'"},
		{File: "internal/statestore/changelog.go", Old: "case KindBody, ", New: "case 'c', KindBody, "},
	},
	earlyLevel: {
		{File: "internal/processor/level.go", Old: "min(lowest, m.Level)", New: "max(lowest, m.Level)"},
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
				// A raised level shows in a processor's status before its first commit at that level.
				f.Until("something had been written too early", f.wroteTooEarly)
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
func buildMutant(t *testing.T, edits []mutant.Edit) build {
	dir := t.TempDir()
	if err := command(root, "go", "build", "-overlay", mutant.Overlay(t, root, edits), "-ldflags=-s -w", "-o", dir, "./cmd/processor"); err != nil {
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
