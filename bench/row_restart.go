package main

import (
	"context"
	"slices"
	"time"
)

// restartBehindInput lets reminders in the ledger come due while the processor
// is down, and more input piles up than it can take in at once.
func restartBehindInput(ctx context.Context, l *lab) error {
	const size, limit = 100, 45 * time.Second
	unread := l.count(1_000_000)
	r := l.row("Restart behind %s unread", number(float64(unread)))
	for range l.runs {
		err := l.trial(ctx, 1, "", func(t trial) error {
			b, due := l.batch(size), time.Now().Add(8*time.Second)
			b.fields = func(int) string { return notBefore(due) }
			calls, err := t.send(ctx, b, behaviour{})
			if err != nil {
				return err
			}
			if err := t.awaitLedger(ctx, size, due.Add(-time.Second)); err != nil {
				return err
			}
			t.stop()
			if err := l.produce(ctx, t.topic, l.farBatch(unread)); err != nil {
				return err
			}
			if err := sleep(ctx, time.Until(due)); err != nil {
				return err
			}

			t.system = newSystem()
			defer t.kill()
			if err := t.deployment.start(t.system); err != nil {
				return err
			}
			assigned, err := t.awaitAssignment(ctx)
			if err != nil {
				return err
			}
			got, err := t.watch(ctx, calls, assigned.Add(limit))
			if err != nil {
				return err
			}
			r.add("late", slices.Max(got.delays(func(int) time.Time { return assigned }))/1000)
			r.add("called", float64(len(got.accepted)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.atMost("Latest call of what was due in the ledger, from the group's assignment", r.median("late"), 2, "s", r.called(size))
	return l.book.put("restart", r)
}

// awaitAssignment asks the broker, so that the restore counts as part of what follows.
func (t trial) awaitAssignment(ctx context.Context) (time.Time, error) {
	group := t.name + "_duebell"
	err := t.require(ctx, "the group's assignment", time.Now().Add(stall), func() bool {
		groups, err := t.lab.admin.DescribeGroups(ctx, group)
		return err == nil && groups[group].State == "Stable"
	})
	return time.Now(), err
}
