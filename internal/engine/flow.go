package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/wire"
)

// This file is one reminder's whole story, in order. The processor's loop calls each
// exported method; whatever they change is staged in memory until a transaction commits it.
//
//	1. Intake     the record is accepted: the reminder is scheduled, or eligible if it is due
//	2. Advance    its time comes, it gets a token and a slot, and is leased
//	3. Seal       the lease goes to the changelog
//	4. Committed  the call is handed out, and the processor makes it
//	5. Finish     the result is staged, with the outcome or a ticket for a retry
//	   Seal       and those are committed together, as in 3.

// Intake (1) stages the records that were read for a shard, as intake.Decode has
// parsed them. Callers hold further records back while HasRoom is false.
func (e *Engine) Intake(number int32, items []intake.Item, now time.Time) {
	_, s := e.find(number)
	if s == nil {
		return
	}
	for i := range items {
		item := &items[i]
		if !s.Read(item.Inbox, item.Offset) {
			continue
		}
		s.outbox.tally.read(item.Arrival)
		switch {
		case errors.Is(item.Fault, wire.ErrNewer):
			s.StopAtInboxRecord(item.Fault)
		case item.Refusal != nil:
			s.outbox.Publish(item.Arrival.Rejected(item.Refusal, contract.At(now)))
		case item.Arrival != nil:
			e.route(s, item, now)
		case item.Ticket != nil:
			s.Update(item.Ticket.ID, delivery.TicketBack{Ticket: *item.Ticket}, now)
		case item.Command != nil:
			if err := s.ApplyCommand(item.Command, now); err != nil {
				s.StopAtInboxRecord(err)
			}
			e.gatherPauses()
		}
	}
}

// route accepts an event in the shard that owns its key. If it was written to another
// partition, it gets there by way of that shard's inbox.
func (e *Engine) route(s *shard, item *intake.Item, now time.Time) {
	switch {
	case item.Inbox || item.Home == s.number:
		s.Accept(item.Arrival, item.Inbox, now)
	case item.Home != intake.EveryShard:
		s.outbox.forward(item.Home, item.Arrival)
	default:
		for home := range e.layout.Shards {
			if home == s.number {
				s.Accept(item.Arrival, item.Inbox, now)
			} else {
				s.outbox.forward(home, item.Arrival)
			}
		}
	}
}

// Advance (2) does whatever has come due. Each shard's timers make reminders eligible,
// which puts them in its queues. The scheduler then takes the most urgent from all the
// queues, as far as tokens and slots allow, and passes each to begin as a job.
//
// It returns the prechecks and lookups to start, and when to call it again if nothing
// else happens first; zero is never. Call it after every other method that takes a time.
func (e *Engine) Advance(now time.Time) (inquiries []*dispatch.Job, wake time.Time) {
	for _, s := range e.shards {
		wake = delay.Earliest(wake, s.Tick(now))
	}
	if e.countServing() != e.serving {
		e.reshare(now)
	}
	wake = delay.Earliest(wake, e.scheduler.Dispatch(now, &e.shared.Room, e.begin))
	inquiries, e.inquiries = e.inquiries, nil
	return inquiries, wake
}

// begin leases a call. An inquiry, which is a precheck or a lookup, changes nothing at
// the receiver, so it can start without a commit.
func (e *Engine) begin(job *dispatch.Job, now time.Time) {
	e.calls[job.Shard].Begin(job)
	switch {
	case job.Kind == dispatch.Call:
		e.lease(job, now)
	case job.Kind == dispatch.Lookup && !job.Endpoint.HasLookup():
		e.Finish(dispatch.Report{Job: job, Asked: true, Answer: delivery.Answer{Detail: "the destination no longer has a lookup"}}, now)
	default:
		e.inquiries = append(e.inquiries, job)
	}
}

// lease stages the record of a call. The job then waits in the ledger for its commit.
func (e *Engine) lease(job *dispatch.Job, now time.Time) {
	if e.calls[job.Shard].Lease(job, now) {
		e.scheduler.Leased(job)
	} else {
		e.end(job, false, now)
	}
}

// Seal (3) returns all that is staged as one transaction, or nil if nothing is: each
// shard's changelog records and position, and its outcomes, tickets and forwards.
func (e *Engine) Seal(now time.Time) *Batch {
	b := &Batch{Offsets: map[int32]int64{}, Level: e.level, sealedAt: now}
	for _, s := range e.shards {
		if txn, changes := s.Seal(now); txn != nil {
			b.add(s, txn, e.cfg.Topics.Changelog(), changes)
		}
	}
	e.beginTransaction()
	if len(b.parts) == 0 || e.Err() != nil {
		return nil
	}
	return b
}

// Committed (4) returns the calls whose leases the batch has committed, most urgent
// first. So no call is made that the ledger does not know of. The processor makes each
// once it has a slot and Job.Gate opens, and reports back to Finish.
//
// A call must start within a window that counts from before the commit began: however
// long this process was stalled since, no new owner can have started its own count earlier.
func (e *Engine) Committed(b *Batch, now time.Time) (calls []*dispatch.Job) {
	e.scheduler.ObserveCommit(now.Sub(b.sealedAt))
	e.reporter.committed(b, now)
	for _, p := range b.parts {
		if !p.shard.dropped {
			calls = append(calls, p.txn.Committed()...)
		}
	}
	for _, job := range calls {
		job.StartBy(b.sealedAt.Add(delivery.StartWindow))
	}
	slices.SortFunc(calls, func(a, b *dispatch.Job) int { return cmp.Compare(a.Order, b.Order) })
	return calls
}

// Apply writes a committed batch to the local store. It is apart from Committed so
// that the calls and the next commit need not wait for the disk.
func (e *Engine) Apply(b *Batch, now time.Time) {
	for _, p := range b.parts {
		if !p.shard.dropped {
			p.shard.Apply(p.txn, p.last.Offset, now)
		}
	}
}

// Finish (5) stages what a job found out. delivery.Step decides what a call's result means:
//
//   - Delivered, or failed for good: the reminder ends, and its outcome goes to the outbox.
//   - A known failure: it is retryable. A ticket goes round by a retry topic and the inbox,
//     to Intake, and the story goes on at 2.
//   - Unknown: by on_unknown it waits for a lookup, is sent again, or goes to review.
//   - Never started: it is eligible again, and no attempt is spent.
func (e *Engine) Finish(report dispatch.Report, now time.Time) {
	job := report.Job
	calls := e.calls[job.Shard]
	switch {
	case job.Kind == dispatch.Call:
		if report.Called() {
			e.reporter.called(job, report.Result)
			e.scheduler.ObserveResult(job, report.Result, now)
		}
		calls.Settle(job, report.Result, now)
		e.end(job, report.Called(), now)
	case !report.Asked || !calls.Serves(job):
		e.end(job, false, now)
	case job.Kind == dispatch.Lookup:
		e.reporter.metrics.Lookup(job.Lane.Destination)
		e.Shard(job.Shard).Update(job.Reminder.ID, delivery.LookedUp{Token: job.Token, Answer: report.Answer, Chance: e.shared.Rand.Float64()}, now)
		e.end(job, true, now)
	default:
		e.finishPrecheck(report, now)
	}
}

// finishPrecheck leases the call if its precheck has passed. An answer about a reminder
// that has changed since is dropped, and asked for again.
func (e *Engine) finishPrecheck(report dispatch.Report, now time.Time) {
	job, s := report.Job, e.Shard(report.Job.Shard)
	switch {
	case !e.scheduler.ObservePrecheck(job, s.Current(job.Reminder.ID, now), report.Took):
		e.end(job, false, now)
	case report.Answer.Finding != delivery.PrecheckPassed:
		s.Update(job.Reminder.ID, delivery.Prechecked{Answer: report.Answer, Chance: e.shared.Rand.Float64()}, now)
		e.end(job, false, now)
	default:
		job.PassPrecheck(report.Details)
		e.lease(job, now)
	}
}

// end gives back a job's slot and its key, and its token too if that was not used.
func (e *Engine) end(job *dispatch.Job, usedToken bool, now time.Time) {
	e.scheduler.Done(job, usedToken, now)
	e.calls[job.Shard].End(job)
}
