package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/test/drill/check"
)

func TestAReportHasItsFiguresAndAWellFormedPlot(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	reminder := func(outcome string, after time.Duration, calls ...check.Request) *check.Reminder {
		return &check.Reminder{
			Event:    check.Event{Region: "<eu>", Written: start, Deadline: start.Add(5 * time.Second)},
			Outcomes: []check.Outcome{{Outcome: outcome, At: start.Add(after)}}, Calls: calls,
		}
	}
	call := check.Request{At: start, Accepted: true}
	stray := reminder("delivered", time.Second, call)
	stray.Strays = []check.Request{call}
	run := Run{Start: start, Shards: 1, Faults: []Fault{{Kind: "kill", From: start, Until: start}}, Verdict: &check.Verdict{
		Checks: []check.Check{{Name: "broken", Judged: 3, Breaches: []string{"a went wrong"}}, {Name: "idle"}},
		Reminders: []*check.Reminder{
			stray, reminder("delivered", time.Second, call), reminder("expired", 5*time.Second), reminder("suppressed", time.Minute),
		},
	}}
	dir := t.TempDir()
	if err := run.Write(dir); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(filepath.Join(dir, "report.md"))
	for _, want := range []string{
		"# Drill: FAILED", "- a went wrong", "| idle | had no case to judge |",
		"| Duplicate rate | 50.000%: 1 of 2 ", "| Deadline-miss rate | 33.333%: 1 of 3 ", "| Drain time | <eu> 5.0 s |",
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	plot, _ := os.ReadFile(filepath.Join(dir, "plot.svg"))
	if err := xml.Unmarshal(plot, new(struct{})); err != nil || strings.Contains(string(plot), "NaN") {
		t.Errorf("the plot is malformed: %v\n%s", err, plot)
	}
}

func TestPausesAndUnknownsAreCountedFromTheEvidence(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }
	call := func(second, status int) []check.Request {
		return []check.Request{{At: at(second), Sender: "p1", Status: status, Took: 2 * time.Second}}
	}
	// With two shards, the keys a and d have different homes.
	due := func(key string, second int) check.Event { return check.Event{Key: key, Written: at(second)} }
	ranOut := []check.Outcome{{Outcome: "review", Reason: "lease_expired", At: at(30)}}
	run := Run{Start: at(0), Shards: 2, Halts: []Halt{{"p1", at(2)}}, Faults: []Fault{{Kind: "kill", From: at(2), Until: at(3)}}, Verdict: &check.Verdict{
		Reminders: []*check.Reminder{
			{Event: due("a", 0), Calls: call(1, 200), Outcomes: ranOut},
			{Event: due("a", 0), Outcomes: ranOut},
			{Event: due("a", 3), Calls: call(12, 200), Settled: 1},
			{Event: due("d", 7), Calls: call(8, 0), Lookups: call(20, 404)},
			{Event: due("d", 100), Calls: call(101, 200), Lookups: call(120, 200)},
		},
	}}
	for _, want := range []string{
		"of the fleet | 5.0 s, from 3.0 s, amid [kill] |", "of a shard | 9.0 s, from 3.0 s",
		"| 3.00: 3 for 1 calls at a kill or a freeze; 1 had never been sent |", "a late result settled | 1 |",
	} {
		if !strings.Contains(run.Summary(), want) {
			t.Errorf("%q is not in:\n%s", want, run.Summary())
		}
	}
}
