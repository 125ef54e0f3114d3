package contract

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/duebell/duebell/internal/wire"
)

const ticketVersion = 1

// Ticket wakes a reminder for its next attempt. It carries no payload and no
// authority: the ledger decides whether it still means anything.
type Ticket struct {
	Version int     `json:"version"`
	ID      string  `json:"id"`
	Attempt int     `json:"attempt"`
	Due     Instant `json:"due"`
	// Shard is the inbox partition that the ticket returns to.
	Shard int32 `json:"shard"`
}

// Encode returns the ticket as a record value in the current format.
func (t Ticket) Encode() []byte {
	t.Version = ticketVersion
	b, _ := json.Marshal(t) // strings and integers always encode
	return b
}

// DecodeTicket reads a record value written by Encode.
func DecodeTicket(value []byte) (Ticket, error) {
	var t Ticket
	// A field of another type is an error, and the others are still read.
	err := json.Unmarshal(value, &t)
	// Every format keeps the id, which tells a later one from junk with a version.
	if t.Version > ticketVersion && t.ID != "" {
		return t, fmt.Errorf("ticket in format %d: %w", t.Version, wire.ErrNewer)
	}
	if err != nil {
		return t, fmt.Errorf("not a ticket: %w", err)
	}
	if t.Version < 1 || t.ID == "" || t.Shard < 0 {
		return t, errors.New("not a ticket: version, id or shard is missing")
	}
	return t, nil
}

// HeaderInboxKind says what an inbox record is: one of the Inbox constants.
const HeaderInboxKind = "duebell-kind"

// Kinds of inbox record.
const (
	InboxTicket  = "ticket"
	InboxEvent   = "event"
	InboxCommand = "command"
	// InboxResult is of the second format level.
	InboxResult = "result"
)

// InboxMessage returns an inbox record of one of those kinds.
func InboxMessage(kind string, value []byte) Message {
	return Message{Value: value, Headers: []Header{{HeaderInboxKind, []byte(kind)}}}
}
