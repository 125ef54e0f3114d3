package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/placement"
	"github.com/duebell/duebell/internal/statestore"
)

// owner passes the group's decisions to the ownership machine.
type owner struct{ *loop }

func (o owner) Assigned(member string, partitions []int32, part *placement.Part) {
	o.problems.set(groupProblem, nil)
	o.journal.NoteMember(member) // an older broker gives no id before the first join
	o.do(func(time.Time) {
		o.carryOut(o.machine.Assigned(member, partitions))
		o.seat.assign(len(partitions), part)
	})
}

func (o owner) Joining(member string) placement.Report {
	o.journal.NoteMember(member)
	return o.seat.report(o.work)
}

func (o owner) Revoked(partitions []int32) {
	acknowledged := make(chan struct{})
	o.do(func(now time.Time) {
		o.acknowledged = acknowledged
		o.carryOut(o.machine.Revoked(partitions, now))
	})
	select {
	case <-acknowledged:
	case <-o.work.Done():
	}
}

func (o owner) Lost(partitions []int32) {
	o.do(func(time.Time) { o.carryOut(o.machine.Lost(partitions)) })
	o.outlastLoans()
}

func (o owner) Excluded(err error) { o.problems.set(groupProblem, err) }

// reopen takes every open shard over anew. It is for other goroutines.
func (l *loop) reopen() { l.do(func(time.Time) { l.carryOut(l.machine.Reopen()) }) }

// carryOut does what the ownership machine has decided.
func (l *loop) carryOut(actions []ownership.Action) {
	for _, a := range actions {
		switch a.Verb {
		case ownership.Restore:
			ctx, cancel := context.WithCancel(l.work)
			t := &takeover{Tenure: a.Tenure, loop: l, cancel: cancel, warned: make(chan struct{}, 1)}
			t.restorer = restorer{site: l.site, number: t.Shard, copy: l.copies.of(t.Shard), long: l.copies.restoring, short: l.copies.restoring}
			l.takeovers[t.Shard] = t
			l.workers.Go(func() { t.run(ctx, a.Pause) })
		case ownership.Open:
			t := l.takeovers[a.Tenure.Shard]
			l.engine.Open(t.restored, time.Now())
			t.copy.open.Store(true)
			l.raiseLevel(l.engine.Level()) // the shard may have shown a higher one
			if t.inputEnd.Load()-t.restored.Position.Input.Offset <= smallBacklog {
				t.follow()
			}
		case ownership.Drain:
			l.engine.Drain(a.Tenure.Shard, time.Now())
			l.feeds.unfollow(a.Tenure)
			l.takeovers[a.Tenure.Shard].followed = true // and never again
		case ownership.PassOn:
			l.engine.PassOn(a.Tenure.Shard, time.Now())
		case ownership.Release:
			l.release(a.Tenure, a.Cause)
		case ownership.Acknowledge:
			close(l.acknowledged)
		}
	}
}

func (l *loop) release(t *ownership.Tenure, cause ownership.Cause) {
	switch cause {
	case ownership.HandedOver:
		l.log.Info(string(cause), "shard", t.Shard)
	case ownership.TimedOut, ownership.WasLost:
		l.log.Warn(string(cause), "shard", t.Shard)
	}
	wasOpen := l.engine.Shard(t.Shard) != nil
	l.engine.Drop(t.Shard, time.Now())
	if taken := l.takeovers[t.Shard]; wasOpen {
		taken.copy.reached.Store(taken.restored.Store.Checkpoint().Offset)
		taken.copy.open.Store(false)
	}
	l.feeds.unfollow(t)
	l.problems.forget(asideProblem(t.Shard))
	l.takeovers[t.Shard].cancel()
	delete(l.takeovers, t.Shard)
}

// showSetAside is told why an open shard makes no calls, or nil when that is over.
func (l *loop) showSetAside(number int32, cause error) {
	l.problems.set(asideProblem(number), l.explainSetAside(number, cause))
}

// explainSetAside adds the way out to a cause, which may be nil.
func (s *site) explainSetAside(number int32, cause error) error {
	if cause == nil {
		return nil
	}
	wayOut := "or if no newer release has run, restart with --skip-unreadable to go on without it"
	switch {
	case errors.Is(cause, ledger.ErrNoPayload):
		wayOut = fmt.Sprintf("check that nothing deletes from %s, then cancel the reminder with duebell cancel, and the shard goes on", s.Config().Topics.Changelog())
	case errors.Is(cause, statestore.ErrUnknownKey):
		wayOut = fmt.Sprintf("if no newer release has run, produce a tombstone for that key to %s partition %d, or restart with --skip-unreadable", s.Config().Topics.Changelog(), number)
	case s.skip != nil:
		wayOut = "the shard cannot go on without it, so see duebell restore --help"
	}
	return fmt.Errorf("shard %d is set aside and makes no calls: %w; %s", number, cause, wayOut)
}
