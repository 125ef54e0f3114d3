package cli

import (
	"encoding/json"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/duebell/duebell/internal/contract"
)

// dryRunReport is the last line of `send --dry-run --json`.
type dryRunReport struct {
	DryRun    bool      `json:"dry_run"`
	Topic     string    `json:"topic"`
	WouldSend int       `json:"would_send"`
	Bad       int       `json:"bad"`
	Complete  bool      `json:"complete"`
	Problems  []problem `json:"problems"`
}

// rehearse prints each event as a processor would read it, and counts it as sent. It
// returns why it stopped before the last row, or nil.
func rehearse(out *screen, rows iter.Seq2[checkedRow, error], tally *account) error {
	for row, err := range rows {
		switch {
		case err != nil:
			return err
		case row.Err != nil:
			tally.noteBad(row.Line, row.Err)
		default:
			tally.noteAnswer(row.Line, nil)
			out.json(normalize(row.event))
		}
		if err := out.failed(); err != nil {
			return err
		}
	}
	return nil
}

// normalEvent is the one spelling of an event, so that two files can be compared.
type normalEvent struct {
	Action        string          `json:"action"`
	ID            string          `json:"id,omitempty"`
	Key           string          `json:"key,omitempty"`
	Type          string          `json:"type,omitempty"`
	SchemaVersion int             `json:"schema_version"`
	Destination   string          `json:"destination,omitempty"`
	Region        string          `json:"region,omitempty"`
	NotBefore     string          `json:"not_before,omitempty"`
	Deadline      string          `json:"business_deadline,omitempty"`
	Reason        string          `json:"reason,omitempty"`
	Payload       json.RawMessage `json:"payload,omitempty"`
}

func normalize(e contract.Event) normalEvent {
	n := normalEvent{
		Action: e.Action.Name(), ID: e.ID, Key: e.Key, Type: e.Type, SchemaVersion: e.SchemaVersion,
		Destination: e.Destination, Region: e.Region, Reason: e.Reason, Payload: e.Payload,
	}
	if e.NotBefore != 0 {
		n.NotBefore = e.NotBefore.String()
	}
	if e.Deadline != 0 {
		n.Deadline = e.Deadline.String()
	}
	// Numbers keep their digits. A payload with half a surrogate pair has no
	// sorted form, and is shown as written.
	sorted := jsontext.Value(e.Payload).Clone()
	if sorted.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) == nil {
		n.Payload = json.RawMessage(sorted)
	}
	return n
}
