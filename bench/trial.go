package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A trial is a new deployment that is running, and is thrown away afterwards.
type trial struct {
	*deployment
	*system
}

// trial calls use once each processor serves an equal share of the shards.
func (l *lab) trial(ctx context.Context, processors int, settings string, use func(trial) error) (err error) {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	d.settings = settings
	s := newSystem()
	defer func() {
		s.kill()
		err = errors.Join(err, l.dropTopics(ctx, d.name), os.RemoveAll(filepath.Join(l.dir, d.name)))
	}()
	members := make([]deployment, processors)
	for i := range members {
		members[i] = *d
		members[i].member = i
		if err := members[i].start(s); err != nil {
			return err
		}
	}
	for _, m := range members {
		err := s.require(ctx, "the shards to be served", time.Now().Add(stall), func() bool {
			serving, err := m.metric("duebell_shard_serving", "")
			return err == nil && int(serving) == partitions/processors
		})
		if err != nil {
			return err
		}
	}
	return use(trial{&members[0], s})
}

// numbered returns the settings of n more destinations, d0 and so on.
func (l *lab) numbered(n int, rate string) string {
	var settings strings.Builder
	for i := range n {
		fmt.Fprintf(&settings, "  d%d: {url: %q, rate: %s}\n", i, l.receiver.url(), rate)
	}
	return settings.String()
}

// send produces a batch that the receiver counts.
func (t trial) send(ctx context.Context, b batch, how behaviour) (*tally, error) {
	calls := t.lab.receiver.expect(b, how)
	return calls, t.lab.produce(ctx, t.topic, b)
}

// deliver sends a batch, and watches it until end.
func (t trial) deliver(ctx context.Context, b batch, how behaviour, end time.Time) (seen, error) {
	calls, err := t.send(ctx, b, how)
	if err != nil {
		return seen{}, err
	}
	return t.watch(ctx, calls, end)
}

// awaitLedger returns once the ledger of a lone processor holds size reminders.
func (t trial) awaitLedger(ctx context.Context, size int, end time.Time) error {
	return t.require(ctx, fmt.Sprintf("%d reminders to be in the ledger", size), end, func() bool {
		held, err := t.metric("duebell_reminders", "")
		return err == nil && int(held) >= size
	})
}

// called says how far the worst run got. A figure from less than the whole batch is only a bound.
func (r *row) called(size int) string {
	return fmt.Sprintf("%s of %s called", number(quantile(r.Samples["called"], 0)), number(float64(size)))
}
