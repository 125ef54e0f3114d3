package journal

import (
	"encoding/binary"
	"strings"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/wire"
)

// Remains is what the last run has left.
type Remains struct {
	Results []Result
	// Unsure counts the other leases: their calls were on the wire, or may have been.
	Unsure int
	// Members are the ids that it and the runs before it had in the group, if they are known to be dead.
	Members []string
}

// Result is evidence for a shard. Entry is set once a new journal has it.
type Result struct {
	Shard int32
	delivery.Evidence
	Entry Entry
}

// Read returns what a journal shows. The caller must hold the lock that its writer held,
// and now must describe the file as it is found. In any doubt, it says nothing.
func Read(journal []byte, now Run) (r Remains) {
	if len(journal) < SlotBytes {
		return r
	}
	in := wire.NewReader("journal", version, readFrame(journal[leaseAt:resultAt]))
	then := Run{Ledger: in.String(), Boot: in.String(), File: in.String()}
	if in.Done() != nil || then.Ledger != now.Ledger {
		return r
	}
	// Another kernel sees only the pages that happened to reach the disk. A copy's writer may be alive.
	whole := now.Boot != "" && then.Boot == now.Boot && now.File != "" && then.File == now.File
	if whole {
		r.Members = strings.FieldsFunc(string(readFrame(journal[resultAt:SlotBytes])), func(c rune) bool { return c == '\n' })
	}
	for slot := journal[SlotBytes:]; len(slot) >= SlotBytes; slot = slot[SlotBytes:] {
		result, known := readResult(slot[resultAt:SlotBytes])
		if !known && whole && slot[0] == leased {
			result, known = readResult(slot[leaseAt:resultAt])
		}
		if known {
			r.Results = append(r.Results, result)
		} else if slot[0] != free {
			r.Unsure++
		}
	}
	return r
}

func readResult(room []byte) (Result, bool) {
	content := readFrame(room)
	if len(content) < 4 {
		return Result{}, false
	}
	e, err := delivery.DecodeEvidence(content[4:])
	return Result{Shard: int32(binary.LittleEndian.Uint32(content)), Evidence: *e}, err == nil
}

// Inherit notes the remains in a new journal, in case this run does not live to pass them on.
func (j *Journal) Inherit(r *Remains) {
	for _, id := range r.Members {
		j.NoteMember(id)
	}
	for i := range r.Results {
		result := &r.Results[i]
		result.Entry = Entry{j.take(), result.Shard}
		result.Entry.Finish(&result.Evidence)
	}
}
