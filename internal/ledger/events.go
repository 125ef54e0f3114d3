package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// Accept puts an event in the ledger. It is the record that was consumed last, from the
// inbox or else the input.
func (s *Shard) Accept(a *delivery.Arrival, inbox bool, now time.Time) {
	s.accept(a, s.doubt(a, inbox), now)
}

func (s *Shard) accept(a *delivery.Arrival, doubt *delivery.Doubt, now time.Time) {
	s.position.Seq++
	if a.ID == "" {
		s.cancels.stage(a)
		return
	}
	if a.Action != contract.Schedule {
		s.calls.recall(a.ID, now)
	}
	if refusal := s.cannotSchedule(a); refusal != nil {
		s.outbox.Publish(a.Rejected(refusal, contract.At(now)))
		return
	}
	first := s.Current(a.ID, now)
	if len(a.Others) > 0 || first != nil && len(first.Others) > 0 {
		fanOut{s, a, doubt, now}.accept(first)
		return
	}
	s.transition(first, doubt.Over(delivery.Arrive{Arrival: a, Seq: s.position.Seq}), now)
}

// cannotSchedule refuses a reschedule that would have to create its reminder but
// does not say where it goes.
func (s *Shard) cannotSchedule(a *delivery.Arrival) *contract.Refusal {
	var missing string
	switch {
	case a.Action != contract.Reschedule:
		return nil
	case a.Destination == "":
		missing = "destination"
	case a.Region == "" && s.shared.Regional:
		missing = "region"
	default:
		return nil
	}
	if r := s.record(a.ID); r != nil && r.State != delivery.CancelledAhead {
		return nil
	}
	return &contract.Refusal{
		Reason: contract.ReasonContractViolation, ID: a.ID,
		Detail: missing + ": missing; this id is not in the ledger under this key, so the reschedule would schedule it",
	}
}

// doubt returns nil, unless the ledger was restored from a copy and the lost one may
// have acted on the record that was read last. A forwarded event is judged by its
// place in the input, however late it comes. a is nil for a command.
func (s *Shard) doubt(a *delivery.Arrival, inbox bool) *delivery.Doubt {
	u := s.unsure
	if u == nil {
		return nil
	}
	carried := inbox && s.position.Inbox.Offset <= u.Inbox && stream.SameTopic(u.InboxID, s.position.Inbox.TopicID)
	reread := a != nil && s.rereads(a.Source.Partition, a.Source.Offset)
	if !carried && !reread {
		return nil
	}
	return &delivery.Doubt{Until: contract.At(u.Until), Detail: u.Detail}
}

// rereads reports whether a ledger that was lost may have read an offset of the input.
func (s *Shard) rereads(partition int32, offset int64) bool {
	return s.unsure != nil && offset < s.unsure.Input[partition] && stream.SameTopic(s.unsure.InputID, s.position.Input.TopicID)
}

// Position returns how far the shard has been read, committed or not.
func (s *Shard) Position() Position { return s.position }

// Consume moves the position past a record of the inbox, or else the input. It returns
// false if the record must be ignored.
func (s *Shard) Consume(inbox bool, offset int64) bool {
	mark := &s.position.Input
	if inbox {
		mark = &s.position.Inbox
	}
	if offset < mark.Offset || s.phase == query.Draining || inbox && s.aside.inbox {
		return false
	}
	mark.Offset = offset + 1
	// Even a commit marker causes a commit, so that the group's lag reaches zero.
	s.buffer.open()
	return true
}
