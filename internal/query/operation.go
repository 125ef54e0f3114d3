package query

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Kinds of operation.
const (
	KindReplay  = "replay"
	KindResolve = "resolve"
	KindCancel  = "cancel"
	KindPause   = "pause"
	KindResume  = "resume"
	// KindStop is only ever an Action, whose Selection is the operation that was stopped.
	KindStop = "stop"
)

// Order is what to do to each reminder, and who says so.
type Order struct {
	Kind string `json:"kind"`
	// As is delivered, resend or suppressed, for a resolve.
	As          string    `json:"as,omitempty"`
	NewDeadline time.Time `json:"new_deadline,omitzero"`
	// Scope is for a pause or a resume.
	Scope
	Actor string `json:"actor"`
	Note  string `json:"note,omitempty"`
}

// Input returns the order as the state machine takes it, or nil for one that is
// not about reminders.
func (o Order) Input() delivery.Input {
	by, deadline := delivery.Operator{Actor: o.Actor, Note: o.Note}, contract.At(o.NewDeadline)
	switch o.Kind {
	case KindReplay:
		return delivery.Replay{Operator: by, NewDeadline: deadline}
	case KindResolve:
		return delivery.Resolve{Operator: by, As: delivery.Resolution(o.As), NewDeadline: deadline}
	case KindCancel:
		return delivery.OperatorCancel{Operator: by}
	}
	return nil
}

// Request asks for an operation, or for its preview.
type Request struct {
	Order
	// ID names one reminder. Otherwise Filter selects them.
	ID     string `json:"id,omitempty"`
	Filter Filter `json:"filter,omitzero"`
	// Limit takes only the oldest so many; zero is all.
	Limit int64 `json:"limit,omitempty"`

	// The rest is for a replay. Rate is reminders a second; zero leaves the pace
	// to the rate limits.
	Rate float64 `json:"rate,omitempty"`
	// StopOn429 stops it when more than this fraction of a wave's calls are
	// throttled. Null is DefaultStopOn429, and 1 never stops.
	StopOn429 *float64 `json:"stop_on_429,omitempty"`
	// Rejected takes rejected records from the error topic instead of the ledger.
	Rejected bool `json:"rejected,omitempty"`
}

// DefaultStopOn429 is used if a replay does not say.
const DefaultStopOn429 = 0.1

// StopFraction is StopOn429 with its default.
func (r Request) StopFraction() float64 { return *cmp.Or(r.StopOn429, new(DefaultStopOn429)) }

// Bounds on what an operator writes, which each reminder's timeline keeps.
const (
	MaxActorBytes = 128
	MaxNoteBytes  = 512
)

// Signature says who does something, and why.
type Signature struct {
	Actor string `json:"actor"`
	Note  string `json:"note,omitempty"`
}

// Check refuses a signature that cannot be kept. A preview needs no actor.
func (s Signature) Check(preview bool) error {
	switch {
	case len(s.Actor) > MaxActorBytes || len(s.Note) > MaxNoteBytes || !utf8.ValidString(s.Actor+s.Note):
		return invalid("actor may have %d bytes of UTF-8 and note %d", MaxActorBytes, MaxNoteBytes)
	case !preview && s.Actor == "":
		return invalid("actor: say who is doing this")
	}
	return nil
}

// Check refuses a request that is incomplete or contradicts itself. A preview
// needs no actor and no note.
func (r Request) Check(now time.Time, preview bool) error {
	scoped := r.Kind == KindPause || r.Kind == KindResume
	resolutions := []delivery.Resolution{delivery.AsDelivered, delivery.AsResend, delivery.AsSuppressed}
	sends := r.Kind == KindReplay && !r.Rejected || r.As == string(delivery.AsResend)
	switch {
	case !scoped && r.Input() == nil:
		return invalid("kind: %.64q is not one of replay, resolve, cancel, pause, resume", r.Kind)
	case scoped && (r.Scope == Scope{} || r.ID != "" || !r.Filter.Empty()):
		return invalid("a %s takes a destination, a region or both, and no id or filter", r.Kind)
	case !scoped && r.Scope != Scope{}:
		return invalid("a %s takes its destination and region in the filter", r.Kind)
	case r.ID != "" && (!r.Filter.Empty() || r.Rejected):
		return invalid("give an id or a filter, not both")
	case !scoped && r.ID == "" && r.Filter.Empty() && !r.Rejected:
		return invalid("give an id or at least one filter; a %s of everything is refused", r.Kind)
	case (r.Kind == KindResolve) != slices.Contains(resolutions, delivery.Resolution(r.As)), r.Kind != KindResolve && r.As != "":
		return invalid("as: a resolve, and only a resolve, needs one of delivered, resend, suppressed")
	case r.Kind != KindReplay && (r.Rejected || r.Rate != 0 || r.StopOn429 != nil):
		return invalid("rejected, rate and stop_on_429 are for a replay")
	case r.Rejected && (len(r.Filter.State) > 0 || r.Filter.Late || !r.Filter.DeadlineBefore.IsZero() || r.Filter.TimeField != ""):
		return invalid("rejected records can be filtered by reason, destination, region, type, since and until only")
	case !r.NewDeadline.IsZero() && !sends:
		return invalid("new_deadline is for a replay from the ledger, or a resolve as resend")
	case !r.NewDeadline.IsZero() && (!r.NewDeadline.After(now) || r.NewDeadline.After(now.AddDate(contract.MaxYearsAhead, 0, 0))):
		return invalid("new_deadline: it must be in the future, by at most %d years", contract.MaxYearsAhead)
	case r.Limit < 0 || r.Rate < 0:
		return invalid("limit and rate cannot be negative")
	case r.StopOn429 != nil && (*r.StopOn429 < 0 || *r.StopOn429 > 1):
		return invalid("stop_on_429: it is a fraction from 0 to 1")
	case !preview && r.Kind == KindResolve && r.Note == "":
		return invalid("note: say how you know")
	}
	return cmp.Or(Signature{r.Actor, r.Note}.Check(preview), r.Filter.Check())
}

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

// Operation is a request being carried out. It lives in the memory of the
// processor that took it, and stops if that one does.
type Operation struct {
	ID      string  `json:"id"`
	Request Request `json:"request"`
	State   string  `json:"state"`
	// Cause says why it stopped or failed, or what it waits for.
	Cause   string    `json:"cause,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`

	// Total is the cohort's size, and zero while a large one is being selected. Each
	// member ends up applied or skipped, unless the operation stops first.
	Total   int64            `json:"total"`
	Applied int64            `json:"applied"`
	Skipped map[string]int64 `json:"skipped"`
	// The rest count the replayed by how their first call went. Waiting is those
	// that have neither had one nor ended.
	Delivered int64 `json:"delivered"`
	Throttled int64 `json:"throttled"`
	Failed    int64 `json:"failed"`
	Waiting   int64 `json:"waiting"`
}

// Operations are the running and recent ones, newest first.
type Operations struct {
	Coverage
	Operations []Operation `json:"operations"`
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
}

// Actions are the latest, newest first.
type Actions struct {
	Coverage
	Actions []Action `json:"actions"`
}
