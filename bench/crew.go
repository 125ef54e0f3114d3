package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A crew is one ledger's processors, which are started and stopped one by one.
type crew struct {
	*deployment
	members map[int]trial
}

// withCrew calls use once fleetSize processors are ready. They have a second destination, slow.
func (l *lab) withCrew(ctx context.Context, settings string, use func(*crew) error) (err error) {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	d.settings = fmt.Sprintf("  slow: {url: %q}\n%s", l.receiver.url(), settings)
	c := &crew{d, map[int]trial{}}
	defer func() {
		for _, m := range c.members {
			m.kill()
		}
		err = errors.Join(err, l.dropTopics(ctx, d.name), os.RemoveAll(filepath.Join(l.dir, d.name)))
	}()
	for i := range fleetSize {
		if err := c.join(ctx, i); err != nil {
			return err
		}
	}
	return use(c)
}

// join starts a processor on its disk, and waits as a rollout would.
func (c *crew) join(ctx context.Context, i int) error {
	d := *c.deployment
	d.member = i
	m := trial{&d, newSystem()}
	c.members[i] = m
	if err := d.start(m.system); err != nil {
		return err
	}
	return d.awaitReady(ctx, m.system)
}

func (c *crew) leave(i int, how func(*system)) {
	how(c.members[i].system)
	delete(c.members, i)
}

// retire ends a processor for good.
func (c *crew) retire(i int, how func(*system)) error {
	disk := c.members[i].stateDir()
	c.leave(i, how)
	return os.RemoveAll(disk)
}

// sum adds a metric over the processors. One that lacks it adds nothing.
func (c *crew) sum(name, label string) (total float64) {
	for _, m := range c.members {
		value, _ := m.metric(name, label)
		total += value
	}
	return total
}

// rest waits until every shard is served, with its standby warm, and no reminder is due or in a call.
func (c *crew) rest(ctx context.Context) error {
	calm := 0
	err := poll(ctx, 500*time.Millisecond, func() (bool, error) {
		busy := c.sum("duebell_input_lag", "") + c.sum("duebell_standby_lag", "")
		for _, state := range []string{"eligible", "leased"} {
			busy += c.sum("duebell_reminders", `state="`+state+`"`)
		}
		if calm++; busy > 0 || c.sum("duebell_shard_serving", "") != partitions {
			calm = 0
		}
		return calm == 3, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		status, _ := c.members[0].get("/v1/status") // the logs may still say why
		err = fmt.Errorf("the fleet never came to rest: %w\n%s", err, status)
		for _, m := range c.members {
			err = m.explain(err)
		}
	}
	return err
}

// reviews returns the batch and the index of each reminder that has been sent to review.
func (c *crew) reviews(ctx context.Context) (found [][2]int, _ error) {
	topic := c.name + "_error"
	ends, err := c.lab.admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	client, err := c.lab.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	left := map[int32]int64{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			left[partition] = end.Offset
		}
	}
	for len(left) > 0 && ctx.Err() == nil {
		for _, r := range client.PollFetches(ctx).Records() {
			var o struct{ ID, Outcome string }
			var hash uint64
			var at [2]int
			if json.Unmarshal(r.Value, &o) == nil && o.Outcome == "review" {
				if _, err := fmt.Sscanf(o.ID, "%x-%d-%d", &hash, &at[0], &at[1]); err != nil {
					return nil, err
				}
				found = append(found, at)
			}
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
		}
	}
	return found, ctx.Err()
}

// The steady traffic beside an event: healthy reminders, and calls that take slowCall.
const (
	healthyPerSecond, slowPerSecond = 200, 4
	slowCall                        = 10 * time.Second
)

// impact is what an event did to the steady traffic.
type impact struct {
	// wait is the longest of a healthy reminder that was called, in seconds.
	wait             float64
	reviews, repeats int
}

// amidTraffic lets an event happen, and returns once the fleet is at rest again.
func (c *crew) amidTraffic(ctx context.Context, event func() error) (impact, error) {
	l := c.lab
	healthy, slow := l.batch(healthyPerSecond*int(patience.Seconds())), l.batch(slowPerSecond*int(patience.Seconds()))
	healthy.fields = func(int) string { return `"destination":"default",` }
	slow.fields = func(int) string { return `"destination":"slow",` }
	calls, slowCalls := l.receiver.expect(healthy, behaviour{}), l.receiver.expect(slow, behaviour{delay: slowCall})
	ended, began := make(chan error, 1), time.Now()
	go func() { ended <- errors.Join(sleep(ctx, 3*time.Second), event(), sleep(ctx, 3*time.Second)) }()

	var sent []time.Time
	for len(ended) == 0 && len(sent) < healthy.size {
		i := len(sent)
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / healthyPerSecond)))
		key, value := healthy.event(i)
		l.client.Produce(ctx, &kgo.Record{Topic: c.topic, Key: key, Value: value}, nil)
		if sent = append(sent, time.Now()); i%(healthyPerSecond/slowPerSecond) == 0 {
			key, value = slow.event(i / (healthyPerSecond / slowPerSecond))
			l.client.Produce(ctx, &kgo.Record{Topic: c.topic, Key: key, Value: value}, nil)
		}
	}
	if err := errors.Join(<-ended, l.client.Flush(ctx), c.rest(ctx)); err != nil {
		return impact{}, err
	}
	reviews, err := c.reviews(ctx)
	reviews = slices.DeleteFunc(reviews, func(at [2]int) bool { return at[0] != healthy.number && at[0] != slow.number })
	_, repeats := calls.counts()
	_, slowRepeats := slowCalls.counts()
	result := impact{reviews: len(reviews), repeats: repeats + slowRepeats}
	for i, at := range calls.snapshot().at[:len(sent)] {
		if at != 0 {
			result.wait = max(result.wait, time.Unix(0, at).Sub(sent[i]).Seconds())
		} else if !slices.Contains(reviews, [2]int{healthy.number, i}) {
			err = errors.Join(err, fmt.Errorf("reminder %d was neither called nor sent to review", i))
			break
		}
	}
	return result, err
}
