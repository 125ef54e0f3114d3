package main

import (
	"context"
	"errors"
	"time"
)

func manyDestinations(ctx context.Context, l *lab) error {
	const many, limit = 5_000, time.Minute
	size := l.count(100_000)
	r := l.row("Backlog of %s for %s destinations", number(float64(size)), number(many))
	measure := func(series string, count int, fields string) error {
		return l.trial(ctx, 1, l.numbered(count, "none"), func(t trial) error {
			b := l.batch(size)
			b.fields = func(i int) string { return numbered(i%count) + fields }
			processor := t.processes[0].cmd.Process.Pid
			before := cpuTime(processor)
			got, err := t.deliver(ctx, b, behaviour{}, time.Now().Add(limit))
			r.add(series, float64((cpuTime(processor)-before).Microseconds())/float64(max(1, got.calls)))
			r.add("called", float64(len(got.accepted)))
			return err
		})
	}
	for range l.runs {
		// A near deadline keeps a backlog from waiting in the input, and so do many destinations.
		err := errors.Join(measure("one", 1, ""), measure("taken in", 1, nearDeadline()), measure("many", many, ""))
		if err != nil {
			return err
		}
	}
	spread, one := r.median("many"), r.median("one")
	r.atMost("Processor's CPU for each call, against one destination", spread/max(one, 1), 1.5, "×",
		versus(spread, one, "µs")+"; "+r.called(size))
	takenIn := r.median("taken in")
	r.figure("The same, against one whose backlog is also taken into the ledger", spread/max(takenIn, 1), "×", versus(spread, takenIn, "µs"))
	return l.book.put("destinations", r)
}
