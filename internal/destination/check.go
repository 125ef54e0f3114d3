package destination

import (
	"cmp"
	"fmt"
)

// Error is a setting that cannot be used. It does not hold the setting's value.
type Error struct {
	// Key is the setting's dotted path in a Spec, such as "lookup.url", or "name".
	Key string
	// Problem is the cause and then, after a semicolon, the fix.
	Problem string
	// OfValue says that Problem goes on from the value, as "is too short; …" does,
	// and that the setting is of a kind that may be quoted.
	OfValue bool
}

func (e *Error) Error() string { return e.Key + ": " + e.Problem }

// check reads one Spec and keeps its first fault.
type check struct{ err error }

func (c *check) fail(e *Error) {
	if c.err == nil {
		c.err = e
	}
}

func (c *check) at(key string, text Scalar) field { return field{c, key, string(text)} }

// field is a Spec's field as a setting.Value.
type field struct {
	check     *check
	key, text string
}

func (f field) Given() bool { return f.text != "" }

func (f field) Text() (string, bool) {
	text := cmp.Or(f.text, defaults[f.key])
	return text, text != ""
}

func (f field) Fail(format string, args ...any) {
	f.check.fail(&Error{Key: f.key, Problem: fmt.Sprintf(format, args...)})
}

func (f field) Refuse(format string, args ...any) {
	f.check.fail(&Error{Key: f.key, Problem: fmt.Sprintf(format, args...), OfValue: true})
}
