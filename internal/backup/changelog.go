package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const (
	// Compaction drops a row's old version once it has a newer one, which may be past
	// the end that a long read set out for. So the read follows the changelog in
	// rounds, until one is too quick for the cleaner to have reached its records.
	quickRound = 5 * time.Second
	maxRounds  = 50
)

// Read copies the ledger from the changelog, while processors go on writing to it.
// The copy is kept in dir. waiting is told what holds the read up, if anything does.
func Read(ctx context.Context, client *kgo.Client, cfg *config.Config, dir string, waiting func(string)) (_ *Copy, err error) {
	c := &Copy{Changelog: cfg.Topics.Changelog(), Shards: map[int32]*Shard{}}
	defer c.closeOnError(&err)
	progress, err := stream.Committed(ctx, client, cfg.Group, cfg.Topics.Input)
	if err != nil {
		return nil, err
	}
	log, err := stream.FindLog(ctx, client, c.Changelog)
	if earlier := progress.Earlier(cfg.Group); errors.Is(err, stream.ErrNoTopic) && earlier != "" {
		return nil, fmt.Errorf("%w: topic %s does not exist, but %s; see duebell restore --help", topics.ErrLost, c.Changelog, earlier)
	}
	if err != nil {
		return nil, err
	}
	c.Pin, err = topics.ReadPin(ctx, client, cfg.Topics)
	if err != nil {
		return nil, err
	}
	if err := c.Pin.CheckRestored(log); err != nil {
		return nil, err
	}
	store, err := c.scratchStore(dir)
	if err != nil {
		return nil, err
	}
	for number, bounds := range log.Partitions {
		rows, err := store.Shard(number)
		if err == nil {
			err = rows.Apply(nil, statestore.Checkpoint{TopicID: log.ID, Offset: bounds.Start})
		}
		if err != nil {
			return nil, err
		}
		c.Shards[number] = &Shard{Source: log.Topic, rows: rows}
	}
	if err := c.follow(ctx, client, log, waiting); err != nil {
		return nil, err
	}
	for number, s := range c.Shards {
		if err := s.check(); err != nil {
			return nil, fmt.Errorf("shard %d was not read whole: %w; try again, and if the same reminder is named, cancel it", number, err)
		}
		if offset, committed := progress.Offsets[number]; committed && !s.served {
			return nil, fmt.Errorf("%w: %s partition %d is empty, but group %s has read to offset %d; see duebell restore --help",
				topics.ErrLost, log.Topic, number, cfg.Group, offset)
		}
	}
	if err := c.readInboxes(ctx, client, cfg.Topics.Inbox(), waiting); err != nil {
		return nil, err
	}
	return c, c.readDestinations(ctx, cfg)
}

func (c *Copy) follow(ctx context.Context, client *kgo.Client, log stream.Log, waiting func(string)) error {
	// The first round waits for transactions that are open now, so that one which hangs
	// cannot make the copy older than it says.
	ends := map[int32]int64{}
	for number, bounds := range log.Partitions {
		ends[number] = bounds.End
	}
	if err := c.readTo(ctx, client, log, ends, waiting); err != nil {
		return err
	}
	for range maxRounds {
		began := time.Now()
		// Unlike the high watermark, the stable offset is never inside a transaction.
		stable, err := kadm.NewClient(client).ListCommittedOffsets(ctx, log.Topic)
		if err := cmp.Or(err, stable.Error()); err != nil {
			return fmt.Errorf("finding the end of %s: %w", log.Topic, err)
		}
		for number, s := range c.Shards {
			ends[number], s.At = stable[log.Topic][number].Offset, began.UTC()
		}
		if err := c.readTo(ctx, client, log, ends, waiting); err != nil || time.Since(began) < quickRound {
			return err
		}
	}
	return errors.New("the changelog grows faster than it can be read from here; run this nearer to the broker")
}

func (c *Copy) readTo(ctx context.Context, client *kgo.Client, log stream.Log, ends map[int32]int64, waiting func(string)) error {
	for number, s := range c.Shards {
		for cp := s.rows.Checkpoint(); cp.Offset < ends[number]; {
			span := stream.Range{Topic: log.Topic, TopicID: log.ID, Partition: number, From: cp.Offset, To: min(cp.Offset+stream.LatestSpan, ends[number]), Waiting: waiting}
			err := stream.ScanLatest(ctx, client, span, func(records []*kgo.Record, next int64) error {
				cp.Offset = next
				return s.rows.Restore(statestore.ChangesIn(records), cp)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readInboxes comes after the changelog, so it finds every event that one shard had
// passed on and its home had not yet taken.
func (c *Copy) readInboxes(ctx context.Context, client *kgo.Client, topic string, waiting func(string)) error {
	inbox, err := stream.FindLog(ctx, client, topic)
	for number := range c.Pin.Shards {
		if s := c.Shards[number]; s != nil && err == nil {
			err = scanUnread(ctx, client, inbox, number, s, waiting, func(r inboxRecord) error {
				s.unread = append(s.unread, r)
				return nil
			})
		}
	}
	return err
}

// scanUnread visits the events and commands in an inbox that a shard has not read.
// Tickets are left out, since a restored retry goes on without its ticket.
func scanUnread(ctx context.Context, client *kgo.Client, inbox stream.Log, number int32, s *Shard, waiting func(string), visit func(inboxRecord) error) error {
	bounds, err := inbox.Partition(number)
	if err != nil {
		return err
	}
	unread := stream.Range{Topic: inbox.Topic, TopicID: inbox.ID, Partition: number, From: bounds.Start, To: bounds.End, Waiting: waiting}
	if mark := s.position.Inbox; stream.SameTopic(mark.TopicID, inbox.ID) {
		unread.From = max(unread.From, mark.Offset)
	}
	return stream.Scan(ctx, client, unread, func(records []*kgo.Record, _ int64) error {
		for _, r := range records {
			kind := stream.MessageOf(r).Header(contract.HeaderInboxKind)
			if kind == "" || kind == contract.InboxTicket {
				continue
			}
			if err := visit(inboxRecord{kind, r.Value}); err != nil {
				return err
			}
		}
		return nil
	})
}
