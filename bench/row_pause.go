package main

import (
	"context"
	"log"
	"time"
)

// brokerPauses freezes the group's coordinator for longer than a session, so that the shards are dealt anew.
// It has three nodes, because a lone one can come back with transactions that it never ends.
func brokerPauses(ctx context.Context, l *lab) error {
	const pause = 15 * time.Second
	r := l.row("One of three Kafka nodes paused for %.0f s", pause.Seconds())
	err := l.onCluster(ctx, func(l *lab) error {
		return l.withCrew(ctx, "", func(c *crew) error {
			if err := c.rest(ctx); err != nil {
				return err
			}
			for range l.runs {
				group := c.name + "_duebell"
				coordinator := l.admin.FindGroupCoordinators(ctx, group)[group]
				if coordinator.Err != nil {
					return coordinator.Err
				}
				before := c.takeovers()
				got, err := c.amidTraffic(ctx, func() error { return l.kafka.Pause(ctx, int(coordinator.NodeID), pause) })
				if err != nil {
					return err
				}
				taken := c.takeovers() - before
				log.Printf("node %d paused: %+v, %d takeovers", coordinator.NodeID, got, taken)
				r.add("takeovers", float64(taken))
				r.add("wait", got.wait)
				r.add("reviews", float64(got.reviews))
				r.add("repeats", float64(got.repeats))
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	r.atMost("Unknown outcomes", r.worst("reviews"), 0, "reminders", "worst run; a run had up to "+number(r.worst("takeovers"))+" takeovers")
	r.atMost("Calls repeated", r.worst("repeats"), 0, "calls", "worst run")
	return l.book.put("pause", r)
}

func (c *crew) takeovers() (total int64) {
	for _, m := range c.members {
		total += m.restores.Load()
	}
	return total
}
