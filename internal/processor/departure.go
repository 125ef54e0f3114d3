package processor

import (
	"time"

	"github.com/duebell/duebell/internal/placement"
)

// departure is a clean stop. While other processors stay, this one goes on serving each shard
// until the group has moved it to a warm copy. It then leaves the group, and stays only for its calls.
type departure struct {
	// began is zero until the processor is told to stop.
	began time.Time
	// released is closed once it has no shard, and so may leave the group.
	released chan struct{}
	left     bool
}

func (l *loop) beginDeparture(now time.Time) {
	l.log.Info("stopping; handing the shards over, and waiting for calls under way")
	l.departure.began = now
	l.seat.setStage(placement.Leaving)
	if l.hasSuccessors() && len(l.machine.Shards()) > 0 {
		l.group.Load().Rebalance()
	}
}

func (l *loop) hasSuccessors() bool { return l.machine.Joined() && l.seat.successors() }

// stopIfDue stops serving once no copy is waited for, and otherwise returns when it will.
func (l *loop) stopIfDue(now time.Time) (wake time.Time) {
	began := l.departure.began
	if began.IsZero() || l.machine.Stopping() {
		return time.Time{}
	}
	// A call that starts by then still ends within drainLimit.
	warmBy := began.Add(l.Config().SessionTimeout / 2)
	if now.Before(warmBy) && l.hasSuccessors() && len(l.machine.Shards()) > 0 {
		return warmBy
	}
	l.seat.setStage(placement.Gone)
	l.carryOut(l.machine.Stop(l.hasSuccessors(), began))
	return time.Time{}
}

// departed reports whether the loop may end, and otherwise when it must, if that is known.
func (l *loop) departed() (_ bool, by time.Time) {
	d := &l.departure
	if !l.machine.Stopped() || l.committing {
		return false, time.Time{}
	}
	if !d.left {
		d.left = true
		close(d.released)
	}
	by = d.began.Add(l.drainLimit)
	owed := l.engine.Results.Owed()
	if owed && !time.Now().Before(by) {
		l.log.Warn("some calls' results could not be sent; they stay in state_dir, and are sent when a processor next starts on it")
		return true, by
	}
	return !owed, by
}
