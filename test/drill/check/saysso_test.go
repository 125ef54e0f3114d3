package check

import (
	"slices"
	"testing"
)

func TestTheStatusMustAdmitAStall(t *testing.T) {
	// "a" is due at second 10, and accepted at 60.
	for name, c := range map[string]struct {
		second      float64
		verdict     string
		kind        string
		more        func(*story)
		judged, bad bool
	}{
		"healthy within the bound":   {second: 39, verdict: "healthy"},
		"healthy past it":            {second: 41, verdict: "healthy", judged: true, bad: true},
		"only old dead letters":      {second: 41, verdict: "attention", kind: "dead_lettered", judged: true, bad: true},
		"said":                       {second: 41, verdict: "degraded", kind: "stalled", judged: true},
		"after it was accepted":      {second: 61, verdict: "healthy"},
		"its calls fail meanwhile":   {second: 41, verdict: "healthy", more: func(s *story) { s.call(30, 503) }, judged: true, bad: true},
		"it was cancelled meanwhile": {second: 41, verdict: "healthy", more: (*story).cancel},
	} {
		s := new(story)
		s.event(0, "", fields{"id": "a", "not_before": at(10)})
		s.deliver(60)
		if c.more != nil {
			c.more(s)
		}
		s.Statuses = []Status{{Asked: at(c.second), Answered: at(c.second + 0.1), Verdict: c.verdict, Kinds: []string{c.kind}}}
		checks := Judge(s.Evidence, Rules{Quiet: true}).Checks
		named := func(name string) Check {
			return checks[slices.IndexFunc(checks, func(c Check) bool { return c.Name == name })]
		}
		if got := named(SaysSo); got.Judged > 0 != c.judged || len(got.Breaches) > 0 != c.bad {
			t.Errorf("%s: %+v", name, got)
		}
		if got := named(QuietIsHealthy); len(got.Breaches) == 0 != (c.verdict == "healthy") {
			t.Errorf("%s, in a quiet run: %+v", name, got)
		}
	}
}
