package main

import (
	"context"
	"errors"
	"slices"
)

// urgentBehindBacklog ends a backlog with one reminder that has a near deadline. It is written both
// while the processor is down and while it runs, since the input is looked through in a different way for each.
func urgentBehindBacklog(ctx context.Context, l *lab) error {
	size := l.count(300_000)
	r := l.row("A near deadline at the end of a backlog of %s", number(float64(size)))
	backlog := func() batch {
		b := l.batch(size)
		b.fields = func(i int) string {
			if i < size-1 {
				return ""
			}
			return nearDeadline()
		}
		// So that it is the very last to be read.
		b.key = func(int) string { return "one" }
		return b
	}
	note := func(series string, t *tally) {
		got := t.snapshot()
		before, _ := slices.BinarySearch(got.accepted, got.at[size-1])
		r.add(series, float64(before)/float64(size))
	}
	down := func() error {
		d, err := l.deploy(ctx)
		if err != nil {
			return err
		}
		b := backlog()
		t := l.receiver.expect(b, behaviour{})
		if err := l.produce(ctx, d.topic, b); err != nil {
			return err
		}
		defer note("down", t)
		return d.with(func(s *system) error { return s.awaitCalls(ctx, t) })
	}
	running := func(p trial) error {
		t, err := p.send(ctx, backlog(), behaviour{})
		if err != nil {
			return err
		}
		defer note("running", t)
		return p.awaitCalls(ctx, t)
	}
	for range l.runs {
		if err := errors.Join(down(), l.trial(ctx, 1, "", running)); err != nil {
			return err
		}
	}
	r.atMost("Share of the backlog that is called first, if it was written while nothing ran", r.median("down"), 0.5, "", "1 if it waited its turn")
	r.atMost("The same, if it was written to a running processor", r.median("running"), 0.5, "", "")
	return l.book.put("urgent", r)
}
