package processor

import (
	"cmp"
	"context"
	"fmt"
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

// seat is this processor's side of the group's plan: it has the standbys keep the copies that
// it is told to, says how far behind each is, and asks for a new plan when one has become warm.
type seat struct {
	*site
	wake chan struct{}

	mu sync.Mutex
	// part is nil until the first assignment, and while a member of the first release is in the group.
	part *placement.Part
	// owns is how many shards that assignment had, or -1 before any.
	owns     int
	standbys standbys
	stage    placement.Stage
	full     bool
	// told is the last report, made at toldAt.
	told   placement.Report
	toldAt time.Time
	// settled says that the processor has, once, had all that a plan wanted of it.
	settled bool
}

func newSeat(c *copies, spawn func(func(context.Context))) *seat {
	s := &seat{site: c.site, wake: make(chan struct{}, 1), owns: -1}
	s.standbys = standbys{copies: c, spawn: spawn, warmed: s.rouse, kept: map[int32]*standby{}, bounds: c.changelog.Partitions}
	return s
}

func (s *seat) rouse() {
	stream.Signal(s.wake)
}

// assign takes a new plan. A shard that it gives this processor has its takeover already.
func (s *seat) assign(owns int, part *placement.Part) {
	defer s.rouse()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owns, s.part = owns, part
	// A plan that was made before the disk filled may still name a new copy.
	s.standbys.keep(s.plan().Follows, !s.full)
}

func (s *seat) plan() *placement.Part { return cmp.Or(s.part, new(placement.Part)) }

func (s *seat) run(ctx context.Context) {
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
func (s *seat) step(ctx context.Context) (busy bool) {
	cfg := s.Config()
	s.mu.Lock()
	following, unsure := len(s.standbys.kept) > 0, !s.settled && s.part == nil && s.owns == 0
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
	for number, kept := range s.standbys.kept {
		if end, shown := ends[number]; shown {
			s.standbys.follow(ctx, number, stableEnd{end, asOf}, s.putsOff)
		} else if err != nil && kept.follower != nil && ctx.Err() == nil {
			kept.follower.noteFailure(err)
		}
	}
	s.settled = s.settled || len(s.unsettled()) == 0 || len(members) > int(s.layout.Shards)
	if s.wantsPlan() {
		s.toldAt = time.Now()
		s.group.Load().Rebalance()
	}
	return len(s.standbys.kept) > 0 || !s.settled || s.roomChanged()
}

func (s *seat) putsOff(number int32) bool {
	return s.settled && s.standbys.fromNothing(number) && !slices.Contains(s.plan().Urgent, number) &&
		time.Since(s.standbys.kept[number].since) < buildAfterSessions*s.Config().SessionTimeout
}

// wantsPlan reports whether the leader would now decide otherwise.
func (s *seat) wantsPlan() bool {
	if s.part == nil {
		return false
	}
	var warmed []*standby
	allWarm := true
	for number, kept := range s.standbys.kept {
		awaited := slices.Contains(s.part.Awaits, number)
		if _, warm := s.standbys.behind(number); !warm {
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
func (s *seat) roomChanged() bool {
	return s.plan().Others > 0 && (s.full != s.told.Full || len(s.standbys.kept) < len(s.part.Follows))
}

// report is for each rebalance. If the broker is slow to answer, it goes by what was last seen.
func (s *seat) report(ctx context.Context) placement.Report {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cfg := s.Config()
	log, err := stream.LogBounds(ctx, s.admin, cfg.Topics.Changelog())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.standbys.bounds = log
	}
	r := placement.Report{Stage: s.stage, Standbys: cfg.Standbys, Full: s.full, Behind: map[int32]int64{}, Rows: s.standbys.withRows(), Awaits: s.plan().Awaits}
	for number := range s.standbys.bounds {
		if offsets, warm := s.standbys.behind(number); !warm {
			r.Behind[number] = offsets
		}
		if s.standbys.kept[number] != nil {
			r.Follows = append(r.Follows, number)
		}
	}
	s.told, s.toldAt = r, time.Now()
	return r
}

// unsettled says what a plan still wants of this processor.
func (s *seat) unsettled() (lines []string) {
	if s.owns < 0 || s.part == nil && s.owns == 0 {
		return []string{"waiting for its share of the shards"}
	}
	for _, number := range s.plan().Follows {
		switch offsets, warm := s.standbys.behind(number); {
		case s.standbys.kept[number] == nil:
		case !warm:
			lines = append(lines, fmt.Sprintf("the copy of shard %d has %d changelog offsets to go", number, offsets))
		case slices.Contains(s.part.Awaits, number):
			lines = append(lines, fmt.Sprintf("waiting for shard %d to be handed over", number))
		}
	}
	return lines
}

// unready says why a rollout should not go on yet. Once it may, later plans do not take that back.
func (s *seat) unready() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settled {
		return nil
	}
	return s.unsettled()
}

// describe lists the copies, and says whether the disk has no room for those that the fleet could use.
func (s *seat) describe() (list []query.Standby, short bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range s.plan().Follows {
		if s.standbys.kept[number] != nil && !s.standbys.of(number).owned() {
			list = append(list, s.standbys.describe(number, s.putsOff(number)))
		}
	}
	return list, s.full && s.plan().Others > 0
}

// setStage tells the group that the processor is stopping.
func (s *seat) setStage(stage placement.Stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = stage
}

// successors reports whether the last plan had other processors that stay.
func (s *seat) successors() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.plan().Others > 0
}

func (s *seat) setFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full != full {
		s.full = full
		s.rouse()
	}
}

func (s *seat) worth(number int32) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.standbys.worth(number)
}

// giveUp stops keeping a copy, and returns once its rows are free.
func (s *seat) giveUp(number int32) {
	s.mu.Lock()
	stopping := s.standbys.drop(number)
	s.mu.Unlock()
	if s.rouse(); stopping != nil {
		<-stopping.done
	}
}
