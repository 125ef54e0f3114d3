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
}

// Seal closes what is staged, and returns it with its changelog records, or nil if
// nothing is. Those are good until any shard is next used. Staging goes on meanwhile.
func (s *Shard) Seal(now time.Time) (*Txn, []statestore.Change) {
	s.lines.pass(now)
	s.Refusals.stage(s)
	p := s.buffer.seal(s.position)
	if p == nil {
		return nil, nil
	}
	offset := s.position.Input.Offset
	return &Txn{InputOffset: offset, Rereading: s.rereads(s.number, offset), part: p}, s.shared.encoder.changes(p)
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
		s.flush()
	}
	s.storeIfDue(now)
}

func (s *Shard) storeIfDue(now time.Time) (wake time.Time) {
	if len(s.buffer.parts) == 0 || s.buffer.parts[0].stage != committed {
		return time.Time{}
	}
	p := s.buffer.parts[0]
	due := p.committedAt.Add(gatherTime)
	if s.calls.underWay > 0 && !s.passedOn && now.Before(due) && len(p.order) < gatherRows && p.bytes < gatherBytes {
		return due
	}
	s.flush()
	return time.Time{}
}

func (s *Shard) flush() {
	if s.Err() != nil {
		return
	}
	p := s.buffer.flush()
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
