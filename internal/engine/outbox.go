package engine

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// outbox is what a shard's open transaction writes beside its changelog: outcomes,
// tickets and forwards. It is the shard's ledger.Outbox.
type outbox struct {
	engine  *Engine
	shard   *shard
	letters []letter
	tally   tally
}

// letter is a message, or else an outcome that is to become one of at most limit bytes.
type letter struct {
	topic     string
	partition int32
	message   *contract.Message
	outcome   *contract.Outcome
	limit     int
}

func (l letter) record() *kgo.Record {
	if l.outcome != nil {
		return stream.RecordOf(l.topic, l.partition, l.outcome.Message(l.limit))
	}
	return stream.RecordOf(l.topic, l.partition, *l.message)
}

func (o *outbox) write(topic string, partition int32, m contract.Message) {
	o.letters = append(o.letters, letter{topic: topic, partition: partition, message: &m})
	o.engine.shared.Room.Add(len(m.Key) + len(m.Value))
}

func (o *outbox) writeOutcome(topic string, outcome *contract.Outcome) {
	if e := o.engine; !e.cfg.DryRun {
		limit := int(e.layout.MaxBytes(topic))
		o.letters = append(o.letters, letter{topic: topic, partition: stream.ByKey(o.shard.number), outcome: outcome, limit: limit})
		e.shared.Room.Add(min(outcome.Size(), limit))
	}
}

func (o *outbox) Publish(outcome *contract.Outcome) {
	cfg := o.engine.cfg
	outcome.Withheld, outcome.Deployment = !cfg.KeepOriginal, cfg.Topics.Name
	if outcome.Outcome == contract.OutcomeRejected && slices.Contains(query.RefusalReasons, outcome.Reason) {
		o.shard.Refusals.Note(outcome)
		if outcome.Withheld {
			outcome.Detail = delivery.RejectionCause(outcome.Detail) // it may quote the record
		}
	}
	switch {
	case outcome.Outcome != contract.OutcomeDelivered:
		o.writeOutcome(cfg.Topics.Error(), outcome)
	case cfg.SuccessTopic:
		o.writeOutcome(cfg.Topics.Success(), outcome)
	}
	if key := cfg.Parser.MirrorKey(outcome.Key, outcome.Outcome); key != nil && len(key) <= contract.MaxKeyBytes {
		mirrored := *outcome
		mirrored.Key = key
		o.writeOutcome(cfg.Topics.Input, &mirrored)
	}
	o.tally.outcomes = append(o.tally.outcomes, outcome)
}

func (o *outbox) Changed(r *delivery.Record, fx delivery.Effects, now time.Time) {
	e := o.engine
	if fx.Tier != 0 {
		// All of a processor's tickets go to one partition of their tier, since a
		// transaction pays for each partition that it touches.
		o.write(e.cfg.Topics.Retry(fx.Tier), stream.ByKey(e.shards[0].number), contract.Message{Value: r.Ticket(o.shard.number).Encode()})
	}
	if fx.CameDue {
		e.scheduler.Arrived(admission.Lane{Destination: r.Destination, Region: o.shard.store.IndexedRegion(r.Region)}, r.Expires, now)
	}
	if fx.Exhausted {
		e.scheduler.Trip(r.Destination, r.Detail, now)
	}
	o.tally.add(r, &fx)
}

func (o *outbox) LeaseExpired(destination string) {
	o.tally.expired = append(o.tally.expired, destination)
}

// forward sends an event to its home's inbox, in the transaction that consumes it.
func (o *outbox) forward(home int32, a *delivery.Arrival) {
	o.write(o.engine.cfg.Topics.Inbox(), home, contract.InboxMessage(contract.InboxEvent, a.Append(nil)))
	o.tally.forwarded++
}
