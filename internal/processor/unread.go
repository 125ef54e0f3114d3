package processor

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

const unreadEvery = 5 * time.Second

// place is a partition of the input or of the inbox.
type place struct {
	topic string
	shard int32
}

// unreadWatch holds each shard's positions against the ends that the broker reports. It does not
// ask the reader, so it sees a reader that has stopped for any reason.
type unreadWatch struct {
	*site
	trails map[place]*trail
	// answeredAt is when the broker last told it the ends.
	answeredAt time.Time
	found      atomic.Pointer[unreadReport]
}

type unreadReport struct {
	byShard map[int32]*query.Unread
	// blind says why it has not been able to look.
	blind string
}

// trail is the ends that a partition has had, and that its shard has not reached.
type trail struct {
	position int64
	movedAt  time.Time
	ends     []sighting
}

type sighting struct {
	at  time.Time
	end int64
}

// maxSightings is an hour's.
const maxSightings = 720

// follow returns how long the first unread record has waited, and how long nothing has been read meanwhile.
func (t *trail) follow(position int64, log stream.Bounds, now time.Time) (waited, stalled time.Duration) {
	if position = max(position, log.Start); position != t.position {
		t.position, t.movedAt = position, now
	}
	if len(t.ends) < maxSightings {
		t.ends = append(t.ends, sighting{now, log.End})
	}
	t.ends = slices.DeleteFunc(t.ends, func(s sighting) bool { return s.end <= position })
	if len(t.ends) == 0 {
		return 0, 0
	}
	waited = now.Sub(t.ends[0].at)
	return waited, min(waited, now.Sub(t.movedAt))
}

func (w *unreadWatch) run(ctx context.Context, l *loop) {
	for w.answeredAt = time.Now(); stream.Sleep(ctx, unreadEvery); {
		asking, cancel := context.WithTimeout(ctx, unreadEvery)
		report, err := w.look(asking, l.positions(asking))
		cancel()
		switch {
		case err == nil:
			w.answeredAt = time.Now()
			w.found.Store(&report)
		case time.Since(w.answeredAt) > query.StallAfter:
			w.found.Store(&unreadReport{blind: err.Error()})
		}
	}
}

func (w *unreadWatch) look(ctx context.Context, positions map[place]int64) (unreadReport, error) {
	report, trails := unreadReport{byShard: map[int32]*query.Unread{}}, map[place]*trail{}
	logs, err := logsOf(ctx, w.admin, positions)
	if err != nil {
		return report, err
	}
	for at, position := range positions {
		t, log := w.trails[at], logs[at.topic][at.shard]
		if t == nil {
			t = new(trail)
		}
		trails[at] = t
		waited, stalled := t.follow(position, log, time.Now())
		if stalled < query.StallAfter {
			stalled = 0
		}
		if other := report.byShard[at.shard]; stalled == 0 && (waited < query.LateAfter || other != nil) {
			continue
		}
		if waits, behindTransaction := w.probe(ctx, at, t.position, log.End); waits {
			report.byShard[at.shard] = &query.Unread{Topic: at.topic, Offset: t.position, Waited: waited.Seconds(), Stall: stalled.Seconds(), Transaction: behindTransaction}
		}
	}
	w.trails = trails
	return report, nil
}

// logsOf returns the bounds of the partitions of those topics.
func logsOf(ctx context.Context, admin *kgo.Client, positions map[place]int64) (logs map[string]map[int32]stream.Bounds, err error) {
	logs = map[string]map[int32]stream.Bounds{}
	for at := range positions {
		if logs[at.topic] == nil && err == nil {
			logs[at.topic], err = stream.LogBounds(ctx, admin, at.topic)
		}
	}
	return logs, err
}

// probe reports whether anything committed waits. Nothing does in a transaction that is
// still open, or in a gap that compaction has left.
func (w *unreadWatch) probe(ctx context.Context, at place, from, to int64) (waits, behindTransaction bool) {
	stable, _ := stream.StableEnds(ctx, w.admin, at.topic) // without it, the scan decides alone
	end, known := stable[at.shard]
	behindTransaction = known && end <= from
	unread := stream.Range{Topic: at.topic, Partition: at.shard, From: from, To: to, Uncommitted: true, Markers: true}
	err := stream.Scan(ctx, w.admin, unread, func(records []*kgo.Record, _ int64) error {
		if slices.ContainsFunc(records, func(r *kgo.Record) bool {
			return !behindTransaction || !r.Attrs.IsTransactional() || r.Attrs.IsControl()
		}) {
			return io.EOF
		}
		return nil
	})
	return errors.Is(err, io.EOF) || err != nil && !behindTransaction, behindTransaction
}

func (w *unreadWatch) report() unreadReport {
	if report := w.found.Load(); report != nil {
		return *report
	}
	return unreadReport{}
}

// positions returns how far each serving shard has read, unless the loop does not answer.
func (l *loop) positions(ctx context.Context) map[place]int64 {
	positions, _ := ask(ctx, l, func(time.Time) map[place]int64 {
		names, positions := l.Config().Topics, map[place]int64{}
		for _, number := range l.machine.Shards() {
			s := l.engine.Shard(number)
			if s == nil || s.Phase() != query.Serving {
				continue
			}
			positions[place{names.Input, number}] = s.Position().Input.Offset
			if number < l.layout.Shards {
				positions[place{names.Inbox(), number}] = s.Position().Inbox.Offset
			}
		}
		return positions
	})
	return positions
}
