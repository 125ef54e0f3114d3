package ledger

import (
	"slices"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// A window reads few entries at first, since most queues are short or slow, and
// more while its queue drains.
const (
	firstRead = 4
	maxWindow = 256
)

// window is the front of one of the store's queues, in memory. It has every entry
// below bound that has not been taken, so finding the next one never rescans the
// store, and its size does not depend on the queue's.
//
// An entry may be stale. Whoever takes one checks it against the record.
type window struct {
	shard   *Shard
	index   statestore.Queue
	entries []statestore.Entry
	bound   statestore.Cursor
	// complete means that there is no bound: the store has nothing more.
	complete bool
	read     int
}

// reset starts again from the store.
func (w *window) reset() { *w = window{shard: w.shard, index: w.index} }

func (w *window) beyond(entry statestore.Entry) bool {
	return !w.complete && entry.Compare(w.bound) >= 0
}

func (w *window) add(entry statestore.Entry) {
	if w.beyond(entry) {
		return
	}
	at, present := slices.BinarySearchFunc(w.entries, entry.Cursor, statestore.Entry.Compare)
	if present {
		w.entries[at] = entry
		return
	}
	w.entries = slices.Insert(w.entries, at, entry)
	if len(w.entries) > maxWindow {
		w.bound, w.complete = w.entries[maxWindow].Cursor, false
		w.entries = w.entries[:maxWindow]
	}
}

// head returns the first entry, or nil.
func (w *window) head() *statestore.Entry {
	if len(w.entries) == 0 && !w.complete {
		w.read = min(max(4*w.read, firstRead), maxWindow)
		var err error
		w.entries, err = w.shard.store.Entries(make([]statestore.Entry, 0, w.read), w.index, w.bound, w.read)
		w.shard.buffer.check(err)
		w.complete = len(w.entries) < w.read
		if !w.complete {
			w.bound = w.entries[w.read-1].Next()
		}
	}
	if len(w.entries) == 0 {
		return nil
	}
	return &w.entries[0]
}

// pop removes the head and returns its record, or nil if the entry was stale.
func (w *window) pop() *delivery.Record {
	entry := w.entries[0]
	w.entries = w.entries[1:]
	return w.shard.current(entry, w.index.Kind)
}

// current returns an entry's record, or nil if the entry is stale.
func (s *Shard) current(entry statestore.Entry, of statestore.QueueKind) *delivery.Record {
	r := s.recordAt(entry.ID, entry.Seq)
	if r == nil {
		return nil
	}
	if kind, current := statestore.EntryOf(r); kind != of || current.Cursor != entry.Cursor {
		return nil
	}
	return r
}
