package query

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/units"
)

// Preview is what an operation would do now.
type Preview struct {
	Coverage
	// Matched is how many it applies to, and Count how many of those the limit lets
	// it take. OldestDeadline is the earliest among the matched.
	Matched        int64     `json:"matched"`
	Count          int64     `json:"count"`
	OldestDeadline time.Time `json:"oldest_deadline,omitzero"`
	// Skipped counts the rest of the selection, by why.
	Skipped map[string]int64 `json:"skipped"`
	// Caveats counts those of the matched that it would do more or less to than its name says.
	Caveats map[string]int64 `json:"caveats,omitempty"`
	// IDs are the first few of those in Count.
	IDs []string `json:"ids,omitempty"`
	// Token stands for the reminders in Count, until Expires. There is none if they are none, or if a shard is missing.
	Token   string    `json:"preview,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Warning says what it would not reach.
	Warning string `json:"warning,omitempty"`
	// Copies is for an erase.
	Copies []Copy `json:"copies,omitempty"`
}

// Copy is a place that still has what an erase takes out of the ledger.
type Copy struct {
	// Topic is empty for a place that is none.
	Topic string `json:"topic,omitempty"`
	Holds string `json:"holds"`
	// Until is null if nothing is known to remove it.
	Until *time.Time `json:"until"`
}

// AddCounts adds one map of counts by reason, such as Skipped, to another.
func AddCounts(to, from map[string]int64) {
	for why, n := range from {
		to[why] += n
	}
}

// Total adds up counts by reason.
func Total(counts map[string]int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// States of an operation.
const (
	Running = "running"
	Done    = "done"
	Stopped = "stopped"
	Failed  = "failed"
)

// Results of an operation that has ended.
const (
	// Complete means that all which was asked for has been done, and no call has failed.
	Complete = "complete"
	Partial  = "partial"
	Nothing  = "nothing"
)

// These are an operation's Standing, besides its states.
const (
	PartlyDone  = "partly done"
	NothingDone = "nothing done"
)

// OperationID sorts newest first, as receipts must.
func OperationID(now time.Time) string {
	const latest = 1<<44 - 1
	return fmt.Sprintf("%011x%s", latest-now.UnixMilli(), strings.ToLower(rand.Text()[:5]))
}

// Operation is a request being carried out. It runs in the processor that
// took it, or its preview, and stops if that one does.
type Operation struct {
	ID      string    `json:"id"`
	Request Request   `json:"request"`
	Started time.Time `json:"started"`
	Progress

	// Total is the cohort's size, and zero while a large one is being selected. Each
	// member ends up applied, skipped or missed.
	Total   int64            `json:"total"`
	Applied int64            `json:"applied"`
	Skipped map[string]int64 `json:"skipped"`
	Caveats map[string]int64 `json:"caveats,omitempty"`
	Copies  []Copy           `json:"copies,omitempty"`
	// Warning is as in a Preview.
	Warning string `json:"warning,omitempty"`

	// Conclude sets these, once it has ended. Missed is those that it did not get to.
	Missed  int64  `json:"missed"`
	Result  string `json:"result,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// Progress is what the processor that runs an operation knows, and its shards do not.
type Progress struct {
	State string `json:"state"`
	// Cause says why it stopped or failed, or what it waits for.
	Cause string    `json:"cause,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
	// These count the replayed by how their first call had gone at Counted. Waiting is those
	// that had neither had one nor ended.
	Delivered int64     `json:"delivered"`
	Throttled int64     `json:"throttled"`
	Failed    int64     `json:"failed"`
	Waiting   int64     `json:"waiting"`
	Counted   time.Time `json:"counted,omitzero"`
	// LeftOut is those that matched at its end but were not in its preview, and so were left alone.
	LeftOut int64 `json:"left_out,omitempty"`
}

var pastTense = map[string]string{
	KindReplay: "replayed", KindResolve: "resolved", KindCancel: "cancelled", KindErase: "erased", KindPause: "paused", KindResume: "resumed",
}

// Describe says how far the operation has come.
func (op Operation) Describe() string {
	r := op.Request
	switch {
	case r.Kind == KindLimit && r.Clear && r.Scope == Scope{}:
		return "every rate is as configured"
	case r.Kind == KindLimit && r.Clear:
		return fmt.Sprintf("%s has its configured rate", r.Scope)
	case r.Kind == KindLimit:
		return Override{Scope: r.Scope, Rate: r.Rate, Until: r.Until}.Describe()
	case r.Scoped():
		return fmt.Sprintf("%s is %s", r.Scope, pastTense[r.Kind])
	}
	text := fmt.Sprintf("%d of %d %s", op.Applied, op.Total, pastTense[r.Kind])
	if op.Delivered+op.Throttled+op.Failed+op.Waiting > 0 {
		text += fmt.Sprintf(" (%d delivered, %d throttled, %d failed, %d waiting)", op.Delivered, op.Throttled, op.Failed, op.Waiting)
	}
	return text
}

// Standing is the state, except that it is done only if the result is complete.
func (op Operation) Standing() string {
	switch {
	case op.State != Done || op.Result == Complete:
		return op.State
	case op.Result == Nothing:
		return NothingDone
	}
	return PartlyDone
}

// Conclude works out what an operation that has ended comes to.
func (op *Operation) Conclude() {
	if op.State == Running {
		return
	}
	skipped := Total(op.Skipped)
	op.Missed = max(op.Total-op.Applied-skipped, 0)
	switch {
	case op.Applied == 0 && !op.Request.Scoped() && op.Skipped[delivery.Unsettled] == 0:
		op.Result = Nothing
	case op.State != Done || skipped+op.Missed+op.Throttled+op.Failed+op.Waiting > 0:
		op.Result = Partial
	default:
		op.Result = Complete
	}
	parts := []string{op.Describe()}
	if op.Request.Scoped() && op.State != Done {
		parts[0] = "it is not known that " + parts[0]
	}
	if skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", skipped))
	}
	if op.Missed > 0 {
		parts = append(parts, fmt.Sprintf("%d not reached", op.Missed))
	}
	if op.LeftOut > 0 {
		parts = append(parts, fmt.Sprintf("%d more %s not in the preview, and left alone", op.LeftOut, units.Plural(op.LeftOut, "matches but was", "match but were")))
	}
	op.Summary = strings.Join(parts, "; ")
}

// Operations are the running and recent ones, newest first.
type Operations struct {
	Coverage
	Operations []Operation `json:"operations"`
}

// Plan is what an operation set out to do. A build of the first format level keeps none.
type Plan struct {
	Total     int64 `json:"total"`
	Limit     int64 `json:"limit,omitempty"`
	Rejected  bool  `json:"rejected,omitempty"`
	Previewed bool  `json:"previewed,omitempty"`
}

// Action is the lasting record of an operation: who, when and why.
type Action struct {
	Operation string `json:"operation"`
	Order
	At time.Time `json:"at"`
	// Selection is the id or the filter, as text, or the operation that was stopped.
	Selection string           `json:"selection,omitempty"`
	Applied   int64            `json:"applied"`
	Skipped   map[string]int64 `json:"skipped"`
	Caveats   map[string]int64 `json:"caveats,omitempty"`
	Plan      *Plan            `json:"plan,omitempty"`
	// Progress is stored when the operation ends. In an answer it is also set for one that runs, or that its processor did not outlive.
	Progress *Progress `json:"progress,omitempty"`
}

// AsOperation returns as much of the operation as the action, which has a Plan and a Progress, keeps.
func (a Action) AsOperation() Operation {
	op := Operation{
		ID: a.Operation, Request: Request{Order: a.Order, Limit: a.Plan.Limit, Rejected: a.Plan.Rejected}, Started: a.At, Progress: *a.Progress,
		Total: a.Plan.Total, Applied: a.Applied, Skipped: a.Skipped, Caveats: a.Caveats,
	}
	// Part of a chosen set would pass for the whole.
	if id, filter, more := ParseSelection(a.Selection); more == 0 {
		op.Request.ID, op.Request.Filter = id, filter
	}
	op.Conclude()
	return op
}

// Options says what was asked for besides the kind and the selection.
func (a Action) Options() string {
	var parts []string
	add := func(given bool, format string, args ...any) {
		if given {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	plan := cmp.Or(a.Plan, new(Plan))
	add(plan.Rejected, "rejected records")
	add(plan.Limit > 0, "limit %d", plan.Limit)
	add(a.Rate > 0, "at %s", units.PerTime(a.Rate))
	add(a.Clear, "cleared")
	add(!a.Until.IsZero(), "until %s", stamp(a.Until))
	add(!a.NewDeadline.IsZero(), "new deadline %s", stamp(a.NewDeadline))
	return strings.Join(parts, ", ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// Ending says what came of an operation on reminders, if that is known.
func (a Action) Ending() string {
	if a.Plan == nil || a.Progress == nil {
		return ""
	}
	op := a.AsOperation()
	return strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", op.Standing(), cmp.Or(op.Summary, op.Describe()), op.Cause), "; ")
}

// Actions are the latest, newest first.
type Actions struct {
	Coverage
	Actions []Action `json:"actions"`
}
