// Package delivery is the state machine of one reminder. It decides and never
// acts: it has no I/O, no clock and no randomness of its own.
package delivery

import "slices"

// State is where a reminder stands. The numbers are stored, so never reuse one.
// Their order means nothing: use the methods below.
type State uint8

// The states.
const (
	// Absent is the state of an id that the ledger does not hold.
	Absent State = iota
	Scheduled
	Eligible
	Deferred
	Leased
	Retryable
	Ambiguous
	Review
	Delivered
	Suppressed
	Expired
	DeadLettered
	// CancelledAhead holds a cancel that arrived before its reminder. It is not
	// a reminder yet, so it is in no count or list.
	CancelledAhead
	numStates
)

var stateNames = [numStates]string{
	"absent", "scheduled", "eligible", "deferred", "leased", "retryable", "ambiguous", "review",
	"delivered", "suppressed", "expired", "dead_lettered", "cancelled_ahead",
}

func (s State) String() string { return stateNames[s] }

// isReminder reports whether the ledger has a reminder under the id.
func (s State) isReminder() bool { return s != Absent && s != CancelledAhead }

// Ended reports whether the reminder has an ending. Review is not one.
func (s State) Ended() bool { return s.Final() || s == Expired || s == DeadLettered }

// Pending reports whether the reminder is due and Duebell is working on it.
func (s State) Pending() bool { return s.WaitsForCall() || s == Leased || s == Ambiguous }

// WaitsForCall reports whether the reminder is due, with no call under way or in doubt.
func (s State) WaitsForCall() bool { return s == Eligible || s == Deferred || s == Retryable }

// Final reports whether nothing, not even a replay, can send the reminder.
func (s State) Final() bool { return s == Delivered || s == Suppressed }

// Reason says why a reminder is in its state. The numbers are stored; never
// reuse one.
type Reason uint8

// The reasons.
const (
	NoReason Reason = iota
	NotYetEligible
	RateBudgetUnavailable
	RateLimited
	ConcurrencyLimit
	DestinationUnavailable
	PrecheckFailed
	WaitingForKey
	Paused
	ConnectBeforeSend
	TemporaryProviderError
	NotSentByLookup
	RequestTimeout
	ConnectionLostAfterSend
	LeaseExpired
	UnconfirmedResponse
	Accepted
	ConfirmedByLookup
	ResolvedByOperator
	Cancelled
	PrecheckSuppressed
	BusinessDeadlineReached
	InsufficientRecoveryWindow
	MaxAgeReached
	PermanentlyRejected
	RetryLimit
	RequestInvalid
	Imported
	// These are of the second format level.
	OutsideWindow
	DryRun
	DestinationDisabled
	numReasons
)

var reasonNames = [numReasons]string{
	"", "not_yet_eligible", "rate_budget_unavailable", "rate_limited", "concurrency_limit",
	"destination_unavailable", "precheck_failed", "waiting_for_key", "paused", "connect_before_send",
	"temporary_provider_error", "not_sent_by_lookup", "request_timeout", "connection_lost_after_send",
	"lease_expired", "unconfirmed_response", "accepted", "confirmed_by_lookup", "resolved_by_operator",
	"cancelled", "precheck_suppressed", "business_deadline_reached", "insufficient_recovery_window",
	"max_age_reached", "permanently_rejected", "retry_limit", "request_invalid", "imported",
	"outside_window", "dry_run", "destination_disabled",
}

func (r Reason) String() string { return reasonNames[r] }

// StateNames lists the states that users see.
func StateNames() (names []string) {
	for s := range numStates {
		if s.isReminder() {
			names = append(names, s.String())
		}
	}
	return names
}

// StateNamed returns Absent for a name that is no state's.
func StateNamed(name string) State { return State(max(slices.Index(stateNames[:], name), 0)) }

// ReasonNames lists every reason.
func ReasonNames() []string { return slices.Clone(reasonNames[NoReason+1:]) }
