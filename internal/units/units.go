// Package units reads the durations, rates and times that a person types in a
// setting, a flag, a form or a URL, and writes them back for reading.
package units

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
)

// Day is always 24 hours.
const Day = 24 * time.Hour

// Number reads plain decimal only: no sign, exponent, hexadecimal or NaN.
func Number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && strings.Trim(text, "0123456789._") == ""
}

// Duration reads Go's durations, with days in front: 30d, 1d12h, 250ms. None is negative.
func Duration(text string) (time.Duration, bool) {
	text = strings.ReplaceAll(text, " ", "")
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		n, ok := Number(count)
		if !ok || n > float64(math.MaxInt64/Day) {
			return 0, false
		}
		days, text = time.Duration(math.Round(n*float64(Day))), cmp.Or(rest, "0")
	}
	d, err := time.ParseDuration(text)
	return days + d, err == nil && 0 <= d && d <= math.MaxInt64-days
}

const maxRate = 1e9

var periods = map[string]time.Duration{
	"": time.Second, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": Day, "day": Day,
}

// Rate reads 50, 50/s, 100/m or 10/30s as so many a second, above zero.
func Rate(text string) (float64, bool) {
	count, per, _ := strings.Cut(text, "/")
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	period, ok := periods[strings.TrimSpace(per)]
	if !ok {
		period, ok = Duration(per)
	}
	rate := n / period.Seconds()
	return rate, err == nil && ok && 0 < rate && rate <= maxRate
}

// Assume says how to read a time that leaves something out. Any other such time is refused.
type Assume int

const (
	// Nothing takes only a time that says its direction or its zone.
	Nothing Assume = iota
	// Past reads 2h as two hours ago.
	Past
	// UTC reads a time without a zone as UTC.
	UTC
)

// Time reads now, a distance from now (+1h, -30m, 2h ago), a date, or a date and
// time in any form that an event may use. A bare number is refused: it is a
// forgotten unit far more often than it is an epoch.
func Time(text string, now time.Time, assume Assume) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if d, ok := fromNow(text, assume); ok {
		return now.UTC().Add(d).Truncate(time.Millisecond), true
	}
	var zone *time.Location
	text, saysUTC := strings.CutSuffix(text, " UTC")
	if saysUTC || assume == UTC {
		zone = time.UTC
	}
	if !strings.Contains(text, ":") {
		text += " 00:00"
	}
	// This keeps the digits below a millisecond, which an event's time drops.
	at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	if err != nil {
		at, err = contract.ParseTime(text, zone)
	}
	return at, err == nil
}

func fromNow(text string, assume Assume) (time.Duration, bool) {
	if text == "now" {
		return 0, true
	}
	if ahead, found := strings.CutPrefix(text, "+"); found {
		return Duration(ahead)
	}
	text, minus := strings.CutPrefix(text, "-")
	text, ago := strings.CutSuffix(text, " ago")
	d, ok := Duration(text)
	return -d, ok && (minus || ago || assume == Past && text != "0")
}
