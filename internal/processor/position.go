package processor

import (
	"context"
	"fmt"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// checkPosition returns an ErrLost if the group's offset, read before the restore,
// is ahead of the restored position. One transaction writes both.
func (t *takeover) checkPosition(r *ledger.Restored, offsets map[int32]int64) error {
	offset, committed := offsets[t.Shard]
	if !committed || r.HasPosition && r.Position.Input.Offset >= offset {
		return nil
	}
	cfg := t.Config()
	loss := topics.Lost("group %s shows that %s partition %d was read to offset %d, but %s goes only to offset %d of it",
		cfg.Group, cfg.Topics.Input, t.Shard, offset, cfg.Topics.Changelog(), r.Position.Input.Offset)
	if forgiven, listed := t.forgiven[t.Shard]; !listed || forgiven != offset {
		return loss
	}
	if t.accepted == nil {
		t.acceptLoss(loss)
	}
	return nil
}

// locate sets where a restored shard goes on reading, and returns the input as it is now.
func (t *takeover) locate(ctx context.Context, r *ledger.Restored) (stream.Log, error) {
	position := &r.Position
	inputs, err := stream.FindLog(ctx, t.admin, t.Config().Topics.Input)
	if err != nil {
		return inputs, err
	}
	input, err := inputs.Partition(t.Shard)
	if err != nil {
		return inputs, fmt.Errorf("%w; if it was created again, give it as many partitions as it had", err)
	}
	inboxes, inbox, err := t.findInbox(ctx)
	if err != nil {
		return inputs, err
	}
	if !r.HasPosition {
		position.Input.Offset = max(input.Start, t.layout.Start[t.Shard])
		position.Inbox.Offset = max(inbox.Start, min(t.layout.InboxStart[t.Shard], inbox.End))
	}
	position.Input = t.withinLog(inputs, position.Input)
	position.Inbox = t.withinLog(inboxes, position.Inbox)
	return inputs, nil
}

// findInbox gives an empty log for a partition that was added after the first start,
// since that is nobody's home.
func (t *takeover) findInbox(ctx context.Context) (stream.Log, stream.Bounds, error) {
	if t.Shard >= t.layout.Shards {
		return stream.Log{}, stream.Bounds{}, nil
	}
	log, err := stream.FindLog(ctx, t.admin, t.Config().Topics.Inbox())
	if err != nil {
		return log, stream.Bounds{}, err
	}
	bounds, err := log.Partition(t.Shard)
	return log, bounds, err
}

// withinLog moves a position that is outside its log to the nearest end, and says
// so. It never goes back over what was read: the ledger would drop the repeats,
// but an old cancel for a key would then cover reminders that came after it.
func (t *takeover) withinLog(log stream.Log, mark ledger.Mark) ledger.Mark {
	bounds, offset := log.Partitions[t.Shard], mark.Offset
	switch {
	case !stream.SameTopic(mark.TopicID, log.ID):
		t.reportGap(log.Topic, t.Shard, "the topic was deleted and created again, so records not read by then are gone")
		offset = bounds.Start
	case offset < bounds.Start:
		t.reportGap(log.Topic, t.Shard, deletedUnread(offset, bounds.Start))
		offset = bounds.Start
	case offset > bounds.End:
		t.reportGap(log.Topic, t.Shard, fmt.Sprintf("it was read to offset %d but now ends at %d, so the broker lost records or the topic was created again; "+
			"what it holds now is skipped, so have producers send the latest again", offset, bounds.End))
		offset = bounds.End
	}
	return ledger.Mark{TopicID: knownID(log.ID, mark.TopicID), Offset: offset}
}

func deletedUnread(from, to int64) string {
	return fmt.Sprintf("offsets %d to %d were deleted before they were read; raise retention.ms, and have producers send them again", from, to-1)
}

func (s *site) reportGap(topic string, number int32, what string) {
	s.metrics.InputGap(number)
	s.problems.notice(fmt.Sprintf("%s partition %d: %s", topic, number, what))
}
