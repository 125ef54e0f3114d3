package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/telemetry"
)

// tally is what a shard's share of a transaction will add to the metrics and the
// log, if it commits.
type tally struct {
	outcomes []*contract.Outcome
	// These list destinations.
	repeats, resends, expired   []string
	forwarded, overdue, skipped int
	oldestInput                 contract.Instant
}

func (t *tally) read(a *delivery.Arrival) {
	if a != nil && t.oldestInput == 0 {
		t.oldestInput = a.Timestamp
	}
}

func (t *tally) add(r *delivery.Record, fx *delivery.Effects) {
	if fx.Repeat {
		t.repeats = append(t.repeats, r.Destination)
	}
	if fx.UnknownResend {
		t.resends = append(t.resends, r.Destination)
	}
	if fx.TicketOverdue {
		t.overdue++
	}
}

// reporter tells the metrics and the log what has happened.
type reporter struct {
	metrics *telemetry.Metrics
	log     *slog.Logger
	totals  query.Totals
	skipped int64
	faults  ruleFaults
}

func (r *reporter) called(job *dispatch.Job, result delivery.Result) {
	subject := telemetry.Subject{Region: job.Reminder.Region, Destination: job.Reminder.Destination}
	r.metrics.Call(subject, result.Class.String(), contract.At(result.Start).Sub(job.Due), result.Duration)
	r.totals.Calls++
	if result.Class == delivery.ClassThrottled {
		r.totals.Throttled++
	}
}

func (r *reporter) committed(b *Batch, now time.Time) {
	m := r.metrics
	m.Commit(now.Sub(b.sealedAt))
	for _, p := range b.parts {
		t := p.tally
		for _, o := range t.outcomes {
			if !o.Duplicate {
				r.outcome(o)
			}
		}
		for _, destination := range t.repeats {
			m.Duplicate(destination)
		}
		for _, destination := range t.resends {
			m.UnknownResend(destination)
		}
		for _, destination := range t.expired {
			m.LeaseExpired(destination)
		}
		m.Shard(p.shard.number, t.forwarded, t.overdue)
		m.Skipped(t.skipped)
		r.skipped += int64(t.skipped)
		if t.oldestInput > 0 {
			m.Ack(contract.At(now).Sub(t.oldestInput))
		}
	}
}

func (r *reporter) outcome(o *contract.Outcome) {
	subject := telemetry.Subject{Region: o.Region, Destination: o.Destination, Type: o.Type}
	if o.Outcome == contract.OutcomeDeadLettered || o.Outcome == contract.OutcomeExpired || o.Outcome == contract.OutcomeReview {
		r.metrics.Trouble(o.Destination)
	}
	r.metrics.Outcome(subject, o.Outcome, o.Reason)
	if o.Outcome != contract.OutcomeRejected {
		r.metrics.Ending(subject, o.Outcome, o.Attempts)
	}
	switch o.Outcome {
	case contract.OutcomeDelivered:
		r.totals.Delivered++
	case contract.OutcomeDeadLettered, contract.OutcomeExpired, contract.OutcomeReview:
		r.totals.Failed++
	}
	level := slog.LevelDebug
	if contract.IsFailure(o.Outcome) {
		level = slog.LevelInfo
	}
	// The detail stays out: a refusal's may quote the record.
	if r.log.Enabled(context.Background(), level) {
		r.log.Log(context.Background(), level, o.Outcome, "id", o.ID, "reason", o.Reason, "destination", o.Destination,
			"attempts", o.Attempts, "status", o.Status, "provider_message_id", o.ProviderMessageID,
			"partition", o.Source.Partition, "offset", o.Source.Offset)
	}
}
