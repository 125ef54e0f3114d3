package contract

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// NormalEvent is the one spelling of an event, so that two files can be compared.
type NormalEvent struct {
	Action        string          `json:"action"`
	ID            string          `json:"id,omitempty"`
	Key           string          `json:"key,omitempty"`
	Type          string          `json:"type,omitempty"`
	SchemaVersion int             `json:"schema_version"`
	Destination   string          `json:"destination,omitempty"`
	Destinations  []string        `json:"destinations,omitempty"`
	Region        string          `json:"region,omitempty"`
	NotBefore     string          `json:"not_before,omitempty"`
	Deadline      string          `json:"business_deadline,omitempty"`
	Reason        string          `json:"reason,omitempty"`
	Payload       json.RawMessage `json:"payload,omitempty"`
}

// Normal returns the event with its defaults filled in, its times in UTC and its payload sorted.
func (e Event) Normal() NormalEvent {
	n := NormalEvent{
		Action: e.Action.Name(), ID: e.ID, Key: e.Key, Type: e.Type, SchemaVersion: e.SchemaVersion,
		Destination: e.Destination, Region: e.Region, Reason: e.Reason, Payload: e.Payload,
	}
	if len(e.Others) > 0 {
		n.Destination, n.Destinations = "", e.Destinations()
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
