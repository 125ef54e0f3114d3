package router

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delay"
)

const (
	// writeTimeout is how long the client retries by itself before the router
	// reports the inbox as refusing.
	writeTimeout = 5 * time.Second
	// retryAfter paces writes that the broker refuses at once.
	retryAfter = 500 * time.Millisecond
	// releaseStep lets tickets that fall due close together share one write.
	releaseStep = 5 * time.Millisecond
)

// releaseLoop keeps one timer, set to the earliest queue.
func (r *Router) releaseLoop(ctx context.Context, client *kgo.Client) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-r.changed:
		}
		if next := r.releaseDue(client); !next.IsZero() {
			timer.Reset(max(time.Until(next), releaseStep))
		}
	}
}

// releaseDue starts a write for each queue that has due tickets, and returns
// when the next of the others will, or zero. Queues write apart from each other, so
// an inbox partition that is down delays only the queues with a ticket for it.
func (r *Router) releaseDue(client *kgo.Client) (next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, q := range r.queues {
		if !q.writing {
			advance(client, q)
		}
		if at := q.wakeAt(); at.IsZero() || at.After(now) {
			next = delay.Earliest(next, at)
			continue
		}
		q.writing = true
		b := q.dueTickets(now)
		r.writes.Go(func() { r.write(client, q, b) })
	}
	return next
}

func (r *Router) write(client *kgo.Client, q *queue, b batch) {
	results := client.ProduceSync(client.Context(), b.records...)

	defer r.replan()
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, result := range results {
		if result.Err == nil {
			e := &q.entries[b.index[result.Record]]
			e.ticket = nil
			q.tier.released.Inc()
			q.tier.lateness.Observe(now.Sub(e.due).Seconds())
		}
	}
	// The partition was revoked meanwhile, and its offset is another's to move.
	if r.queues[q.partition] != q {
		return
	}
	q.writing = false
	r.noteWrite(q, results.FirstErr(), now)
	advance(client, q)
}

func (r *Router) noteWrite(q *queue, err error, now time.Time) {
	if err == nil {
		if q.refusal != nil {
			r.log.Info("the inbox takes tickets again", "topic", q.topic, "partition", q.id)
		}
		q.refusal = nil
		return
	}
	refusal := fmt.Errorf("cannot write to %s: %w; check that it exists, is in sync, and that this user may write to it",
		r.settings.Topics.Inbox(), err)
	if q.refusal == nil {
		r.log.Error("holding tickets until the inbox takes them", "topic", q.topic, "partition", q.id, "error", refusal)
	}
	q.refusal, q.retryAt = refusal, now.Add(retryAfter)
}

// advance moves the queue's offset past what the inbox has, and reads on if that
// made room. The queue must still be assigned.
func advance(client *kgo.Client, q *queue) {
	if next, ok := q.dropFinished(); ok {
		client.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{q.topic: {q.id: next}})
	}
	if q.paused && len(q.entries) < pauseAt {
		q.paused = false
		client.ResumeFetchPartitions(q.set())
	}
}
