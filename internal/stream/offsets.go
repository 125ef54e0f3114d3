package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/wire"
)

// Bounds are a partition's first offset and its high watermark.
type Bounds struct {
	Start, End int64
}

// LogBounds returns the bounds of each partition of a topic. End is the high
// watermark, not the last stable offset, which would hide committed records
// that stand behind an open transaction.
func LogBounds(ctx context.Context, client *kgo.Client, topic string) (map[int32]Bounds, error) {
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err := cmp.Or(err, starts.Error()); err != nil {
		return nil, fmt.Errorf("finding the start of %s: %w", topic, err)
	}
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("finding the end of %s: %w", topic, err)
	}
	bounds := make(map[int32]Bounds, len(ends[topic]))
	for p, end := range ends[topic] {
		bounds[p] = Bounds{Start: starts[topic][p].Offset, End: end.Offset}
	}
	return bounds, nil
}

// End returns one partition's high watermark.
func End(ctx context.Context, client *kgo.Client, topic string, partition int32) (int64, error) {
	return fetcher{client: client, Range: Range{Topic: topic, Partition: partition}}.firstOffsetFrom(ctx, latest)
}

// latest is the time that stands for a log's end.
const latest = -1

// StableEnds returns how far each partition can be read without waiting for a transaction.
// With an error it still has those that answered.
func StableEnds(ctx context.Context, client *kgo.Client, topic string) (map[int32]int64, error) {
	listed, err := kadm.NewClient(client).ListCommittedOffsets(ctx, topic)
	ends := map[int32]int64{}
	for p, end := range listed[topic] {
		if end.Err == nil {
			ends[p] = end.Offset
		}
	}
	if err := cmp.Or(err, listed.Error()); err != nil {
		return ends, fmt.Errorf("finding the end of %s: %w", topic, err)
	}
	return ends, nil
}

// Log is a topic as it is now: which one of that name, and how far it reaches.
type Log struct {
	Topic string
	// ID is zero on a broker without topic ids.
	ID         [16]byte
	Partitions map[int32]Bounds
}

// ErrNoTopic is the word of the cluster's metadata. A broker that is asked about a
// partition says much the same while that is only being moved.
var ErrNoTopic = errors.New("there is no such topic")

// FindLog asks the broker, never a cache, since the topic may have been replaced.
func FindLog(ctx context.Context, client *kgo.Client, topic string) (Log, error) {
	before, err := describeTopic(ctx, client, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Log{}, fmt.Errorf("%w: %s", ErrNoTopic, topic)
	}
	if err != nil {
		return Log{}, fmt.Errorf("topic %s: %w", topic, err)
	}
	bounds, err := LogBounds(ctx, client, topic)
	if err != nil {
		return Log{}, err
	}
	after, err := describeTopic(ctx, client, topic)
	if err == nil && after.TopicID != before.TopicID {
		err = ErrReplaced
	}
	if err != nil {
		return Log{}, fmt.Errorf("topic %s: %w", topic, err)
	}
	return Log{topic, before.TopicID, bounds}, nil
}

// logPatience covers a new topic's way to every broker.
const logPatience = 30 * time.Second

// AwaitLog is FindLog for a topic that is known to exist with so many partitions, and
// may have just been created.
func AwaitLog(ctx context.Context, client *kgo.Client, topic string, partitions int32) (Log, error) {
	for giveUp := time.Now().Add(logPatience); ; {
		log, err := FindLog(ctx, client, topic)
		passing := err == nil || errors.Is(err, ErrNoTopic) || kerr.IsRetriable(err)
		if err == nil {
			_, err = log.Partition(partitions - 1)
		}
		if err == nil || !passing || time.Now().After(giveUp) || !Sleep(ctx, 100*time.Millisecond) {
			return log, err
		}
	}
}

// Partition returns one partition's bounds. One that is not shown is not an empty one.
func (l Log) Partition(number int32) (Bounds, error) {
	bounds, shown := l.Partitions[number]
	if !shown {
		return bounds, fmt.Errorf("%s does not show partition %d yet", l.Topic, number)
	}
	return bounds, nil
}

// SameTopic gives the benefit of the doubt to a broker that has no topic ids, or
// had none before an upgrade.
func SameTopic(a, b [16]byte) bool { return a == b || a == [16]byte{} || b == [16]byte{} }

// The metadata of an offset that the fence commits is ownOffset. Above the first format
// level, the level follows after a slash, and after another, perhaps rereading.
const (
	ownOffset = "duebell"
	rereading = "rereading"
)

func (t Transaction) offsetMetadata(partition int32) string {
	switch {
	case t.Level <= wire.FirstLevel:
		return ownOffset
	case slices.Contains(t.Rereading, partition):
		return fmt.Sprint(ownOffset, "/", t.Level, "/", rereading)
	}
	return fmt.Sprint(ownOffset, "/", t.Level)
}

// Progress is what processors have committed to their group.
type Progress struct {
	// Offsets is how far they have read. A partition without one is absent, and so is one
	// whose offset a tool has reset, since that says nothing about what is in the ledger.
	Offsets map[int32]int64
	// Rereading lists the partitions that a ledger which was lost had read further.
	Rereading []int32
	// Level is the highest format level that they wrote at.
	Level wire.Level
}

// Earlier says, if so, that the progress is evidence of a ledger.
func (p Progress) Earlier(group string) string {
	if len(p.Offsets) == 0 {
		return ""
	}
	return fmt.Sprintf("group %s has offsets that processors committed with a ledger", group)
}

// Committed returns the processors' progress on a topic.
func Committed(ctx context.Context, client *kgo.Client, group, topic string) (Progress, error) {
	fetched, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		return Progress{}, fmt.Errorf("cannot read the offsets of group %s; grant Read on the group: %w", group, err)
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return Progress{}, fmt.Errorf("reading the offsets of group %s: %w", group, err)
	}
	progress := Progress{Offsets: map[int32]int64{}, Level: wire.FirstLevel}
	for p, o := range fetched[topic] {
		if o.Err != nil && !errors.Is(o.Err, kerr.UnknownTopicOrPartition) {
			return Progress{}, fmt.Errorf("reading the offset of group %s for partition %d: %w", group, p, o.Err)
		}
		writer, rest, _ := strings.Cut(o.Metadata, "/")
		digits, remark, _ := strings.Cut(rest, "/")
		if remark == rereading {
			progress.Rereading = append(progress.Rereading, p)
		}
		if o.Err == nil && o.At >= 0 && writer == ownOffset {
			level, _ := strconv.Atoi(digits) // none is the first level
			progress.Offsets[p], progress.Level = o.At, max(progress.Level, wire.Level(level))
		}
	}
	return progress, nil
}
