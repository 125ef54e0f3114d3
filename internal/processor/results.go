package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/stream"
)

// openJournal returns an empty one if the state directory cannot have one. Delivery does not depend on it.
func (s *site) openJournal() *journal.File {
	cfg := s.Config()
	complain := func(err error) {
		s.problems.notice(fmt.Sprintf("the call journal in state_dir %s cannot note every call, so a crash may leave more for review: %v", cfg.StateDir, err))
	}
	// A ledger that is restored from a copy is another one, and may have called again.
	file, err := journal.Open(cfg.StateDir, fmt.Sprint(cfg.Topics.Changelog(), " ", s.layout.Created.UnixMilli()), complain)
	if err != nil {
		complain(err)
		return new(journal.File)
	}
	if r := file.Remains; len(r.Results)+r.Unsure > 0 {
		s.log.Warn("the last run ended with leases under way", "settled_by_the_journal", len(r.Results), "unknown", r.Unsure)
	}
	return file
}

// sendResults starts to send those of shards that are elsewhere, unless some are on their way.
func (l *loop) sendResults() {
	if l.sending {
		return
	}
	parcel := l.engine.Results.Pack(l.machine.Returns)
	if parcel == nil {
		if l.sendFailed {
			l.sendFailed = false
			l.problems.set(resultsProblem, nil)
		}
		return
	}
	l.sending = true
	l.spawn(func(ctx context.Context) {
		writing, cancel := context.WithTimeout(ctx, l.Config().SessionTimeout)
		defer cancel()
		err := stream.Write(writing, l.writer, parcel.Records...)
		if err != nil {
			l.problems.set(resultsProblem, fmt.Errorf("calls' results cannot be written to %s, so they may end as unknown: %w", l.Config().Topics.Inbox(), err))
			stream.Sleep(ctx, ownership.LongestPause/4)
		}
		l.do(func(time.Time) {
			l.sending, l.sendFailed = false, l.sendFailed || err != nil
			if err == nil {
				l.engine.Results.Sent(parcel)
			}
		})
	})
}

// removeFormerSelf spares the group its wait for members that this state directory's lock shows to be
// dead. A stop does not cut that short, since leaving waits for the rebalance that they hold up.
func (p *Processor) removeFormerSelf(work context.Context) {
	dead := p.loop.journal.Remains.Members
	if len(dead) == 0 {
		return
	}
	// What they had lent of a rate must be back before their shards have a new owner.
	time.Sleep(time.Until(p.lockedAt.Add(admission.LentFor)))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(work), p.Config().SessionTimeout)
	defer cancel()
	switch listed, err := stream.Remove(ctx, p.admin, p.Config().Group, dead); {
	case err != nil:
		p.log.Warn("cannot remove the last run from the group, so its shards may wait for kafka.session_timeout", "error", err)
	case listed > 0:
		p.log.Info("removed the last run from the group")
	}
}
