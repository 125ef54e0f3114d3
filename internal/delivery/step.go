package delivery

import (
	"cmp"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Input is something that happens to a reminder.
type Input interface{ apply(*step) }

// Effects is what must be committed, or counted, along with a step's record.
type Effects struct {
	// Changed is false if the input was stale or did not apply.
	Changed bool
	// Outcomes are to be published. A failure whose Original is nil and whose
	// Outcome is not rejected takes the stored one.
	Outcomes []contract.Outcome
	// Tier is the retry tier that gets a ticket, or zero.
	Tier time.Duration
	// Body is to be stored, as Record.Keep says. NewPayload replaces only the stored payload.
	Body       *Body
	NewPayload []byte
	// Skipped says why an operator's command did not do what was asked, even if it changed the record.
	// Caveat is what the operator should know of one that did.
	Skipped, Caveat string

	Repeat, UnknownResend, TicketOverdue bool
	// CameDue says that the reminder has begun to wait for its first call.
	CameDue bool
	// Exhausted says that a blocking destination has just run out of attempts.
	Exhausted bool
	// Closes is the end of the window that a due reminder was found to be in, or zero.
	Closes contract.Instant
}

// Ledger is what a step may ask of the place where its record is kept.
type Ledger interface {
	// Level is the format level that the record will be written at.
	Level() wire.Level
	// Payload returns the stored one, or nil.
	Payload(*Record) []byte
}

// AtLevel is a Ledger without payloads, for a step whose result does not depend on one.
type AtLevel wire.Level

// Level returns l.
func (l AtLevel) Level() wire.Level { return wire.Level(l) }

// Payload returns nil.
func (AtLevel) Payload(*Record) []byte { return nil }

// Step applies one input to a reminder. The caller must commit the returned
// record, with its effects, before it makes a call that the record allows.
func Step(r Record, in Input, p *Policy, now contract.Instant, ledger Ledger) (Record, Effects) {
	s := steps.Get().(*step)
	defer steps.Put(s)
	*s = step{Record: r, policy: p, now: now, ledger: ledger}
	in.apply(s)
	if s.fx.Changed {
		s.Changed = now
	}
	if s.Erased {
		s.scrub()
	}
	return s.Record, s.fx
}

// steps saves a large allocation. Nothing that a step returns may point into it.
var steps = sync.Pool{New: func() any { return new(step) }}

// step is one transition under way. The methods in this file are the only ways
// to enter a state, so the rules that span states live here.
type step struct {
	Record
	policy *Policy
	now    contract.Instant
	ledger Ledger
	fx     Effects
}

func (s *step) enter(state State, reason Reason) {
	s.State, s.Reason = state, reason
	s.TicketLimit, s.AwaitsLookup = 0, false
	s.Opens, s.Closes = min(s.Opens, s.now), 0
	s.fx.Changed = true
}

func (s *step) note(e Entry) {
	e.At = cmp.Or(e.At, s.now)
	e.Next, e.Reason = s.State, s.Reason
	s.Timeline = appendEntry(s.Timeline, e)
	s.fx.Changed = true
}

// endIfBarred ends the reminder if a cancel or its deadline forbids any further call.
func (s *step) endIfBarred() bool {
	switch {
	case s.Cancel != nil:
		s.end(Suppressed, Cancelled, s.Cancel.Detail)
	case !s.expiredBy(s.now):
		return false
	case s.Deadline != 0:
		s.end(Expired, BusinessDeadlineReached, s.withLastFailure("the deadline passed at "+s.Expires.String()))
	default:
		s.end(Expired, MaxAgeReached, s.withLastFailure("max_age ran out at "+s.Expires.String()))
	}
	return true
}

// proceed moves the reminder toward its next call, as far as its clocks allow.
func (s *step) proceed() {
	switch position := s.policy.SwitchAt(s.ledger.Level()); {
	case s.endIfBarred():
	case s.now < s.NotBefore:
		s.enter(Scheduled, NotYetEligible)
	case position == Disabled:
		s.Status, s.Response = 0, ""
		s.end(DeadLettered, DestinationDisabled, s.Destination+" is disabled")
	case position == Deleted:
		s.end(Suppressed, Cancelled, s.Destination+" has been deleted")
	case !s.inWindow():
	case s.State != Eligible:
		s.fx.CameDue = s.State == Absent || s.State == Scheduled || s.WaitsForWindow() && !s.Called()
		s.enter(Eligible, NoReason)
	}
}

// wait holds the reminder, and reports whether it is now in that state rather
// than ended or scheduled. The jittered time is preferred, but jitter alone never
// costs a reminder its call.
func (s *step) wait(state State, reason Reason, earliest, jittered time.Duration) bool {
	if s.endIfBarred() {
		return false
	}
	at := s.now.Add(max(earliest, jittered))
	if s.expiredBy(at) {
		at = s.now.Add(earliest)
	}
	if s.expiredBy(at) {
		s.end(Expired, InsufficientRecoveryWindow, s.withLastFailure("the next try, at "+at.String()+", would pass the deadline"))
		return false
	}
	// A reschedule may have put not_before beyond the wait. The two clocks stay
	// apart, so that another reschedule can bring the call forward again.
	s.NextAttempt = at
	if at < s.NotBefore {
		s.enter(Scheduled, NotYetEligible)
		return false
	}
	s.enter(state, reason)
	return true
}

// retry schedules the next attempt after a failure, if one is left.
func (s *step) retry(state State, reason Reason, retryAfter time.Duration, chance float64) {
	p := s.policy
	retryAfter = s.bounded(retryAfter)
	switch {
	case s.Failures < p.MaxAttempts:
	case p.Block:
		// The wait is longer than the probe's, so that one reminder which always
		// fails cannot be every probe.
		s.fx.Exhausted = s.Failures == p.MaxAttempts
		s.wait(Deferred, DestinationUnavailable, max(p.Probe*5/4, retryAfter), 0)
		return
	default:
		s.end(DeadLettered, RetryLimit, s.Detail)
		return
	}
	if !s.wait(state, reason, max(p.Backoff.Wait(s.Failures, 0), retryAfter), p.Backoff.Wait(s.Failures, chance)) {
		return
	}
	s.fx.Tier = p.Tiers.For(s.NextAttempt.Sub(s.now))
	if s.fx.Tier != 0 {
		s.TicketLimit = s.NextAttempt.Add(p.RouterGrace)
		if s.expiredBy(s.TicketLimit.Add(p.RouterGrace)) {
			s.TicketLimit = s.NextAttempt
		}
	}
}

const longestOpenWait = 24 * time.Hour

// bounded limits a Retry-After for a reminder that has no deadline to end it.
func (s *step) bounded(retryAfter time.Duration) time.Duration {
	if s.Expires != 0 {
		return retryAfter
	}
	return min(retryAfter, max(s.policy.Backoff.Max, longestOpenWait))
}

// end gives the reminder its ending and publishes it. While a call may have
// taken effect, every ending but delivered would say too much, so it becomes
// review. A failure after a cancel becomes suppressed, which no replay takes.
func (s *step) end(state State, reason Reason, detail string) {
	switch {
	case state == Delivered:
		s.Unknown = NoReason
	case state == DeadLettered && s.Cancel != nil:
		state, reason, detail = Suppressed, Cancelled, s.Cancel.Detail
	}
	if s.Unknown != NoReason {
		state, reason = Review, s.Unknown
	}
	s.enter(state, reason)
	s.Detail, s.NextAttempt, s.Asks, s.Front = detail, 0, 0, false

	s.publish(s.Asker, false)
	for _, id := range s.Joined {
		joined := s.Asker
		joined.CorrelationID = id
		s.publish(joined, true)
	}
	s.Joined = nil
	if !state.Final() {
		return
	}
	if state == Delivered && s.Cancel != nil && s.Cancel.Asker != nil {
		s.reject(*s.Cancel.Asker, nil, contract.ReasonCancelTooLate, "the call was already under way, and was accepted")
	}
	s.Cancel, s.Carried = nil, nil
	// A reply may echo the payload, so it goes too, unless repeats are owed it.
	if !s.policy.AnswerRepeats {
		s.Response = ""
	}
}

// withLastFailure adds that to a detail, as it is usually the real cause.
func (s *step) withLastFailure(detail string) string {
	if s.Detail == "" {
		return detail
	}
	return detail + beforeThat + s.Detail
}

const beforeThat = "; before that, "

func (s *step) outcome(to Asker) contract.Outcome {
	return contract.Outcome{
		ID: s.EventID(), At: s.now, Type: s.Type, Destination: s.Destination, Region: s.Region, Attempts: s.Attempts,
		Source: to.Source, Key: to.Key, Traceparent: to.Traceparent, Tracestate: to.Tracestate, CorrelationID: to.CorrelationID,
	}
}

func (s *step) publish(to Asker, duplicate bool) {
	o := s.outcome(to)
	o.Outcome, o.Reason, o.Detail, o.Duplicate = s.State.String(), s.Reason.String(), s.Detail, duplicate
	o.Status, o.Body, o.ProviderMessageID = s.Status, s.Response, s.ProviderMessageID
	s.fx.Outcomes = append(s.fx.Outcomes, o)
}

// reject answers an event without changing the reminder's own story.
func (s *step) reject(to Asker, original *contract.Message, reason, detail string) {
	o := s.outcome(to)
	o.Outcome, o.Reason, o.Detail, o.Original = contract.OutcomeRejected, reason, detail, original
	s.fx.Outcomes = append(s.fx.Outcomes, o)
}

// setDeadline derives Expires. due is when the reminder became due.
func (s *step) setDeadline(deadline, due contract.Instant) {
	s.Deadline, s.Expires = deadline, deadline
	if deadline == 0 && s.policy.MaxAge > 0 {
		s.Expires = s.afterOpenTime(due, s.policy.MaxAge)
	}
}
