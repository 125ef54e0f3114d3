package processor

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
)

// Leave to let input wait lasts leaveFor, from before the look that gave it. So if the scout
// fails or hangs, intake goes at full speed.
const scoutEvery, leaveFor = 200 * time.Millisecond, time.Second

// scout looks through the unread input for as long as the engine would like to let it wait.
type scout struct {
	engine.Scout
	loop   *loop
	wished chan struct{}
	// answerable says that input which has waited by its leave is still unread. Until that is
	// over, it sees to it that what is written behind it does not suffer.
	answerable bool
}

func (s *scout) run(ctx context.Context) {
	for ctx.Err() == nil {
		if !s.answerable {
			select {
			case <-s.wished:
			case <-ctx.Done():
				return
			}
		}
		began := time.Now()
		s.round(ctx, began.Add(leaveFor))
		stream.Sleep(ctx, time.Until(began.Add(scoutEvery)))
	}
}

func (s *scout) round(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	l := s.loop
	positions, _ := ask(ctx, l, func(time.Time) map[int32]int64 { return l.engine.InputPositions() })
	from, allRead := s.Begin(positions)
	s.answerable = s.answerable && !allRead
	stable, err := s.look(ctx, from, func() bool {
		return time.Now().Before(until) && (s.answerable || s.Judge(positions, func(admission.Lane) bool { return true }, time.Now()).MayWait)
	})
	if err != nil && !errors.Is(err, errEnough) {
		l.log.Debug("cannot look through the unread input, so it is read at full speed", "error", err)
	}
	verdict, _ := ask(ctx, l, func(now time.Time) engine.Verdict {
		v := s.Judge(l.engine.InputPositions(), l.engine.Pacing.Held, now)
		if v.MayWait = v.MayWait && err == nil; v.MayWait {
			l.engine.Pacing.Allow(until)
		} else {
			l.engine.Pacing.Allow(time.Time{})
		}
		return v
	})
	if s.answerable = s.answerable || verdict.MayWait; s.answerable && len(verdict.Urgent) > 0 {
		// The reader must not wait for a transaction that a takeover has looked into, or for a partition that does not answer.
		for partition, end := range verdict.Urgent {
			verdict.Urgent[partition] = min(end, stable[partition])
		}
		l.feeds.input.urgent.Store(&verdict.Urgent)
	}
}

// look returns how far each partition can be read. It gives errEnough if goOn has stopped it, and the next goes on from there.
func (s *scout) look(ctx context.Context, from map[int32]int64, goOn func() bool) (stable map[int32]int64, err error) {
	l, cfg := s.loop, s.loop.Config()
	bounds, err := stream.LogBounds(ctx, l.admin, cfg.Topics.Input)
	if err != nil {
		return nil, err
	}
	// The reader's last fetch may be seconds old.
	l.do(func(time.Time) {
		for number, t := range l.takeovers {
			t.sawInputEnd(bounds[number].End)
		}
	})
	if !goOn() {
		return nil, errEnough
	}
	// The reader cannot get past an open transaction either, and what that would cancel must not be held for it.
	stable, err = stream.StableEnds(ctx, l.admin, cfg.Topics.Input)
	for partition, next := range from {
		if err != nil {
			break
		}
		lookout := &engine.Lookout{Scout: &s.Scout}
		unseen := stream.Range{Topic: cfg.Topics.Input, Partition: partition, From: max(next, bounds[partition].Start), To: stable[partition], Markers: true}
		err = stream.Scan(ctx, l.admin, unseen, func(records []*kgo.Record, _ int64) error {
			asking, cancel := context.WithTimeout(ctx, schemaPatience)
			defer cancel()
			// A record that lacks its schema is urgent.
			if lookout.Read(asking, cfg, l.layout.Shards, records, time.Now(), func(*registry.Later) bool { return false }); !goOn() {
				return errEnough
			}
			return nil
		})
		if s.answerable && lookout.Found() {
			l.do(func(time.Time) {
				l.engine.Warn(partition, lookout)
				for _, t := range l.takeovers {
					stream.Signal(t.warned)
				}
			})
		}
	}
	return stable, err
}
