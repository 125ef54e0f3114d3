package processor

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// standbys runs a follower for each copy that the processor keeps of another's shard. The seat's lock guards it.
type standbys struct {
	*copies
	spawn func(func(context.Context))
	// warmed is called, from any goroutine, when a follower has come a long way.
	warmed func()

	kept map[int32]*standby
	// bounds are the changelog's, as last seen.
	bounds map[int32]stream.Bounds
}

// standby is a copy that the plan wants. Its follower is nil unless that is at work.
type standby struct {
	since    time.Time
	follower *follower
	// announced says that a rebalance has been asked for because it is warm.
	announced bool
}

// keep drops the copies that are not listed, and adds the others if the disk has room or has them already.
func (s *standbys) keep(numbers []int32, room bool) {
	for number := range s.kept {
		if !slices.Contains(numbers, number) {
			s.drop(number)
		}
	}
	for _, number := range numbers {
		if s.kept[number] == nil && (room || s.of(number).hasRows()) {
			s.kept[number] = &standby{since: time.Now()}
		}
	}
}

// drop returns the follower that it has told to stop, if there was one.
func (s *standbys) drop(number int32) *follower {
	kept := s.kept[number]
	delete(s.kept, number)
	if kept == nil || kept.follower == nil {
		return nil
	}
	kept.follower.stop()
	return kept.follower
}

// follow has a copy catch up. One that is put off only learns how far behind it is.
func (s *standbys) follow(ctx context.Context, number int32, end stableEnd, putOff func(int32) bool) {
	kept := s.kept[number]
	s.bounds[number] = stream.Bounds{Start: s.bounds[number].Start, End: end.offset}
	if kept.follower != nil && kept.follower.ended() {
		kept.follower = nil
	}
	if kept.follower == nil && !putOff(number) {
		kept.follower = s.start(ctx, number)
	}
	if kept.follower != nil {
		kept.follower.offer(end)
	}
}

// start returns nil if the rows are in use, as by a tenure that has yet to end.
func (s *standbys) start(ctx context.Context, number int32) *follower {
	lent, release, ok := s.of(number).borrow(ctx)
	if !ok {
		return nil
	}
	f := &follower{
		restorer: restorer{site: s.site, number: number, copy: s.of(number), long: s.building, short: s.catchingUp},
		ends:     make(chan stableEnd, 1), done: make(chan struct{}),
	}
	lent, f.stop = context.WithCancel(lent)
	s.spawn(func(context.Context) {
		defer close(f.done)
		defer release()
		f.run(lent, s.warmed)
	})
	return f
}

func (s *standbys) behind(number int32) (offsets int64, warm bool) {
	return s.of(number).behind(s.bounds[number])
}

// fromNothing reports whether a copy would have to be built by reading a long changelog.
func (s *standbys) fromNothing(number int32) bool {
	return !s.of(number).hasRows() && s.bounds[number].End-s.bounds[number].Start > warmOffsets
}

// worth is lower for a copy that should give way sooner.
func (s *standbys) worth(number int32) int64 {
	if s.kept[number] == nil {
		return math.MinInt64
	}
	offsets, _ := s.behind(number)
	return -offsets
}

func (s *standbys) describe(number int32, putOff bool) query.Standby {
	offsets, warm := s.behind(number)
	shown := query.Standby{Shard: number, Behind: offsets, State: query.StandbyBuilding}
	var failed *failure
	if f := s.kept[number].follower; f != nil {
		failed, shown.Detail = f.failure.Load(), f.waiting()
	}
	switch {
	case failed != nil && time.Since(failed.since) > s.Config().SessionTimeout:
		shown.State, shown.Detail = query.StandbyStalled, failed.err.Error()
	case warm:
		shown.State = query.StandbyWarm
	case putOff:
		shown.State, shown.Detail = query.StandbyWaiting, "a processor that has left may come back with this copy"
	}
	return shown
}
