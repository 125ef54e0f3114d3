package cli

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/contract"
)

// history turns events into a record of what another system did with them.
type history struct {
	// as is "delivered", "review", or "" for an ordinary send.
	as      string
	keyIsID bool
}

func (h *history) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&h.as, "as", "", "import the events as history in `STATE`, delivered or review, and make no call")
	cmd.Flags().BoolVar(&h.keyIsID, "key-is-id", false, "with --as: producers key these reminders by id, so rows need no key")
	complete(cmd, "as", "delivered", "review")
}

// validate refuses an empty --as, with which an unset shell variable would turn
// an import into calls.
func (h history) validate(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("as") && h.as != "delivered" && h.as != "review":
		return fmt.Errorf("--as %q: use delivered or review", h.as)
	case h.keyIsID && h.as == "":
		return errors.New("--key-is-id is for imports; add --as delivered or --as review")
	case h.keyIsID && cmd.Flags().Changed("key"):
		return errors.New("give either --key or --key-is-id, not both")
	}
	return nil
}

func (h history) describe(events int) string {
	if h.as == "" {
		return count(events, "event")
	}
	return count(events, "event") + " as " + h.as + " history"
}

// The key picks the shard. History under any key but the producer's own would
// sit in a shard that the producer's repeat never reaches.
var errNoKey = errors.New("key: missing; an import needs the key that producers send this id with, or --key-is-id if that is the id")

// rewrite gives an event the import's action. Every other field keeps its bytes.
// With an error it returns value as it was, which must not be sent.
func (h history) rewrite(value []byte, keyed bool) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(value, []byte("\uFEFF"))),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	errNotObject := errors.New("not one JSON object")
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return value, errNotObject
	}
	out := fmt.Appendf(nil, `{"action":"import_%s"`, h.as)
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadValue()
		if err != nil {
			return value, errNotObject
		}
		name = name.Clone()
		member, err := decoder.ReadValue()
		if err != nil {
			return value, errNotObject
		}
		absent := string(member) == "null" || string(member) == `""`
		switch bareWord(name) {
		case "action":
			if action := bareWord(member); !absent && action != "schedule" && action != "import"+h.as {
				return value, fmt.Errorf("action: %.40s cannot be imported as %s; send such rows without --as", member, h.as)
			}
			continue
		case "key":
			keyed = keyed || !absent
		}
		out = fmt.Appendf(out, ",%s:%s", []byte(name), []byte(member))
	}
	if _, err := decoder.ReadToken(); err != nil || len(bytes.TrimSpace(decoder.UnreadBuffer())) > 0 {
		return value, errNotObject
	}
	if !keyed && !h.keyIsID {
		return value, errNoKey
	}
	return append(out, '}'), nil
}

// bareWord folds a JSON string as the contract folds names. It is "" for any
// other value.
func bareWord(quoted []byte) string {
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return contract.BareName(string(text))
}
