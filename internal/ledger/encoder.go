package ledger

import (
	"slices"

	"github.com/duebell/duebell/internal/statestore"
)

// arena cuts many small byte slices out of few allocations.
type arena []byte

// An arena is replaced by one of arenaBytes when it has less than arenaSpare left.
const arenaBytes, arenaSpare = 16 << 10, 4 * rowBytes

func (a *arena) fill(appendTo func([]byte) []byte) []byte {
	if cap(*a) < arenaSpare {
		*a = make([]byte, 0, arenaBytes)
	}
	b := appendTo(*a)
	if len(b) <= cap(*a) {
		*a = b[len(b):]
	}
	return slices.Clip(b)
}

// encode gives a sealed part's rows their bytes.
func (p *part) encode() {
	a := make(arena, 0, min(p.bytes+arenaSpare, arenaBytes))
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
