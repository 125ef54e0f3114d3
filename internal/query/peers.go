package query

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/forecast"
	"github.com/duebell/duebell/internal/wire"
)

// Question is what one processor asks another about its own shards. It is no part
// of the public API.
type Question struct {
	Status  bool `json:"status,omitempty"`
	History bool `json:"history,omitempty"`

	Select *Select `json:"select,omitempty"`
	// Preview has its Order and Filter used.
	Preview *Request `json:"preview,omitempty"`
	Show    string   `json:"show,omitempty"`
	Payload bool     `json:"payload,omitempty"`

	// Causes asks for those of the reminders that a filter selects.
	Causes *Filter `json:"causes,omitempty"`
	// Risks goes with a filter that has AtRisk.
	Risks []Risk `json:"risks,omitempty"`

	// Receipts asks for receipts by name, and Watch how replayed reminders fare.
	Receipts map[int32][]string `json:"receipts,omitempty"`
	Watch    map[int32][]string `json:"watch,omitempty"`
	// Actions asks for the receipts of so many of the latest operations.
	Actions int `json:"actions,omitempty"`
	// ErasedSince asks for those of the erasures since then.
	ErasedSince time.Time `json:"erased_since,omitzero"`

	Operations bool `json:"operations,omitempty"`
	// Stop stops an operation, if the processor runs it.
	Stop string `json:"stop,omitempty"`
	// Start starts an operation, if the processor has its preview.
	Start *Request `json:"start,omitempty"`
	// Reload has the processor read its file again.
	Reload bool `json:"reload,omitempty"`
	// Calls is asked alone, and is not about shards.
	Calls *CallsQuestion `json:"calls,omitempty"`
}

// Slow reports whether the answer may take more than counts and single rows.
func (q Question) Slow() bool {
	s := q.Select
	return q.Preview != nil || q.Causes != nil || q.Reload || !q.ErasedSince.IsZero() || s != nil && (s.Order != nil || s.Filter.Scans() || s.Filter.Named())
}

// Load is a processor's work in one lane, as a forecast takes it.
type Load struct {
	Scope
	forecast.Flow
	// Periods has the deadlines that each batch is of.
	Periods []Period `json:"periods,omitempty"`
	// Succeeded is how many seconds ago a call last did, if one has.
	Succeeded *float64 `json:"succeeded,omitempty"`
	// FailingFor is how many seconds ago the first of the lane's failures in a row began.
	FailingFor float64 `json:"failing_for,omitempty"`
}

// Settle takes one reminder from those that wait, since it is known whether it will miss its deadline.
func (l *Load) Settle(deadline contract.Instant, missed bool) {
	i := slices.IndexFunc(l.Periods, func(p Period) bool { return p.From <= deadline && deadline < p.To })
	if i < 0 || l.Batches[i].Waiting == 0 {
		return
	}
	if l.Batches[i].Waiting--; missed {
		l.Batches[i].Lost++
	}
}

// Period is From up to, not including, To.
type Period struct {
	From contract.Instant `json:"from"`
	To   contract.Instant `json:"to"`
}

// Risk is how many of a processor's deadlines in one lane and period will be missed.
type Risk struct {
	Instance string `json:"instance"`
	Scope
	Period
	Count int64 `json:"count"`
}

// Select asks each shard for its first rows after a cursor.
type Select struct {
	Filter Filter `json:"filter"`
	After  Cursor `json:"after"`
	Limit  int    `json:"limit"`
	// Order, if set, keeps only the reminders that it applies to, gives only their
	// id, shard, cursor and what their mark is made of, and leaves out the count.
	Order *Order `json:"order,omitempty"`
}

// Reply is one processor's answer.
type Reply struct {
	Processor Processor    `json:"processor"`
	Clock     time.Time    `json:"clock"`
	Shards    []ShardReply `json:"shards"`
	// Level is the ledger's format level, as far as the processor knows.
	Level wire.Level `json:"level,omitempty"`

	Lanes      []Lane            `json:"lanes,omitempty"`
	Loads      []Load            `json:"loads,omitempty"`
	Samples    []Sample          `json:"samples,omitempty"`
	Operations []Operation       `json:"operations,omitempty"`
	Calls      map[string][]Call `json:"calls,omitempty"`
	// Refusal is why a Start's preview, which the processor has, cannot be used.
	Refusal string `json:"refusal,omitempty"`
}

// ShardReply is one shard's answer. Only Shard is set unless it is Restored.
type ShardReply struct {
	Shard
	Restored bool `json:"restored"`

	Groups      []Group          `json:"groups,omitempty"`
	Pauses      []Pause          `json:"pauses,omitempty"`
	Overrides   []Override       `json:"overrides,omitempty"`
	Refusals    Refusals         `json:"refusals,omitzero"`
	Causes      []Cause          `json:"causes,omitempty"`
	OtherCauses map[string]int64 `json:"other_causes,omitempty"`
	Count       int64            `json:"count,omitempty"`
	Rows        []Row            `json:"rows,omitempty"`
	Preview     *Preview         `json:"preview,omitempty"`
	Reminder    *Reminder        `json:"reminder,omitempty"`
	OtherCopies []Reminder       `json:"other_copies,omitempty"`
	// FurtherCopies counts those in Preview that an id of the filter has matched beyond its first.
	FurtherCopies  int64      `json:"further_copies,omitempty"`
	CancelledAhead bool       `json:"cancelled_ahead,omitempty"`
	Receipts       []Receipt  `json:"receipts,omitempty"`
	Watched        *WaveCount `json:"watched,omitempty"`
}

// WaveCount counts replayed reminders by how their first call went.
type WaveCount struct {
	// Queued are in line for their call, or in it. Held have not had one either,
	// but wait for something else, such as their key or their time.
	Queued, Held, Delivered, Throttled, Failed int64
	// Behind429 is those of the queued that a 429 holds back.
	Behind429 int64
	// Absent are the ids that the ledger lacks.
	Absent []string
}
