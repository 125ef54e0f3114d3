package delivery

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// These names are keys of the changelog.
func TestTheNamesOfCopiesNeverChange(t *testing.T) {
	assert.Equal(t, []string{"rent", "rent", "rent\xef\xbf\xbfb", "rent\xef\xbf\xbfp"}, []string{RowID("rent", 0), RowID("rent", 1), RowID("rent", 2), RowID("rent", 16)})
	stored := (&Record{ID: RowID("rent", 16), Copy: 16}).Append(nil)
	r, err := DecodeRecord(RowID("rent", 16), stored)
	assert.NoError(t, err)
	assert.Equal(t, "rent", r.EventID())
	_, err = DecodeRecord("a", stored)
	assert.ErrorIs(t, err, wire.ErrMalformed)
}

func TestAnAddedDefaultIsNoConflictButAReschedulesPayloadCounts(t *testing.T) {
	old, added, further, other := contract.Hash{1}, contract.Hash{2}, contract.Hash{3}, contract.Hash{4}
	step := func(r Record, action contract.Action, hash, bare contract.Hash) (Record, Effects) {
		event := contract.Event{Action: action, ID: "a", NotBefore: nine + 1000, Payload: []byte("{}"), Hash: hash, BareHash: bare}
		return Step(r, Arrive{Arrival: &Arrival{Event: event}}, &Policy{}, nine, AtLevel(wire.Level2))
	}
	forms := [][2]contract.Hash{{old}, {added, old}, {further, old}}
	for _, first := range forms {
		r, _ := step(Record{}, contract.Schedule, first[0], first[1])
		for _, repeat := range forms {
			_, fx := step(r, contract.Schedule, repeat[0], repeat[1])
			assert.Empty(t, fx.Outcomes)
			_, fx = step(r, contract.Reschedule, repeat[0], repeat[1])
			assert.Equal(t, first != repeat, fx.NewPayload != nil)
		}
		_, fx := step(r, contract.Schedule, other, contract.Hash{})
		assert.Len(t, fx.Outcomes, 1)
	}
}
