package delivery

import (
	"strings"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// An event with several destinations becomes one reminder for each, its copies, which are numbered
// from 1. The first is kept under the event's id and lists the other destinations, so one
// read finds them all. Each other is kept under its CopyName. They are of the second format level.

// copyMark is a code point that Unicode keeps for a program's own use. It passes through JSON.
const copyMark = "\uFFFF"

// CopyNameBytes is how much longer a CopyName is than its id.
const CopyNameBytes = len(copyMark) + 1

// CopyName names one copy of an event, and no other. For 0 it is the id.
func CopyName(id string, number int) string {
	if number == 0 {
		return id
	}
	return id + copyMark + string(rune('a'+number-1))
}

// SplitCopyName undoes CopyName.
func SplitCopyName(name string) (id string, number int) {
	id, marked := strings.CutSuffix(name[:max(len(name)-1, 0)], copyMark)
	if marked {
		if number = int(name[len(name)-1]) - 'a' + 1; 1 <= number && number <= contract.MaxDestinations {
			return id, number
		}
	}
	return name, 0
}

// RowID returns the ID of a copy's Record.
func RowID(id string, number int) string {
	if number <= 1 {
		return id
	}
	return CopyName(id, number)
}

// EventID is the id that producers, receivers and operators know.
func (r *Record) EventID() string {
	if r.Copy <= 1 {
		return r.ID
	}
	return r.ID[:len(r.ID)-CopyNameBytes]
}

// OtherCopies returns those that a first copy lists and the ledger still has. r may be nil.
func (r *Record) OtherCopies(read func(id string) (*Record, error)) (copies []*Record, _ error) {
	for i := 0; r != nil && i < len(r.Others); i++ {
		other, err := read(RowID(r.ID, i+2))
		if err != nil {
			return nil, err
		}
		if other != nil && other.Copy == i+2 {
			copies = append(copies, other)
		}
	}
	return copies, nil
}

// FitTo drops what a ledger at that level cannot store, or refuses an event that needs it.
func (a *Arrival) FitTo(level wire.Level) *contract.Refusal {
	if level >= wire.Level2 {
		return nil
	}
	a.BareHash = contract.Hash{}
	if len(a.Others) == 0 {
		return nil
	}
	return &contract.Refusal{
		Reason: contract.ReasonContractViolation, ID: a.ID,
		Detail: "destinations: several need format level 2; replay the record or send it again once duebell status shows that level",
	}
}
