package ledger

import (
	"fmt"
	"iter"
	"slices"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// The invariants of a shard, by name.
const (
	// PartsInOrder: a buffer has at most one part that is storing, one committed, one sealed and one open, in that order.
	PartsInOrder = "parts in order"
	// AlwaysOffered: whoever takes a reminder from a window and does not change it relies on
	// another place to offer it again.
	AlwaysOffered = "always offered"
)

// Check returns the first invariant that does not hold, by name and then in detail.
// stored is the shard's reminders as the changelog has them.
func (s *Shard) Check(stored iter.Seq[*delivery.Record]) error {
	for i, p := range s.buffer.parts {
		if i > 0 && p.stage <= s.buffer.parts[i-1].stage {
			return fmt.Errorf("%s: part %d of shard %d is no newer than the one before", PartsInOrder, i, s.number)
		}
	}
	for r := range stored {
		if s.phase == query.Serving && !s.willOffer(r) {
			return fmt.Errorf("%s: nothing will come back to %s, which is %s", AlwaysOffered, r.ID, r.State)
		}
	}
	return nil
}

func (s *Shard) willOffer(r *delivery.Record) bool {
	kind, entry := statestore.EntryOf(r)
	if kind == statestore.NoQueue || s.buffer.row(r.ID) != nil || s.jobs[r.ID] != nil {
		return true // endWrite and Calls.End offer these
	}
	if run := s.calls.runs[line{r.Key, r.Destination}]; run != nil && slices.Contains(run.behind, r.ID) {
		return true
	}
	if subjects := subjectsOf(r); slices.ContainsFunc(subjects[:], func(of Subject) bool { return slices.Contains(s.Ahead.held[of], r.ID) }) {
		return true
	}
	w := &s.timers.due
	if kind != statestore.Timers {
		q := s.queues[s.indexOf(kind, r)]
		if q == nil {
			return false
		}
		w = &q.window
	}
	_, present := slices.BinarySearchFunc(w.entries, entry.Cursor, statestore.Entry.Compare)
	return present || w.beyond(entry)
}

// Uncommitted counts the jobs that wait for their leases to commit.
func (s *Shard) Uncommitted() (n int) {
	for _, p := range s.buffer.parts {
		n += len(p.leases)
	}
	return n
}
