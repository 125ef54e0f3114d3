package main

import (
	"context"
	"log"
	"os"
	"time"
)

// restore delivers one ledger in two steps, and repeats only the restarts.
func restore(ctx context.Context, l *lab) error {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.stateDir())
	small, rest := l.count(100_000), l.count(900_000)
	r := l.row("Restore of %s delivered", number(float64(small+rest)))

	var delivering time.Duration
	for _, step := range []struct {
		series string
		size   int
	}{{"warm small", small}, {"warm large", rest}} {
		err := d.drain(ctx, step.size, func(_ *system, result drained) error {
			delivering += result.took
			return nil
		})
		for run := 0; run < l.runs && err == nil; run++ {
			err = d.timeStart(ctx, r, step.series)
		}
		if err != nil {
			return err
		}
	}
	r.add("delivering", delivering.Seconds())
	if err := d.noteDisk(r, small+rest); err != nil {
		return err
	}
	for range l.runs {
		if err := os.RemoveAll(d.stateDir()); err != nil {
			return err
		}
		if err := d.timeStart(ctx, r, "empty disk"); err != nil {
			return err
		}
	}

	cold, large, little := r.median("empty disk"), r.median("warm large"), r.median("warm small")
	r.atLeast("Speed on an empty disk, against delivering", delivering.Seconds()/cold, 5, versus(cold, delivering.Seconds(), "s"))
	// Both restarts sit out the broker's delay, which would hide any growth in the rest.
	delay := l.joinDelay.Seconds()
	large, little = large-delay, little-delay
	from := versus(large, little, "s")
	if delay > 0 {
		from += ", after Kafka's wait of " + number(delay) + " s for more members"
	}
	r.atMost("Warm restart, against a tenth of the ledger", large/little, 1.5, "×", from)
	return l.book.put("restore", r)
}

// timeStart adds the seconds from starting the processor until it is ready.
func (d *deployment) timeStart(ctx context.Context, r *row, series string) error {
	began := time.Now()
	return d.with(func(s *system) error {
		if err := d.awaitReady(ctx, s); err != nil {
			return err
		}
		r.add(series, time.Since(began).Seconds())
		log.Printf("%s: ready in %s", series, time.Since(began).Round(time.Millisecond))
		return nil
	})
}
