package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/intake"
)

// read shows the record and its event, and reports whether there is one.
func (t *trial) read(ctx context.Context, cfg *config.Config) (contract.Event, bool) {
	t.showRecord(ctx, cfg)
	if cfg.Parser.Skips(t.Record) {
		t.fail("it would be skipped, since its key is not a path under uns.contract")
		return contract.Event{}, false
	}
	reading, later := intake.Read(ctx, cfg, t.Record, time.Time{}, t.now)
	t.say("event", "")
	switch r := reading.Refusal; {
	case later != nil:
		t.fail("it would wait, since %v", later)
	case r != nil && t.Source == "" && strings.Contains(r.Detail, "goes on after its end") && bytes.HasSuffix(t.Record.Value, []byte("\n")):
		t.fail("rejected as %s: %s; the file ends in a line break, which kcat adds unless it is given -f '%%s'", r.Reason, r.Detail)
	case r != nil:
		t.fail("rejected as %s: %s", r.Reason, r.Detail)
	case reading.Skipped:
		t.Steps[len(t.Steps)-1].Text = "None: mapping.when is false, so the record is skipped."
	default:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(reading.Normal()) // the payload has been checked
		t.Steps[len(t.Steps)-1].Text = text.String()
		return reading.Event, true
	}
	return contract.Event{}, false
}

func (t *trial) showRecord(ctx context.Context, cfg *config.Config) {
	var text strings.Builder
	if t.Source != "" {
		fmt.Fprintln(&text, t.Source)
	}
	shown := func(part contract.Part, raw []byte) []byte {
		if decoded := intake.JSON(ctx, cfg, t.Record, part, maxShownBytes); decoded != nil {
			return decoded
		}
		return readable(raw)
	}
	if t.Record.Key != nil {
		fmt.Fprintf(&text, "key: %s\n", shown(contract.KeyPart, t.Record.Key))
	}
	for _, h := range t.Record.Headers {
		fmt.Fprintf(&text, "header %s: %s\n", h.Key, readable(h.Value))
	}
	if t.Record.Value == nil {
		text.WriteString("(a tombstone)")
	}
	t.say("record", "%s%s", &text, shown(contract.ValuePart, t.Record.Value))
}

const maxShownBytes, maxHexBytes = 16 << 20, 64

// readable gives the start of bytes that are no text in hexadecimal.
func readable(b []byte) []byte {
	if utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return r < '\t' }) {
		return b
	}
	return fmt.Appendf(nil, "(%d bytes, from % x)", len(b), b[:min(len(b), maxHexBytes)])
}
