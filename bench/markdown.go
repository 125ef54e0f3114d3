package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// raceRows are the rows in which peers run too.
var raceRows = []string{"backlog", "slow"}

func (b *results) markdown() string {
	if len(b.rows) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("| Work | Measure | Result | From | Target | |\n|---|---|--:|---|---|---|\n")
	var setups []string
	bySetup := map[string][]string{}
	for _, name := range rowNames {
		r := b.rows[name]
		if r == nil {
			continue
		}
		work := r.Work
		for _, c := range r.Checks {
			target, verdict := strings.TrimSpace(fmt.Sprintf("%s %g %s", c.Bound, c.Target, c.Unit)), "**missed**"
			if c.Bound == "" {
				target, verdict = "", ""
			} else if c.Met {
				verdict = "met"
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s |\n", work, c.What, strings.TrimSpace(number(c.Value)+" "+c.Unit), c.Detail, target, verdict)
			work = ""
		}
		setup := fmt.Sprintf("%s; %s; `--scale %g --runs %d`", r.Hardware, r.Date, r.Scale, r.Runs)
		if !slices.Contains(setups, setup) {
			setups = append(setups, setup)
		}
		bySetup[setup] = append(bySetup[setup], name)
	}
	for _, name := range raceRows {
		if r := b.rows[name]; r != nil {
			writeRace(&out, r)
		}
	}
	out.WriteString("\nFigures are medians. Every run starts new processes; the second half is the pace of the last half of the\n" +
		"calls, when a JIT compiler is warm. Duebell's CPU and memory include its router, BullMQ's Redis and River's\n" +
		"PostgreSQL. The jobs of those two are enqueued before their clocks start. Slow peers may get fewer reminders.\n\n")
	for _, setup := range setups {
		fmt.Fprintf(&out, "- %s: %s\n", strings.Join(bySetup[setup], ", "), setup)
	}
	return out.String()
}

func writeRace(out *strings.Builder, r *row) {
	fmt.Fprintf(out, "\n**%s**\n\n", r.Work)
	out.WriteString("| System | Reminders | A second | Range | Second half | CPU µs each | Broker µs each | Peak MB | Repeats |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, name := range r.runners() {
		cell := func(series string) string {
			if r.Samples[name+" "+series] == nil {
				return "–"
			}
			return number(r.median(name + " " + series))
		}
		rates := r.Samples[name+" rate"]
		fmt.Fprintf(out, "| %s | %s | %s | %s to %s | %s | %s | %s | %s | %s |\n", contenders[name].label,
			cell("reminders"), cell("rate"), number(slices.Min(rates)), number(slices.Max(rates)), cell("late rate"),
			cell("cpu"), cell("broker cpu"), cell("memory"), number(r.worst(name+" repeats")))
	}
}

// runners lists the contenders that a row measured.
func (r *row) runners() []string {
	return slices.DeleteFunc(append([]string{"duebell"}, peerNames...), func(name string) bool {
		return r.Samples[name+" rate"] == nil
	})
}

// number writes about three significant digits, or a whole number with commas.
func number(v float64) string {
	switch {
	case v == math.Trunc(v) || v >= 100:
		digits := strconv.FormatFloat(v, 'f', 0, 64)
		for i := len(digits) - 3; i > 0; i -= 3 {
			digits = digits[:i] + "," + digits[i:]
		}
		return digits
	case v >= 10:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

func versus(a, b float64, unit string) string {
	return fmt.Sprintf("%s against %s %s", number(a), number(b), unit)
}
