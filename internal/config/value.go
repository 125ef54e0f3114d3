package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// value is one setting. Each reader reports a bad value to the loader.
type value struct {
	l     *loader
	place place
	// node is nil for a setting that the file leaves out.
	node     *yaml.Node
	fallback string
	secret   bool
}

func (v value) given() bool { return v.node != nil }

func (v value) substituted() bool { return v.given() && strings.Contains(v.node.Value, "${") }

func (v value) fail(format string, args ...any) {
	v.l.fail(v.place.line, v.place.path, format, args...)
}

// shown is the value as the file has it: ${NAME}, never what that stands for.
func (v value) shown() string {
	switch {
	case !v.given():
		return "the default, " + v.fallback + ","
	case v.substituted():
		return "the value of " + shorten(v.node.Value)
	}
	return strconv.Quote(shorten(v.node.Value))
}

// bad quotes the value, so it is not for a setting that may hold a secret.
func (v value) bad(wanted, fix string) { v.fail("%s is not %s; %s", v.shown(), wanted, fix) }

// withholds reports whether err is a secret that this load can do without.
func (v value) withholds(err error) bool {
	_, unavailable := errors.AsType[*unavailableError](err)
	if unavailable && v.secret && v.l.withoutSecrets {
		v.l.withheld[v.place.path] = true
		return true
	}
	return false
}

func (v value) withheld() bool { return v.l.withheld[v.place.path] }

// resolve returns the setting's text, else its default. ok is false if there is
// neither, or after an error.
func (v value) resolve() (text string, ok bool) {
	switch {
	case !v.given():
		return v.fallback, v.fallback != ""
	case v.node.Kind == yaml.MappingNode:
		v.fail("must be one value, not a map; put an expression or a value that starts with { in quotes")
		return "", false
	case v.node.Kind == yaml.SequenceNode:
		v.fail("must be one value, not a list; remove the brackets, or put the value in quotes")
		return "", false
	}
	text, err := v.l.substitute(v.node.Value)
	if v.withholds(err) {
		return v.fallback, v.fallback != ""
	}
	if err != nil {
		v.fail("%v", err)
	}
	return text, err == nil
}

func (v value) text() string {
	text, _ := v.resolve()
	return text
}

// filled is text for a setting that cannot be empty once it is given.
func (v value) filled() string {
	text, ok := v.resolve()
	if ok && strings.TrimSpace(text) == "" {
		v.fail("is empty; give it a value, and check any ${…} that it reads")
	}
	return text
}

func (v value) required(fix string) string {
	if !v.given() {
		v.fail("missing; %s", fix)
	}
	return v.filled()
}

// word is resolve for a setting in which space and case mean nothing.
func (v value) word() (string, bool) {
	text, ok := v.resolve()
	return strings.ToLower(strings.TrimSpace(text)), ok
}

func (v value) is(word string) bool {
	text, _ := v.word()
	return text == word
}

// items returns a list's elements, or the setting itself if it is one value.
func (v value) items() []value {
	if !v.given() || v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, item := range v.node.Content {
		items[i] = value{l: v.l, place: place{v.place.path, item.Line}, node: item, secret: v.secret}
		if isNull(item) {
			items[i].fail("has an empty entry; remove it")
		}
	}
	return items
}

// eachWord visits a list whose elements may also be joined by commas, which is
// how one variable holds several.
func (v value) eachWord(visit func(item value, word string)) {
	for _, item := range v.items() {
		if text, ok := item.resolve(); ok {
			for word := range strings.SplitSeq(text, ",") {
				visit(item, strings.TrimSpace(word))
			}
		}
	}
}

func parseBool(word string) (on, ok bool) {
	on = slices.Contains([]string{"true", "yes", "on"}, word)
	return on, on || slices.Contains([]string{"false", "no", "off"}, word)
}

func (v value) boolean() bool {
	word, given := v.word()
	on, ok := parseBool(word)
	if given && !ok {
		v.bad("a boolean", "write true or false")
	}
	return on
}

// choice returns the setting's index among options.
func (v value) choice(options ...string) int {
	word, given := v.word()
	at := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, word) })
	if given && at < 0 {
		v.bad("a known choice", "use one of: "+strings.Join(options, ", "))
	}
	return max(at, 0)
}

func (v value) number(lowest, highest float64) float64 {
	word, given := v.word()
	n, ok := parseNumber(word)
	if given && (!ok || n < lowest || n > highest) {
		v.fail("%s is not a number in range; write one from %v to %v", v.shown(), lowest, highest)
	}
	return n
}

func (v value) integer(lowest, highest int) int {
	word, given := v.word()
	n, ok := parseNumber(word)
	if given && (!ok || n < float64(lowest) || n > float64(highest) || n != float64(int(n))) {
		v.fail("%s is not a whole number in range; write one from %d to %d", v.shown(), lowest, highest)
	}
	return int(n)
}

func (v value) duration(shortest time.Duration) time.Duration {
	text, given := v.resolve()
	if !given {
		return 0
	}
	return v.durationOf(strings.TrimSpace(text), shortest)
}

// durationOf keeps case, so that 1M, which may mean a month, is refused.
func (v value) durationOf(text string, shortest time.Duration) time.Duration {
	d, ok := parseDuration(text)
	switch {
	case !ok:
		v.bad("a duration of up to 10 years", "write a number and a unit, such as 250ms, 30s, 5m, 24h or 30d")
	case d < shortest:
		v.fail("%s is too short; write at least %v", v.shown(), shortest)
	}
	return d
}
