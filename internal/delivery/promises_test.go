package delivery

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
)

// TestPromises plays producers, a receiver, an operator, the router and the clock
// at random against one reminder. A failure prints the seed that repeats it.
func TestPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Most lives are short, so each case has several.
		for range 20 {
			w := &world{ledger: ledger{t: t, policy: drawPolicy(t), now: nine}, draw: t}
			for range rapid.IntRange(5, 60).Draw(t, "steps") {
				w.act()
			}
			w.drain()
		}
	})
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawPolicy(t *rapid.T) Policy {
	p := defaultPolicy()
	p.OnUnknown = oneOf(t, "on_unknown", UnknownLookup, UnknownResend, UnknownReview)
	p.AnswerRepeats, p.Block = rapid.Bool().Draw(t, "answer"), rapid.Bool().Draw(t, "block")
	p.MaxAttempts, p.MaxLookups = oneOf(t, "max_attempts", 3, 1, 2, 40), oneOf(t, "max_lookups", 1, 3)
	p.MaxAge = oneOf(t, "max_age", 24*time.Hour, 0, time.Minute)
	p.Backoff.Initial = oneOf(t, "initial", 30*time.Second, time.Millisecond, 10*time.Minute)
	p.Backoff.Multiplier, p.Backoff.Jitter = oneOf(t, "multiplier", 4.0, 1), oneOf(t, "jitter", 0.25, 0, 1)
	p.Tiers = oneOf(t, "tiers", p.Tiers, nil, delay.Tiers{time.Second})
	p.LookupSettle = oneOf(t, "settle", 30*time.Second, 0)
	return p
}

// world is what the others know. It is built from what they sent and from the
// outcomes that they read, never from the record.
type world struct {
	ledger
	draw *rapid.T

	// The producer's.
	scheduled, cancelled bool
	notBefore, limit     contract.Instant
	// ending is the last outcome, or "" while the reminder is unfinished.
	ending string

	// The receiver's. doubt is set while it may have accepted without saying so.
	accepted    int
	doubt, open bool
	failures    int
	quietUntil  contract.Instant

	latest  contract.Instant
	tickets []contract.Ticket
}

func (w *world) act() {
	r := &w.record
	if !w.scheduled && w.chance() < 0.8 {
		w.produce(contract.Schedule)
		return
	}
	switch oneOf(w.draw, "act", "work", "work", "work", "work", "lease", "repeat", "reschedule", "clock", "ticket", "precheck", "key", "stale", "cancel", "import", "replay", "resolve", "work") {
	case "work":
		w.work(oneOf(w.draw, "result", append([]string{"timeout", "503", "429"}, slices.Sorted(maps.Keys(results))...)...))
	case "lease":
		w.lease()
	case "repeat":
		w.produce(contract.Schedule)
	case "reschedule":
		w.produce(contract.Reschedule)
	case "import":
		w.produce(oneOf(w.draw, "as", contract.ImportReview, contract.ImportDelivered))
	case "cancel":
		if rapid.Bool().Draw(w.draw, "by id") {
			w.produce(contract.Cancel)
		} else {
			w.cancelled = w.cancelled || w.scheduled
			w.apply(oneOf[Input](w.draw, "by", CancelKey{}, OperatorCancel{Operator{Actor: "ana"}}))
		}
	case "replay":
		w.replay()
	case "resolve":
		w.resolve()
	case "clock":
		w.now = w.now.Add(oneOf(w.draw, "by", time.Second, time.Millisecond, time.Minute, time.Hour, -time.Minute, 25*time.Hour))
		if rapid.Bool().Draw(w.draw, "wake") {
			w.apply(Wake{})
		}
	case "ticket":
		if len(w.tickets) > 0 {
			w.apply(TicketBack{oneOf(w.draw, "ticket", w.tickets...)})
		}
	case "precheck":
		w.apply(Prechecked{Answer: Answer{Finding: oneOf(w.draw, "precheck", NoAnswer, PrecheckPassed, PrecheckSuppresses)}, Chance: w.chance()})
	case "key":
		w.apply(oneOf[Input](w.draw, "key", WaitForKey{}, KeyFree{}))
	case "stale":
		stale := r.Lease.Token - 1
		in := oneOf[Input](w.draw, "stale", Finish{Token: stale, Result: results["200"]}, LookedUp{Token: stale, Answer: Answer{Finding: FoundNotSent}})
		if w.apply(in).Changed {
			w.t.Fatalf("a stale %T changed the record", in)
		}
	}
}

func (w *world) chance() float64 { return oneOf(w.draw, "chance", 0, 0.5, 0.999) }

func (w *world) newDeadline() contract.Instant {
	if window := oneOf(w.draw, "new deadline", 0, 3*time.Hour, time.Second, -time.Second); window != 0 {
		return w.now.Add(window)
	}
	return 0
}

// command applies an operator's input, which must either take effect or say why not.
func (w *world) command(in Input) (fx Effects, applied bool) {
	w.latest = max(w.latest, w.now)
	fx = w.step(in)
	if fx.Changed == (fx.Skipped != "") {
		w.t.Fatalf("%T: changed is %v and skipped is %q", in, fx.Changed, fx.Skipped)
	}
	return fx, fx.Changed
}

func (w *world) replay() {
	deadline, own := w.newDeadline(), w.record.Deadline
	fx, applied := w.command(Replay{Operator{Actor: "ana"}, deadline})
	failed := w.ending == "dead_lettered" || w.ending == "expired"
	switch {
	case applied && (w.ending != "" && !failed || w.doubt || w.accepted > 0 || w.open || w.cancelled):
		w.t.Fatalf("a replay took a reminder that is settled, cancelled or in doubt: %+v", w.record)
	case applied:
		w.sendAgain(deadline, own)
	case failed && !w.cancelled && deadline > max(w.now, w.notBefore):
		w.t.Fatalf("a replay skipped a failed reminder, as %s", fx.Skipped)
	}
	w.observe(fx)
}

// resolve takes the operator's word for what the receiver did.
func (w *world) resolve() {
	as, deadline := oneOf(w.draw, "as", AsResend, AsDelivered, AsSuppressed), w.newDeadline()
	own := w.record.Deadline
	fx, applied := w.command(Resolve{Operator{Actor: "ana"}, as, deadline})
	switch {
	case applied && w.ending != "review", !applied && w.ending == "review" && as != AsResend:
		w.t.Fatalf("after %q, a resolve as %s has applied=%v", w.ending, as, applied)
	case !applied:
	case as == AsDelivered:
		w.doubt, w.accepted = false, max(w.accepted, 1)
	case as == AsSuppressed:
		w.doubt, w.accepted = false, 0
	default:
		w.doubt, w.accepted = false, 0
		w.sendAgain(deadline, own)
	}
	w.observe(fx)
}

// sendAgain expects a fresh budget of attempts, and of max_age if there is no deadline.
func (w *world) sendAgain(deadline, own contract.Instant) {
	w.ending, w.failures, w.quietUntil = "", 0, 0
	switch {
	case deadline != 0:
		w.limit = max(deadline, own)
	case w.record.Deadline == 0 && w.policy.MaxAge > 0:
		w.limit = max(w.now, w.notBefore).Add(w.policy.MaxAge)
	}
}

func (w *world) produce(action contract.Action) {
	a := arrival(action, oneOf(w.draw, "payload", "a", "b", ""), oneOf(w.draw, "from", "", "one", "two", "three"))
	a.Timestamp = w.now.Add(oneOf(w.draw, "timestamp", 0, 0, 0, time.Hour, -30*24*time.Hour))
	if wait := oneOf(w.draw, "not_before", 0, 0, 10*time.Second, time.Hour, -time.Hour); wait != 0 {
		a.NotBefore = w.now.Add(wait)
	}
	if window := oneOf(w.draw, "deadline", 0, 3*time.Hour, 2*time.Minute, time.Second); window != 0 {
		a.Deadline = max(a.NotBefore, w.now).Add(window)
	}
	limit := a.Deadline
	if due := a.NotBefore; limit == 0 && w.policy.MaxAge > 0 {
		if due == 0 {
			due = min(a.Timestamp, w.now)
		}
		limit = due.Add(w.policy.MaxAge)
	}

	final, first := w.ending == "delivered" || w.ending == "suppressed", !w.scheduled
	switch {
	case action == contract.Cancel:
		w.cancelled = true
	case action == contract.ImportDelivered || action == contract.ImportReview:
		w.scheduled = true
		if first {
			w.notBefore, w.limit = a.NotBefore, limit
		}
		if final || w.open {
			break
		}
		ending := "review"
		w.doubt = action == contract.ImportReview
		if !w.doubt {
			ending, w.accepted = "delivered", max(w.accepted, 1)
		}
		if first {
			w.ending = ending // nobody waits for an outcome
		}
	case first, action == contract.Reschedule && (w.ending == "" || w.ending == "review"):
		w.scheduled, w.notBefore, w.limit = true, a.NotBefore, limit
	case action == contract.Reschedule || !w.policy.AnswerRepeats || final:
	case w.ending == "":
		if w.limit != 0 && (limit == 0 || limit > w.limit) {
			w.limit = limit
		}
	case w.ending != "review" || !w.cancelled && w.policy.OnUnknown != UnknownReview:
		w.ending, w.failures, w.quietUntil, w.notBefore, w.limit = "", 0, 0, a.NotBefore, limit
	}
	w.apply(w.arrive(a))
}

// work does what a processor would do next, and reports whether there was
// anything to do.
func (w *world) work(result string) bool {
	switch r := &w.record; {
	case w.open:
		w.finish(result)
	case r.State == Eligible:
		w.lease()
	case r.AwaitsLookup:
		w.now = max(w.now, r.NextAttempt)
		w.lookUp()
	case r.WaitsForKey():
		w.apply(KeyFree{})
	case r.WakeAt() != 0:
		w.now = max(w.now, r.WakeAt())
		if !w.apply(Wake{}).Changed {
			w.t.Fatalf("the timer of a %v reminder did nothing", r.State)
		}
	default:
		return false
	}
	return true
}

// drain shows that a reminder which waits is always woken: given a receiver
// that accepts, it ends.
func (w *world) drain() {
	for steps := 0; w.work("200"); steps++ {
		if steps > 20 {
			w.t.Fatalf("the reminder never ends: %+v", w.record)
		}
	}
	if w.scheduled && w.ending == "" {
		w.t.Fatalf("nothing will wake the reminder: %+v", w.record)
	}
}

func (w *world) lease() {
	w.tokens++
	w.latest = max(w.latest, w.now)
	wasOpen, after := w.open, w.step(TakeLease{Token: w.tokens})
	if w.record.State == Leased && w.record.Lease.Token == w.tokens {
		w.open = true
		for broken, happened := range map[string]bool{
			"during another":          wasOpen,
			"after its ending":        w.ending != "",
			"after a cancel":          w.cancelled,
			"before not_before":       w.now < w.notBefore,
			"after the deadline":      w.limit != 0 && w.now >= w.limit,
			"within Retry-After":      w.latest < w.quietUntil,
			"beyond max_attempts":     w.failures >= w.policy.MaxAttempts && !w.policy.Block,
			"that may be a duplicate": (w.doubt || w.accepted > 0) && w.policy.OnUnknown != UnknownResend,
		} {
			if happened {
				w.t.Fatalf("a call %s: %+v", broken, w.record)
			}
		}
	}
	w.observe(after)
}

func (w *world) finish(name string) {
	result := results[name]
	result.RetryAfter = oneOf(w.draw, "retry_after", 0, 0, time.Millisecond, time.Minute, time.Hour)
	w.open = false
	switch result.Class {
	case ClassDelivered:
		w.accepted, w.doubt = w.accepted+1, false
	case ClassUnknown:
		w.doubt, w.failures = true, w.failures+1
		if rapid.Bool().Draw(w.draw, "took effect") {
			w.accepted++
		}
	case ClassTemporary:
		w.failures, w.quietUntil = w.failures+1, w.now.Add(result.RetryAfter)
	case ClassThrottled:
		w.quietUntil = w.now.Add(result.RetryAfter)
	}
	w.apply(Finish{Token: w.record.Lease.Token, Result: result, Chance: w.chance()})
}

// lookUp tells the truth, or nothing.
func (w *world) lookUp() {
	var answer Answer
	if rapid.Bool().Draw(w.draw, "clear") {
		w.doubt, answer.Finding = false, FoundNotSent
		if w.accepted > 0 {
			answer.Finding = FoundDelivered
		}
	}
	w.apply(LookedUp{Token: w.record.Lease.Token, Answer: answer, Chance: w.chance()})
}

func (w *world) apply(in Input) Effects {
	w.latest = max(w.latest, w.now)
	fx := w.step(in)
	w.observe(fx)
	return fx
}

// observe reads a step's outcomes, and holds them and the record to the truth.
func (w *world) observe(fx Effects) {
	r := &w.record
	if fx.Tier != 0 {
		w.tickets = append(w.tickets, r.Ticket(0))
	}
	for _, o := range fx.Outcomes {
		if o.Outcome == contract.OutcomeRejected || o.Duplicate {
			continue
		}
		if o.Outcome == w.ending || w.ending == "delivered" || w.ending == "suppressed" {
			w.t.Fatalf("published %s after %s", o.Outcome, w.ending)
		}
		w.ending = o.Outcome
		if o.Reason != r.Reason.String() || o.Reason == "" {
			w.t.Fatalf("published the reason %q for %+v", o.Reason, r)
		}
	}
	ended := r.State.Ended() || r.State == Review
	notSent := r.State == Suppressed || r.State == Expired || r.State == DeadLettered
	for broken, happened := range map[string]bool{
		"disappeared":                        w.scheduled && (r.State == Absent || r.State == CancelledAhead),
		"is not as its last outcome says":    ended && w.ending != r.State.String() || !ended && w.ending != "",
		"is delivered, but nothing accepted": r.State == Delivered && w.accepted == 0,
		"denies a call that may have worked": notSent && (w.doubt || w.accepted > 0),
		"is in review without a doubt":       r.State == Review && !w.doubt,
		"has lost track of its call":         w.open != (r.State == Leased),
		"ignores a cancel":                   w.scheduled && w.cancelled && !w.open && !w.doubt && !r.State.Final(),
		"expired early":                      r.State == Expired && r.Reason != InsufficientRecoveryWindow && (w.limit == 0 || w.latest < w.limit),
		"has nothing to wake it":             r.HasBody() && !ended && !w.open && r.State != Eligible && !r.AwaitsLookup && !r.WaitsForKey() && r.WakeAt() == 0,
		"has an unbounded timeline":          len(r.Timeline) > MaxTimeline,
	} {
		if happened {
			w.t.Fatalf("the reminder %s: %+v", broken, r)
		}
	}
}
