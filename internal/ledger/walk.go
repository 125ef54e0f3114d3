package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// walk reads a queue of calls from some place, beside the queue's own window. What it takes goes
// stale there. It leaves out replays and blocked reminders, which have their turn at the front.
type walk struct {
	window
	origin statestore.Cursor
}

// walkFrom starts one in the same queue as the window.
func (w *window) walkFrom(origin statestore.Cursor) *walk {
	if origin.Front() {
		origin = statestore.FirstBehindFront
	}
	return &walk{window{shard: w.shard, index: w.index, bound: origin}, origin}
}

func (q *queue) Newest() uint64 { return q.newestAt }

func (q *queue) Arrivals() int { return q.arrivals }

func (q *queue) Walk(place float64) dispatch.Walk {
	s := q.shard
	switch head := q.head(); {
	case place == 1 && q.newestAt != 0:
		w := q.walkFrom(q.newest.Cursor)
		// The store may not have it yet.
		w.entries, w.bound = []statestore.Entry{q.newest}, q.newest.Next()
		q.newestAt, q.arrivals = 0, 0
		return w
	case place < 1 && head != nil:
		at, err := s.store.Somewhere(q.index, head.Cursor, place)
		s.buffer.check(err)
		return q.walkFrom(at)
	}
	return q.walkFrom(statestore.FirstBlocked)
}

func (w *walk) From(back int) dispatch.Walk {
	origin, s := w.origin, w.shard
	if s.phase != query.Serving {
		return w
	}
	if back > 0 {
		at, err := s.store.Before(w.index, origin, back)
		if s.buffer.check(err); at == origin {
			return nil
		}
		origin = at
	}
	return w.walkFrom(origin)
}

func (w *walk) Take(now time.Time) (dispatch.Work, bool) {
	s := w.shard
	for s.phase == query.Serving && s.Err() == nil && s.shared.Room.CanPass() {
		if head := w.head(); head == nil || head.Blocked() {
			break
		}
		if work, ok := w.letOut(now); ok {
			return work, true
		}
	}
	return dispatch.Work{}, false
}
