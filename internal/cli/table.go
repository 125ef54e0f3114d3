package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/duebell/duebell/internal/units"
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
		row[i] = span{s, cmp.Or(text, "-")}
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], width(row[i].text))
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

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// relative writes a time as its distance from now, and no time as "".
func relative(t time.Time) string { return units.Relative(t, time.Now(), units.Brief) }

// stamp writes a time as the time flags read it, and no time as "".
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

func stampAndRelative(t time.Time) string { return stamp(t) + units.Bracketed(relative(t)) }

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

func (s *screen) warning(text string) {
	if text != "" {
		s.spans(yellow.of("Warning: %s", text))
	}
}

func (s *screen) skipped(verb string, counts map[string]int64) {
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		s.spans(yellow.of("%s %d: %s", verb, counts[why], why))
	}
}
