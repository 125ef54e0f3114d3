package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"
)

// largeLedger drains a further backlog with each of two ledgers in turn. They are filled by
// imports, which are quicker than calls and leave the same rows.
func largeLedger(ctx context.Context, l *lab) error {
	sizes := map[string]int{"small": l.count(3_000_000), "large": l.count(30_000_000)}
	both, ledgers := []string{"small", "large"}, map[string]*deployment{}
	r := l.row("%s delivered against %s", number(float64(sizes["large"])), number(float64(sizes["small"])))
	for _, series := range both {
		d, err := l.deploy(ctx)
		if err != nil {
			return err
		}
		defer os.RemoveAll(d.stateDir())
		ledgers[series] = d
		if err := d.with(func(s *system) error { return trial{d, s}.fill(ctx, r, series, sizes[series]) }); err != nil {
			return err
		}
	}
	for range l.runs {
		for _, series := range both {
			err := ledgers[series].drain(ctx, l.count(300_000), func(s *system, d drained) error {
				log.Printf("%d delivered: %.0f a second, peak %.0f MB", sizes[series], d.rate(), d.peakMB)
				r.add(series+" rate", d.rate())
				r.add(series+" memory", d.peakMB)
				return settle(ctx, s)
			})
			if err != nil {
				return err
			}
		}
	}
	large, small := r.worst("large memory"), r.worst("small memory")
	r.atMost("Peak memory", large/small, 1.25, "×", versus(large, small, "MB")+", loading included")
	large, small = r.median("large rate"), r.median("small rate")
	r.atLeast("Rate of a further backlog", large/small, 0.8, versus(large, small, "a second"))
	large, small = r.median("large loading"), r.median("small loading")
	r.figure("Rate of the last million imports, with compactions under way", large/small, "×", versus(large, small, "a second"))
	return errors.Join(ledgers["large"].noteDisk(r, sizes["large"]), l.book.put("ledger", r))
}

func (t trial) fill(ctx context.Context, r *row, series string, size int) error {
	const step = 1_000_000
	began := time.Now()
	for done := 0; done < size; {
		b, stepBegan := t.lab.batch(min(step, size-done)), time.Now()
		b.fields = func(int) string { return `"action":"import_delivered",` }
		if err := t.lab.produce(ctx, t.topic, b); err != nil {
			return err
		}
		if done += b.size; done%(5*step) == 0 {
			log.Printf("%d imports written after %s", done, time.Since(began).Round(time.Second))
		}
		err := t.until(ctx, time.Second, func() bool {
			held, err := t.metric("duebell_reminders", "")
			return err == nil && int(held) >= done
		})
		if err != nil {
			return err
		}
		if done == size {
			r.add(series+" loading", float64(b.size)/time.Since(stepBegan).Seconds())
		}
	}
	err := settle(ctx, t.system)
	r.add(series+" memory", t.peakMB())
	log.Printf("%d delivered: loaded and settled after %s, peak %.0f MB", size, time.Since(began).Round(time.Second), t.peakMB())
	return err
}
