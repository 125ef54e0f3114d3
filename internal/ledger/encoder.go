package ledger

import (
	"slices"

	"github.com/duebell/duebell/internal/statestore"
)

// arena cuts many small byte slices out of few allocations.
type arena []byte

func (a *arena) fill(appendTo func([]byte) []byte) []byte {
	const spare = 4 * rowBytes
	if cap(*a) < spare {
		*a = make([]byte, 0, 16<<10)
	}
	b := appendTo(*a)
	if len(b) <= cap(*a) {
		*a = b[len(b):]
	}
	return slices.Clip(b)
}

// encode gives a sealed part's rows their bytes.
func (p *part) encode() {
	var a arena
	for _, r := range p.order {
		r.key = a.fill(func(b []byte) []byte { return append(append(b, statestore.KindRecord), r.id...) })
		if r.new != nil {
			r.value = a.fill(r.new.Append)
		}
		if r.body != nil && r.new != nil && r.new.BodyApart() {
			r.bodyValue = a.fill(r.body.Append)
		}
	}
}

// changes lists an encoded part's changelog records.
func (p *part) changes() []statestore.Change {
	changes := make([]statestore.Change, 0, len(p.order)+len(p.notes))
	for _, r := range p.order {
		changes = append(changes, statestore.Change{Key: r.key, Value: r.value, Old: r.old, New: r.new})
		keeps := r.new != nil && r.new.BodyApart()
		if r.old != nil && r.old.BodyApart() && (!keeps || r.old.Seq != r.new.Seq) {
			changes = append(changes, statestore.Change{Key: statestore.AppendBodyKey(nil, r.old.Seq)})
		}
		if keeps && r.body != nil {
			changes = append(changes, statestore.Change{Key: statestore.AppendBodyKey(nil, r.new.Seq), Value: r.bodyValue})
		}
	}
	return append(changes, p.notes...)
}
