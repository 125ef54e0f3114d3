package check

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// The checks, by name.
const (
	NoneMissing    = "none missing"
	OneOutcome     = "one outcome each"
	NoneTwice      = "none accepted twice"
	NoBlindResend  = "no blind resend"
	TrueOutcomes   = "outcomes are true"
	NoneEarly      = "none early"
	NoneLate       = "none late"
	CancelsHold    = "cancels hold"
	DowntimeWins   = "cancels in downtime win"
	ExpiryReasons  = "every expiry has a reason"
	RateHolds      = "the rate holds"
	NoneInvented   = "nothing invented"
	OnTime         = "healthy traffic is on time"
	SaysSo         = "the status admits a stall"
	QuietIsHealthy = "a quiet run is healthy"
)

// tick is the resolution of the times in outcomes.
const tick = time.Millisecond

type judge struct {
	Rules
	verdict   *Verdict
	downtimes []Downtime
}

// Judge runs every check.
func Judge(e Evidence, rules Rules) *Verdict {
	h := newHistory(e, rules)
	j := &judge{Rules: rules, verdict: &Verdict{Reminders: h.reminders}, downtimes: e.Downtimes}
	for _, each := range []struct {
		name  string
		check func(*Check, *Reminder)
	}{
		{NoneMissing, noneMissing}, {OneOutcome, oneOutcome}, {NoneTwice, noneTwice}, {NoBlindResend, noBlindResend},
		{TrueOutcomes, j.trueOutcomes}, {NoneEarly, noneEarly}, {NoneLate, j.noneLate},
		{CancelsHold, cancelsHold}, {DowntimeWins, j.downtimeWins}, {ExpiryReasons, j.expiryReasons},
	} {
		c := Check{Name: each.name}
		for _, r := range h.reminders {
			each.check(&c, r)
		}
		j.verdict.Checks = append(j.verdict.Checks, c)
	}
	j.verdict.Checks = append(j.verdict.Checks, j.rateHolds(h.reminders),
		Check{Name: NoneInvented, Judged: len(e.Outcomes) + len(e.Requests), Breaches: h.unexplained})
	if rules.Quiet {
		j.verdict.Checks = append(j.verdict.Checks, quiet(e.Statuses))
	}
	j.verdict.Checks = append(j.verdict.Checks, saysSo(h.reminders, e.Statuses))
	if rules.Prompt != nil {
		j.verdict.Checks = append(j.verdict.Checks, j.onTime(h.reminders, e))
	}
	return j.verdict
}

// expect judges one case.
func (c *Check) expect(ok bool, r *Reminder, format string, args ...any) {
	if c.Judged++; !ok {
		c.Breaches = append(c.Breaches, r.ID+" "+fmt.Sprintf(format, args...))
	}
}

// clock prints a time of day, and only if a breach needs it.
type clock time.Time

func (c clock) String() string { return time.Time(c).UTC().Format("15:04:05.000") }

func noneMissing(c *Check, r *Reminder) {
	c.expect(len(r.Outcomes) > 0, r, "has no outcome after %d calls", len(r.Calls))
}

func oneOutcome(c *Check, r *Reminder) {
	var names []string
	for _, o := range r.Outcomes {
		names = append(names, o.Outcome)
	}
	// A cancel covers a failed reminder too, so that no replay sends it.
	covered := r.mayBeCancelled && len(names) == 2 && failed(names[0]) && names[1] == "suppressed"
	c.expect(len(names) <= 1 || covered, r, "has the outcomes %v", names)
}

func failed(outcome string) bool { return outcome == "expired" || outcome == "dead_lettered" }

// noneTwice also fails a second call that the receiver happened to refuse.
func noneTwice(c *Check, r *Reminder) {
	if i := slices.IndexFunc(r.Calls, func(q Request) bool { return q.Accepted }); i >= 0 {
		first, last := r.Calls[i], r.Calls[len(r.Calls)-1]
		c.expect(i == len(r.Calls)-1, r, "was accepted from %s at %s, and sent again by %s at %s",
			first.Sender, clock(first.At), last.Sender, clock(last.At))
	}
}

// refusals are the receiver's replies that allow another call.
var refusals = []int{http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}

// noBlindResend finds the repeats that were harmless only by luck.
func noBlindResend(c *Check, r *Reminder) {
	for i := 1; i < len(r.Calls); i++ {
		before, after := r.Calls[i-1], r.Calls[i]
		if before.Accepted {
			continue // noneTwice has it
		}
		refused := slices.Contains(refusals, before.Status)
		notFound := slices.ContainsFunc(r.Lookups, func(q Request) bool {
			return q.Status == http.StatusNotFound && q.At.After(before.At) && q.At.Before(after.At)
		})
		c.expect(refused || notFound, r, "was sent again at %s, with no lookup after status %d", clock(after.At), before.Status)
	}
}

func (j *judge) trueOutcomes(c *Check, r *Reminder) {
	for _, o := range r.Outcomes {
		lie := j.lieIn(o, r)
		c.expect(lie == "", r, "is %s (%s) at %s, but %s", o.Outcome, o.Reason, clock(o.At), lie)
	}
}

func (j *judge) lieIn(o Outcome, r *Reminder) string {
	answered := func(requests []Request, status int) bool {
		return slices.ContainsFunc(requests, func(q Request) bool { return q.Status == status })
	}
	switch {
	case !failed(o.Outcome) && !slices.Contains([]string{"delivered", "suppressed", "review"}, o.Outcome):
		return "there is no such outcome"
	case o.Outcome == "delivered" && r.Accepted() == 0:
		return "the receiver never accepted it"
	case o.Outcome != "delivered" && o.Outcome != "review" && accepted(r.Calls) > 0:
		return "the receiver accepted it"
	case len(r.Calls) > 0 && r.Calls[len(r.Calls)-1].At.After(o.At.Add(tick+j.Slack)):
		return "it was sent after that"
	case o.Outcome == "review" && o.Attempts == 0:
		return "it had no attempt"
	case o.Reason == "confirmed_by_lookup" && !answered(r.Lookups, http.StatusOK):
		return "no lookup found it"
	case o.Reason == "permanently_rejected" && !answered(slices.Concat(r.Calls, r.Strays), http.StatusBadRequest):
		return "the receiver never rejected it"
	case o.Reason == "retry_limit" && o.Attempts < j.MaxAttempts:
		return "it had attempts left"
	case o.Outcome == "dead_lettered" && o.Reason != "permanently_rejected" && o.Reason != "retry_limit":
		return "nothing in the drill gives that reason"
	}
	return ""
}

// noneEarly has no allowance, since every delay makes a call later.
func noneEarly(c *Check, r *Reminder) {
	if r.NotBefore.IsZero() {
		return
	}
	for _, q := range slices.Concat(r.Calls, r.Strays) {
		c.expect(!q.At.Before(r.NotBefore), r, "was sent %s before not_before", r.NotBefore.Sub(q.At))
	}
}

func (j *judge) noneLate(c *Check, r *Reminder) {
	for _, q := range r.Calls {
		late := q.At.Sub(j.expiry(r))
		j.verdict.LateBy = max(j.verdict.LateBy, late)
		c.expect(late <= j.Slack, r, "was sent by %s at %s, %s after its deadline", q.Sender, clock(q.At), late)
	}
}

func (j *judge) expiry(r *Reminder) time.Time {
	switch {
	case !r.Deadline.IsZero():
		return r.Deadline
	case !r.NotBefore.IsZero():
		return r.NotBefore.Add(j.MaxAge)
	}
	return r.Written.Add(j.MaxAge)
}

// cancelsHold judges a cancel by its answer, since when a running processor
// reads one cannot be seen from outside. trueOutcomes sees to it that a
// suppressed reminder was not accepted before, nor sent after.
func cancelsHold(c *Check, r *Reminder) {
	if len(r.Outcomes) == 0 {
		return
	}
	ending, byID := r.Outcomes[len(r.Outcomes)-1].Outcome, 0
	for _, cancel := range r.cancels {
		if cancel.ID != "" {
			byID++
		}
	}
	switch {
	case r.tooLate > byID || r.tooLate > 0 && ending != "delivered":
		c.expect(false, r, "is %s with %d cancels, and was answered cancel_too_late %d times", ending, byID, r.tooLate)
	case ending == "suppressed":
		c.expect(r.mayBeCancelled, r, "is suppressed, but nobody cancelled it")
	case ending == "delivered" && byID > 0:
		c.expect(r.tooLate > 0, r, "is delivered, and its cancel was not answered")
	case len(r.cancels) > 0:
		c.expect(!failed(ending), r, "was cancelled but is %s, so a replay could send it", ending)
	}
}

// downtimeWins needs no answer from Duebell: a cancel that was in the topic
// while no processor ran must be read before any further call.
func (j *judge) downtimeWins(c *Check, r *Reminder) {
	for _, down := range j.downtimes {
		waiting := slices.ContainsFunc(r.cancels, func(e Event) bool { return e.Place.Offset < down.Ends[e.Place.Partition] })
		sent := len(r.Calls) > 0 && r.Calls[len(r.Calls)-1].At.After(down.At)
		open := len(r.Outcomes) == 0 || r.Outcomes[0].At.After(down.At)
		if waiting && (open || sent) {
			c.expect(!sent, r, "was sent after the restart at %s, although its cancel was in the topic by then", clock(down.At))
			return
		}
	}
}

func (j *judge) expiryReasons(c *Check, r *Reminder) {
	for _, o := range r.Outcomes {
		if o.Outcome != "expired" {
			continue
		}
		left, holds := j.expiry(r).Sub(o.At), false
		switch o.Reason {
		case "business_deadline_reached":
			holds = !r.Deadline.IsZero() && left <= 0
		case "max_age_reached":
			holds = r.Deadline.IsZero() && left <= 0
		case "insufficient_recovery_window":
			holds = left <= j.LongestWait && o.Attempts+len(r.Calls)+len(r.Strays) > 0
		}
		c.expect(holds, r, "expired as %q with %s left, after %d calls", o.Reason, left, len(r.Calls))
	}
}
