package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// walk reads a queue of calls from some place, beside its window. What it takes goes stale there.
// It passes over replays and blocked reminders, which have their turn at the front.
type walk struct {
	shard   *Shard
	index   statestore.Queue
	entries []statestore.Entry
	// next is where the store is read from. Toward the front, that is what comes before it.
	next statestore.Cursor
	back bool
	read int
}

const maxWalkRead = 64

func (q *queue) Newest() uint64 { return q.newestAt }

func (q *queue) Walk(place float64) (dispatch.Walk, dispatch.Walk) {
	on := &walk{shard: q.shard, index: q.index, next: statestore.FirstBlocked}
	back := &walk{shard: q.shard, index: q.index, next: statestore.FirstBlocked, back: true}
	switch head := q.head(); {
	case place == 1 && q.newestAt != 0:
		// The store may not have it yet.
		on.entries, on.next, back.next, q.newestAt = []statestore.Entry{q.newest}, q.newest.Next(), q.newest.Cursor, 0
	case place < 1 && head != nil:
		at, err := q.shard.store.Somewhere(q.index, head.Cursor, place)
		q.shard.buffer.check(err)
		on.next, back.next = at, at
	}
	return on, back
}

func (w *walk) Take(now time.Time) (dispatch.Work, bool) {
	s := w.shard
	for s.phase == query.Serving && s.Err() == nil && s.shared.Room.CanPass() && w.refill() {
		entry := w.entries[0]
		w.entries = w.entries[1:]
		if entry.Front() || entry.Blocked() {
			if entry.Front() == w.back {
				break
			}
			continue
		}
		if work, ok := s.letOut(s.current(entry, statestore.Calls), false, now); ok {
			return work, true
		}
	}
	return dispatch.Work{}, false
}

func (w *walk) refill() bool {
	if len(w.entries) > 0 {
		return true
	}
	read := w.shard.store.Entries
	if w.back {
		read = w.shard.store.EntriesBefore
	}
	var err error
	w.read = min(max(4*w.read, firstRead), maxWalkRead)
	w.entries, err = read(nil, w.index, w.next, w.read)
	w.shard.buffer.check(err)
	if len(w.entries) == 0 {
		return false
	}
	if w.next = w.entries[len(w.entries)-1].Cursor; !w.back {
		w.next = w.next.Next()
	}
	return true
}
