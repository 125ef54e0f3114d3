package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/journal"
)

// standbyCost delivers a backlog with and without standbys.
func standbyCost(ctx context.Context, l *lab) error {
	size := l.count(300_000)
	r := l.row("One standby and the journal, over %s reminders on %d processors", number(float64(size)), fleetSize)
	for range l.runs {
		for standbys := range 2 {
			err := l.withCrew(ctx, fmt.Sprintln("standbys:", standbys), func(c *crew) error {
				b := l.batch(size)
				b.fields = func(int) string { return `"destination":"default",` }
				calls := l.receiver.expect(b, behaviour{})
				if err := errors.Join(l.produce(ctx, c.topic, b), c.members[0].awaitCalls(ctx, calls), c.rest(ctx)); err != nil {
					return err
				}
				var cpu time.Duration
				var memory float64
				for _, m := range c.members {
					cpu, memory = cpu+m.cpu(), memory+m.peakMB()
				}
				r.add(fmt.Sprint("cpu ", standbys), float64(cpu.Microseconds())/float64(size))
				r.add(fmt.Sprint("memory ", standbys), memory/fleetSize)
				return nil
			})
			if err != nil {
				return err
			}
		}
		took, err := timeJournal(l.dir, size)
		if err != nil {
			return err
		}
		r.add("journal", float64(took.Nanoseconds())/1000/float64(size))
	}
	without, with := r.median("cpu 0"), r.median("cpu 1")
	r.atMost("The journal's share of a processor's CPU", 100*r.median("journal")/without, 3, "%", versus(r.median("journal"), without, "µs a reminder"))
	r.atMost("CPU with one standby, against none", with/without, 2, "×", versus(with, without, "µs a reminder"))
	r.atMost("Peak memory with one standby, against none", r.median("memory 1")/r.median("memory 0"), 1.5, "×", versus(r.median("memory 1"), r.median("memory 0"), "MB"))
	return l.book.put("standby", r)
}

// timeJournal notes calls in a real file, with as many leases out as under a backlog. Its cost
// is below the noise between two runs of a processor, so it is timed apart.
func timeJournal(dir string, calls int) (time.Duration, error) {
	var stopped error
	file, err := journal.Open(dir, "bench", func(err error) { stopped = err })
	if err != nil {
		return 0, err
	}
	lease := delivery.Evidence{ID: "0123456789abcdef-12-123456", Token: 1 << 63}
	result := lease
	result.Result = delivery.Result{Class: delivery.ClassDelivered, Reason: delivery.Accepted, Status: 200, Detail: "default answered 200", Start: time.Now()}
	out, began := make([]journal.Entry, 10*inFlight), time.Now()
	for i := range calls {
		file.Release(&out[i%len(out)])
		out[i%len(out)] = file.Lease(0, &lease)
		earlier := out[(i+len(out)/2)%len(out)]
		earlier.Start()
		earlier.Finish(&result)
	}
	return time.Since(began), errors.Join(stopped, file.Close())
}
