package sim

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"testing"
)

var historyFile = flag.String("history", "", "write every call and record of the seeds to this file")

// TestHistory is for a change that should alter no behaviour: the file must be the same before and after.
func TestHistory(t *testing.T) {
	if *historyFile == "" {
		t.Skip("give -history FILE")
	}
	var all bytes.Buffer
	play := func(newWorld func(testing.TB, uint64, sabotage) *world, seeds uint64) {
		for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
			w := newWorld(t, seed, intact)
			w.history = &all
			w.note("seed %d", seed)
			if breaches := w.run(); len(breaches) > 0 {
				t.Fatal(breaches)
			}
		}
	}
	play(newWorld, *seeds)
	play(newLastingWorld, *lastingSeeds)
	if err := os.WriteFile(*historyFile, all.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

func (w *world) note(format string, args ...any) {
	if w.history != nil {
		fmt.Fprintln(w.history, w.now.Sub(w.start), fmt.Sprintf(format, args...))
	}
}
