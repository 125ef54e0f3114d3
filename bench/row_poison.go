package main

import (
	"context"
	"fmt"
	"time"
)

// behindPoison has two checks, since a good pace says nothing of the wait before it.
func behindPoison(ctx context.Context, l *lab) error {
	const rate, limit = 500.0, 45 * time.Second
	bad, good := l.count(5_000), l.count(3_000)
	r := l.row("%s good behind %s that always fail, at %s a second", number(float64(good)), number(float64(bad)), number(rate))
	for range l.runs {
		err := l.trial(ctx, 1, fmt.Sprintf("    rate: %.0f/s\n", rate), func(t trial) error {
			began := time.Now()
			if _, err := t.send(ctx, l.batch(bad), always(poison)); err != nil {
				return err
			}
			got, err := t.deliver(ctx, l.batch(good), behaviour{}, began.Add(max(limit, l.span(limit))))
			pace := 0.0
			if len(got.accepted) > 0 {
				pace = float64(len(got.accepted)) / got.end.Sub(time.Unix(0, got.accepted[0])).Seconds()
			}
			r.add("pace", pace)
			r.add("took", got.end.Sub(began).Seconds())
			r.add("called", float64(len(got.accepted)))
			return err
		})
		if err != nil {
			return err
		}
	}
	pace, took, allowed := r.median("pace"), r.median("took"), float64(bad+good)/rate
	r.atLeast("Pace of the good from their first call, against the rate", pace/rate, 0.9, versus(pace, rate, "a second"))
	r.atMost("Time to the last good call, against one call for each at the rate", took/allowed, 1.5, "×",
		versus(took, allowed, "s")+"; "+r.called(good))
	return l.book.put("poison", r)
}
