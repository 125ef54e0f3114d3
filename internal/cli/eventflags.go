package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/eventfile"
	"github.com/duebell/duebell/internal/units"
)

// eventFlags describe one event, in the order in which its fields are written.
var eventFlags = []struct {
	name, usage string
	// encode turns the flag's text into the field's JSON.
	encode func(text string, now time.Time) ([]byte, error)
}{
	{"id", "the reminder's `ID`, which is also its idempotency key", encodeText},
	{"action", "`ACTION`: schedule (the default), cancel or reschedule", encodeText},
	{"type", "the event's `TYPE`", encodeText},
	{"schema-version", "the payload schema's `VERSION`", encodeNumber},
	{"destination", "the destination's `NAME`", encodeText},
	{"destinations", "several destinations' `NAMES`, joined by commas; each gets a copy", encodeNames},
	{"region", "the region's `NAME`", encodeText},
	{"not-before", "send no earlier than `TIME`: RFC 3339, or from now, as in +10m or +2d", encodeTime},
	{"deadline", "send no later than `TIME`: RFC 3339, or from now", encodeTime},
	{"reason", "`TEXT` that says why, for a cancel", encodeText},
	{"payload", "the `JSON` that the receiver gets", encodeJSON},
}

func addEventFlags(cmd *cobra.Command) {
	for _, f := range eventFlags {
		cmd.Flags().String(f.name, "", f.usage)
	}
}

// eventFromFlags returns the event, or nil if none of its flags was given.
func eventFromFlags(cmd *cobra.Command, now time.Time) ([]byte, error) {
	event, given := contract.OpenObject(nil), false
	for _, f := range eventFlags {
		flag := cmd.Flags().Lookup(f.name)
		if !flag.Changed {
			continue
		}
		value, err := f.encode(flag.Value.String(), now)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", f.name, err)
		}
		name := strings.NewReplacer("-", "_", "deadline", "business_deadline").Replace(f.name)
		event, given = event.Raw(name, value), true
	}
	if !given {
		return nil, nil
	}
	return event.Close(), nil
}

// errEmptyFlag guards against an unset shell variable. The contract reads "" as
// absent, which would send at once, or widen a cancel to a whole key.
var errEmptyFlag = errors.New("the value is empty; give one, or leave the flag out")

func encodeText(text string, _ time.Time) ([]byte, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errEmptyFlag
	}
	return json.Marshal(text)
}

func encodeNames(text string, _ time.Time) ([]byte, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errEmptyFlag
	}
	return json.Marshal(eventfile.SplitNames(text))
}

func encodeNumber(text string, _ time.Time) ([]byte, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a whole number", text)
	}
	return json.Marshal(n)
}

func encodeJSON(text string, _ time.Time) ([]byte, error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf(`not JSON (%w); quote it for the shell, as in '{"account":"a_7f31"}'`, err)
	}
	return []byte(text), nil
}

// encodeTime resolves a time from now, and leaves any other to the contract.
func encodeTime(text string, now time.Time) ([]byte, error) {
	if !strings.HasPrefix(text, "+") {
		return encodeText(text, now)
	}
	at, ok := units.Time(text, now, units.Nothing)
	if !ok {
		return nil, fmt.Errorf("%q is not a time from now; write it like +90s, +10m, +1h30m or +2d", text)
	}
	return json.Marshal(at)
}

func headersOf(flag string, texts []string) (headers []contract.Header, _ error) {
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("%s %q: write it as NAME=VALUE", flag, text)
		}
		headers = append(headers, contract.Header{Key: name, Value: []byte(value)})
	}
	return headers, nil
}
