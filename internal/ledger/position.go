package ledger

import (
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

const positionVersion = 1

// Mark is the next offset to read, and the topic that it is an offset of.
type Mark struct {
	TopicID [16]byte
	Offset  int64
}

// Position is how far a shard has read. It is kept in the changelog, so it does
// not depend on the group's offsets, which can expire or be reset.
type Position struct {
	Input, Inbox Mark
	// Seq counts the events that the shard has accepted.
	Seq uint64
}

// StoredPosition returns a restored shard's position, if it has ever had one.
func StoredPosition(store *statestore.Shard) (p Position, found bool, err error) {
	value, err := store.Note(statestore.KindPosition, "")
	if value == nil {
		return p, false, err
	}
	in := wire.NewReader("position", positionVersion, value)
	for _, mark := range []*Mark{&p.Input, &p.Inbox} {
		in.Fill(mark.TopicID[:])
		mark.Offset = in.Int()
	}
	p.Seq = in.Uint()
	return p, true, in.Done()
}

// Encode returns the position as the changelog has it.
func (p Position) Encode() []byte {
	w := wire.Writer{positionVersion}
	for _, mark := range []Mark{p.Input, p.Inbox} {
		w = append(w, mark.TopicID[:]...)
		w.Int(mark.Offset)
	}
	w.Uint(p.Seq)
	return w
}
