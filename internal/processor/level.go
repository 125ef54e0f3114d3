package processor

import (
	"context"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// settlingTimeouts is how many session timeouts the group must have been ready for
// a level before it is raised. An older processor that is restarting, or that a
// broker's pause has put out of the group, is back by then, and is not locked out.
const settlingTimeouts = 4

// Level returns the ledger's format level, as far as this processor knows.
func (p *Processor) Level() wire.Level { return wire.Level(p.loop.level.Load()) }

func (l *loop) raiseLevel(level wire.Level) {
	l.engine.RaiseLevel(level)
	was := wire.Level(l.level.Swap(int64(l.engine.Level())))
	if l.engine.Level() > was {
		l.log.Info("the ledger's format level has risen; builds that read only the old one can no longer run", "from", was, "to", l.engine.Level())
	}
}

// watchLevel raises the format level to the lowest that the group's members
// announce, once that has held for long enough.
func (p *Processor) watchLevel(ctx context.Context) {
	cfg := p.Config()
	var (
		agreed wire.Level
		since  time.Time
	)
	for p.Level() < p.member.Level && stream.Sleep(ctx, cfg.SessionTimeout/4) {
		if lowest := p.lowestAnnounced(ctx); lowest != agreed {
			agreed, since = lowest, time.Now()
		}
		if agreed > p.Level() && time.Since(since) >= settlingTimeouts*cfg.SessionTimeout {
			p.loop.do(func(time.Time) { p.loop.raiseLevel(agreed) })
		}
	}
}

// lowestAnnounced takes any doubt, such as a rebalance, for an older member.
func (p *Processor) lowestAnnounced(ctx context.Context) wire.Level {
	cfg := p.Config()
	ctx, cancel := context.WithTimeout(ctx, cfg.SessionTimeout)
	defer cancel()
	members, err := stream.Members(ctx, p.admin, cfg.Group)
	if err != nil || !slices.ContainsFunc(members, func(m stream.Member) bool { return m.URL == p.member.URL }) {
		return wire.FirstLevel
	}
	lowest := p.member.Level
	for _, m := range members {
		lowest = min(lowest, m.Level)
	}
	return lowest
}
