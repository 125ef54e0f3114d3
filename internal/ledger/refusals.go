package ledger

import (
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// Refusals counts the records that the shard has rejected lately. Those are in no row, and
// a processor need not be allowed to read the error topic.
type Refusals struct {
	tally query.Refusals
	// detail is the latest one's, until that is in the tally.
	detail string
}

// Note counts an outcome that refuses input.
func (r *Refusals) Note(o *contract.Outcome) {
	r.tally.Add(o.At.Time())
	r.detail = o.Detail
}

// Accepted follows each event of the input that is not refused.
func (r *Refusals) Accepted() { r.tally.InARow = 0 }

// Tally returns a copy.
func (r *Refusals) Tally() query.Refusals {
	tally := r.tally
	tally.Minutes = slices.Clone(tally.Minutes)
	return tally
}

func (r *Refusals) load(value []byte) (err error) {
	r.tally, err = query.Decode[query.Refusals](value)
	return err
}

// stage puts the tally in the transaction that publishes what it counts.
func (r *Refusals) stage(s *Shard) {
	if r.detail == "" {
		return
	}
	r.tally.Cause, r.detail = delivery.RejectionCause(r.detail), ""
	if s.level >= wire.Level2 {
		s.buffer.putNote(statestore.KindRefusals, "", query.Encode(r.tally))
	}
}
