package engine

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/intake"
)

const (
	// longestPacing bounds how long a backlog may wait in the input. It is less than query.LateAfter.
	longestPacing = 45 * time.Second
	// MostUnread offsets of a partition may wait. What must not wait comes after all of them, and they
	// take about a second to read.
	MostUnread = 1 << 16
	// A deadline is near within nearDeadline.
	nearDeadline = time.Hour
	// Any reminder may wait for fewRecords.
	fewRecords = 1024
	// maxLanes bounds those that are counted. None among more is swift.
	maxLanes = 256
)

// Scout is shown the unread input by a Lookout. It finds the records that must not wait for Pacing,
// since in the ledger they would go ahead of others:
//
//   - a cancel, a reschedule or an import;
//   - a reminder with a near deadline;
//   - one whose lane has under half of an even share of the records, since lanes take turns. That
//     does not count while the lane is held with work of its own.
//
// It needs no engine, and is safe for concurrent use. The zero value is ready.
type Scout struct {
	mu        sync.Mutex
	stretches map[int32]*stretch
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

func (s *Scout) note(r *kgo.Record, bar intake.Bar, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stretches == nil {
		s.stretches = map[int32]*stretch{}
	}
	if s.byLane == nil {
		s.byLane, s.since = map[admission.Lane]int{}, now
	}
	seen := s.stretches[r.Partition]
	if seen == nil {
		seen = &stretch{rareEnds: map[admission.Lane]int64{}}
		s.stretches[r.Partition] = seen
	}
	seen.next = r.Offset + 1
	switch {
	case bar.Idle:
	case !bar.OnlySchedules || isNear(bar.Deadline, now) || len(s.byLane) >= maxLanes:
		seen.urgentEnd = max(seen.urgentEnd, seen.next)
	default:
		s.count(seen, admission.Lane{Destination: bar.Destination, Region: bar.Region})
		for _, other := range bar.Others {
			s.count(seen, admission.Lane{Destination: other, Region: bar.Region})
		}
	}
}

func isNear(deadline contract.Instant, now time.Time) bool {
	return deadline != 0 && deadline < contract.At(now).Add(nearDeadline)
}

// count takes a reminder for rare if the lanes' turns would reach it in half the time.
func (s *Scout) count(seen *stretch, lane admission.Lane) {
	s.byLane[lane]++
	if s.total++; s.total > fewRecords+2*s.byLane[lane]*len(s.byLane) {
		seen.rareEnds[lane] = max(seen.rareEnds[lane], seen.next)
	}
}

// Begin takes how far each open partition has been read, and returns where to look on from.
// allRead says that all that it had seen has been.
func (s *Scout) Begin(positions map[int32]int64) (from map[int32]int64, allRead bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, allRead = map[int32]int64{}, true
	for partition, position := range positions {
		from[partition] = position
		if seen := s.stretches[partition]; seen != nil && seen.next > position {
			from[partition], allRead = seen.next, false
		} else {
			delete(s.stretches, partition)
		}
	}
	if allRead {
		s.byLane, s.total = nil, 0
	}
	return from, allRead
}

// Verdict is about all that a Scout has seen beyond the positions.
type Verdict struct {
	MayWait bool
	// Urgent has the offset after the last record that must not wait, for the partitions that have one.
	Urgent map[int32]int64
}

// Judge is told by held whether a lane could not call a further reminder anyway.
func (s *Scout) Judge(positions map[int32]int64, held func(admission.Lane) bool, now time.Time) Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := Verdict{MayWait: s.byLane == nil || now.Sub(s.since) < longestPacing, Urgent: map[int32]int64{}}
	for partition, position := range positions {
		seen := s.stretches[partition]
		if seen == nil {
			continue
		}
		end := seen.urgentEnd
		for lane, rareEnd := range seen.rareEnds {
			if rareEnd > max(end, position) && !held(lane) {
				end = rareEnd
			}
		}
		if end > position {
			v.Urgent[partition] = end
		}
		v.MayWait = v.MayWait && end <= position && seen.next-position <= MostUnread
	}
	return v
}
