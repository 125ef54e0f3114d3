package units

import (
	"fmt"
	"strings"
	"time"
)

// Brief writes a duration in its two largest units, for a column: 5m03s, 2h00m.
func Brief(d time.Duration) string { return twoUnits(d, "%d%c%02d%c") }

// Loose is Brief for a sentence: 5m 3s, 2h.
func Loose(d time.Duration) string {
	text, _, _ := strings.Cut(twoUnits(d, "%d%c %d%c"), " 0")
	return text
}

func twoUnits(d time.Duration, format string) string {
	s := int64(max(d, 0).Round(time.Second).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf(format, s/60, 'm', s%60, 's')
	case s < 86400:
		return fmt.Sprintf(format, s/3600, 'h', s%3600/60, 'm')
	}
	return fmt.Sprintf(format, s/86400, 'd', s%86400/3600, 'h')
}

// Relative writes a time as its distance from now, spelt by Brief or Loose, and no time as "".
func Relative(t, now time.Time, spell func(time.Duration) string) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return "in " + spell(t.Sub(now))
	}
	return spell(now.Sub(t)) + " ago"
}

// Plural chooses the words that go with a number.
func Plural[N int | int32 | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Bracketed writes a remark that follows other text, and an empty one as "".
func Bracketed(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// PerTime writes a rate, given for a second, in the unit in which it is at least one.
func PerTime(perSecond float64) string {
	n, unit := perSecond, "s"
	switch {
	case perSecond == 0 || perSecond >= 1:
	case perSecond*60 >= 0.999:
		n, unit = perSecond*60, "min"
	default:
		n, unit = perSecond*3600, "h"
	}
	if n >= 100 {
		return fmt.Sprintf("%.0f/%s", n, unit)
	}
	return fmt.Sprintf("%.3g/%s", n, unit)
}
