package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"
)

// table lines up cells by the width that they have once escaped.
type table struct {
	rows [][]span
	// widths only grow, so that a table printed in parts keeps its columns.
	widths []int
}

func newTable(headings ...string) *table {
	t := &table{}
	if len(headings) > 0 {
		t.styled(faint, headings...)
	}
	return t
}

func (t *table) add(cells ...string) { t.styled(plain, cells...) }

func (t *table) styled(s style, cells ...string) {
	row := make([]span, len(cells))
	for i, text := range cells {
		if text == "" {
			text = "-"
		}
		if row[i] = (span{s, text}); i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], width(text))
	}
	t.rows = append(t.rows, row)
}

func width(text string) int { return uniseg.StringWidth(printable(text)) }

// print prints the rows added since the last time.
func (t *table) print(to *screen) {
	for _, row := range t.rows {
		for i := range row[:len(row)-1] {
			row[i].text += strings.Repeat(" ", t.widths[i]-width(row[i].text)+2)
		}
		to.spans(row...)
	}
	t.rows = nil
}

// brief writes a duration in its two largest units.
func brief(d time.Duration) string {
	s := int64(max(d, 0).Round(time.Second).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	}
	return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// relative writes a time as its distance from now, and no time as "".
func relative(t time.Time) string {
	switch d := time.Until(t); {
	case t.IsZero():
		return ""
	case d > 0:
		return "in " + brief(d)
	}
	return brief(time.Since(t)) + " ago"
}

// stamp writes a time as the time flags read it, and no time as "".
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

func stampAndRelative(t time.Time) string { return stamp(t) + bracketed(relative(t)) }

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

func (s *screen) skipped(verb string, counts map[string]int64) {
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		s.spans(yellow.of("%s %d: %s", verb, counts[why], why))
	}
}
