package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (r *Router) assigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined, r.readFault = true, nil
	if len(added) > 0 {
		r.log.Info("took tier partitions", "partitions", added)
	}
}

func (r *Router) revoked(ctx context.Context, client *kgo.Client, taken map[string][]int32) {
	r.dropQueues(client, taken)
	ctx, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		r.log.Warn("cannot commit before a handover; some tickets will be released again", "error", err)
	}
}

func (r *Router) lost(_ context.Context, client *kgo.Client, taken map[string][]int32) {
	r.dropQueues(client, taken)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined = false
}

// dropQueues forgets held tickets, which the next owner reads again.
func (r *Router) dropQueues(client *kgo.Client, taken map[string][]int32) {
	if len(taken) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for topic, ids := range taken {
		for _, id := range ids {
			delete(r.queues, partition{topic, id})
		}
	}
	// A pause outlives the assignment: left in place, it would silence the
	// partition for good if it came back.
	client.ResumeFetchPartitions(taken)
	r.log.Info("gave up tier partitions", "partitions", taken)
}
