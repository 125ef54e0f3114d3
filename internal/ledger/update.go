package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Update changes a reminder. delivery.Step decides, and the new record is staged for one
// transaction with its effects, such as the outcome.
func (s *Shard) Update(id string, in delivery.Input, now time.Time) (*delivery.Record, delivery.Effects) {
	return s.transition(s.Current(id, now), in, now)
}

// Current returns a reminder's record after any cancel of its key, or nil.
func (s *Shard) Current(id string, now time.Time) *delivery.Record {
	return s.cancels.apply(s.record(id), now)
}

// transition is Update for a caller that has the current record. Every change to a
// reminder passes through it, except its deletion by a purge.
func (s *Shard) transition(old *delivery.Record, in delivery.Input, now time.Time) (*delivery.Record, delivery.Effects) {
	var before delivery.Record
	if old != nil {
		before = *old
	} else {
		before.Destination = delivery.DestinationOf(in)
	}
	after, fx := delivery.Step(before, in, s.shared.Destinations.PolicyFor(before.Destination), contract.At(now), s)
	r := old
	if fx.Changed {
		r = &after
	}
	if fx.NewPayload != nil {
		fx.Body = &delivery.Body{Payload: fx.NewPayload}
		if stored := s.buffer.body(r); stored != nil {
			fx.Body.Original = stored.Original
		}
	}
	for i := range fx.Outcomes {
		s.publish(&fx.Outcomes[i], r, fx.Body)
	}
	if !fx.Changed {
		return r, fx
	}
	var apart *delivery.Body
	if fx.Body != nil {
		apart = r.Keep(fx.Body, s.level)
	}
	s.put(r.ID, old, r, apart)
	s.outbox.Changed(r, fx, now)
	if old != nil && old.Turn() < r.Turn() {
		s.lines.changed(r)
	}
	return r, fx
}

// publish gives a failure's outcome the producer's record. body is nil unless it is new.
func (s *Shard) publish(o *contract.Outcome, r *delivery.Record, body *delivery.Body) {
	if contract.IsFailure(o.Outcome) && o.Outcome != contract.OutcomeRejected {
		if body == nil {
			body = s.buffer.body(r)
		}
		if body != nil {
			o.Original = &body.Original
		} else {
			s.shared.Log.Error("an outcome goes without its original record", "id", r.EventID(), "error", ErrNoPayload)
		}
	}
	s.buffer.open()
	s.outbox.Publish(o)
}

// Payload returns a reminder's as staged, or nil.
func (s *Shard) Payload(r *delivery.Record) []byte {
	if body := s.buffer.body(r); body != nil {
		return body.Payload
	}
	return nil
}

// record returns a reminder as staged, or nil.
func (s *Shard) record(id string) *delivery.Record { return s.recordAt(id, 0) }

func (s *Shard) recordAt(id string, seq uint64) *delivery.Record {
	if job := s.jobs[id]; job != nil {
		return job.Record
	}
	return s.buffer.record(id, seq)
}

// put stages a record, and offers it to the queue that it is now in.
func (s *Shard) put(id string, old, next *delivery.Record, body *delivery.Body) {
	s.buffer.put(id, old, next, body)
	if job := s.jobs[id]; job != nil {
		job.Record = next
	}
	s.enqueue(next)
}
