package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/inspect"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// Ready returns nil if a rollout may go on: the processor has had its share of the shards and
// of the standbys, and serves every shard that it has. Otherwise it says what it waits for, a line for each thing.
func (p *Processor) Ready() error {
	now, err := p.snapshot()
	if err != nil {
		return err
	}
	lines, _ := p.problems.list()
	switch {
	case now.stopping:
		lines = append(lines, "stopping")
	case !now.joined:
		lines = append(lines, "joining group "+p.Config().Group)
	default:
		lines = append(lines, now.unsettled...)
	}
	for _, s := range now.Shards {
		if s.Phase == query.SetAside {
			// The cause may name a reminder, which is not for callers without a token.
			lines = slices.DeleteFunc(lines, func(problem string) bool { return problem == s.Waiting })
			s.Waiting = "duebell status says why"
		}
		if s.Phase != query.Serving {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("shard %d is %s: %s", s.Number, s.Phase, s.Waiting), ": "))
		}
	}
	if len(lines) > 0 {
		return errors.New(strings.Join(lines, "\n"))
	}
	return nil
}

// snapshot is the loop's state at one moment.
type snapshot struct {
	inspect.View
	joined, stopping bool
	unsettled        []string
	totals           query.Totals
}

var (
	errStopped = errors.New("the processor has stopped")
	errNoLoop  = errors.New("the processor's loop does not answer")
)

// snapshot does not wait for a loop that is stuck.
func (p *Processor) snapshot() (*snapshot, error) {
	if err := p.Healthy(); err != nil {
		return nil, err
	}
	l := p.loop
	ctx, cancel := context.WithTimeout(l.work, p.Config().SessionTimeout)
	defer cancel()
	s, ok := ask(ctx, l, func(now time.Time) *snapshot {
		s := &snapshot{joined: l.machine.Joined(), stopping: !l.departure.began.IsZero(), unsettled: l.seat.unready(), totals: l.engine.Totals()}
		s.Now, s.Config, s.Lanes, s.RuleFaults = now, p.Config(), l.engine.Lanes(now), l.engine.RuleFaults(now)
		s.Skipped = l.engine.Skipped()
		for _, number := range l.machine.Shards() {
			shard := l.takeovers[number].describe()
			if unread := p.unread.report().byShard[number]; shard.Phase == query.Serving {
				shard.Unread = unread
			}
			s.Shards = append(s.Shards, shard)
		}
		return s
	})
	switch {
	case ok:
		return s, nil
	case l.work.Err() != nil:
		return nil, errStopped
	}
	return nil, errNoLoop
}

// heldPatience is how long reminders may be held at a takeover before status says so.
const heldPatience = 5 * time.Second

// describe runs on the loop.
func (t *takeover) describe() inspect.Shard {
	s := inspect.Shard{Held: t.Held}
	s.Number, s.Owner, s.Phase, s.RestoreRemaining = t.Shard, t.store.Instance(), query.Restoring, t.toRestore.Load()
	s.Forwards = t.Shard >= t.layout.Shards
	if later := t.needsSchema.Load(); later != nil {
		s.NeedsSchema = later.Error()
	}
	held, since := 0, time.Time{}
	if open := t.loop.engine.Shard(t.Shard); open != nil {
		held, since = open.Ahead.Held()
		s.ServingSince, s.Refusals, s.Turn = open.ServingSince(), open.Refusals.Tally(), open.Turns.Usual
		s.Store, s.Phase, s.InputLag = t.restored.Store, open.Phase(), max(t.inputEnd.Load()-open.Position().Input.Offset, 0)
	}
	aside, what := cmp.Or(t.problems.get(asideProblem(t.Shard)), t.problems.get(rowProblem(t.Shard))), t.waiting()
	switch {
	case aside != nil:
		s.Phase, s.Waiting = query.SetAside, aside.Error()
	case s.Phase == query.Serving:
		if held > 0 && time.Since(since) > heldPatience {
			s.Waiting = fmt.Sprintf("%d due %s held until a cancel or a reschedule has been read; look for a producer's open transaction, or input lag",
				held, units.Plural(held, "reminder is", "reminders are"))
		}
	case what != "":
		s.Waiting = what
	case s.Phase == query.Restoring:
		s.Waiting = fmt.Sprintf("%d changelog offsets to go", s.RestoreRemaining)
	case s.Phase == query.CatchingUp:
		s.Waiting = "reading on to a pause, or past more cancels than it can keep in mind; a producer's open transaction holds this up"
	}
	return s
}
