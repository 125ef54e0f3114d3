package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

const (
	// maxTicketBytes is above any real ticket, and keeps a queue's size bounded.
	maxTicketBytes = 16 * contract.MaxKeyBytes
	// readFaultMemory is how long a read error keeps the router unready. The
	// client repeats an error that lasts, but never says that one has passed.
	readFaultMemory = 10 * time.Second
)

// readLoop fills the queues until ctx ends or a ticket cannot be understood.
func (r *Router) readLoop(ctx context.Context, client *kgo.Client) error {
	for {
		fetches := client.PollFetches(ctx)
		var err error
		if ctx.Err() == nil {
			err = r.enqueue(client, fetches)
		}
		client.AllowRebalance()
		if err != nil || ctx.Err() != nil {
			return err
		}
		r.replan()
	}
}

// enqueue must run while rebalances are blocked, or it could make a queue for a
// partition that has just been revoked.
func (r *Router) enqueue(client *kgo.Client, fetches kgo.Fetches) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if p.Err != nil {
			r.noteReadFault(p.Topic, p.Err, now)
		}
		if err != nil || len(p.Records) == 0 {
			return
		}
		key := partition{p.Topic, p.Partition}
		if r.queues[key] == nil {
			r.queues[key] = &queue{partition: key, tier: r.tiers[p.Topic]}
		}
		q := r.queues[key]
		err = r.fill(q, p.FetchPartition, now)
		if len(q.entries) >= pauseAt && !q.paused {
			q.paused = true
			client.PauseFetchPartitions(q.set())
		}
	})
	return err
}

func (r *Router) fill(q *queue, p kgo.FetchPartition, now time.Time) error {
	var warn sync.Once // for each fetch, since a misdirected producer sends many
	for _, rec := range p.Records {
		e := entry{next: kgo.EpochOffset{Epoch: rec.LeaderEpoch, Offset: rec.Offset + 1}}
		ticket, err := r.forInbox(rec)
		switch {
		case rec.Attrs.IsControl():
		case errors.Is(err, wire.ErrNewer):
			// Skipping such tickets would make every retry late, unnoticed.
			return fmt.Errorf("%s partition %d offset %d: %w", q.topic, q.id, rec.Offset, err)
		case err != nil:
			q.tier.skipped.Inc()
			warn.Do(func() {
				r.log.Warn("skipping records that are not tickets; only processors should write to this topic",
					"topic", q.topic, "partition", q.id, "offset", rec.Offset, "error", err)
			})
		default:
			e.ticket, e.due = ticket, q.dueAt(rec, p.HighWatermark, now)
		}
		q.entries = append(q.entries, e)
	}
	return nil
}

// forInbox returns the record that hands a ticket back. It shares no memory
// with the fetch.
func (r *Router) forInbox(rec *kgo.Record) (*kgo.Record, error) {
	ticket, err := contract.DecodeTicket(rec.Value)
	switch {
	case err != nil:
		return nil, err
	case len(rec.Key)+len(rec.Value) > maxTicketBytes:
		return nil, fmt.Errorf("not a ticket: it is over %d bytes", maxTicketBytes)
	case ticket.Shard >= r.settings.Shards:
		return nil, fmt.Errorf("it names shard %d, and there are %d", ticket.Shard, r.settings.Shards)
	}
	return &kgo.Record{
		Topic:     r.settings.Topics.Inbox(),
		Partition: ticket.Shard,
		Key:       bytes.Clone(rec.Key),
		Value:     bytes.Clone(rec.Value),
		Headers:   []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(contract.InboxTicket)}},
	}, nil
}

func (r *Router) noteReadFault(topic string, err error, now time.Time) {
	fault := fmt.Errorf("cannot read %s: %w; check that it exists and that this user may read it", topic, err)
	if topic == "" {
		fault = fmt.Errorf("cannot stay in group %s: %w; check the broker, and that this user may use the group", r.settings.Group, err)
	}
	if r.readFault == nil || now.Sub(r.readFaultAt) >= readFaultMemory {
		r.log.Error("tickets are not being read", "error", fault)
	}
	r.readFault, r.readFaultAt = fault, now
}
