package stream

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// tailIsGone looks for evidence, without writing, that no record stands at next or
// after it: the broker serves the records before it, its time index knows of none
// later than those, and it still has nothing at next.
func (f fetcher) tailIsGone(ctx context.Context, next int64) (bool, error) {
	f.Uncommitted, f.Markers = true, true
	part, _, err := f.peek(ctx, next)
	if err != nil {
		return false, err
	}
	var after int64
	for back, from := int64(1), next; from > part.LogStartOffset && after == 0; back *= 2 {
		from = max(next-back, part.LogStartOffset)
		earlier, _, err := f.peek(ctx, from)
		if err != nil {
			return false, err
		}
		for _, r := range earlier.Records {
			after = max(after, r.Timestamp.UnixMilli()+1, 1)
		}
	}
	// If the broker served nothing, this asks whether it has any record at all.
	later, err := f.firstOffsetFrom(ctx, after)
	if err != nil || later >= next || later >= 0 && after == 0 {
		return false, err
	}
	_, reached, err := f.peek(ctx, next)
	return reached == next, err
}

// firstOffsetFrom returns the offset of the first record that is dated millis or
// later, or -1. The admin client would put the log's end in place of that.
func (f fetcher) firstOffsetFrom(ctx context.Context, millis int64) (int64, error) {
	part := kmsg.NewListOffsetsRequestTopicPartition()
	part.Partition, part.Timestamp = f.Partition, millis
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: f.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{part}}}
	resp, err := req.RequestWith(ctx, f.client)
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return 0, errNoAnswer
	}
	found := resp.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}
