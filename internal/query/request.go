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
	KindErase   = "erase"
	KindPause   = "pause"
	KindResume  = "resume"
	KindLimit   = "limit"
	// KindStop is only ever an Action, whose Selection is the operation that was stopped.
	KindStop = "stop"
)

// Order is what to do to each reminder, and who says so.
type Order struct {
	Kind string `json:"kind"`
	// As is delivered, resend or suppressed, for a resolve.
	As          string    `json:"as,omitempty"`
	NewDeadline time.Time `json:"new_deadline,omitzero"`
	// Scope is for a pause, a resume or a limit.
	Scope
	// Rate is a second's worth: of reminders for a replay, where zero leaves the pace to
	// the rate limits, and of calls for a limit. That lasts Until, or until one with Clear.
	Rate  float64   `json:"rate,omitempty"`
	Until time.Time `json:"until,omitzero"`
	Clear bool      `json:"clear,omitempty"`
	Actor string    `json:"actor"`
	Note  string    `json:"note,omitempty"`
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
	case KindErase:
		return delivery.Erase{Operator: by}
	}
	return nil
}

// Scoped reports whether the order is about a destination or a region, and so is for every shard.
func (o Order) Scoped() bool {
	return o.Kind == KindPause || o.Kind == KindResume || o.Kind == KindLimit
}

// Forbids reports whether the order stops its reminders' calls.
func (o Order) Forbids() bool { return o.Kind == KindCancel || o.Kind == KindErase }

// Request asks for an operation, or for its preview.
type Request struct {
	Order
	// ID names one event, and a Filter beside it can choose among its destinations. Otherwise Filter selects.
	ID     string `json:"id,omitempty"`
	Filter Filter `json:"filter,omitzero"`
	// Limit takes only the oldest so many; zero is all.
	Limit int64 `json:"limit,omitempty"`
	// Preview is the token of a preview with the same kind, selection and limit. The
	// operation then takes exactly the reminders that it counted.
	Preview string `json:"preview,omitempty"`

	// The rest is for a replay. It stops when more than these fractions of a wave's
	// calls are throttled, or fail. Null is the default, and 1 never stops.
	StopOn429     *float64 `json:"stop_on_429,omitempty"`
	StopOnFailure *float64 `json:"stop_on_failure,omitempty"`
	// Rejected takes rejected records from the error topic instead of the ledger.
	Rejected bool `json:"rejected,omitempty"`
}

// These are used if a replay does not say.
const (
	DefaultStopOn429     = 0.1
	DefaultStopOnFailure = 0.5
)

// StopFraction is StopOn429 with its default.
func (r Request) StopFraction() float64 { return *cmp.Or(r.StopOn429, new(DefaultStopOn429)) }

// FailureFraction is StopOnFailure with its default.
func (r Request) FailureFraction() float64 {
	return *cmp.Or(r.StopOnFailure, new(DefaultStopOnFailure))
}

// Target returns what the request selects, as one filter.
func (r Request) Target() Filter {
	if r.ID == "" {
		return r.Filter
	}
	return Filter{IDs: []string{r.ID}, Destination: r.Filter.Destination}
}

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

// Signed returns s, also of a request that embeds it.
func (s Signature) Signed() Signature { return s }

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
	return cmp.Or(r.checkTarget(), r.checkOptions(now), r.checkLimit(now), r.checkNote(preview), r.Filter.Check())
}

func (r Request) checkTarget() error {
	scoped := r.Scoped()
	switch {
	case !scoped && r.Input() == nil:
		return invalid("kind: %.64q is not one of replay, resolve, cancel, erase, pause, resume, limit", r.Kind)
	case scoped && (r.Scope == Scope{} && !r.Clear || r.ID != "" || !r.Filter.Empty() || r.Preview != ""):
		return invalid("a %s takes a destination, a region or both, and no id, filter or preview", r.Kind)
	case !scoped && r.Scope != Scope{}:
		return invalid("a %s takes its destination and region in the filter", r.Kind)
	case r.Kind == KindErase && (r.Filter.Key == "" || len(r.Filter.Values()) > 1 || r.Limit != 0):
		return invalid("an erase takes a key in its filter, and no other filter and no limit")
	case r.ID != "" && (len(r.Filter.Values()) > min(len(r.Filter.Destination), 1) || r.Rejected):
		return invalid("give an id or a filter, not both; beside an id, only a destination can choose among its copies")
	case !scoped && r.ID == "" && r.Filter.Empty() && !r.Rejected:
		return invalid("give an id or at least one filter; a %s of everything is refused", r.Kind)
	case r.Rejected:
		return r.Filter.CheckForRejected()
	}
	return nil
}

func (r Request) checkOptions(now time.Time) error {
	resolutions := []delivery.Resolution{delivery.AsDelivered, delivery.AsResend, delivery.AsSuppressed}
	sends := r.Kind == KindReplay && !r.Rejected || r.As == string(delivery.AsResend)
	fraction := func(f *float64) bool { return f == nil || *f >= 0 && *f <= 1 }
	switch {
	case (r.Kind == KindResolve) != slices.Contains(resolutions, delivery.Resolution(r.As)), r.Kind != KindResolve && r.As != "":
		return invalid("as: a resolve, and only a resolve, needs one of delivered, resend, suppressed")
	case r.Kind != KindReplay && (r.Rejected || r.Rate != 0 && r.Kind != KindLimit || r.StopOn429 != nil || r.StopOnFailure != nil):
		return invalid("rejected, rate, stop_on_429 and stop_on_failure are for a replay")
	case !r.NewDeadline.IsZero() && !sends:
		return invalid("new_deadline is for a replay from the ledger, or a resolve as resend")
	case !r.NewDeadline.IsZero() && !isAhead(r.NewDeadline, now):
		return invalid("new_deadline: it must be in the future, by at most %d years", contract.MaxYearsAhead)
	case r.Limit < 0 || r.Rate < 0:
		return invalid("limit and rate cannot be negative")
	case !fraction(r.StopOn429):
		return invalid("stop_on_429: it is a fraction from 0 to 1")
	case !fraction(r.StopOnFailure):
		return invalid("stop_on_failure: it is a fraction from 0 to 1")
	}
	return nil
}

// The bounds of an override's rate: one call in about twelve days, and far more than any fleet makes.
const leastRate, mostRate = 1e-6, 1e9

func (r Request) checkLimit(now time.Time) error {
	switch {
	case r.Kind != KindLimit && (r.Clear || !r.Until.IsZero()):
		return invalid("until and clear are for a limit")
	case r.Kind != KindLimit:
	case r.Destination != "" && r.Region != "":
		return invalid("a limit takes a destination or a region, not both, since each has one rate")
	case r.Clear && (r.Rate != 0 || !r.Until.IsZero()):
		return invalid("clear takes no rate and no end")
	case !r.Clear && (r.Rate < leastRate || r.Rate > mostRate):
		return invalid("rate: a limit needs one above zero; to make no calls, pause")
	case !r.Until.IsZero() && !isAhead(r.Until, now):
		return invalid("until: it must be in the future, by at most %d years", contract.MaxYearsAhead)
	}
	return nil
}

func (r Request) checkNote(preview bool) error {
	if !preview && r.Kind == KindResolve && r.Note == "" {
		return invalid("note: say how you know")
	}
	return Signature{r.Actor, r.Note}.Check(preview)
}

func isAhead(t, now time.Time) bool {
	return t.After(now) && !t.After(now.AddDate(contract.MaxYearsAhead, 0, 0))
}
