package cli

import (
	"encoding/json"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/eventfile"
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

// dryRun prints each event as a processor would read it, and fails wherever a
// send would. Without --json, standard output holds the events alone.
func (a *app) dryRun(cfg *config.Config, c checker, rows iter.Seq2[eventfile.Row, error], meter *progress) error {
	var (
		good    int
		stopped error
		// It is never connected, and only keeps the account of bad rows.
		tally = publisher{notes: meter.notes, report: sendReport{Problems: []problem{}}}
	)
	for row, err := range c.rows(rows, func(e contract.Event) { good++; a.out.json(normalize(e)) }) {
		if stopped = err; stopped == nil {
			stopped = a.out.failed()
		}
		if stopped != nil {
			break
		}
		if row.Err != nil {
			tally.noteBad(row.Line, row.Err)
		}
	}
	meter.stop()
	bad := tally.report.Bad
	switch {
	case stopped == nil && good+bad == 0:
		return errNoEvents
	case a.json:
		a.out.json(dryRunReport{true, cfg.Topics.Input, good, bad, stopped == nil, tally.report.Problems})
	case bad > 0:
		a.notes.line("Would send %s to %s, and skip %s.", c.history.describe(good), cfg.Topics.Input, count(bad, "bad one"))
	case good > 0:
		a.notes.line("Would send %s to %s.", c.history.describe(good), cfg.Topics.Input)
	}
	switch {
	case stopped != nil:
		return stopped
	case bad > 0:
		return errReported
	}
	return a.out.failed()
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
