package ledger

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/statestore"
)

// Txn is a shard's share of one transaction.
type Txn struct {
	// InputOffset is the position that commits with it.
	InputOffset int64
	// Rereading says that this is behind where a ledger that was lost had read to.
	Rereading bool
	part      *part
	buffer    *buffer
}

// Changes returns its changelog records. Call it once, before the commit, on any goroutine.
func (t *Txn) Changes() []statestore.Change {
	t.part.encode()
	return t.part.changes()
}

// Rewound reports whether its last record was given an offset that the store is already beyond.
func (t *Txn) Rewound(lastOffset int64) bool { return lastOffset < t.buffer.checkpoint.Offset }

// Seal closes what is staged and returns it, or nil if nothing is. Staging goes on meanwhile.
func (s *Shard) Seal(now time.Time) *Txn {
	s.lines.pass(now)
	s.Refusals.stage(s)
	p := s.buffer.seal(s.position)
	if p == nil {
		return nil
	}
	offset := s.position.Input.Offset
	return &Txn{InputOffset: offset, Rereading: s.rereads(s.number, offset), part: p, buffer: &s.buffer}
}

// Committed returns the calls that the commit allows. Nothing else hands a call out.
func (s *Shard) Committed(t *Txn) (calls []*dispatch.Job) {
	for _, result := range t.part.results {
		s.shared.Journal.Release(&result.Entry)
	}
	calls = t.part.leases
	t.part.leases, t.part.results = nil, nil
	return calls
}

// While calls are under way, committed changes gather for a moment before they go
// to the store. A lease and its result then become one write, and most leases
// never reach an index. The store is that much behind for those who read it.
const (
	gatherTime  = 250 * time.Millisecond
	gatherRows  = 4096
	gatherBytes = 3 << 19
	// writePoll is how soon it is noticed that a write on another goroutine has ended.
	writePoll = 5 * time.Millisecond
)

// Apply passes a committed transaction on toward the store. lastOffset is that of
// its last changelog record.
func (s *Shard) Apply(t *Txn, lastOffset int64, now time.Time) {
	// Notes are read back from the store, and so are the lines of ordered keys.
	urgent := len(s.lines.ordered) > 0 || slices.ContainsFunc(t.part.notes, func(c statestore.Change) bool {
		return c.Key[0] != statestore.KindPosition && c.Key[0] != statestore.KindRefusals
	})
	s.buffer.commit(t.part, lastOffset, now)
	if urgent {
		s.endWrite()
		s.beginWrite(now)
		s.endWrite()
	}
	s.storeIfDue(now)
}

func (s *Shard) storeIfDue(now time.Time) (wake time.Time) {
	next := s.buffer.at(committed)
	full := next != nil && (len(next.order) >= gatherRows || next.bytes >= gatherBytes)
	if p := s.buffer.at(storing); p != nil && !full && !p.written.Load() && now.Sub(p.storingAt) < gatherTime {
		return now.Add(writePoll)
	}
	if s.endWrite(); next == nil {
		return wake
	}
	if due := next.committedAt.Add(gatherTime); s.calls.underWay > 0 && !s.passedOn && now.Before(due) && !full {
		return due
	}
	behind := s.shared.WriteBehind
	if s.beginWrite(now) && behind != nil && behind(len(next.order), func() { _ = next.write() }) { // endWrite takes the error
		return now.Add(writePoll)
	}
	s.endWrite()
	return wake
}

func (s *Shard) beginWrite(now time.Time) (begun bool) {
	if begun = s.Err() == nil; begun {
		s.buffer.beginWrite(s.buffer.at(committed), now)
	}
	return begun
}

// endWrite does nothing unless a part is storing.
func (s *Shard) endWrite() {
	p := s.buffer.at(storing)
	if p == nil {
		return
	}
	s.buffer.endWrite(p)
	for _, r := range p.order {
		// A window may have had no room for the entry when it was staged, and then
		// been refilled from a store that did not have it yet.
		if s.buffer.row(r.id) == nil {
			s.enqueue(r.new)
		}
	}
	for _, c := range p.cancels {
		c.stored = true
	}
}
