package report

import (
	"fmt"
	"html"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	width, left, right = 960, 84, 20
	panelHeight        = 110
	// panelGap holds a panel's title.
	panelGap  = 40
	rowHeight = 15
	// mostPoints keeps a long run's lines readable and its file small.
	mostPoints = 400
)

// colours can be told apart with any common colour blindness.
var colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"}

// canvas is panels stacked on one time axis.
type canvas struct {
	strings.Builder
	start  time.Time
	step   time.Duration
	points int
	y      float64
}

// lines holds a value for each step of time, by region.
type lines map[string][]float64

func (run Run) plot(end time.Time) string {
	span := end.Sub(run.Start)
	c := &canvas{start: run.Start, step: (span / mostPoints).Truncate(time.Second) + time.Second}
	c.points = int(span/c.step) + 1
	arrivals, calls, backlog := run.series(c)
	c.panel("Reminders coming due, per second", arrivals, 0)
	c.panel("Calls at the receiver, per second (dashed: the rate limit)", calls, run.Rules.Rate)
	c.panel("Due and not yet ended", backlog, 0)
	c.faults(run.Faults)
	c.fleet(run.Faults, run.Rules.Processors)
	c.timeAxis()
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %.0[2]f" width="%[1]d" height="%.0[2]f" font-family="sans-serif" font-size="12" fill="#333">
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, width, c.y, c.String())
}

func (run Run) series(c *canvas) (arrivals, calls, backlog lines) {
	arrivals, calls, backlog = lines{}, lines{}, lines{}
	point := func(t time.Time) int { return min(max(int(t.Sub(c.start)/c.step), 0), c.points-1) }
	for _, r := range run.Verdict.Reminders {
		if due(r).Sub(c.start) > time.Duration(c.points)*c.step {
			continue
		}
		if arrivals[r.Region] == nil {
			for _, l := range []lines{arrivals, calls, backlog} {
				l[r.Region] = make([]float64, c.points)
			}
		}
		arrivals[r.Region][point(due(r))] += 1 / c.step.Seconds()
		for _, q := range slices.Concat(r.Calls, r.Strays) {
			calls[r.Region][point(q.At)] += 1 / c.step.Seconds()
		}
		backlog[r.Region][point(due(r))]++
		if len(r.Outcomes) > 0 {
			backlog[r.Region][point(later(due(r), r.Outcomes[0].At))]--
		}
	}
	for _, changes := range backlog {
		for i := 1; i < len(changes); i++ {
			changes[i] += changes[i-1]
		}
	}
	return arrivals, calls, backlog
}

func (c *canvas) x(since time.Duration) float64 {
	return left + (width-left-right)*max(since.Seconds(), 0)/(float64(c.points)*c.step.Seconds())
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, "<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) rule(y float64, attributes string) {
	fmt.Fprintf(c, "<path d=\"M%d %.1fH%d\" %s/>\n", left, y, width-right, attributes)
}

func (c *canvas) title(text string) {
	c.y += panelGap
	c.text(left, c.y-12, `font-weight="bold"`, text)
}

func (c *canvas) panel(title string, values lines, limit float64) {
	c.title(title)
	most := max(limit, 1)
	for _, line := range values {
		most = max(most, slices.Max(line))
	}
	tick := roundStep(most / 4)
	top := math.Ceil(most/tick) * tick
	y := func(value float64) float64 { return c.y + panelHeight*(1-value/top) }
	for value := 0.0; value <= top; value += tick {
		c.rule(y(value), `stroke="#e4e4e4"`)
		c.text(left-8, y(value)+4, `text-anchor="end"`, fmt.Sprintf("%.0f", value))
	}
	if limit > 0 {
		c.rule(y(limit), `stroke="#333" stroke-dasharray="5 4"`)
	}
	legend := float64(width - right)
	for i, region := range slices.Backward(slices.Sorted(maps.Keys(values))) {
		colour := colours[i%len(colours)]
		c.text(legend, c.y-12, fmt.Sprintf(`text-anchor="end" font-weight="bold" fill="%s"`, colour), region)
		legend -= float64(8*len(region) + 12)
		fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="1.3" stroke-linejoin="round" points="`, colour)
		for point, value := range values[region] {
			fmt.Fprintf(c, "%.1f,%.1f ", c.x(time.Duration(point)*c.step+c.step/2), y(value))
		}
		c.WriteString("\"/>\n")
	}
	c.y += panelHeight
}

// faults gives each kind a row.
func (c *canvas) faults(faults []Fault) {
	c.title("Faults")
	byKind := map[string][]Fault{}
	for _, f := range faults {
		byKind[f.Kind] = append(byKind[f.Kind], f)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		c.text(left-8, c.y+9, `text-anchor="end"`, kind)
		c.rule(c.y+5, `stroke="#e4e4e4"`)
		for _, f := range byKind[kind] {
			from, until := c.x(f.From.Sub(c.start)), c.x(f.Until.Sub(c.start))
			fmt.Fprintf(c, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"10\"><title>%s</title></rect>\n",
				from, c.y, max(until-from, 3), html.EscapeString(f.Detail))
		}
		c.y += rowHeight
	}
}

// fleet draws the number of processors as steps.
func (c *canvas) fleet(faults []Fault, most int) {
	if len(faults) == 0 {
		return
	}
	c.y -= rowHeight / 2
	c.title("Processors")
	y := func(size int) float64 { return c.y + float64((most-size)*rowHeight) }
	for size := 1; size <= most; size++ {
		c.rule(y(size), `stroke="#e4e4e4"`)
		c.text(left-8, y(size)+4, `text-anchor="end"`, fmt.Sprint(size))
	}
	fmt.Fprintf(c, `<path fill="none" stroke="#333" stroke-width="1.3" d="M%d %.1f`, left, y(faults[0].Processors))
	for _, f := range faults {
		fmt.Fprintf(c, "H%.1fV%.1f", c.x(f.Until.Sub(c.start)), y(f.Processors))
	}
	fmt.Fprintf(c, "H%d\"/>\n", width-right)
	c.y = y(0)
}

func (c *canvas) timeAxis() {
	span := time.Duration(c.points) * c.step
	c.rule(c.y, `stroke="#333"`)
	for at := time.Duration(0); at <= span; at += time.Duration(roundStep(span.Seconds()/12)) * time.Second {
		fmt.Fprintf(c, "<path d=\"M%.1f %.1fv5\" stroke=\"#333\"/>\n", c.x(at), c.y)
		c.text(c.x(at), c.y+18, `text-anchor="middle"`, fmt.Sprintf("%.0f s", at.Seconds()))
	}
	c.y += 30
}

// roundStep returns the next of 1, 2, 5, 10, 20 and so on.
func roundStep(least float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= least {
				return digit * power
			}
		}
	}
}
