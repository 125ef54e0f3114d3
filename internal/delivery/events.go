package delivery

import (
	"cmp"
	"slices"

	"github.com/duebell/duebell/internal/contract"
)

// Arrive is a producer's event for the reminder's id.
type Arrive struct {
	*Arrival
	// Seq is used if the event creates the reminder.
	Seq uint64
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
	case s.policy.AnswerRepeats:
		s.answerRepeat(in.Arrival)
	default:
		s.ignoreRepeat(in.Arrival)
	}
}

func (s *step) create(in Arrive) {
	s.Record = Record{
		ID: in.ID, Key: in.Key, Type: in.Type, Destination: in.Destination, Region: in.Region,
		SchemaVersion: in.SchemaVersion, Seq: in.Seq, Hash: in.Hash, Created: s.now,
		Asker: in.asker(), Cancel: s.Cancel,
	}
	s.takeTimes(in.Arrival)
	s.fx.Body = &Body{Original: in.Message, Payload: in.Payload}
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

func (s *step) countRepeat() {
	s.Repeats++
	s.fx.Repeat, s.fx.Changed = true, true
}

func (s *step) ignoreRepeat(a *Arrival) {
	s.countRepeat()
	if s.Hash != (contract.Hash{}) && a.Hash != s.Hash && a.Hash != s.FirstHash {
		s.reject(a.asker(), &a.Message, contract.ReasonPayloadConflict, "this id was first sent with another payload, and the first stands")
	}
}

func (s *step) answerRepeat(a *Arrival) {
	s.countRepeat()
	stuck := s.State == Review && (s.Cancel != nil || s.policy.OnUnknown == UnknownReview)
	switch {
	case s.State.Final() || stuck:
		s.publish(a.asker(), true)
	case s.State.Ended() || s.State == Review:
		s.reopen(a)
	default:
		s.join(a)
	}
}

// join adds a waiting sender. The reminder is worth sending while anyone waits,
// so the later deadline counts.
func (s *step) join(a *Arrival) {
	deadline, expires := s.Deadline, s.Expires
	s.setDeadline(a.Deadline, s.dueFrom(a))
	if expires == 0 || s.Expires != 0 && s.Expires < expires {
		s.Deadline, s.Expires = deadline, expires
	}
	id := a.Message.Header(contract.HeaderCorrelationID)
	if id != "" && id != s.Asker.CorrelationID && !slices.Contains(s.Joined, id) {
		s.Joined = slices.Concat(s.Joined[max(len(s.Joined)+1-maxJoined, 0):], []string{id})
	}
}

// reopen starts again for a new sender. The payload is the new one only if no
// earlier call can have taken effect with the old.
func (s *step) reopen(a *Arrival) {
	s.Asker, s.Failures, s.Detail = a.asker(), 0, ""
	s.takeTimes(a)
	if s.Unknown == NoReason {
		s.Hash, s.fx.Body = a.Hash, &Body{Original: a.Message, Payload: a.Payload}
	}
	if s.Unknown != NoReason && s.policy.OnUnknown == UnknownLookup {
		s.awaitLookup(0)
	} else {
		s.proceed()
	}
	s.note(Entry{Kind: EntryReopen})
}

func (s *step) reschedule(a *Arrival) {
	if s.State.Ended() {
		s.reject(a.asker(), &a.Message, contract.ReasonAlreadyFinished, "the reminder is already "+s.State.String())
		return
	}
	s.takeTimes(a)
	if a.Payload != nil && a.Hash != s.Hash && !s.Called() {
		s.FirstHash = cmp.Or(s.FirstHash, s.Hash)
		s.Hash, s.fx.NewPayload = a.Hash, a.Payload
	}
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
	asker, detail := a.asker(), withReason("cancelled", a.Reason)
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
