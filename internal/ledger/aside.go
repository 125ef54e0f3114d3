package ledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/wire"
)

// ErrNoPayload sets a shard aside for as long as the reminder is due and has none.
var ErrNoPayload = errors.New("its payload is missing from the ledger")

// aside is why a shard makes no call. It goes on taking input, so that the events
// which it forwards still reach the other shards.
type aside struct {
	shard *Shard
	// inbox says that its next record cannot be understood.
	inbox bool
	// reminder has no payload, unless it is empty.
	reminder string
}

func (a *aside) isSet() bool { return a.inbox || a.reminder != "" }

// set returns false if an operator has said to go on regardless.
func (a *aside) set(cause error) bool {
	s := a.shard
	if s.shared.Skip != nil {
		s.shared.Skip(fmt.Errorf("shard %d: %w", s.number, cause))
		return false
	}
	s.shared.SetAside(s.number, cause)
	s.stopServing(query.CatchingUp)
	return true
}

// StopAtInboxRecord steps back before the inbox record that was just read, which
// cannot be understood, and sets the shard aside. The record may be a cancel.
func (s *Shard) StopAtInboxRecord(cause error) {
	offset := s.position.Inbox.Offset - 1
	if s.aside.set(fmt.Errorf("inbox offset %d: %w", offset, cause)) {
		s.position.Inbox.Offset = offset
		s.aside.inbox, s.aside.reminder = true, ""
	}
}

// stopAtReminder holds the whole shard, since a ledger that has lost one row may have lost others.
func (a *aside) stopAtReminder(r *delivery.Record, now time.Time) {
	_, cause := a.shard.store.Body(r.ID)
	if !errors.Is(cause, wire.ErrNewer) {
		cause = ErrNoPayload
	}
	if a.set(fmt.Errorf("reminder %q: %w", r.EventID(), cause)) {
		a.reminder = r.ID
		return
	}
	a.shard.transition(r, delivery.OperatorCancel{Operator: delivery.Operator{Actor: "--skip-unreadable", Note: cause.Error()}}, now)
}

// review lets the shard go on once the reminder is no longer due, or has a new payload.
func (a *aside) review() {
	if a.reminder == "" {
		return
	}
	s := a.shard
	if r := s.record(a.reminder); r == nil || r.State != delivery.Eligible || s.buffer.body(r) != nil {
		a.reminder = ""
		s.shared.SetAside(s.number, nil)
	}
}
