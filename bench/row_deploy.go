package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

// The processors' and Kafka's default timers.
const sessionTimeout, abortTimer = 10 * time.Second, 10 * time.Second

// deploys puts one fleet through each event, first with a small ledger and then with a large one.
func deploys(ctx context.Context, l *lab) error {
	small, large := l.count(300_000), l.count(3_000_000)
	r := l.row("Deploys and crashes of %d processors, with %s and %s in the ledger", fleetSize, number(float64(small)), number(float64(large)))
	err := l.withCrew(ctx, "", func(c *crew) error {
		for i, more := range []int{small, large - small} {
			b := l.farBatch(more)
			far := b.fields
			b.fields = func(i int) string { return far(i) + `"destination":"default",` }
			if err := errors.Join(l.produce(ctx, c.topic, b), c.rest(ctx)); err != nil {
				return err
			}
			for range l.runs {
				if err := c.endure(ctx, r, []string{"small", "large"}[i]); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	worst := func(series string) float64 { return max(r.worst("small "+series), r.worst("large "+series)) }
	for _, event := range []string{"rolling restart", "join", "leave"} {
		r.atMost("Longest wait in a "+event, worst(event), 3, "s", "worst run")
		small, large := r.median("small "+event), r.median("large "+event)
		r.atMost("With the large ledger, against the small", large/small, 1.25, "×", versus(large, small, "s"))
	}
	r.atMost("Unknown outcomes in those", r.worst("planned reviews"), 0, "reminders", "worst run")
	r.atMost("Longest wait after kill -9 and a restart", worst("restart"), 3, "s", "worst run")
	r.atMost("Longest wait after kill -9 for good", worst("loss"), (sessionTimeout + abortTimer + 2*time.Second).Seconds(), "s", "worst run")
	r.atMost("Calls repeated", r.worst("repeats"), 0, "calls", "worst run")
	return l.book.put("deploy", r)
}

// endure leaves the fleet as it finds it.
func (c *crew) endure(ctx context.Context, r *row, size string) error {
	const newcomer = fleetSize
	for _, e := range []struct {
		name, kind string
		event      func() error
	}{
		{"rolling restart", "planned", func() (err error) {
			for i := 0; i < fleetSize && err == nil; i++ {
				c.leave(i, (*system).stop)
				err = c.join(ctx, i)
			}
			return err
		}},
		{"restart", "restart", func() error {
			c.leave(1, (*system).kill)
			return c.join(ctx, 1)
		}},
		{"loss", "loss", func() error {
			// Its disk goes too, or the journal would have reviews called long after the takeover.
			return errors.Join(c.retire(2, (*system).kill), sleep(ctx, 2*sessionTimeout+abortTimer), c.join(ctx, 2))
		}},
		{"join", "planned", func() error { return c.join(ctx, newcomer) }},
		{"leave", "planned", func() error { return c.retire(newcomer, (*system).stop) }},
	} {
		got, err := c.amidTraffic(ctx, e.event)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		log.Printf("%s ledger, %s: %+v", size, e.name, got)
		r.add(size+" "+e.name, got.wait)
		r.add(e.kind+" reviews", float64(got.reviews))
		r.add("repeats", float64(got.repeats))
	}
	return nil
}

// crashes kills one processor under a backlog, when as many leases as ever run ahead of their calls.
func crashes(ctx context.Context, l *lab) error {
	const delay = 100 * time.Millisecond
	r := l.row("kill -9 of one of %d processors, under a backlog", fleetSize)
	for range l.runs {
		for _, disk := range []string{"kept", "lost"} {
			err := l.withCrew(ctx, "", func(c *crew) error {
				b := l.batch(l.count(60_000))
				b.fields = func(int) string { return `"destination":"default",` }
				calls := l.receiver.expect(b, behaviour{delay: delay})
				err := errors.Join(l.produce(ctx, c.topic, b), poll(ctx, time.Millisecond, func() (bool, error) {
					called, _ := calls.counts()
					return called > b.size/2, nil
				}))
				killed := time.Now()
				if c.leave(1, (*system).kill); disk == "kept" {
					err = errors.Join(err, c.join(ctx, 1))
				}
				if err := errors.Join(err, c.rest(ctx)); err != nil {
					return err
				}
				reviews, err := c.reviews(ctx)
				needless, at := 0, calls.snapshot().at
				for _, review := range reviews {
					// A reply is on the wire until the processor has had a core to read it on.
					if time.Unix(0, at[review[1]]).Add(2 * delay).Before(killed) {
						needless++
					}
				}
				r.add(disk+" reviews", float64(len(reviews)))
				r.add(disk+" needless", float64(needless))
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	r.atMost("Reviews after a restart on its disk", r.worst("kept reviews"), inFlight, "reminders", "worst run; the target is the calls in flight")
	r.atMost("Of those, not on the wire", r.worst("kept needless"), 0, "reminders", "worst run")
	r.atMost("Reviews after the loss of its disk", r.worst("lost reviews"), 5*inFlight, "reminders", "worst run; the target is the most leases that one destination can have")
	return l.book.put("crash", r)
}
