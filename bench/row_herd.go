package main

import (
	"context"
	"slices"
	"time"
)

// herd brings one destination's timers due at once, and times another's.
func herd(ctx context.Context, l *lab) error {
	const (
		together, after = 100, 1_000
		every           = 10 * time.Millisecond
		grace           = 20 * time.Second
	)
	size := l.count(200_000)
	r := l.row("%s timers due at once", number(float64(size)))
	for range l.runs {
		err := l.trial(ctx, 1, l.numbered(1, "none"), func(t trial) error {
			instant := time.Now().Add(5*time.Second + l.span(15*time.Second)).Truncate(time.Millisecond)
			due := func(i int) time.Time { return instant.Add(time.Duration(max(0, i+1-together)) * every) }
			crowd, other := l.batch(size), l.batch(together+after)
			crowd.fields = func(int) string { return notBefore(instant) }
			other.fields = func(i int) string { return numbered(0) + notBefore(due(i)) }
			if err := l.produce(ctx, t.topic, crowd); err != nil {
				return err
			}
			calls, err := t.send(ctx, other, behaviour{})
			if err != nil {
				return err
			}
			if err := t.awaitLedger(ctx, crowd.size+other.size, instant); err != nil {
				return err
			}
			got, err := t.watch(ctx, calls, due(other.size).Add(grace))
			if err != nil {
				return err
			}
			late := got.delays(due)
			r.add("together", slices.Max(late[:together])/1000)
			r.add("after", slices.Max(late[together:])/1000)
			r.add("called", float64(len(got.accepted)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	called := r.called(together + after)
	r.atMost("Latest timer of another destination, due at the same instant", r.median("together"), 1, "s", called)
	r.atMost("The same, due in the next 10 s", r.median("after"), 1, "s", called)
	return l.book.put("herd", r)
}
