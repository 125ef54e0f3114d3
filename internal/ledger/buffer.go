package ledger

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// buffer holds a shard's changes until the store has them, and reads through them.
//
// It has at most one part at each stage, in this order: one that the store is being given, one
// that is committed, one that is sealed and being committed, and one that is open to changes.
type buffer struct {
	store  *statestore.Shard
	reader *statestore.Reader
	room   *Room
	parts  []*part
	// checkpoint is the last that the store has been given.
	checkpoint statestore.Checkpoint
	// lastRows is the size of the last part sealed, and a guess at the next one's.
	lastRows int
	// sealedPosition is the one in the last part sealed, if there has been one.
	sealedPosition *Position
	err            error
}

type stage uint8

const (
	storing stage = iota
	committed
	sealed
	open
)

// part is one shard's share of one transaction, or of several once they have committed.
type part struct {
	stage stage
	bytes int

	rows  map[string]*row
	order []*row
	notes []statestore.Change
	// leases may start once the part commits.
	leases  []*dispatch.Job
	results []*journal.Result
	cancels []*keyCancel

	// lastOffset is that of its last changelog record.
	lastOffset  int64
	committedAt time.Time

	// write gives it to the store, from storingAt on. Any goroutine may call it: the first does
	// the work and sets written, and the others wait.
	write     func() error
	storingAt time.Time
	written   atomic.Bool
}

// row is one reminder's change within a part. Records are never modified once
// staged, so versions can share them.
type row struct {
	id       string
	old, new *delivery.Record
	body     *delivery.Body
	// These are encoded by whoever commits the part.
	key, value, bodyValue []byte
}

func (b *buffer) check(err error) {
	if b.err == nil {
		b.err = err
	}
}

// at returns the part that is at a stage, or nil. If there are two, it is the newer.
func (b *buffer) at(s stage) *part {
	for _, p := range slices.Backward(b.parts) {
		if p.stage == s {
			return p
		}
	}
	return nil
}

// open returns the part that is taking changes.
func (b *buffer) open() *part {
	p := b.at(open)
	if p == nil {
		p = &part{stage: open, rows: make(map[string]*row, b.lastRows), order: make([]*row, 0, b.lastRows)}
		b.parts = append(b.parts, p)
	}
	return p
}

// row returns a reminder's newest change that the store does not have, or nil.
func (b *buffer) row(id string) *row {
	for _, p := range slices.Backward(b.parts) {
		if r := p.rows[id]; r != nil {
			return r
		}
	}
	return nil
}

// record returns a reminder's newest record, or nil. seq is an index entry's, which
// is quicker, or zero. If it is out of date, the result may be nil although the id is in use again.
func (b *buffer) record(id string, seq uint64) (r *delivery.Record) {
	if row := b.row(id); row != nil {
		return row.new
	}
	var err error
	if seq == 0 {
		r, err = b.reader.Record(id)
	} else {
		r, err = b.reader.RecordAt(seq)
	}
	b.check(err)
	return r
}

// body returns a reminder's newest body, or nil if that is missing or unreadable.
func (b *buffer) body(r *delivery.Record) *delivery.Body {
	if r.Carried != nil {
		return r.Carried
	}
	for _, p := range slices.Backward(b.parts) {
		if row := p.rows[r.ID]; row != nil && row.body != nil {
			return row.body
		}
	}
	body, err := b.reader.Body(r.Seq)
	if err == nil {
		return body
	}
	if !wire.Unreadable(err) {
		b.check(err)
	}
	return nil
}

// note returns a note's newest value, or nil.
func (b *buffer) note(kind byte, name string) []byte {
	key := statestore.Key(kind, name)
	for _, p := range slices.Backward(b.parts) {
		for _, c := range slices.Backward(p.notes) {
			if slices.Equal(c.Key, key) {
				return c.Value
			}
		}
	}
	value, err := b.store.Note(kind, name)
	b.check(err)
	return value
}

// put replaces a reminder's record; nil deletes it. body is nil unless a new one is kept apart.
func (b *buffer) put(id string, old, next *delivery.Record, body *delivery.Body) {
	p, size := b.open(), 0
	r := p.rows[id]
	if r == nil {
		r = &row{id: id, old: old}
		p.rows[id], p.order = r, append(p.order, r)
		size += 2 * len(id)
		if next != nil {
			size += rowBytes*max(len(next.Timeline), 1) + len(next.Response) + len(next.Asker.Traceparent) + len(next.Asker.Tracestate) + len(next.Asker.CorrelationID)
		}
	}
	if next != nil && next.Carried != nil && (r.new == nil || r.new.Carried != next.Carried) {
		size += next.Carried.Size()
	}
	r.new = next
	if body != nil {
		r.body = body
		size += body.Size()
	}
	p.bytes += size
	b.room.bytes[b.room.For] += size
}

// putNote replaces a note; a nil value deletes it.
func (b *buffer) putNote(kind byte, name string, value []byte) {
	p, key := b.open(), statestore.Key(kind, name)
	p.notes = append(p.notes, statestore.Change{Key: key, Value: value})
	b.room.Add(len(key) + len(value))
}

// seal closes the open part and returns it, or nil if there is none.
func (b *buffer) seal(position Position) *part {
	if len(b.parts) == 0 {
		b.reader.Release() // no write is coming that would
	}
	p := b.at(open)
	if p == nil {
		return nil
	}
	p.stage, b.lastRows = sealed, len(p.order)
	// The group's offset is taken as evidence of a stored position, so the first commit writes one.
	if b.sealedPosition == nil || position != *b.sealedPosition || len(p.order)+len(p.notes) == 0 {
		p.notes = append(p.notes, statestore.Change{Key: statestore.Key(statestore.KindPosition, ""), Value: position.Encode()})
		b.sealedPosition = new(position)
	}
	return p
}

// commit adds the sealed part to the committed one.
func (b *buffer) commit(p *part, lastOffset int64, now time.Time) {
	first := b.at(committed)
	if first == nil {
		p.stage, p.lastOffset, p.committedAt = committed, lastOffset, now
		return
	}
	first.lastOffset = lastOffset
	for _, r := range p.order {
		earlier := first.rows[r.id]
		if earlier == nil {
			first.rows[r.id], first.order = r, append(first.order, r)
			continue
		}
		earlier.new, earlier.value = r.new, r.value
		if r.body != nil {
			earlier.body, earlier.bodyValue = r.body, r.bodyValue
		}
	}
	first.notes, first.cancels = append(first.notes, p.notes...), append(first.cancels, p.cancels...)
	first.bytes += p.bytes
	b.parts = slices.DeleteFunc(b.parts, func(other *part) bool { return other == p })
}

// beginWrite moves the committed part on. No other may be storing.
func (b *buffer) beginWrite(p *part, now time.Time) {
	b.checkpoint.Offset, b.checkpoint.At = p.lastOffset+1, contract.At(p.committedAt)
	store, checkpoint := b.store, b.checkpoint
	p.stage, p.storingAt = storing, now
	p.write = sync.OnceValue(func() error {
		defer p.written.Store(true)
		return store.Apply(p.changes(), checkpoint)
	})
}

// endWrite returns once the store has the part, and lets go of it.
func (b *buffer) endWrite(p *part) {
	b.reader.Release()
	b.check(p.write())
	b.parts = slices.Delete(b.parts, 0, 1)
}
