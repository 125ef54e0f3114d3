package main

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// behindPacedBacklog writes what must not wait while a backlog drains. Keys are random, so
// several such records reach nearly every partition.
func behindPacedBacklog(ctx context.Context, l *lab) error {
	const several = 3 * partitions
	size := l.count(600_000)
	r := l.row("Written while a backlog of %s drains", number(float64(size)))
	// midway starts the backlog, and returns at a time.
	midway := func(p trial, at time.Time) error {
		if _, err := p.send(ctx, l.batch(size), behaviour{}); err != nil {
			return err
		}
		if err := sleep(ctx, time.Until(at)); err != nil {
			return err
		}
		unread, err := p.metric("duebell_input_lag", "")
		r.add("unread", unread)
		return err
	}
	deadlines := func(series string, n int) func(trial) error {
		return func(p trial) error {
			if err := midway(p, time.Now().Add(l.span(7*time.Second))); err != nil {
				return err
			}
			b, written := l.batch(n), time.Now()
			b.fields = func(int) string { return nearDeadline() }
			got, err := p.deliver(ctx, b, behaviour{}, written.Add(stall))
			r.add(series, slices.Max(got.delays(func(int) time.Time { return written }))/1000)
			return err
		}
	}
	cancels := func(p trial) error {
		b, due := l.batch(several), time.Now().Add(l.span(7*time.Second)+time.Second)
		// The deadline puts them ahead of the backlog once they are due.
		b.fields = func(int) string { return notBefore(due) + nearDeadline() }
		calls, err := p.send(ctx, b, behaviour{})
		if err != nil {
			return err
		}
		if err := midway(p, due.Add(-time.Second)); err != nil {
			return err
		}
		b.encode = func(event []byte) ([]byte, error) {
			id, _, _ := bytes.Cut(event, []byte(","))
			return append(id, `,"action":"cancel"}`...), nil
		}
		if err := l.produce(ctx, p.topic, b); err != nil {
			return err
		}
		got, err := p.watch(ctx, calls, due.Add(10*time.Second))
		r.add("called", float64(got.calls))
		return err
	}
	for range l.runs {
		for _, use := range []func(trial) error{deadlines("one", 1), deadlines("several", several), cancels} {
			if err := l.trial(ctx, 1, "", use); err != nil {
				return err
			}
		}
	}
	r.atMost("Wait of one reminder with a near deadline", r.worst("one"), 2, "s", "worst run; about "+number(r.median("unread"))+" were unread")
	r.figure("Longest wait of 36 such, all over the partitions", r.worst("several"), "s", "worst run")
	r.atMost("Calls of 36 reminders that were cancelled a second before they were due", r.worst("called"), 0, "", "worst run")
	return l.book.put("behind", r)
}
