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
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/wire"
)

// This file is one reminder's whole story, in order. The processor's loop calls each
// exported method. Whatever they change is staged in memory until a transaction commits it.
//
//  1. Intake: the record is accepted. The reminder is scheduled, or eligible if it is due.
//  2. Advance: its time comes, the limits let it go, and its lease is staged.
//  3. Seal: the lease is handed to the processor, which commits it to Kafka.
//  4. Committed: the call is handed to the processor, which makes it. Apply updates the disk.
//  5. Finish: the result is staged with the outcome, or a ticket, and committed as in 3.
//
// The words:
//
//   - A shard's ledger is the records of its reminders. It is kept in the changelog topic.
//   - A lease is the ledger's note that a call may be under way. If the processor dies, it
//     is how the next owner knows not to call again blindly.
//   - A ticket is a wake-up for a retry. It waits in a retry topic, from which the retry
//     router moves it to the inbox.
//   - The inbox is a topic of Duebell's own, for whatever must reach a certain shard.
//   - A shard's outbox is what its next transaction will write to other topics.
//   - A job is one HTTP request to make. From step 2 until end it has a rate token and
//     counts against the concurrency limit. At an ordered destination it holds its key.

// Intake (1) stages the records that were read for a shard, as intake.Decode has
// parsed them. It returns those that the open transaction has no room for, or that
// had better wait for a call to end (pacing.go).
func (e *Engine) Intake(number int32, items []intake.Item, now time.Time) (rest []intake.Item) {
	e.Pacing.resume()
	_, s := e.find(number)
	if s == nil {
		return nil
	}
	e.shared.Room.For = ledger.ForInput
	defer func() { e.shared.Room.For = ledger.ForCalls }()
	for i := range items {
		if !e.HasRoom() {
			return items[i:]
		}
		item := &items[i]
		if e.Pacing.waiting = e.shouldWait(s, item, now); e.Pacing.waiting {
			return items[i:]
		}
		if !s.Consume(item.Inbox, item.Offset) {
			continue
		}
		s.outbox.tally.read(item.Arrival)
		e.fitToLevel(item)
		switch {
		case errors.Is(item.Fault, wire.ErrNewer):
			s.StopAtInboxRecord(item.Fault)
			e.gatherOrders(now)
		case item.Skipped:
			s.outbox.tally.skipped++
		case item.Refusal != nil:
			s.outbox.Publish(item.Arrival.Rejected(item.Refusal, contract.At(now)))
		case item.Arrival != nil:
			e.route(s, item, now)
		case item.Ticket != nil:
			s.Update(item.Ticket.ID, delivery.TicketBack{Ticket: *item.Ticket}, now)
		case item.Result != nil:
			e.calls[number].Accept(item.Result, now)
		case item.Command != nil:
			if err := s.ApplyCommand(item.Command, now); err != nil {
				s.StopAtInboxRecord(err)
			}
			e.gatherOrders(now)
		}
	}
	return nil
}

// fitToLevel keeps an event from the input within the format level. A forwarded one shows
// which level its writer had reached.
func (e *Engine) fitToLevel(item *intake.Item) {
	if item.Arrival == nil || item.Refusal != nil {
		return
	}
	switch refusal := item.Arrival.FitTo(e.level); {
	case refusal != nil && item.Inbox:
		e.RaiseLevel(wire.Level2)
	case refusal != nil:
		item.Refusal = refusal
	}
}

// route accepts an event in the shard that owns its key. If it was written to another
// partition, it gets there by way of that shard's inbox.
func (e *Engine) route(s *shard, item *intake.Item, now time.Time) {
	s.Refusals.Accepted()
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
// queues, as far as rates and concurrency allow, and passes each to begin as a job.
//
// It returns the prechecks and lookups to start, and when to call it again if nothing
// else happens first; zero is never. Call it after every other method that takes a time.
func (e *Engine) Advance(now time.Time) (inquiries []*dispatch.Job, wake time.Time) {
	e.keepHolds(now)
	if !e.overridesEnd.IsZero() && !now.Before(e.overridesEnd) {
		e.gatherOrders(now)
	}
	if !e.overridesEnd.IsZero() {
		wake = delay.Alarm(e.overridesEnd, now)
	}
	// They take turns at going first, since the first few may fill the transaction.
	for i := range e.shards {
		wake = delay.Earliest(wake, e.shards[(e.sealed+i)%len(e.shards)].Tick(now))
	}
	if e.countServing() != e.serving {
		e.reshare(now)
	}
	wake = delay.Earliest(wake, e.loansEnd(now), e.dispatch(now))
	if e.Pacing.waiting {
		wake = delay.Earliest(wake, now.Add(pacingCheck))
	}
	inquiries, e.inquiries = e.inquiries, nil
	return inquiries, wake
}

func (e *Engine) dispatch(now time.Time) (wake time.Time) {
	room := &e.shared.Room
	defer func(was ledger.Kind) { room.For = was }(room.For)
	room.For, e.Pacing.undispatched = ledger.ForCalls, 0
	return e.scheduler.Dispatch(now, room, e.begin)
}

// begin leases a call. An inquiry, which is a precheck or a lookup, changes nothing at
// the receiver, so it can start without a commit.
func (e *Engine) begin(job *dispatch.Job, now time.Time) {
	e.calls[job.Shard].Begin(job)
	switch {
	case job.Kind == dispatch.Call:
		e.lease(job, now)
	case job.Kind == dispatch.Lookup && !job.Endpoint.HasLookup():
		// That counts as a lookup which found nothing out, so the reminder ends in review.
		e.Finish(dispatch.Report{Job: job, Asked: true, Answer: delivery.Answer{Detail: "the destination no longer has a lookup"}}, now)
	default:
		e.inquiries = append(e.inquiries, job)
	}
}

// lease stages the record of a call. The job then waits in the ledger for its commit.
func (e *Engine) lease(job *dispatch.Job, now time.Time) {
	if e.calls[job.Shard].Lease(job, now) {
		e.scheduler.Lead.Leased(job)
	} else {
		e.end(job, refundToken, now)
	}
}

// Seal (3) returns all that is staged as one transaction, or nil if nothing is: each
// shard's changelog records and position, and its outcomes, tickets and forwards.
func (e *Engine) Seal(now time.Time) *Batch {
	b := &Batch{Offsets: map[int32]int64{}, Level: e.level, changelog: e.cfg.Topics.Changelog(), sealedAt: now}
	for _, s := range e.shards {
		if txn := s.Seal(now); txn != nil {
			b.add(s, txn)
		}
	}
	b.used = e.resetRoom()
	if len(b.parts) == 0 || e.Err() != nil {
		return nil
	}
	e.sealed++
	return b
}

// Committed (4) returns the calls whose leases the batch has committed, most urgent
// first. So no call is made that the ledger does not know of. The processor makes each as
// soon as a caller is free, if Job.Gate still allows it, and reports back to Finish.
//
// fenced is a time before the broker confirmed, inside the transaction, that the shards were
// still this processor's. A new owner sees the leases only after that, and then waits out their
// length. The gate shuts start_window after it, so a processor that froze and lost the shard
// cannot wake up and call after the new owner has given the lease up.
func (e *Engine) Committed(b *Batch, fenced, now time.Time) (calls []*dispatch.Job) {
	e.observeCommit(b, fenced, now)
	e.reporter.committed(b, now)
	for _, p := range b.parts {
		if !p.shard.dropped {
			calls = append(calls, p.shard.Committed(p.txn)...)
		}
	}
	for _, job := range calls {
		job.StartBy(fenced.Add(e.cfg.StartWindow), now)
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
//   - A known failure: it is retryable. Its ticket comes back to Intake, and the story
//     goes on at 2.
//   - Unknown: by on_unknown it waits for a lookup, is sent again, or goes to review,
//     where a person settles it.
//   - Never started: it is eligible again, and no attempt is spent.
//
// If the shard has gone meanwhile, the result follows it through its inbox (results.go).
func (e *Engine) Finish(report dispatch.Report, now time.Time) {
	job := report.Job
	calls := e.calls[job.Shard]
	e.reporter.rulesFailed(job, slices.Concat(report.Result.Faults, report.Answer.Faults), now)
	switch {
	case job.Kind == dispatch.Call:
		if report.Called() {
			e.reporter.called(job, report.Result)
			e.scheduler.ObserveResult(job, report.Result, now)
		}
		calls.Finish(job, report.Result, now)
		e.end(job, report.Called(), now)
	case !report.Asked || !calls.Serves(job):
		e.end(job, refundToken, now)
	case job.Kind == dispatch.Lookup:
		e.reporter.metrics.Lookup(job.Lane.Destination)
		e.scheduler.ObserveInquiry(report, now)
		e.Shard(job.Shard).Update(job.RowID, delivery.LookedUp{Token: job.LeaseToken, Answer: report.Answer, Chance: e.shared.Rand.Float64()}, now)
		e.end(job, spentToken, now)
	default:
		e.finishPrecheck(report, now)
	}
}

// finishPrecheck leases the call if its precheck has passed. An answer about a reminder
// that has changed since is dropped, and asked for again.
func (e *Engine) finishPrecheck(report dispatch.Report, now time.Time) {
	job, s := report.Job, e.Shard(report.Job.Shard)
	switch {
	case !e.scheduler.ObservePrecheck(job, s.Current(job.RowID, now), report.Took):
		e.end(job, refundToken, now)
	case report.Answer.Finding != delivery.PrecheckPassed:
		e.scheduler.ObserveInquiry(report, now)
		s.Update(job.RowID, delivery.Prechecked{Answer: report.Answer, Chance: e.shared.Rand.Float64()}, now)
		e.end(job, refundToken, now)
	default:
		job.PassPrecheck(report.Details)
		e.lease(job, now)
	}
}

const spentToken, refundToken = true, false

// end gives back what a job has held. Its rate token is spent only by a call or a lookup.
func (e *Engine) end(job *dispatch.Job, usedToken bool, now time.Time) {
	e.scheduler.Done(job, usedToken, now)
	e.calls[job.Shard].End(job)
}
