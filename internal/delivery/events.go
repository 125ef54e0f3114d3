package delivery

import (
	"cmp"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Arrive is a producer's event for the reminder's id.
type Arrive struct {
	*Arrival
	// The rest is used if the event creates the reminder. Cancelled is a cancel that came
	// ahead of it, for a copy whose record does not have that.
	Seq       uint64
	Copy      int
	Cancelled *PendingCancel
}

func (in Arrive) apply(s *step) {
	switch {
	case in.Action == contract.Cancel:
		s.cancelByID(in.Arrival, in.Seq)
	case in.Action == contract.ImportDelivered || in.Action == contract.ImportReview:
		s.importHistory(in)
	case !s.State.isReminder():
		s.create(in)
		s.proceed()
	case in.Action == contract.Reschedule:
		s.reschedule(in.Arrival)
	default:
		s.repeat(in.Arrival)
	}
}

func (s *step) create(in Arrive) {
	s.Record = Record{
		ID: RowID(in.ID, in.Copy), Copy: in.Copy, Others: in.Others, Key: in.Key, Type: in.Type, Destination: in.Destination, Region: in.Region,
		SchemaVersion: in.SchemaVersion, Seq: in.Seq, Hash: in.Hash, FirstHash: in.BareHash, Created: s.now,
		Asker: s.askerToKeep(in.Arrival), Cancel: cmp.Or(s.Cancel, in.Cancelled),
	}
	s.fx.Body = &Body{Original: in.Message, Payload: in.Payload}
	s.takeTimes(in.Arrival)
}

// askerToKeep leaves out what the ledger may not store yet.
func (s *step) askerToKeep(a *Arrival) Asker {
	asker := a.asker()
	if s.ledger.Level() < wire.Level2 {
		asker.Tracestate = ""
	}
	return asker
}

func (s *step) takeTimes(a *Arrival) {
	s.NotBefore = a.NotBefore
	s.setDeadline(a.Deadline, s.dueFrom(a))
}

// dueFrom is where an event's max_age starts. A timestamp from the future, or
// none, counts as now.
func (s *step) dueFrom(a *Arrival) contract.Instant {
	switch {
	case a.NotBefore != 0:
		return a.NotBefore
	case a.Timestamp > 0:
		return min(a.Timestamp, s.now)
	}
	return s.now
}

func (s *step) reschedule(a *Arrival) {
	if s.State.Ended() {
		s.reject(a.asker(), &a.Message, contract.ReasonAlreadyFinished, "the reminder is already "+s.State.String())
		return
	}
	if a.Payload != nil && a.Hash != s.Hash && !s.Called() {
		s.FirstHash = cmp.Or(s.FirstHash, s.Hash)
		s.Hash, s.fx.NewPayload = a.Hash, a.Payload
	}
	s.takeTimes(a)
	switch {
	case s.unsettled():
		// The new times apply once the call is settled.
	case s.NextAttempt <= max(s.now, s.NotBefore):
		s.proceed()
	case s.State == Scheduled && s.Unknown != NoReason:
		// An earlier reschedule moved it past its backoff, which still stands.
		s.wait(Ambiguous, s.Unknown, s.NextAttempt.Sub(s.now), 0)
	case s.State == Scheduled:
		s.wait(Retryable, TemporaryProviderError, s.NextAttempt.Sub(s.now), 0)
	default:
		s.wait(s.State, s.Reason, s.NextAttempt.Sub(s.now), 0)
	}
	s.note(Entry{Kind: EntryReschedule})
}

func (s *step) cancelByID(a *Arrival, seq uint64) {
	asker, detail := s.askerToKeep(a), withReason("cancelled", a.Reason)
	switch s.State {
	case Absent, CancelledAhead:
		s.ID, s.Seq, s.Cancel = a.ID, seq, &PendingCancel{Detail: detail}
		s.enter(CancelledAhead, Cancelled)
	case Delivered:
		s.reject(asker, &a.Message, contract.ReasonCancelTooLate, "the reminder was already delivered")
	default:
		s.cancel(PendingCancel{Detail: detail, Asker: &asker}, Entry{Text: a.Reason})
	}
}

// CancelKey is a cancel for a whole key, reaching one of its reminders.
type CancelKey struct{ Reason string }

func (in CancelKey) apply(s *step) {
	s.cancel(PendingCancel{Detail: withReason("cancelled", in.Reason)}, Entry{Text: in.Reason})
}

func withReason(detail, reason string) string {
	if reason == "" {
		return detail
	}
	return detail + ": " + reason
}

// cancel ends the reminder, unless a call's outcome is still open. Then it
// only forbids further calls, and the outcome decides the ending.
func (s *step) cancel(c PendingCancel, e Entry) {
	// A second cancel adds nothing, unless it is the first that is owed an answer.
	if !s.HasBody() || s.Cancel != nil && (s.Cancel.Asker != nil || c.Asker == nil) {
		return
	}
	s.Cancel = &c
	if !s.unsettled() {
		s.endIfBarred()
	}
	e.Kind = EntryCancel
	s.note(e)
}

// importHistory records what another system did. An id that is new here gets
// no outcome, since nobody is waiting for one.
func (s *step) importHistory(in Arrive) {
	state := Delivered
	if in.Action == contract.ImportReview {
		state = Review
	}
	if s.State.Final() || s.State == Leased || s.State == state {
		s.countRepeat()
		return
	}
	isNew := !s.State.isReminder()
	if isNew {
		s.create(in)
		if in.Payload == nil {
			s.Hash = contract.Hash{}
		}
	}
	if state == Review {
		s.Unknown = cmp.Or(s.Unknown, Imported)
	}
	s.end(state, Imported, "imported from another system")
	if isNew {
		s.fx.Outcomes = nil
	}
	s.note(Entry{Kind: EntryImport})
}

// DestinationOf returns where an input would send a reminder that it created.
func DestinationOf(in Input) string {
	switch in := in.(type) {
	case Arrive:
		return in.Destination
	case doubted:
		return DestinationOf(in.Input)
	}
	return ""
}
