package delivery

import (
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

func (s *step) countRepeat() {
	s.Repeats++
	s.fx.Repeat, s.fx.Changed = true, true
}

// OtherDestination is the detail of a repeat that goes elsewhere.
const OtherDestination = "this id was first sent to another destination, and the first stands; " +
	"give each destination's reminder its own id, or list them all in the first event's destinations"

// repeat takes an event that schedules an id which the ledger has.
func (s *step) repeat(a *Arrival) {
	s.countRepeat()
	// One that was imported without its payload, or has been erased, matches any.
	known := s.Hash != contract.Hash{}
	switch {
	case known && a.Destination != s.Destination:
		s.reject(a.asker(), &a.Message, contract.ReasonPayloadConflict,
			OtherDestination)
	case s.policy.AnswerRepeats:
		s.answerRepeat(a)
	case known && !s.hasHash(a.Hash) && !s.hasHash(a.BareHash):
		s.reject(a.asker(), &a.Message, contract.ReasonPayloadConflict, "this id was first sent with another payload, and the first stands")
	case known:
		s.noteIgnored(s.ignoredPartOf(a))
	}
}

func (s *step) hasHash(h contract.Hash) bool {
	return h != contract.Hash{} && (h == s.Hash || h == s.FirstHash)
}

// ignoredPartOf says what a repeat's producer may have meant by it, and what does that. It is empty for a plain one.
func (s *step) ignoredPartOf(a *Arrival) string {
	otherTimes := a.NotBefore != s.NotBefore || a.Deadline != s.Deadline
	switch {
	case s.State == Suppressed || s.Cancel != nil:
		return "a repeat was ignored, since this id is no longer wanted; to send it after all, use a new id"
	case s.State == DeadLettered || s.State == Expired:
		return "a repeat was ignored, since this id has ended; duebell replay sends it again"
	case otherTimes && s.State == Delivered:
		return "a repeat with other times was ignored; to send another reminder, use a new id"
	case otherTimes:
		return `a repeat with other times was ignored; to move the reminder, send "action": "reschedule"`
	case a.Type != s.Type || contract.FoldName(a.Region) != contract.FoldName(s.Region):
		return "a repeat with another type or region was ignored; to send another reminder, use a new id"
	}
	return ""
}

// noteIgnored says each thing once, so that repeats cannot crowd the calls out of a timeline.
func (s *step) noteIgnored(text string) {
	if text != "" && s.ledger.Level() >= wire.Level2 && !slices.ContainsFunc(s.Timeline, func(e Entry) bool { return e.Text == text }) {
		s.note(Entry{Kind: EntryRepeat, Text: text})
	}
}

func (s *step) answerRepeat(a *Arrival) {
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
	s.Asker, s.Failures, s.Detail = s.askerToKeep(a), 0, ""
	if s.Unknown == NoReason {
		s.Hash, s.fx.Body = a.Hash, &Body{Original: a.Message, Payload: a.Payload}
	}
	s.takeTimes(a)
	if s.Unknown != NoReason && s.policy.OnUnknown == UnknownLookup {
		s.awaitLookup(0)
	} else {
		s.proceed()
	}
	s.note(Entry{Kind: EntryReopen})
}
