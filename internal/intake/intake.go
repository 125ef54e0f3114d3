// Package intake turns a Kafka record into what it means: an event, a refusal, a skip,
// a ticket, a command, a result, or "try later". It needs no ledger, so it runs beside the loop.
//
// A rule about what a record must look like, or a new way to encode one, belongs here
// or in contract.
package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// EveryShard is the home of a cancel that has no key.
const EveryShard = -1

// Item is a record of the input or the inbox, decoded. One with only its place set,
// such as a commit marker, just moves the position.
type Item struct {
	Inbox  bool
	Offset int64

	Arrival *delivery.Arrival
	// Home is the shard that owns the key of an event from the input.
	Home int32
	// Refusal is about Arrival, which then has no event.
	Refusal *contract.Refusal
	// Skipped says that the mapping does not want the record.
	Skipped bool
	Ticket  *contract.Ticket
	Command *query.Command
	Result  *delivery.Evidence
	// Fault is why an inbox record cannot be read. With wire.ErrNewer it must not be
	// passed over, since it may be a reminder or a cancel. Any other is junk.
	Fault error
}

// Decode reads a record of a deployment with this many shards. As with Read, there is no item
// if the record must be read again later.
func Decode(ctx context.Context, cfg *config.Config, shards int32, r *kgo.Record, now time.Time) (Item, *registry.Later) {
	item := Item{Inbox: r.Topic != cfg.Topics.Input, Offset: r.Offset}
	if r.Attrs.IsControl() {
		return item, nil
	}
	m := stream.MessageOf(r)
	if item.Inbox {
		if err := item.decodeInbox(m); err != nil {
			item = Item{Inbox: true, Offset: r.Offset, Fault: err}
		}
		return item, nil
	}
	if cfg.Parser.Skips(m) {
		return item, nil
	}
	reading, later := Read(ctx, cfg, m, r.Timestamp, contract.At(now))
	if item.Skipped = reading.Skipped; item.Skipped || later != nil {
		return item, later
	}
	item.Arrival = &delivery.Arrival{
		Event: reading.Event, Message: m,
		Source:    contract.Source{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset},
		Timestamp: contract.At(r.Timestamp),
	}
	item.Refusal, item.Home = reading.Refusal, EveryShard
	if reading.Key != "" {
		item.Home = stream.Home([]byte(reading.Key), shards)
	}
	return item, nil
}

func (item *Item) decodeInbox(m contract.Message) (err error) {
	switch kind := m.Header(contract.HeaderInboxKind); kind {
	case contract.InboxEvent:
		item.Arrival, err = delivery.DecodeArrival(m.Value)
	case contract.InboxTicket:
		item.Ticket = new(contract.Ticket)
		*item.Ticket, err = contract.DecodeTicket(m.Value)
	case contract.InboxCommand:
		item.Command, err = decodeCommand(m.Value)
	case contract.InboxResult:
		item.Result, err = delivery.DecodeEvidence(m.Value)
	case "":
		err = fmt.Errorf("it has no %s header", contract.HeaderInboxKind)
	default:
		err = fmt.Errorf("kind %.64q was %w", kind, wire.ErrNewer)
	}
	return err
}

func decodeCommand(value []byte) (*query.Command, error) {
	c, err := query.Decode[query.Command](value)
	switch {
	case err != nil:
		return nil, err
	case c.Input() != nil, c.Scoped(), c.OfManaged(), c.Kind == query.KindStop:
		return &c, nil
	case c.Kind == "":
		return nil, fmt.Errorf("%w command", wire.ErrMalformed)
	}
	return nil, fmt.Errorf("command %.64q was %w", c.Kind, wire.ErrNewer)
}
