package processor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/placement"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

const (
	// followEvery is how often standbys catch up. A lease and its result mostly fall into one round.
	followEvery = 500 * time.Millisecond
	// buildAfterSessions is how many session timeouts a settled processor waits before it builds a
	// large copy from nothing. The one that it would replace is usually just restarting.
	buildAfterSessions = 6
	// rebalanceEvery spaces the rebalances that copies ask for as they become warm one by one.
	rebalanceEvery = 3 * time.Second
)

// standbys is this processor's side of the group's plan: it keeps the copies that it is told
// to, says how far behind each is, and asks for a new plan when one has become warm.
type standbys struct {
	*copies
	spawn func(func(context.Context))
	wake  chan struct{}

	mu sync.Mutex
	// part is nil until the first assignment, and while a member of the first release is in the group.
	part *placement.Part
	// owns is how many shards that assignment had, or -1 before any.
	owns int
	kept map[int32]*standby
	// bounds are the changelog's, as last seen.
	bounds map[int32]stream.Bounds
	stage  placement.Stage
	full   bool
	// told is the last report, made at toldAt.
	told   placement.Report
	toldAt time.Time
	// settled says that the processor has, once, had all that a plan wanted of it.
	settled bool
}

// standby is a copy that the plan wants. Its follower is nil unless that is at work.
type standby struct {
	since    time.Time
	follower *follower
	// announced says that a rebalance has been asked for because it is warm.
	announced bool
}

func newStandbys(c *copies, spawn func(func(context.Context))) *standbys {
	return &standbys{copies: c, spawn: spawn, wake: make(chan struct{}, 1), owns: -1, kept: map[int32]*standby{}, bounds: c.changelog.Partitions}
}

func (s *standbys) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// assign takes a new plan. A shard that it gives this processor has its takeover already.
func (s *standbys) assign(owns int, part *placement.Part) {
	defer s.rouse()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owns, s.part = owns, part
	follows := s.plan().Follows
	for number := range s.kept {
		if !slices.Contains(follows, number) {
			s.drop(number)
		}
	}
	for _, number := range follows {
		// A plan that was made before the disk filled may still name a new copy.
		if s.kept[number] == nil && (!s.full || s.of(number).hasRows()) {
			s.kept[number] = &standby{since: time.Now()}
		}
	}
}

func (s *standbys) plan() *placement.Part { return cmp.Or(s.part, new(placement.Part)) }

func (s *standbys) drop(number int32) {
	if f := s.kept[number].follower; f != nil {
		f.stop()
	}
	delete(s.kept, number)
}

func (s *standbys) run(ctx context.Context) {
	for {
		var again <-chan time.Time
		if s.step(ctx) {
			again = time.After(followEvery)
		}
		select {
		case <-again:
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}

// step returns false if there is nothing to do until it is roused.
func (s *standbys) step(ctx context.Context) (busy bool) {
	cfg := s.Config()
	s.mu.Lock()
	following, unsure := len(s.kept) > 0, !s.settled && s.part == nil && s.owns == 0
	s.mu.Unlock()

	asking, cancel := context.WithTimeout(ctx, cfg.SessionTimeout)
	defer cancel()
	var (
		ends    map[int32]int64
		members []stream.Member
		err     error
	)
	asOf := time.Now()
	if following {
		ends, err = stream.StableEnds(asking, s.admin, cfg.Topics.Changelog())
	}
	if unsure {
		members, _ = stream.Members(asking, s.admin, cfg.Group) // none leaves it unsure
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for number, kept := range s.kept {
		if end, shown := ends[number]; shown {
			s.follow(ctx, number, kept, stableEnd{end, asOf})
		} else if err != nil && kept.follower != nil && ctx.Err() == nil {
			kept.follower.noteFailure(err)
		}
	}
	s.settled = s.settled || len(s.unsettled()) == 0 || len(members) > int(s.layout.Shards)
	if s.wantsPlan() {
		s.toldAt = time.Now()
		s.group.Load().Rebalance()
	}
	return len(s.kept) > 0 || !s.settled || s.roomChanged()
}

func (s *standbys) follow(ctx context.Context, number int32, kept *standby, end stableEnd) {
	s.bounds[number] = stream.Bounds{Start: s.bounds[number].Start, End: end.offset}
	if kept.follower != nil && kept.follower.ended() {
		kept.follower = nil
	}
	if kept.follower == nil && !s.putsOff(number, kept) {
		kept.follower = s.start(ctx, number)
	}
	if kept.follower != nil {
		kept.follower.offer(end)
	}
}

func (s *standbys) putsOff(number int32, kept *standby) bool {
	return s.settled && !s.of(number).hasRows() && s.bounds[number].End-s.bounds[number].Start > warmOffsets &&
		!slices.Contains(s.plan().Urgent, number) && time.Since(kept.since) < buildAfterSessions*s.Config().SessionTimeout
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
		f.run(lent, s.rouse)
	})
	return f
}

func (s *standbys) warm(number int32) bool {
	_, warm := s.of(number).behind(s.bounds[number])
	return warm
}

// wantsPlan reports whether the leader would now decide otherwise.
func (s *standbys) wantsPlan() bool {
	if s.part == nil {
		return false
	}
	var warmed []*standby
	allWarm := true
	for number, kept := range s.kept {
		awaited := slices.Contains(s.part.Awaits, number)
		if !s.warm(number) {
			allWarm = allWarm && kept.follower == nil
		} else if s.told.Behind[number] > 0 && (awaited || !kept.announced) {
			warmed = append(warmed, kept)
		}
	}
	pause := rebalanceEvery
	if allWarm && len(warmed) > 0 {
		pause = followEvery
	}
	if time.Since(s.toldAt) < pause || len(warmed) == 0 && !s.roomChanged() {
		return false
	}
	for _, kept := range warmed {
		kept.announced = true
	}
	return true
}

// roomChanged reports whether the plan rests on a disk that had more room, or less.
func (s *standbys) roomChanged() bool {
	return s.plan().Others > 0 && (s.full != s.told.Full || len(s.kept) < len(s.part.Follows))
}

// report is for each rebalance. If the broker is slow to answer, it goes by what was last seen.
func (s *standbys) report(ctx context.Context) placement.Report {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cfg := s.Config()
	log, err := stream.LogBounds(ctx, s.admin, cfg.Topics.Changelog())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.bounds = log
	}
	r := placement.Report{Stage: s.stage, Standbys: cfg.Standbys, Full: s.full, Behind: map[int32]int64{}, Rows: s.withRows(), Awaits: s.plan().Awaits}
	for number, bounds := range s.bounds {
		if offsets, warm := s.of(number).behind(bounds); !warm {
			r.Behind[number] = offsets
		}
		if s.kept[number] != nil {
			r.Follows = append(r.Follows, number)
		}
	}
	s.told, s.toldAt = r, time.Now()
	return r
}

// unsettled says what a plan still wants of this processor.
func (s *standbys) unsettled() (lines []string) {
	if s.owns < 0 || s.part == nil && s.owns == 0 {
		return []string{"waiting for its share of the shards"}
	}
	for _, number := range s.plan().Follows {
		switch offsets, warm := s.of(number).behind(s.bounds[number]); {
		case s.kept[number] == nil:
		case !warm:
			lines = append(lines, fmt.Sprintf("the copy of shard %d has %d changelog offsets to go", number, offsets))
		case slices.Contains(s.part.Awaits, number):
			lines = append(lines, fmt.Sprintf("waiting for shard %d to be handed over", number))
		}
	}
	return lines
}

// unready says why a rollout should not go on yet. Once it may, later plans do not take that back.
func (s *standbys) unready() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settled {
		return nil
	}
	return s.unsettled()
}

// describe lists the copies, and says whether the disk has no room for those that the fleet could use.
func (s *standbys) describe() (list []query.Standby, short bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range s.plan().Follows {
		kept := s.kept[number]
		if kept == nil || s.of(number).owned() {
			continue
		}
		offsets, warm := s.of(number).behind(s.bounds[number])
		shown := query.Standby{Shard: number, Behind: offsets, State: query.StandbyBuilding}
		var failed *failure
		if kept.follower != nil {
			failed, shown.Detail = kept.follower.failure.Load(), kept.follower.waiting()
		}
		switch {
		case failed != nil && time.Since(failed.since) > s.Config().SessionTimeout:
			shown.State, shown.Detail = query.StandbyStalled, failed.err.Error()
		case warm:
			shown.State = query.StandbyWarm
		case s.putsOff(number, kept):
			shown.State, shown.Detail = query.StandbyWaiting, "a processor that has left may come back with this copy"
		}
		list = append(list, shown)
	}
	return list, s.full && s.plan().Others > 0
}

// setStage tells the group that the processor is stopping.
func (s *standbys) setStage(stage placement.Stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = stage
}

// successors reports whether the last plan had other processors that stay.
func (s *standbys) successors() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.plan().Others > 0
}

func (s *standbys) setFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full != full {
		s.full = full
		s.rouse()
	}
}

// worth is lower for a copy that should give way sooner.
func (s *standbys) worth(number int32) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept[number] == nil {
		return math.MinInt64
	}
	offsets, _ := s.of(number).behind(s.bounds[number])
	return -offsets
}

// giveUp stops keeping a copy, and returns once its rows are free.
func (s *standbys) giveUp(number int32) {
	s.mu.Lock()
	kept := s.kept[number]
	if kept != nil {
		s.drop(number)
	}
	s.mu.Unlock()
	if s.rouse(); kept != nil && kept.follower != nil {
		<-kept.follower.done
	}
}
