// Package setting reads one setting's text as a boolean, a number, a duration or
// a rate, and words the refusal. It knows nothing of where the text came from.
package setting

import (
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/units"
)

const (
	// MaxCount keeps a count well inside 32 bits.
	MaxCount = 1_000_000_000
	// MaxConcurrency is about what one host has sockets for.
	MaxConcurrency = 65_536

	// minRate keeps the wait for one token within delay.Longest.
	minRate = float64(time.Second) / float64(delay.Longest)
)

// Value is one setting. A reader tells it of any fault and returns all the same,
// so the code for a group of settings is a list of them. Without a text or a
// default, a reader returns zero.
type Value interface {
	// Given is false for a setting that is left out.
	Given() bool
	// Text returns the setting's text, else its default. ok is false if there is neither.
	Text() (text string, ok bool)
	// Fail reports a cause and then, after a semicolon, the fix.
	Fail(format string, args ...any)
	// Refuse is Fail for words that go on from the value, such as "is too short; …".
	// It may quote the value, so it is not for one that may be a secret.
	Refuse(format string, args ...any)
}

// Word is Text for a setting in which space and case mean nothing.
func Word(v Value) (string, bool) {
	text, ok := v.Text()
	return strings.ToLower(strings.TrimSpace(text)), ok
}

// Is reports whether the setting is the given word.
func Is(v Value, word string) bool {
	text, _ := Word(v)
	return text == word
}

// Bool also takes yes, no, on and off.
func Bool(v Value) bool {
	word, ok := Word(v)
	on := slices.Contains([]string{"true", "yes", "on"}, word)
	if ok && !on && !slices.Contains([]string{"false", "no", "off"}, word) {
		v.Refuse("is not a boolean; write true or false")
	}
	return on
}

// Choice returns the setting's index among options.
func Choice(v Value, options ...string) int {
	word, ok := Word(v)
	at := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, word) })
	if ok && at < 0 {
		v.Refuse("is not a known choice; use one of: %s", strings.Join(options, ", "))
	}
	return max(at, 0)
}

// Number reads a decimal number within bounds.
func Number(v Value, lowest, highest float64) float64 {
	word, ok := Word(v)
	n, valid := units.Number(word)
	if ok && (!valid || n < lowest || n > highest) {
		v.Refuse("is not a number in range; write one from %v to %v", lowest, highest)
	}
	return n
}

// Int reads a whole number within bounds.
func Int(v Value, lowest, highest int) int {
	word, ok := Word(v)
	n, valid := units.Number(word)
	if ok && (!valid || n < float64(lowest) || n > float64(highest) || n != float64(int(n))) {
		v.Refuse("is not a whole number in range; write one from %d to %d", lowest, highest)
	}
	return int(n)
}

// Duration reads a duration of up to delay.Longest.
func Duration(v Value, shortest time.Duration) time.Duration {
	text, ok := v.Text()
	if !ok {
		return 0
	}
	return DurationIn(v, text, shortest)
}

// DurationIn is Duration for a part of v's text. Case is kept, so that 1M, which
// may mean a month, is refused.
func DurationIn(v Value, part string, shortest time.Duration) time.Duration {
	d, valid := units.Duration(strings.TrimSpace(part))
	switch {
	case !valid || d > delay.Longest:
		v.Refuse("is not a duration of up to 10 years; write a number and a unit, such as 250ms, 30s, 5m, 24h or 30d")
	case d < shortest:
		v.Refuse("is too short; write at least %v", shortest)
	}
	return d
}

// Rate reads a rate and its burst. It insists on the period, since a provider's
// limit is as often for a minute as for a second.
func Rate(rate, burst Value) admission.Rate {
	size := float64(Int(burst, 1, MaxCount))
	if burst.Given() && !rate.Given() {
		burst.Fail("has no rate to go with; add one such as rate: 50/s, or write rate: none")
	}
	text, ok := rate.Text()
	if !ok || Is(rate, "none") {
		return admission.Rate{}
	}
	_, period, _ := strings.Cut(text, "/")
	perSecond, valid := units.Rate(text)
	if !valid || strings.TrimSpace(period) == "" || perSecond < minRate {
		rate.Refuse("is not a rate above zero; write a count and a period, such as 50/s, 100/m or 1000/h, or none")
	}
	if size == 0 {
		return admission.RateOf(perSecond)
	}
	return admission.Rate{PerSecond: perSecond, Burst: size}
}
