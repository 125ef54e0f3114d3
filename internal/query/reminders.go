package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Coverage says which shards an answer lacks. If any is missing, counts are too
// low and "not found" means nothing.
type Coverage struct {
	Missing []int32 `json:"missing_shards"`
}

// Complete reports whether every shard answered.
func (c Coverage) Complete() bool { return len(c.Missing) == 0 }

// With returns the coverage of something made from two answers.
func (c Coverage) With(o Coverage) Coverage {
	missing := append(append([]int32{}, c.Missing...), o.Missing...)
	slices.Sort(missing)
	return Coverage{slices.Compact(missing)}
}

// Cursor is a place in a list, which runs oldest first.
type Cursor struct {
	Rank, Seq uint64
	Shard     int32
}

// Compare orders cursors as lists do.
func (c Cursor) Compare(o Cursor) int {
	return cmp.Or(cmp.Compare(c.Rank, o.Rank), cmp.Compare(c.Seq, o.Seq), cmp.Compare(c.Shard, o.Shard))
}

// MarshalText returns the form that users pass back.
func (c Cursor) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%x-%x-%x", c.Rank, c.Seq, c.Shard), nil
}

// UnmarshalText reads what MarshalText wrote.
func (c *Cursor) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%x-%x-%x\n", &c.Rank, &c.Seq, &c.Shard); err != nil {
		return invalid("cursor: %.64q did not come from a list", text)
	}
	return nil
}

// Row is a reminder in a list.
type Row struct {
	ID  string `json:"id"`
	Key string `json:"key"`
	// Copy counts from 1 among the reminders of an event with several destinations.
	Copy int `json:"copy,omitempty"`
	Labels
	Detail    string `json:"detail"`
	Attempts  int    `json:"attempts"`
	Throttles int    `json:"throttles"`
	// Since is what its age counts from: when it became due if it is waiting for a
	// call, when it arrived if it is scheduled, else its last change.
	Since       time.Time `json:"since"`
	Created     time.Time `json:"created"`
	Changed     time.Time `json:"changed"`
	NotBefore   time.Time `json:"not_before,omitzero"`
	Deadline    time.Time `json:"business_deadline,omitzero"`
	NextAttempt time.Time `json:"next_attempt_at,omitzero"`
	// Expires is the deadline, else the end of max_age.
	Expires time.Time `json:"expires_at,omitzero"`
	Shard   int32     `json:"shard"`
	Cursor  Cursor    `json:"cursor"`
}

// Name selects just this reminder among a filter's IDs, where the id would take every copy.
func (r Row) Name() string { return delivery.CopyName(r.ID, r.Copy) }

// CopyFor is the destination if that is needed beside the id to name the reminder, and else empty.
func (r Row) CopyFor() string {
	if r.Copy == 0 {
		return ""
	}
	return r.Destination
}

// OpenDeadline is Expires, unless nothing can send the reminder any more.
func (r Row) OpenDeadline() time.Time {
	if delivery.StateNamed(r.State).Final() {
		return time.Time{}
	}
	return r.Expires
}

// Page sizes.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Search asks for a page, with a filter that may be too long for a URL.
type Search struct {
	Filter Filter `json:"filter"`
	// Cursor is empty or an earlier page's Next. A Limit of zero is the default.
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// Page is part of a list.
type Page struct {
	Coverage
	// Count is of the whole list, not the page.
	Count     int64 `json:"count"`
	Reminders []Row `json:"reminders"`
	// Next is the cursor for the following page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// Reminder is everything about one reminder.
type Reminder struct {
	Row
	// Next says what happens next, and NextAt when, if that is known.
	Next   string    `json:"next"`
	NextAt time.Time `json:"next_at,omitzero"`
	// MayHaveTakenEffect says that a call's outcome is still unknown.
	MayHaveTakenEffect bool            `json:"may_have_taken_effect"`
	Cancelled          bool            `json:"cancelled"`
	Erased             bool            `json:"erased"`
	Failures           int             `json:"failures"`
	Repeats            int             `json:"repeats"`
	ProviderMessageID  string          `json:"provider_message_id,omitempty"`
	Response           *Response       `json:"response,omitempty"`
	LeaseOwner         string          `json:"lease_owner,omitempty"`
	Source             contract.Source `json:"source"`
	PayloadHash        string          `json:"payload_hash"`
	// HasPayload is false once it is erased. Payload is set only if asked for.
	HasPayload bool            `json:"has_payload"`
	Payload    json.RawMessage `json:"payload,omitempty"`
	Timeline   []Entry         `json:"timeline"`
}

// Response is the receiver's last reply.
type Response struct {
	Status int    `json:"status"`
	Body   string `json:"body,omitempty"`
}

// Entry is one line of a timeline.
type Entry struct {
	At time.Time `json:"at"`
	// Kind is call, lookup, precheck, cancel, reschedule, reopen, replay, resolve, import, pause or expiry.
	Kind string `json:"kind"`
	// State and Reason are what it led to.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Text is a call's detail or an operator's note.
	Text   string `json:"text,omitempty"`
	Actor  string `json:"actor,omitempty"`
	Status int    `json:"status,omitempty"`

	// Omitted is how many calls just before this entry are not kept.
	Omitted int `json:"omitted_calls,omitempty"`

	// Call counts every call, and Attempt those that were not throttled.
	Call     int             `json:"call,omitempty"`
	Attempt  int             `json:"attempt,omitempty"`
	Class    string          `json:"class,omitempty"`
	Held     float64         `json:"held_seconds,omitempty"`
	HeldBy   string          `json:"held_by,omitempty"`
	Duration float64         `json:"duration_seconds,omitempty"`
	Recorded json.RawMessage `json:"recorded,omitempty"`
}

// Found is the answer to asking every shard for an id.
type Found struct {
	Coverage
	// Reminders has one for each destination, and for each key that the id was sent under.
	Reminders []Reminder `json:"reminders"`
	// CancelledAhead says that a cancel for the id is waiting for its reminder.
	CancelledAhead bool `json:"cancelled_ahead"`
}

// Accepted is the answer to a reminder that was posted.
type Accepted struct {
	ID     string          `json:"id"`
	Source contract.Source `json:"source"`
	// Warning says what may not have been meant.
	Warning string `json:"warning,omitempty"`
}

// UnknownToReschedule is the warning for a reschedule without a key, of an id that no shard has.
const UnknownToReschedule = "no reminder has this id yet, so the reschedule schedules it with the id as its key; if one is on its way under another key, both will be sent"

// Keys counts those that the id was sent under. The copies under one are together.
func (f Found) Keys() int {
	return len(slices.CompactFunc(slices.Clone(f.Reminders), func(a, b Reminder) bool { return a.Key == b.Key }))
}

// Key returns the one that the id is kept under, or "" if no reminder has the id.
func (f Found) Key() (string, error) {
	switch {
	case !f.Complete():
		return "", fmt.Errorf("shards %v did not answer, so it cannot be looked up", f.Missing)
	case len(f.Reminders) == 0:
		return "", nil
	case f.Keys() > 1:
		return "", errors.New("the ledger has this id under several")
	case strings.ContainsRune(f.Reminders[0].Key, utf8.RuneError):
		return "", errors.New("the one in the ledger is not text")
	}
	return f.Reminders[0].Key, nil
}
