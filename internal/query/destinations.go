package query

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
)

// Kinds of Action that are about a managed destination, which their Scope names.
const (
	KindCreate  = "destination.create"
	KindReplace = "destination.replace"
	KindDelete  = "destination.delete"
	KindEnable  = "destination.enable"
	KindDisable = "destination.disable"
	KindRotate  = "destination.rotate"
	KindTest    = "destination.test"
	// KindReseal is about all of them.
	KindReseal = "destination.reseal"
)

// OfManaged reports whether the order only records what has been done to a managed destination.
func (o Order) OfManaged() bool { return strings.HasPrefix(o.Kind, "destination.") }

// Destination is a managed one, without its secrets.
type Destination struct {
	Name string `json:"name"`
	// State is enabled or disabled.
	State string `json:"state"`
	// Settings is nil if the processor cannot open them. Fault says why it cannot be called, and the fix.
	Settings *destination.Data `json:"settings,omitempty"`
	Fault    string            `json:"fault,omitempty"`
	Created  time.Time         `json:"created"`
	Changed  time.Time         `json:"changed"`
	// Secrets is how many sign its calls. From OldSecretsEnd on, those that were rotated out do not.
	Secrets       int       `json:"signing_secret_count"`
	OldSecretsEnd time.Time `json:"old_secrets_end,omitzero"`
	// FailingSince is set once it has had nothing but failures for a while.
	FailingSince time.Time              `json:"failing_since,omitzero"`
	Disabled     *destination.Disabling `json:"disabled,omitempty"`
	// Calls are the latest that the running processors have made, newest first.
	Calls []Call `json:"recent_calls"`
}

// Standing is the state, or failing.
func (d Destination) Standing() string {
	if d.Disabled == nil && !d.FailingSince.IsZero() {
		return Failing
	}
	return d.State
}

// RecentCalls is how many are shown of one destination. A list has the last of each.
const RecentCalls = 10

// Call is one request to a managed destination.
type Call struct {
	ID       string    `json:"id"`
	At       time.Time `json:"at"`
	Class    string    `json:"class"`
	Status   int       `json:"status,omitempty"`
	Detail   string    `json:"detail,omitempty"`
	Duration float64   `json:"duration_seconds"`
}

// Result says in a line how the call went.
func (c Call) Result() string {
	if c.Detail == "" {
		return fmt.Sprintf("%s (%d)", c.Class, c.Status)
	}
	return c.Class + ": " + c.Detail
}

// CallsQuestion asks a processor for so many of the latest calls to each of some managed destinations.
type CallsQuestion struct {
	Destinations []string `json:"destinations"`
	Each         int      `json:"each"`
}

// DestinationSearch selects managed destinations.
type DestinationSearch struct {
	// State is one of DestinationStates, or empty. Text is a part of the name or of the host.
	State, Text string
	// Cursor is the name to begin at.
	Cursor string
	Limit  int
}

// DestinationStates are those that a search can ask for.
var DestinationStates = []string{"enabled", "disabled", Failing}

// Destinations is a page of the managed ones, by name.
type Destinations struct {
	Destinations []Destination `json:"destinations"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
	Census
}

// Census counts all managed destinations.
type Census struct {
	Total    int `json:"total"`
	Disabled int `json:"disabled"`
	Failing  int `json:"failing"`
	// SealedWith counts them by the id of their encryption key.
	SealedWith map[string]int `json:"sealed_with"`
}

// WaitingStates are those of the reminders that a destination's deletion ends.
var WaitingStates = append([]string{delivery.Scheduled.String()}, PendingStates...)

// DestinationFound is one managed destination, with its reminders. That makes it the preview of its deletion.
type DestinationFound struct {
	Coverage
	Destination
	// Waiting counts those in WaitingStates, of which WaitingIDs are the first few. Dead counts its dead letters and expired reminders.
	Waiting    int64    `json:"waiting"`
	WaitingIDs []string `json:"waiting_ids"`
	Dead       int64    `json:"dead"`
	// Preview lets a deletion go ahead only if no further reminder waits by then. There is none if a shard is missing.
	Preview string `json:"preview,omitempty"`
}

// DestinationChanged is the answer to a change.
type DestinationChanged struct {
	Destination
	// Result is created, changed or unchanged.
	Result string `json:"result"`
	// Secret is a signing secret that the change has made. No other answer has it.
	Secret string `json:"signing_secret,omitempty"`
}

// The results of a change.
const (
	Created   = "created"
	Changed   = "changed"
	Unchanged = "unchanged"
)

// DestinationDeleted is the answer to a deletion.
type DestinationDeleted struct {
	Name string `json:"name"`
	// Waiting is how many reminders it ends, and Late how many more came while it was being made.
	Waiting int64 `json:"waiting"`
	Late    int64 `json:"late,omitempty"`
	// Operation, if any, is the cancel of those that were not due.
	Operation string `json:"operation,omitempty"`
	Warning   string `json:"warning,omitempty"`
}

// Rotation asks for a new signing secret.
type Rotation struct {
	Signature
	// Overlap is how long the old ones go on signing; a day if it is empty.
	Overlap string `json:"overlap,omitempty"`
}

// Test asks for a reminder to a managed destination. Each field has a default.
type Test struct {
	Signature
	Type    string          `json:"type,omitempty"`
	Region  string          `json:"region,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

// Tested names that reminder.
type Tested struct {
	ID string `json:"id"`
}

// Resealed says how many destinations have been sealed with the first encryption key, and how many are Left.
type Resealed struct {
	Key      string `json:"key"`
	Resealed int    `json:"resealed"`
	Left     int    `json:"left"`
}
