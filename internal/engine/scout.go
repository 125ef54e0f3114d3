package engine

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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
	// maxRoutes bounds those that are counted. No lane among more is swift.
	maxRoutes = 256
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
//   - one whose lane has under half of an even share of the records, since lanes take turns.
//
// It needs no engine, and is safe for concurrent use. The zero value is ready.
type Scout struct {
	mu        sync.Mutex
	stretches map[Place]*stretch
	// These count since a time at which all that had been seen had been read.
	since   time.Time
	byRoute map[uint64]int
	total   int
}

// stretch has been seen up to next. urgentEnd is after its last record that must not wait.
type stretch struct{ next, urgentEnd int64 }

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
	if s.byRoute == nil {
		s.byRoute, s.since = map[uint64]int{}, now
	}
	at := Place{r.Topic, r.Partition}
	seen := s.stretches[at]
	if seen == nil {
		seen = new(stretch)
		s.stretches[at] = seen
	}
	seen.next = r.Offset + 1
	if !bar.Idle && (!bar.OnlySchedules || s.isRare(bar.Route) || bar.Deadline != 0 && bar.Deadline < contract.At(now).Add(nearDeadline)) {
		seen.urgentEnd = max(seen.urgentEnd, seen.next)
	}
}

// isRare counts a reminder, and reports whether the lanes' turns would reach it in half the time.
func (s *Scout) isRare(route uint64) bool {
	if len(s.byRoute) < maxRoutes || s.byRoute[route] > 0 {
		s.byRoute[route]++
	}
	s.total++
	return s.total > fewRecords+2*s.byRoute[route]*len(s.byRoute)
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
		}
	}
	if allRead {
		s.byRoute, s.total = nil, 0
	}
	return from
}

// LetsWait reports whether all that has been seen beyond the positions may wait.
func (s *Scout) LetsWait(positions map[Place]int64, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, seen := range s.stretches {
		if position, open := positions[at]; open && position < seen.urgentEnd {
			return false
		}
	}
	return s.byRoute == nil || now.Sub(s.since) < longestPacing
}
