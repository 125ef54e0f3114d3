package engine

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// This file is one reminder's way through the engine, in order. It begins as a
// record that Decode (item.go) has parsed.

// Intake stages records that were read for a shard, and moves its position past
// them. Callers hold further records back while HasRoom is false.
func (e *Engine) Intake(number int32, items []Item, now time.Time) {
	s := e.shard(number)
	if s == nil || s.phase == Draining {
		return
	}
	for i := range items {
		item := &items[i]
		if !s.advance(item) {
			continue
		}
		switch {
		case item.fault != nil:
			e.skipOrStop(s, item)
		case item.refusal != nil:
			e.refuse(s, item.arrival, item.refusal, now)
		case item.ticket != nil:
			e.step(s, item.ticket.ID, delivery.TicketBack{Ticket: *item.ticket}, now)
		case item.command != nil:
			e.obey(s, item.command, s.doubtAbout(item), now)
		case item.arrival != nil:
			e.route(s, item, now)
		}
	}
}

// route sends an event to the shard that owns its key.
func (e *Engine) route(s *shard, item *Item, now time.Time) {
	switch {
	case item.inbox || item.home == s.number:
		e.accept(s, item.arrival, s.doubtAbout(item), now)
	case item.home != everyShard:
		e.forward(s, item.home, item.arrival)
	default:
		for home := range e.Layout.Shards {
			if home == s.number {
				e.accept(s, item.arrival, s.doubtAbout(item), now)
			} else {
				e.forward(s, home, item.arrival)
			}
		}
	}
}

// accept puts an event in the ledger. doubt is nil, except after a restore.
func (e *Engine) accept(s *shard, a *delivery.Arrival, doubt *delivery.Doubt, now time.Time) {
	s.position.Seq++
	if a.ID == "" {
		e.cancelKey(s, a)
		return
	}
	if a.Action != contract.Schedule {
		e.recall(s, a.ID, now)
	}
	if refusal := e.cannotSchedule(s, a); refusal != nil {
		e.refuse(s, a, refusal, now)
		return
	}
	e.step(s, a.ID, doubt.Over(delivery.Arrive{Arrival: a, Seq: s.position.Seq}), now)
}

// From here a reminder waits in an index: for its time (timers.go), and then for
// a token and a slot (dispatch.go), which calls begin.

// begin starts on a reminder that has been given capacity.
func (e *Engine) begin(job *Job, now time.Time) {
	if job.Kind == Call {
		e.lease(job, now)
	} else {
		e.ask(job, now)
	}
}

// lease stages the record of a call. Committed hands the job out, and nothing
// else does, so no call is made that the ledger does not know of.
func (e *Engine) lease(job *Job, now time.Time) {
	s, id := job.shard, job.Reminder.ID
	job.Kind, job.token = Call, e.Rand.Uint64()
	r := e.step(s, id, delivery.TakeLease{Token: job.token, Owner: e.Owner, HeldBy: job.lane.heldLast(job.due)}, now)
	if r.State != delivery.Leased {
		e.release(job, false, now)
		return
	}
	job.notBefore, job.expires = r.NotBefore, r.Expires
	e.calling[s.number]++
	e.staged.addLease(job.lane)
	s.open().leases = append(s.open().leases, job)
}

// The processor now commits what is staged (batch.go), makes the call once the
// job's Gate opens (job.go), and reports back.

// Finish stages what a job found out.
func (e *Engine) Finish(report Report, now time.Time) {
	job := report.Job
	if job.Kind != Call {
		e.answered(report, now)
		return
	}
	made := report.Result.Class != delivery.ClassUnstarted && report.Result.Class != delivery.ClassInvalid
	if made {
		e.learn(job, report.Result, now)
	}
	e.settle(job.shard.number, settlement{job.Reminder.ID, job.token, report.Result}, now)
	e.release(job, made, now)
	e.calling[job.shard.number]--
}

// settlement is a call's result on its way into the ledger.
type settlement struct {
	id     string
	token  uint64
	result delivery.Result
}

func (e *Engine) settle(number int32, result settlement, now time.Time) {
	s := e.shard(number)
	if s == nil {
		e.unsettled[number] = append(e.unsettled[number], result)
		return
	}
	if r := e.record(s, result.id); r == nil || r.State != delivery.Leased || r.Lease.Token != result.token {
		return
	}
	e.step(s, result.id, delivery.Finish{Token: result.token, Result: result.result, Chance: e.Rand.Float64()}, now)
	s.open().settlements = append(s.open().settlements, result)
}

// step is the only way in which a reminder changes. It stages the new record
// and its effects, such as the outcome, for one transaction, and returns the record.
func (e *Engine) step(s *shard, id string, in delivery.Input, now time.Time) *delivery.Record {
	r, _ := e.transition(s, e.current(s, id, now), in, now)
	return r
}

func (e *Engine) transition(s *shard, old *delivery.Record, in delivery.Input, now time.Time) (*delivery.Record, delivery.Effects) {
	var before delivery.Record
	if old != nil {
		before = *old
	} else {
		before.Destination = delivery.DestinationOf(in)
	}
	after, fx := delivery.Step(before, in, e.Config.Destinations.PolicyFor(before.Destination), contract.At(now))
	r := old
	if fx.Changed {
		r = &after
	}
	if fx.NewPayload != nil {
		fx.Body = &delivery.Body{Original: e.body(s, r).Original, Payload: fx.NewPayload}
	}
	for i := range fx.Outcomes {
		o := &fx.Outcomes[i]
		if contract.IsFailure(o.Outcome) && o.Outcome != contract.OutcomeRejected {
			body := fx.Body
			if body == nil {
				body = e.body(s, r)
			}
			o.Original = &body.Original
		}
		e.publish(s, o)
	}
	if !fx.Changed {
		return r, fx
	}
	e.stage(s, r.ID, old, r, fx.Body)
	if fx.Tier != 0 {
		e.writeTicket(s, r, fx.Tier)
	}
	if fx.Exhausted {
		d := e.destination(r.Destination)
		e.moveBreaker(d, r.Detail, func() { d.breaker.Trip(d.limits, now) })
	}
	s.open().tally.add(r, &fx)
	if old != nil && old.Turn() != delivery.TurnNone && r.Turn() == delivery.TurnNone {
		s.lineChanged(r)
	}
	return r, fx
}
