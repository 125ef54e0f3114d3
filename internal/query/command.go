package query

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/wire"
)

// storedVersion is the format of all that is Stored.
const storedVersion = 1

// Command is one shard's part of an operation, in the inbox. However often it is
// delivered it is applied once, because its Receipt is committed with its effects.
type Command struct {
	Operation string `json:"operation"`
	// Number counts the operation's commands.
	Number int `json:"number"`
	Order
	At        time.Time `json:"at"`
	Selection string    `json:"selection,omitempty"`
	IDs       []string  `json:"ids,omitempty"`
	// Events are rejected records that now pass, as forwarded events.
	Events [][]byte `json:"events,omitempty"`

	// A build of the first format level ignores the rest. Marks has each id's delivery.Mark, if
	// it was previewed. Progress and Skipped are in the last command, which only records the end.
	Marks    []int            `json:"marks,omitempty"`
	Plan     *Plan            `json:"plan,omitempty"`
	Progress *Progress        `json:"progress,omitempty"`
	Skipped  map[string]int64 `json:"skipped,omitempty"`
}

// MarkOf returns that of the id at an index, or zero.
func (c *Command) MarkOf(i int) int {
	if i < len(c.Marks) {
		return c.Marks[i]
	}
	return 0
}

// Begun returns the command's action before it is applied to anything.
func (c *Command) Begun() Action {
	a := Action{
		Operation: c.Operation, Order: c.Order, At: c.At, Selection: c.Selection, Plan: c.Plan, Progress: c.Progress,
		Skipped: map[string]int64{}, Caveats: map[string]int64{},
	}
	AddCounts(a.Skipped, c.Skipped)
	return a
}

// Name is the name of the command's receipt in the changelog. Operation ids sort
// newest first, so the latest receipts are the first.
func (c *Command) Name() string { return fmt.Sprintf("%s/%d", c.Operation, c.Number) }

// Receipt says what a command did. From the second format level on, a shard keeps
// one for all of an operation's commands, under the name that SumName gives.
type Receipt struct {
	Action
	// SkippedIDs are those that it did not apply to; in a sum, the latest command's.
	SkippedIDs []string `json:"skipped_ids,omitempty"`
	// Latest is set in a sum.
	Latest *Latest `json:"latest,omitempty"`
}

// Latest is the last command in a sum. A shard gets an operation's next command only
// when it has receipted the one before, so any with a lower number is a repeat.
type Latest struct {
	Number  int              `json:"number"`
	Applied int64            `json:"applied"`
	Skipped map[string]int64 `json:"skipped"`
	Caveats map[string]int64 `json:"caveats,omitempty"`
}

// SumName returns the name of the sum that a command's receipt belongs in.
func SumName(command string) string { return command[:strings.LastIndexByte(command, '/')+1] }

// AddedTo returns a sum with the receipt of one more command in it.
func (r Receipt) AddedTo(sum Receipt, number int) Receipt {
	r.Latest = &Latest{number, r.Applied, r.Skipped, r.Caveats}
	r.Applied, r.Skipped, r.Caveats = r.Applied+sum.Applied, maps.Clone(r.Skipped), maps.Clone(r.Caveats)
	AddCounts(r.Skipped, sum.Skipped)
	AddCounts(r.Caveats, sum.Caveats)
	return r
}

// Of returns a command's own receipt, if it is the latest in this sum.
func (r Receipt) Of(command string) (Receipt, bool) {
	if r.Latest == nil || (&Command{Operation: r.Operation, Number: r.Latest.Number}).Name() != command {
		return Receipt{}, false
	}
	r.Applied, r.Skipped, r.Caveats, r.Latest = r.Latest.Applied, r.Latest.Skipped, r.Latest.Caveats, nil
	return r, true
}

// Unsure is what a restore leaves in each shard: the records that the lost ledger
// may have acted on, and that the restored one reads again.
type Unsure struct {
	// Until is when calls stopped, and Detail what to tell the person who reviews.
	Until  time.Time `json:"until"`
	Detail string    `json:"detail"`
	// Input has an end for each partition, and Inbox is that of the shard's own.
	Input   map[int32]int64 `json:"input"`
	Inbox   int64           `json:"inbox"`
	InputID [16]byte        `json:"input_id"`
	InboxID [16]byte        `json:"inbox_id"`
}

// Hold is the end of the latest that a 429 has put on a destination in a region.
type Hold struct {
	Scope
	Until time.Time `json:"until"`
}

// Reserves is how full each rate budget was when a shard was handed over, from 0 to 1. One
// that is left out was full.
type Reserves map[string]float64

// Erasure is a shard's latest. Each copy of the shard rewrites its files when this changes.
type Erasure struct {
	Command string    `json:"command"`
	At      time.Time `json:"at"`
}

// WritesPerLag is how often a shard writes after an erasure, within each max.compaction.lag.ms of its changelog.
const WritesPerLag = 24

// Stored is a type that is kept in the inbox or the changelog.
type Stored interface {
	Command | Receipt | Pause | Unsure | Hold | Reserves | Override | Refusals | Erasure
}

type envelope[T Stored] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Encode returns a value's stored form.
func Encode[T Stored](value T) []byte {
	b, _ := json.Marshal(envelope[T]{storedVersion, value}) // its times are checked to be in range
	return b
}

// Decode reads what Encode wrote.
func Decode[T Stored](b []byte) (T, error) {
	var e envelope[T]
	err := json.Unmarshal(b, &e)
	switch {
	case e.Version > storedVersion:
		return e.Value, fmt.Errorf("%T in format %d: %w", e.Value, e.Version, wire.ErrNewer)
	case err != nil || e.Version < 1:
		return e.Value, fmt.Errorf("%w %T", wire.ErrMalformed, e.Value)
	}
	return e.Value, nil
}
