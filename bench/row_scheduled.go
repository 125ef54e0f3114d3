package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

// farBatch is due in a month or two.
func (l *lab) farBatch(size int) batch {
	const month = 30 * 24 * time.Hour
	now, b := time.Now(), l.batch(size)
	b.fields = func(i int) string {
		return notBefore(now.Add(month + time.Duration(mix(uint64(i))%uint64(month))).Truncate(time.Second))
	}
	return b
}

// A farLedger grows with reminders that are due in a month or two.
type farLedger struct {
	*deployment
	size   int
	peakMB float64 // of every process so far, loading included
}

// scheduled grows one ledger for two rows, and repeats only the short measurements.
func scheduled(ctx context.Context, l *lab) error {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.stateDir())
	f := &farLedger{deployment: d}
	small, large := l.count(500_000), l.count(5_000_000)
	r := l.row("%s scheduled against %s", number(float64(large)), number(float64(small)))

	if l.wants("scheduled") {
		if err := f.measureAt(ctx, r, "small", small); err != nil {
			return err
		}
	}
	if l.wants("idle") {
		if err := f.grow(ctx, l.count(1_000_000), func(s *system) error { return f.idle(ctx, s) }); err != nil {
			return err
		}
	}
	if !l.wants("scheduled") {
		return nil
	}
	if err := f.measureAt(ctx, r, "large", large); err != nil {
		return err
	}

	pair := func(name, unit string) (float64, string) {
		a, b := r.median("large "+name), r.median("small "+name)
		return a / b, versus(a, b, unit)
	}
	ratio, detail := pair("memory", "MB")
	r.atMost("Peak memory", ratio, 1.25, "×", detail)
	r.atMost("Peak memory at the larger size", f.peakMB, 400, "MB", "processor and router, loading included")
	ratio, detail = pair("rate", "a second")
	r.atLeast("Rate of a further backlog", ratio, 0.9, detail)
	ratio, detail = pair("lateness p99", "ms")
	r.atMost("p99 timer lateness", ratio, 1.5, "×", detail)
	return errors.Join(f.noteDisk(r, large), l.book.put("scheduled", r))
}

// grow brings the ledger to size, then calls then while the same process runs.
func (f *farLedger) grow(ctx context.Context, size int, then func(*system) error) error {
	began, b := time.Now(), f.lab.farBatch(size-f.size)
	return f.with(func(s *system) error {
		if err := f.lab.produce(ctx, f.topic, b); err != nil {
			return err
		}
		err := s.until(ctx, time.Second, func() bool {
			held, err := f.metric("duebell_reminders", `state="scheduled"`)
			return err == nil && int(held) >= size
		})
		if err != nil {
			return err
		}
		f.size, f.peakMB = size, max(f.peakMB, s.peakMB())
		log.Printf("%d scheduled after %s, peak %.0f MB", size, time.Since(began).Round(time.Second), f.peakMB)
		return then(s)
	})
}

// settle waits for the compactions that loading left, so that what follows measures
// the ledger's size and not the speed at which it was filled.
func settle(ctx context.Context, s *system) error {
	const span = 2 * time.Second
	before := s.cpu()
	if err := sleep(ctx, span); err != nil {
		return err
	}
	return s.until(ctx, span, func() bool {
		used := s.cpu() - before
		before += used
		return used < span/10
	})
}

func (f *farLedger) settle(ctx context.Context, s *system) error {
	began := time.Now()
	err := settle(ctx, s)
	f.peakMB = max(f.peakMB, s.peakMB())
	log.Printf("%d scheduled: settled after %s", f.size, time.Since(began).Round(time.Second))
	return err
}

func (f *farLedger) measureAt(ctx context.Context, r *row, series string, size int) error {
	err := f.grow(ctx, size, func(s *system) error { return f.settle(ctx, s) })
	for run := 0; run < f.lab.runs && err == nil; run++ {
		err = f.drain(ctx, f.lab.count(50_000), func(s *system, d drained) error {
			late, err := f.lateness(ctx, s)
			if err != nil {
				return err
			}
			r.add(series+" rate", d.rate())
			r.add(series+" lateness p99", quantile(late, 0.99))
			f.peakMB = max(f.peakMB, s.peakMB())
			log.Printf("%d scheduled: %.0f a second, p99 lateness %.1f ms", size, d.rate(), quantile(late, 0.99))
			return nil
		})
	}
	r.add(series+" memory", f.peakMB)
	return err
}

// lateness schedules a reminder for every millisecond of a short span, and
// returns how many milliseconds late each was called.
func (f *farLedger) lateness(ctx context.Context, s *system) ([]float64, error) {
	first := time.Now().Add(1500 * time.Millisecond).Truncate(time.Millisecond)
	due := func(i int) time.Time { return first.Add(time.Duration(i) * time.Millisecond) }
	b := f.lab.batch(int(f.lab.span(3 * time.Second).Milliseconds()))
	b.fields = func(i int) string { return notBefore(due(i)) }
	t := f.lab.receiver.expect(b, behaviour{})
	if err := f.lab.produce(ctx, f.topic, b); err != nil {
		return nil, err
	}
	return delays(ctx, s, t, due)
}

func (f *farLedger) idle(ctx context.Context, s *system) error {
	const commits = "duebell_commit_seconds_count"
	l := f.lab
	r := l.row("Idle, with %s scheduled", number(float64(f.size)))
	if err := f.settle(ctx, s); err != nil {
		return err
	}
	before, err := f.metric(commits, "")
	if err != nil {
		return err
	}
	began := time.Now()
	for range l.runs {
		from, cpu := time.Now(), s.cpu()
		if err := sleep(ctx, l.span(6*time.Second)); err != nil {
			return err
		}
		r.add("cpu", 100*(s.cpu()-cpu).Seconds()/time.Since(from).Seconds())
	}
	after, err := f.metric(commits, "")
	if err != nil {
		return err
	}
	r.atMost("CPU", r.median("cpu"), 1, "% of a core", "processor and router")
	r.atMost("Transactions", after-before, 0, "", fmt.Sprintf("in %.0f s", time.Since(began).Seconds()))
	return l.book.put("idle", r)
}
