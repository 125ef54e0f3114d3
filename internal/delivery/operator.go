package delivery

import "github.com/duebell/duebell/internal/contract"

// Operator is who gave a command, and why.
type Operator struct{ Actor, Note string }

func (o Operator) entry(kind EntryKind) Entry { return Entry{Kind: kind, Actor: o.Actor, Text: o.Note} }

// Why a command skips a reminder, beside "it is" and its state.
const (
	SkipAbsent   = "it is not in the ledger"
	SkipUnknown  = "its last call may have taken effect"
	SkipCancel   = "it was cancelled"
	SkipDisabled = "its destination is disabled; enable that first"
	SkipDeleted  = "its destination has been deleted"
	SkipDeadline = "its deadline has passed; give a new one"
)

// What a command did, or failed to do, that its name does not say.
const (
	Unsettled       = "its call may have taken effect, so it stays until that is settled, with no further call"
	CaveatDeadline  = "it keeps its own deadline, which is later"
	CaveatCancelled = "it is unfinished, so this cancels it too"
)

// Mark tells one spell in a state that waits for a person from the next. It is zero for
// any other state, in which a reminder changes by itself.
func Mark(state State, attempts, throttles int) int {
	if state != Review && state != DeadLettered && state != Expired {
		return 0
	}
	return (attempts+throttles)*int(numStates) + int(state)
}

// IfUnchanged applies an order to a reminder that still has the Mark which a preview saw.
type IfUnchanged struct {
	Input
	Mark int
}

func (in IfUnchanged) apply(s *step) {
	switch {
	case in.Mark == 0 || in.Mark == Mark(s.State, s.Attempts, s.Throttles):
		in.Input.apply(s)
	case s.State.isReminder():
		s.fx.Skipped = "it changed after the preview, and is now " + s.State.String()
	default:
		s.skipForState()
	}
}

func (s *step) skipForState() {
	s.fx.Skipped = SkipAbsent
	if s.State.isReminder() {
		s.fx.Skipped = "it is " + s.State.String()
	}
}

// Replay sends a failed reminder again, or moves a waiting one to the front.
type Replay struct {
	Operator
	// NewDeadline replaces the reminder's, unless it is zero or that is later.
	NewDeadline contract.Instant
}

func (in Replay) apply(s *step) {
	switch {
	case s.State != DeadLettered && s.State != Expired && !s.State.WaitsForCall():
		s.skipForState()
	case s.Unknown != NoReason:
		s.fx.Skipped = SkipUnknown
	case s.sendAgain(in.NewDeadline):
		s.note(in.entry(EntryReplay))
	}
}

// sendAgain queues the reminder first, with a fresh attempt budget, unless a
// cancel, its destination or its deadline forbids that.
func (s *step) sendAgain(deadline contract.Instant) bool {
	later := deadline != 0 && s.Deadline > deadline
	deadline = max(deadline, s.Deadline)
	switch {
	case s.Cancel != nil:
		s.fx.Skipped = SkipCancel
		return false
	case s.policy.Switch == Disabled:
		s.fx.Skipped = SkipDisabled
		return false
	case s.policy.Switch == Deleted || s.Created < s.policy.Since:
		s.fx.Skipped = SkipDeleted
		return false
	case deadline != 0 && deadline <= max(s.now, s.NotBefore):
		s.fx.Skipped = SkipDeadline
		return false
	}
	if later {
		s.fx.Caveat = CaveatDeadline
	}
	s.setDeadline(deadline, max(s.now, s.NotBefore))
	s.Unknown, s.Failures, s.Asks, s.NextAttempt, s.Front = NoReason, 0, 0, s.now, true
	s.proceed()
	return true
}

// Resolution is how an operator settles a review.
type Resolution string

// The resolutions.
const (
	AsDelivered  Resolution = "delivered"
	AsResend     Resolution = "resend"
	AsSuppressed Resolution = "suppressed"
)

// Resolve settles a review.
type Resolve struct {
	Operator
	As Resolution
	// NewDeadline is for a resend.
	NewDeadline contract.Instant
}

func (in Resolve) apply(s *step) {
	if s.State != Review {
		s.skipForState()
		return
	}
	detail := "resolved by " + in.Actor + ": " + in.Note
	switch in.As {
	case AsDelivered:
		s.end(Delivered, ResolvedByOperator, detail)
	case AsSuppressed:
		s.Unknown = NoReason
		s.end(Suppressed, ResolvedByOperator, detail)
	case AsResend:
		if !s.sendAgain(in.NewDeadline) {
			return
		}
	default:
		s.fx.Skipped = "the resolution is not known"
		return
	}
	s.note(in.entry(EntryResolve))
}

// OperatorCancel is a cancel from the command line, the console or the API.
type OperatorCancel struct{ Operator }

func (in OperatorCancel) apply(s *step) {
	switch {
	case !s.HasBody():
		s.skipForState()
	case s.Cancel != nil:
		s.fx.Skipped = SkipCancel
	default:
		s.cancel(PendingCancel{Detail: withReason("cancelled by "+in.Actor, in.Note)}, in.entry(EntryCancel))
		if s.HasBody() {
			s.fx.Skipped = Unsettled
		}
	}
}
