package main

import (
	"context"
	"fmt"
	"time"
)

const (
	hangingCount = 500
	// hangingSpan outlasts the default timeout, so it sees who gets the slots that the first calls free.
	hangingSpan = 20 * time.Second
)

// hangingBesideStream counts only prompt calls, since a stream that stalls and
// then catches up has its full pace on average.
func hangingBesideStream(ctx context.Context, l *lab) error {
	const every, prompt = 5 * time.Millisecond, time.Second
	r := l.row("Steady %d a second, beside %d destinations that hang", time.Second/every, hangingCount)
	return l.besideHanging(ctx, "hanging", r, "Calls within a second, against alone", func(t trial, span time.Duration) (int, error) {
		b, began := l.batch(int(span/every)), time.Now()
		calls := l.receiver.expect(b, behaviour{})
		due := func(i int) time.Time { return began.Add(time.Duration(i) * every) }
		if err := l.producePaced(ctx, t.topic, b, func(i int) { time.Sleep(time.Until(due(i))) }); err != nil {
			return 0, err
		}
		got, err := t.watch(ctx, calls, due(b.size).Add(prompt))
		count := 0
		for _, delay := range got.delays(due) {
			if delay <= millis(prompt) {
				count++
			}
		}
		return count, err
	})
}

func hangingBesideBacklog(ctx context.Context, l *lab) error {
	const delay = 50 * time.Millisecond
	r := l.row("Receiver takes 50 ms, beside %d destinations that hang", hangingCount)
	return l.besideHanging(ctx, "hanging-slow", r, "Rate of a backlog, against alone", func(t trial, span time.Duration) (int, error) {
		b := l.batch(inFlight * int(span/delay)) // as much as every slot could deliver
		got, err := t.deliver(ctx, b, behaviour{delay: delay}, time.Now().Add(span))
		return len(got.accepted), err
	})
}

// besideHanging compares the calls that healthy counts, with and without a
// backlog for the hanging destinations. The settings are the same for both.
func (l *lab) besideHanging(ctx context.Context, name string, r *row, what string, healthy func(trial, time.Duration) (int, error)) error {
	span := l.span(hangingSpan)
	measure := func(series string, backlog int) error {
		return l.trial(ctx, 1, l.numbered(hangingCount, "none"), func(t trial) error {
			b := l.batch(backlog)
			b.fields = func(i int) string { return numbered(i % hangingCount) }
			hung, err := t.send(ctx, b, always(hang))
			if err == nil && backlog > 0 {
				err = t.awaitLedger(ctx, backlog, time.Now().Add(stall))
			}
			if err != nil {
				return err
			}
			count, err := healthy(t, span)
			r.add(series, float64(count)/span.Seconds())
			r.add(series+" hung", float64(hung.snapshot().calls))
			return err
		})
	}
	for range l.runs {
		if err := measure("alone", 0); err != nil {
			return err
		}
		if err := measure("beside", 20*hangingCount); err != nil {
			return err
		}
	}
	beside, alone := r.median("beside"), r.median("alone")
	r.atLeast(what, beside/max(alone, 1), 0.9,
		fmt.Sprintf("%s; the hanging ones got %s calls", versus(beside, alone, "a second"), number(r.median("beside hung"))))
	return l.book.put(name, r)
}
