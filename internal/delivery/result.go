package delivery

import "time"

// Class is what is known about a call. The numbers are stored; never reuse one.
type Class uint8

// The classes.
const (
	// ClassUnstarted means that the lease was given back before any byte left.
	ClassUnstarted Class = iota
	ClassDelivered
	ClassTemporary
	ClassThrottled
	ClassUnknown
	ClassPermanent
	// ClassInvalid means that no request could be built from the reminder.
	ClassInvalid
)

func (c Class) String() string {
	return [...]string{"unstarted", "delivered", "temporary", "throttled", "unknown", "permanent", "invalid"}[c]
}

// Result is the end of one leased call.
type Result struct {
	Class Class
	// Reason goes with the class: Accepted or DryRun; ConnectBeforeSend or
	// TemporaryProviderError; RateLimited (429) or DestinationUnavailable
	// (401); RequestTimeout, ConnectionLostAfterSend or UnconfirmedResponse;
	// PermanentlyRejected; RequestInvalid.
	Reason Reason
	// Detail is one short line for people, such as "sms answered 400". It is
	// stored and logged, so it holds no payload, secret, URL path or query.
	Detail string
	// Status is zero without a reply. Body is the reply's start as valid UTF-8,
	// at most contract.MaxResponseBytes, or empty under keep_response: false.
	Status int
	Body   string
	// RetryAfter is zero unless the receiver asked for a wait.
	RetryAfter time.Duration
	// ProviderMessageID is at most contract.MaxKeyBytes.
	ProviderMessageID string
	// Recorded is the destination's record setting as a JSON object of at most
	// 1 KiB, or empty.
	Recorded string
	Start    time.Time
	Duration time.Duration

	// The rest is not stored. Renewed says that the credential which was refused is being replaced,
	// so that the refusal says nothing of the receiver.
	Renewed bool
	// Disables says that disable_when holds.
	Disables bool
	Faults   []RuleFault
}

// RuleFault is a rule that could not be evaluated on a reply. Cause quotes no data.
type RuleFault struct{ Rule, Cause string }

// Finding is a lookup's or a precheck's answer.
type Finding uint8

// The findings.
const (
	// NoAnswer is any reply that settles nothing, or none.
	NoAnswer Finding = iota
	FoundDelivered
	FoundNotSent
	PrecheckPassed
	PrecheckSuppresses
)

func (f Finding) String() string {
	return [...]string{"no_answer", "delivered", "not_sent", "passed", "suppressed"}[f]
}

// Answer is the end of a lookup or a precheck.
type Answer struct {
	Finding Finding
	// Detail follows the rules of Result.Detail, and never quotes the reply.
	Detail            string
	Status            int
	RetryAfter        time.Duration
	ProviderMessageID string
	Faults            []RuleFault
	// Void says that nothing was found out for want of a credential, and that it should be asked again once there is one.
	Void bool
}
