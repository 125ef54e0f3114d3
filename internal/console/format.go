package console

import (
	"fmt"
	"html/template"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

var functions = template.FuncMap{
	"text": text, "block_text": blockText, "words": words, "name": breakable, "gist": gist, "capital": capital, "tone": tone,
	"number": number, "plural": plural, "rate": units.PerTime, "seconds": seconds, "drain": drain, "escaped": url.QueryEscape, "size": size,
	"stamp": stamp, "when": when, "age": func(t time.Time) string { return units.Loose(time.Since(t)) },
	"link": link, "filtered": filtered, "terms": terms, "selection": selection,
	"list": func(items ...any) []any { return items },
}

// text shows what a producer, a receiver or an operator wrote. Characters that
// would be invisible, or reorder their neighbours, appear as marked escapes.
func text(s string) template.HTML { return escape(s, "") }

// blockText is text that keeps its lines.
func blockText(s string) template.HTML { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func escape(s, keep string) template.HTML {
	var b strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && n == 1 || !unicode.IsGraphic(r) && !strings.ContainsRune(keep, r) {
			b.WriteString(`<span class="escape">` + strings.Trim(strconv.QuoteToASCII(s[:n]), `"`) + `</span>`)
		} else {
			b.WriteString(template.HTMLEscapeString(s[:n]))
		}
		s = s[n:]
	}
	return template.HTML("<bdi>" + b.String() + "</bdi>")
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// breakable lets one of Duebell's own names wrap between its words.
func breakable(name string) template.HTML {
	return template.HTML(strings.ReplaceAll(template.HTMLEscapeString(name), "_", "_<wbr>"))
}

// gist leaves out a finding's fix, which comes last.
func gist(finding string) string {
	if i := strings.LastIndex(finding, "; "); i > 0 {
		return finding[:i]
	}
	return finding
}

// capital is for the console's own ASCII words.
func capital(s string) string { return strings.ToUpper(s[:min(len(s), 1)]) + s[min(len(s), 1):] }

// tone is the colour class of a state, a verdict or a phase.
func tone(name string) string {
	switch name {
	case "delivered", "enabled", query.Healthy, query.Done, query.Serving, query.Sending:
		return "good"
	case "deferred", "retryable", "temporary", query.Attention, query.Stopped, query.PartlyDone, query.Paused, query.Limited,
		query.Retrying, query.Restoring, query.CatchingUp, query.Draining:
		return "warn"
	case "dead_lettered", "expired", "disabled", "permanent", query.Degraded, query.Incomplete, query.Failed, query.Unowned, query.SetAside,
		query.NothingDone, query.Rejected, query.Failing, query.Stalled, query.Throttled:
		return "bad"
	case "ambiguous", "review":
		return "unsure"
	case "eligible", "leased", query.Running:
		return "busy"
	}
	return "quiet"
}

// number groups the digits of a count.
func number(n any) string {
	s := fmt.Sprint(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func plural(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return number(n) + " " + noun
}

// decimal keeps about three digits.
func decimal(x float64) string {
	if x >= 100 {
		return number(int64(math.Round(x)))
	}
	return strconv.FormatFloat(math.Round(x*100)/100, 'g', 3, 64)
}

func seconds(s float64) string {
	if s > 0 && s < 1 {
		return fmt.Sprintf("%.0f ms", math.Ceil(s*1000))
	}
	const century = 100 * 365 * 86400 // a Duration holds under three
	return units.Loose(time.Duration(min(s, century) * float64(time.Second)))
}

func drain(l query.Lane) string { return capital(l.Outlook(units.Loose)) }

func size(bytes uint64) string { return decimal(float64(bytes)/(1<<30)) + " GiB" }

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// when shows a time as its distance from now.
func when(t time.Time) template.HTML {
	if t.IsZero() {
		return `<span class="faint">none</span>`
	}
	distance := units.Relative(t, time.Now(), units.Loose)
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.UTC().Format(time.RFC3339), stamp(t), distance))
}

// term is one field of a filter, for reading.
type term struct{ Name, Value string }

func terms(f query.Filter) (list []term) {
	const listedIDs = 3
	v := f.Values()
	if len(f.IDs) > listedIDs {
		v.Set("ids", plural(len(f.IDs), "chosen reminder"))
	}
	v["ids"] = slices.Clone(v["ids"])
	for i, name := range v["ids"] {
		if id, number := delivery.SplitCopyName(name); number > 0 {
			v["ids"][i] = fmt.Sprintf("%s (copy %d)", id, number)
		}
	}
	for _, name := range []string{
		"ids", "key", "provider_message_id", "state", "reason", "status", "cause", "destination", "region", "no_region", "type",
		"in_window", "late", "at_risk", "deadline_before", "since", "until", "time_field",
	} {
		if len(v[name]) > 0 {
			list = append(list, term{words(name), strings.Join(v[name], ", ")})
		}
	}
	return list
}

// selection reads an action's Selection.
func selection(s string) []term {
	id, f, more := query.ParseSelection(s)
	switch {
	case id != "":
		return []term{{"id", id}}
	case more > 0:
		return append(terms(f), term{"and", plural(more, "more id")})
	}
	return terms(f)
}
