package dev

import (
	"testing"
	"time"
)

func TestSceneFailsOnAnyShortfall(t *testing.T) {
	scene := Scene{repeats: 1, want: expectation{"delivered", 2, 1}}
	good := func() Evidence {
		return Evidence{
			Calls: 2, Duplicates: 1,
			Outcomes: []SeenOutcome{{Outcome: "delivered"}},
			Tickets:  []*SeenTicket{{Returned: time.Now()}},
		}
	}
	if fault := scene.judge(good()).Fault; fault != "" {
		t.Fatal(fault)
	}
	for name, spoil := range map[string]func(*Evidence){
		"no outcome":          func(e *Evidence) { e.Outcomes = nil },
		"another outcome":     func(e *Evidence) { e.Outcomes[0].Outcome = "review" },
		"two outcomes":        func(e *Evidence) { e.Outcomes = append(e.Outcomes, e.Outcomes[0]) },
		"an extra call":       func(e *Evidence) { e.Calls++ },
		"no ticket":           func(e *Evidence) { e.Tickets = nil },
		"ticket not returned": func(e *Evidence) { e.Tickets[0].Returned = time.Time{} },
		"repeat not counted":  func(e *Evidence) { e.Duplicates = 0 },
	} {
		e := good()
		spoil(&e)
		if scene.judge(e).Fault == "" {
			t.Errorf("%s passed", name)
		}
	}
}
