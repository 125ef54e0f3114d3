package delivery

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Record is everything that the ledger knows about one reminder, except a Body that
// is kept apart. The zero Record is an id that the ledger does not hold.
type Record struct {
	// ID names the record in its shard. It is the event's id, except in a copy after the first.
	ID, Key, Type       string
	Destination, Region string
	SchemaVersion       int
	// Seq is the order of arrival within the shard.
	Seq uint64
	// Copy is zero unless the event has several destinations. The first copy has the Others.
	Copy   int
	Others []string

	State  State
	Reason Reason
	// Detail says the last thing that happened, for people.
	Detail string

	// Hash is the payload's. FirstHash is the first event's BareHash, or else the one that a
	// reschedule replaced, so that a repeat of that event is no conflict. A zero Hash matches any.
	Hash, FirstHash contract.Hash

	// The three clocks.
	NotBefore, Deadline, NextAttempt contract.Instant
	// Expires is Deadline, else the end of max_age, else zero.
	Expires contract.Instant
	// TicketLimit is set while a retry waits for its ticket: the time at which
	// it goes on without one.
	TicketLimit contract.Instant
	// Opens is the end of its latest wait for the window. Closes is set while it waits for its
	// key inside one. Both are of the second format level.
	Opens, Closes contract.Instant
	// Changed is when the record last changed or its id was last seen.
	Created, Changed contract.Instant

	// Attempts counts calls that were not throttled, for ever. Failures counts
	// toward max_attempts, and starts again at a replay.
	Attempts, Failures, Throttles int
	// Asks counts unanswered lookups or prechecks in a row.
	Asks    int
	Repeats int

	// Unknown is why a call may have taken effect. Once set, only a success, a
	// lookup or an operator clears it.
	Unknown Reason
	// AwaitsLookup says that an ambiguous reminder waits for a lookup rather
	// than a resend.
	AwaitsLookup bool
	// Front puts a replayed reminder ahead of others for its next call.
	Front bool
	// Erased says that nothing of its payload or its replies is kept. It is of the second format level.
	Erased bool
	// Lease is the latest one. Its Token outlives it, to match a lookup or a late result to its call.
	Lease Lease
	// Cancel is one that could not end the reminder, because a call may have
	// taken effect. No further call is made.
	Cancel *PendingCancel

	// The last reply.
	Status            int
	Response          string
	ProviderMessageID string

	Asker Asker
	// Joined are the correlation ids of repeats that also wait for an answer.
	Joined   []string
	Timeline []Entry
	// Carried is its body, unless it has none or that is kept apart. It is of the third format level.
	Carried *Body
}

// Lease is the ledger's note that a call may be under way.
type Lease struct {
	// Token is unique to one lease, so a stale result matches nothing newer.
	Token          uint64
	Owner          string
	Start, Expires contract.Instant
	// Held is how long the reminder was due before the lease, and HeldBy why.
	Held   time.Duration
	HeldBy Reason
}

// PendingCancel is a cancel that waits for a call's outcome.
type PendingCancel struct {
	Detail string
	// Asker is set if the cancel named the id, and so is owed cancel_too_late.
	Asker *Asker
}

// Asker is what an outcome needs from the record that asked for it.
type Asker struct {
	Source contract.Source
	// Key is the Kafka record key, or nil.
	Key                        []byte
	Traceparent, CorrelationID string
	// Tracestate is stored from the second format level on.
	Tracestate string
}

// Body is the bulky part of a reminder, which is erased when that is delivered or suppressed.
// A small one is carried in each version of the Record. Any other is written once, apart from it.
type Body struct {
	Original contract.Message
	Payload  []byte
}

// maxCarried is about where writing a body again with its lease costs more than the two
// records that would add and delete it.
const maxCarried = 512

// Size is about how many bytes it is stored in.
func (body *Body) Size() int {
	size := body.Original.Size()
	if body.payloadAt() < 0 {
		size += len(body.Payload)
	}
	return size
}

// Keep gives the record a new body, and returns it if it must be written apart.
func (r *Record) Keep(body *Body, level wire.Level) (apart *Body) {
	r.Carried = nil
	switch {
	case !r.HasBody():
	case level < wire.Level3 || body.Size() > maxCarried:
		return body
	default:
		r.Carried = body
	}
	return nil
}

// Arrival is an event with the record that it came in.
type Arrival struct {
	contract.Event
	Message   contract.Message
	Source    contract.Source
	Timestamp contract.Instant
}

func (a *Arrival) asker() Asker {
	return Asker{
		Source:        a.Source,
		Key:           a.Message.Key,
		Traceparent:   a.Message.Header(contract.HeaderTraceparent),
		Tracestate:    a.Message.Tracestate(),
		CorrelationID: a.Message.Header(contract.HeaderCorrelationID),
	}
}

// Called reports whether any call has been made or may have been.
func (r *Record) Called() bool {
	return r.Attempts > 0 || r.Throttles > 0 || r.State == Leased || r.Unknown != NoReason
}

// HasBody reports whether the ledger keeps a Body for the record.
func (r *Record) HasBody() bool { return r.State.isReminder() && !r.State.Final() }

// BodyApart reports whether that has a row of its own.
func (r *Record) BodyApart() bool { return r.HasBody() && r.Carried == nil }

// unsettled reports whether a call's result, a lookup or a person must speak first.
func (r *Record) unsettled() bool { return r.State == Leased || r.State == Review || r.AwaitsLookup }

// expiredBy reports whether a call at t would be too late.
func (r *Record) expiredBy(t contract.Instant) bool { return r.Expires != 0 && t >= r.Expires }

// WakeAt is when the record needs a Wake, or zero if it waits for something
// other than a timer.
func (r *Record) WakeAt() contract.Instant {
	switch {
	case r.State == Scheduled:
		return r.NotBefore
	case r.WaitsForKey():
		return contract.Earliest(r.Expires, r.Closes)
	case r.WaitsForWindow():
		return r.Opens
	case r.State != Deferred && r.State != Retryable && r.State != Ambiguous, r.AwaitsLookup:
		return 0
	case r.TicketLimit != 0:
		return r.TicketLimit
	}
	return r.NextAttempt
}

// DueAt is when the next call became, or becomes, allowed.
func (r *Record) DueAt() contract.Instant { return max(r.NotBefore, r.Created, r.NextAttempt, r.Opens) }

// Blocked reports whether a due reminder is one that a degraded destination has
// failed before.
func (r *Record) Blocked() bool { return r.Failures > 0 && r.Lease.HeldBy == DestinationUnavailable }

// WaitsForKey reports whether an earlier reminder under the key holds this one.
func (r *Record) WaitsForKey() bool { return r.State == Deferred && r.Reason == WaitingForKey }

// WaitsForWindow reports whether the reminder is due, but its destination takes no call at this hour.
func (r *Record) WaitsForWindow() bool { return r.Reason == OutsideWindow }

// Turn is a reminder's place in line for its key at an ordered destination. Lower goes
// first, and Seq decides among equals.
type Turn uint8

// The turns.
const (
	// TurnTaken is a reminder in the middle of its calls.
	TurnTaken Turn = iota
	// TurnQueued is a reminder that is due.
	TurnQueued
	// TurnNone holds no key.
	TurnNone
)

// Turn returns the record's place in line for its key.
func (r *Record) Turn() Turn {
	switch {
	case r.State == Eligible || r.WaitsForKey() || r.WaitsForWindow():
		return TurnQueued
	case r.State.Pending() || r.State == Review:
		return TurnTaken
	}
	return TurnNone
}
