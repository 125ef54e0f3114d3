package engine

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/intake"
)

const (
	// longestPacing bounds how long a backlog may wait in the input. It is less than query.LateAfter.
	longestPacing = 45 * time.Second
	// A deadline is near within nearDeadline.
	nearDeadline = time.Hour
	// Any reminder may wait for fewRecords.
	fewRecords = 1024
	// maxLanes bounds those that are counted. None among more is swift.
	maxLanes = 256
)

// Place is a partition of the input or of the inbox.
type Place struct {
	Topic string
	Shard int32
}

// Scout finds the unread records that must not wait for Pacing, since in the ledger they would
// go ahead of others:
//
//   - a cancel, a reschedule, an import, and whatever is in an inbox but a ticket;
//   - a reminder with a near deadline;
//   - one whose lane has under half of an even share of the records, since lanes take turns. That
//     does not count while the lane is held with work of its own.
//
// It needs no engine, and is safe for concurrent use. The zero value is ready.
type Scout struct {
	mu        sync.Mutex
	stretches map[Place]*stretch
	// These count since a time at which all that had been seen had been read.
	since  time.Time
	byLane map[admission.Lane]int
	total  int
}

// stretch has been seen up to next. urgentEnd is after its last record that must not wait, and
// rareEnds after the last of each lane that has few.
type stretch struct {
	next, urgentEnd int64
	rareEnds        map[admission.Lane]int64
}

// Read takes the next records of a partition, with those of open transactions and the markers.
func (s *Scout) Read(ctx context.Context, cfg *config.Config, shards int32, records []*kgo.Record, now time.Time) {
	for _, r := range records {
		bar := intake.Bar{Idle: true}
		if !r.Attrs.IsControl() {
			bar, _ = intake.Bars(ctx, cfg, shards, r, true, now) // one that lacks its schema is urgent
		}
		s.note(r, bar, now)
	}
}

func (s *Scout) note(r *kgo.Record, bar intake.Bar, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stretches == nil {
		s.stretches = map[Place]*stretch{}
	}
	if s.byLane == nil {
		s.byLane, s.since = map[admission.Lane]int{}, now
	}
	at := Place{r.Topic, r.Partition}
	seen := s.stretches[at]
	if seen == nil {
		seen = &stretch{rareEnds: map[admission.Lane]int64{}}
		s.stretches[at] = seen
	}
	seen.next = r.Offset + 1
	switch {
	case bar.Idle:
	case !bar.OnlySchedules || bar.Deadline != 0 && bar.Deadline < contract.At(now).Add(nearDeadline) || len(s.byLane) >= maxLanes:
		seen.urgentEnd = max(seen.urgentEnd, seen.next)
	default:
		s.count(seen, admission.Lane{Destination: bar.Destination, Region: bar.Region})
		for _, other := range bar.Others {
			s.count(seen, admission.Lane{Destination: other, Region: bar.Region})
		}
	}
}

// count takes a reminder for rare if the lanes' turns would reach it in half the time.
func (s *Scout) count(seen *stretch, lane admission.Lane) {
	s.byLane[lane]++
	if s.total++; s.total > fewRecords+2*s.byLane[lane]*len(s.byLane) {
		seen.rareEnds[lane] = max(seen.rareEnds[lane], seen.next)
	}
}

// Begin takes how far each open partition has been read, and returns where to look on from.
func (s *Scout) Begin(positions map[Place]int64) (from map[Place]int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, allRead := map[Place]int64{}, true
	for at, position := range positions {
		from[at] = position
		if seen := s.stretches[at]; seen != nil && seen.next > position {
			from[at], allRead = seen.next, false
		} else {
			delete(s.stretches, at)
		}
	}
	if allRead {
		s.byLane, s.total = nil, 0
	}
	return from
}

// LetsWait reports whether all that has been seen beyond the positions may wait. held says that a
// lane could not call a further reminder anyway.
func (s *Scout) LetsWait(positions map[Place]int64, held func(admission.Lane) bool, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, seen := range s.stretches {
		position, open := positions[at]
		if !open {
			continue
		}
		if position < seen.urgentEnd {
			return false
		}
		for lane, end := range seen.rareEnds {
			if position < end && !held(lane) {
				return false
			}
		}
	}
	return s.byLane == nil || now.Sub(s.since) < longestPacing
}
