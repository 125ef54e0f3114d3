package stream

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// NewWriter returns a client for writes outside any transaction. It places
// records as a transaction does, and gives up on one when its context ends.
func NewWriter(c Cluster, maxBatchBytes func(topic string) int32) (*kgo.Client, error) {
	return c.Client(
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(placeRecord)),
		kgo.ProducerBatchMaxBytesFn(maxBatchBytes),
		kgo.ProducerLinger(0),
		kgo.AllowIdempotentProduceCancellation(),
	)
}

// Write waits until a writer's records are acknowledged. The writer forgets a topic
// that is gone, since it would never write to one that was created in its place.
func Write(ctx context.Context, writer *kgo.Client, records ...*kgo.Record) error {
	results := writer.ProduceSync(ctx, records...)
	for _, result := range results {
		if errors.Is(result.Err, kerr.UnknownTopicID) {
			writer.PurgeTopicsFromProducing(result.Record.Topic)
		}
	}
	return results.FirstErr()
}
