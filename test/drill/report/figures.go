// Package report writes a drill's verdict as Markdown and an SVG plot.
package report

import (
	"slices"
	"time"

	"github.com/duebell/duebell/test/drill/check"
)

// ProbeType marks the reminders that a fault adds for itself. They are judged
// like any other, and left out of the figures on deadlines and draining.
const ProbeType = "drill_probe"

// Run is a finished drill.
type Run struct {
	// Setup is the rows of the report's first table.
	Setup   [][2]string
	Start   time.Time
	Faults  []Fault
	Halts   []Halt
	Shards  int
	Rules   check.Rules
	Verdict *check.Verdict
}

// Fault is something that was done to the deployment.
type Fault struct {
	Kind, Detail string
	From, Until  time.Time
	// Processors is the size of the fleet afterwards.
	Processors int
}

type figures struct {
	calls, lookups, strays int
	accepted, duplicates   int
	withDeadline, missed   int
	// amidCalls counts the faults that began within a second of a call.
	amidCalls int
	endings   map[[2]string]int
	// drain is, by region, from when its last reminder came due to its last outcome.
	drain map[string]time.Duration
	// waits are from due to the first call, sorted.
	waits []time.Duration
	end   time.Time
}

func due(r *check.Reminder) time.Time { return later(r.Written, r.NotBefore) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (run Run) figures() figures {
	f := figures{endings: map[[2]string]int{}, drain: map[string]time.Duration{}, end: run.Start.Add(time.Second)}
	lastDue, lastEnded := map[string]time.Time{}, map[string]time.Time{}
	var calls []time.Time
	for _, r := range run.Verdict.Reminders {
		for _, q := range r.Calls {
			calls = append(calls, q.At)
		}
		f.calls, f.lookups, f.strays = f.calls+len(r.Calls)+len(r.Strays), f.lookups+len(r.Lookups), f.strays+len(r.Strays)
		f.accepted, f.duplicates = f.accepted+min(r.Accepted(), 1), f.duplicates+max(r.Accepted()-1, 0)
		first := check.Outcome{Outcome: "none"}
		if len(r.Outcomes) > 0 {
			first = r.Outcomes[0]
		}
		f.endings[[2]string{first.Outcome, first.Reason}]++
		f.end = later(f.end, first.At)
		if first.Outcome != "suppressed" { // which may have been due long after the run
			f.end = later(f.end, due(r))
		}
		if r.Type == ProbeType || first.Outcome == "suppressed" {
			continue
		}
		lastDue[r.Region], lastEnded[r.Region] = later(lastDue[r.Region], due(r)), later(lastEnded[r.Region], first.At)
		if len(r.Calls) > 0 {
			f.waits = append(f.waits, r.Calls[0].At.Sub(due(r)))
		}
		if !r.Deadline.IsZero() {
			f.withDeadline++
			if first.Outcome == "expired" {
				f.missed++
			}
		}
	}
	for region, at := range lastDue {
		f.drain[region] = later(lastEnded[region], at).Sub(at)
	}
	for _, fault := range run.Faults {
		f.end = later(f.end, fault.Until)
		if slices.ContainsFunc(calls, func(at time.Time) bool { return at.Before(fault.From) && fault.From.Sub(at) < time.Second }) {
			f.amidCalls++
		}
	}
	slices.Sort(f.waits)
	return f
}
