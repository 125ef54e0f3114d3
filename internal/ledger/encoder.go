package ledger

import (
	"slices"

	"github.com/duebell/duebell/internal/statestore"
)

// encoder turns parts into changelog records. It cuts their many small byte slices
// out of few allocations.
type encoder struct {
	free    []byte
	scratch []statestore.Change
}

const arenaBytes = 16 << 10

func (e *encoder) fill(appendTo func([]byte) []byte) []byte {
	if cap(e.free) < 4*rowBytes {
		e.free = make([]byte, 0, arenaBytes)
	}
	b := appendTo(e.free)
	if len(b) <= cap(e.free) {
		e.free = b[len(b):]
	}
	return slices.Clip(b)
}

func (e *encoder) bodyKey(seq uint64) []byte {
	return e.fill(func(b []byte) []byte { return statestore.AppendBodyKey(b, seq) })
}

func (e *encoder) encode(p *part) {
	for _, r := range p.order {
		r.key = e.fill(func(b []byte) []byte { return append(append(b, statestore.KindRecord), r.id...) })
		if r.new != nil {
			r.value = e.fill(r.new.Append)
		}
		if r.body != nil && r.new != nil && r.new.BodyApart() {
			r.bodyValue = e.fill(r.body.Append)
		}
	}
}

// changes lists an encoded part's records. The slice is good until the next call.
func (e *encoder) changes(p *part) []statestore.Change {
	clear(e.scratch)
	changes := e.scratch[:0]
	for _, r := range p.order {
		changes = append(changes, statestore.Change{Key: r.key, Value: r.value, Old: r.old, New: r.new})
		keeps := r.new != nil && r.new.BodyApart()
		if r.old != nil && r.old.BodyApart() && (!keeps || r.old.Seq != r.new.Seq) {
			changes = append(changes, statestore.Change{Key: e.bodyKey(r.old.Seq)})
		}
		if keeps && r.body != nil {
			changes = append(changes, statestore.Change{Key: e.bodyKey(r.new.Seq), Value: r.bodyValue})
		}
	}
	changes = append(changes, p.notes...)
	e.scratch = changes
	return changes
}
