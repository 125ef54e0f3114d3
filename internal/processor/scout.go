package processor

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/stream"
)

// Leave to let input wait lasts leaveFor, from before the look that gave it. So if the scout
// fails or hangs, intake goes at full speed.
const scoutEvery, leaveFor = 200 * time.Millisecond, time.Second

// scout looks through the unread input and inboxes for as long as the engine would like to let them wait.
type scout struct {
	*site
	engine.Scout
	wished chan struct{}
}

func (s *scout) run(ctx context.Context, l *loop) {
	for {
		select {
		case <-s.wished:
		case <-ctx.Done():
			return
		}
		began, positions := time.Now(), l.positions(ctx, anyPhase)
		whole := s.look(ctx, positions, began.Add(leaveFor))
		l.do(func(now time.Time) {
			var until time.Time
			if whole && s.LetsWait(positions, l.engine.Pacing.Held, now) {
				until = began.Add(leaveFor)
			}
			l.engine.Pacing.Allow(until)
		})
		stream.Sleep(ctx, time.Until(began.Add(scoutEvery)))
	}
}

// look reports whether it has seen all. It stops at a time, or at what is sure not to wait, and the next goes on from there.
func (s *scout) look(ctx context.Context, positions map[engine.Place]int64, by time.Time) bool {
	cfg := s.Config()
	ctx, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	from := s.Begin(positions)
	mayWait := func() bool { return s.LetsWait(positions, func(admission.Lane) bool { return true }, time.Now()) }
	if !mayWait() {
		return false
	}
	logs, err := logsOf(ctx, s.admin, positions)
	for at, next := range from {
		if err != nil {
			break
		}
		log := logs[at.Topic][at.Shard]
		unseen := stream.Range{Topic: at.Topic, Partition: at.Shard, From: max(next, log.Start), To: log.End, Uncommitted: true, Markers: true}
		err = stream.Scan(ctx, s.admin, unseen, func(records []*kgo.Record, _ int64) error {
			asking, cancel := context.WithTimeout(ctx, schemaPatience)
			defer cancel()
			s.Read(asking, cfg, s.layout.Shards, records, time.Now())
			if time.Now().After(by) || !mayWait() {
				return errEnough
			}
			return nil
		})
	}
	if err != nil && !errors.Is(err, errEnough) {
		s.log.Debug("cannot look through the unread input, so it is read at full speed", "error", err)
	}
	return err == nil
}
