package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// breachesShown is for each check. The evidence beside the report has the rest.
const breachesShown = 10

// Write puts report.md and plot.svg in dir.
func (run Run) Write(dir string) error {
	f := run.figures()
	var b strings.Builder
	verdict := "passed"
	if !run.Verdict.Passed() {
		verdict = "FAILED"
	}
	fmt.Fprintf(&b, "# Drill: %s\n\n", verdict)
	table(&b, "Setup", "", run.Setup)
	b.WriteString("![Arrivals, calls, backlog and faults over time](plot.svg)\n\n")
	b.WriteString(run.Summary())
	run.endings(&b, f)
	b.WriteString("## Faults\n\n| At | For | Fault | Processors after | Detail |\n|---|---|---|---|---|\n")
	for _, fault := range run.Faults {
		fmt.Fprintf(&b, "| %s | %s | %s | %d | %s |\n",
			seconds(fault.From.Sub(run.Start)), seconds(fault.Until.Sub(fault.From)), fault.Kind, fault.Processors, fault.Detail)
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "report.md"), []byte(b.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "plot.svg"), []byte(run.plot(f.end)), 0o644),
	)
}

// Summary is the part of the report with the checks and the figures.
func (run Run) Summary() string {
	var b strings.Builder
	var rows [][2]string
	for _, c := range run.Verdict.Checks {
		result := fmt.Sprintf("held in %d cases", c.Judged)
		if len(c.Breaches) > 0 {
			result = fmt.Sprintf("**FAILED** in %d of %d cases", len(c.Breaches), c.Judged)
		} else if c.Judged == 0 {
			result = "had no case to judge"
		}
		rows = append(rows, [2]string{c.Name, result})
	}
	b.WriteString("## Checks\n\n")
	table(&b, "Check", "Result", rows)
	for _, c := range run.Verdict.Checks {
		if len(c.Breaches) > 0 {
			fmt.Fprintf(&b, "### Failed: %s\n\n- %s\n\n", c.Name, strings.Join(c.Breaches[:min(len(c.Breaches), breachesShown)], "\n- "))
		}
	}
	b.WriteString("## Figures\n\n")
	table(&b, "Figure", "Value", run.figureRows(run.figures()))
	return b.String()
}

func (run Run) figureRows(f figures) [][2]string {
	var drains []string
	for _, region := range slices.Sorted(maps.Keys(f.drain)) {
		drains = append(drains, region+" "+seconds(f.drain[region]))
	}
	waits := "no calls"
	if n := len(f.waits); n > 0 {
		waits = fmt.Sprintf("median %s, 99th percentile %s", seconds(f.waits[n/2]), seconds(f.waits[n*99/100]))
	}
	v := run.Verdict
	rows := [][2]string{
		{"Reminders", fmt.Sprint(len(v.Reminders))},
		{"Faults", fmt.Sprintf("%d, of which %d came within a second after a call", len(run.Faults), f.amidCalls)},
		{"Requests", fmt.Sprintf("%d calls, %d lookups", f.calls, f.lookups)},
		{"Duplicate rate", share(f.duplicates, f.accepted) + " accepted reminders"},
		{"Deadline-miss rate", share(f.missed, f.withDeadline) + " with a deadline"},
		{"Drain time", strings.Join(drains, ", ")},
		{"Due to first call", waits},
		{"Slack used", fmt.Sprintf("%s for deadlines and %s for the rate, of %s",
			v.LateBy.Round(time.Microsecond), v.RateSlack.Round(time.Microsecond), run.Rules.Slack)},
		{"Calls excused by a freeze", fmt.Sprintf("%d, of at most %d for each", f.strays, run.Rules.StraysPerFreeze)},
	}
	rows = append(rows, run.crashRows()...)
	for _, destination := range slices.Sorted(maps.Keys(v.Lateness)) {
		l := v.Lateness[destination]
		rows = append(rows, [2]string{"Healthy traffic to " + destination, fmt.Sprintf("%d of %d late, %d of them not called; the longest wait counts as %s",
			l.Late, l.Judged, l.Uncalled, seconds(l.Longest))})
	}
	return rows
}

func (run Run) endings(b *strings.Builder, f figures) {
	var rows [][2]string
	for _, ending := range slices.SortedFunc(maps.Keys(f.endings), func(a, b [2]string) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]))
	}) {
		rows = append(rows, [2]string{strings.TrimSuffix(ending[0]+": "+ending[1], ": "), fmt.Sprint(f.endings[ending])})
	}
	b.WriteString("## Outcomes\n\n")
	table(b, "First outcome", "Reminders", rows)
}

func table(b *strings.Builder, left, right string, rows [][2]string) {
	fmt.Fprintf(b, "| %s | %s |\n|---|---|\n", left, right)
	for _, row := range rows {
		fmt.Fprintf(b, "| %s | %s |\n", row[0], row[1])
	}
	b.WriteString("\n")
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func share(part, whole int) string {
	return fmt.Sprintf("%.3f%%: %d of %d", 100*float64(part)/float64(max(whole, 1)), part, whole)
}
