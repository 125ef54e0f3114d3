package check

import (
	"encoding/json"
	"fmt"
	"go/build"
	"slices"
	"strings"
	"testing"
	"time"
)

var rules = Rules{
	Rate: 10, Burst: 2, Processors: 1, MaxAttempts: 3, MaxAge: time.Hour, LongestWait: 8 * time.Second,
	Slack: 25 * time.Millisecond, StraysPerFreeze: 1,
}

func at(seconds float64) time.Time {
	return time.Unix(1_800_000_000, 0).Add(time.Duration(seconds * float64(time.Second)))
}

// story is evidence about the reminder "a", which may be sent from second 10 to 60.
type story struct{ Evidence }

type fields = map[string]any

func (s *story) event(partition int32, key string, f fields) {
	value, _ := json.Marshal(f)
	s.Input = append(s.Input, Record{Partition: partition, Offset: int64(len(s.Input)), Time: at(0), Key: key, Value: string(value)})
}

func (s *story) cancel() { s.event(0, "", fields{"action": "cancel", "id": "a"}) }

func (s *story) outcome(f fields) {
	value, _ := json.Marshal(f)
	s.Outcomes = append(s.Outcomes, Record{Value: string(value)})
}

func (s *story) end(second float64, outcome, reason string) {
	s.outcome(fields{"id": "a", "outcome": outcome, "reason": reason, "at": at(second), "attempts": min(len(s.Requests), 1)})
}

func (s *story) call(second float64, status int) *Request {
	s.Requests = append(s.Requests, Request{
		ID: "a", At: at(second), Sender: "p1", Signed: at(second).Truncate(time.Second), Status: status, Accepted: status == 200,
	})
	return &s.Requests[len(s.Requests)-1]
}

func (s *story) lookup(second float64, status int) {
	s.Requests = append(s.Requests, Request{ID: "a", At: at(second), Lookup: true, Status: status})
}

func (s *story) deliver(second float64) {
	s.call(second, 200)
	s.end(second+0.5, "delivered", "accepted")
}

// thaw is p1 waking at second 70 and writing a call that it built at that second.
func (s *story) thaw(built float64) {
	s.Freezes = []Freeze{{Sender: "p1", Thawed: at(70)}}
	s.call(70.001, 200).Signed = at(built)
}

// crowd delivers n more reminders in a region, evenly spaced.
func (s *story) crowd(region string, n int, from, every float64) {
	for i := range n {
		id := fmt.Sprint(region, from, "-", i)
		s.event(0, "", fields{"id": id, "region": region})
		s.call(from+float64(i)*every, 200).ID = id
		s.outcome(fields{"id": id, "outcome": "delivered", "at": at(1000)})
	}
}

type example struct {
	name  string
	tell  func(*story)
	fails []string
}

func fails(checks ...string) []string { return checks }

var examples = []example{
	{"healthy during a stall", func(s *story) {
		s.deliver(50)
		s.Statuses = []Status{{Asked: at(45), Answered: at(45), Verdict: "healthy"}}
	}, fails(SaysSo)},
	{"delivered", func(s *story) { s.deliver(10) }, nil},
	{"lost", func(*story) {}, fails(NoneMissing)},
	{"sent and never answered", func(s *story) { s.call(11, 200) }, fails(NoneMissing)},
	{"answered twice", func(s *story) { s.deliver(11); s.end(12, "delivered", "accepted") }, fails(OneOutcome)},

	{"a review that a late result settles", func(s *story) {
		s.call(11, 200)
		s.end(15, "review", "lease_expired")
		s.end(20, "delivered", "accepted")
	}, nil},
	{"settled by sending it again", func(s *story) { s.call(11, 200); s.end(15, "review", "lease_expired"); s.deliver(20) }, fails(NoneTwice)},
	{"another review settled", func(s *story) {
		s.call(11, 200)
		s.end(15, "review", "request_timeout")
		s.end(20, "delivered", "accepted")
	}, fails(OneOutcome)},
	{"a review after the ending", func(s *story) { s.deliver(11); s.end(15, "review", "lease_expired") }, fails(OneOutcome)},

	{"accepted twice", func(s *story) { s.call(11, 200); s.deliver(12) }, fails(NoneTwice)},
	{"sent again and refused", func(s *story) { s.call(11, 200); s.call(11.2, 503); s.end(12, "delivered", "accepted") }, fails(NoneTwice)},
	{"retried after refusals", func(s *story) { s.call(11, 503); s.call(12, 429); s.deliver(13) }, nil},
	{"retried after a 500 and a 401", func(s *story) { s.call(11, 500); s.call(12, 401); s.deliver(13) }, nil},
	{"retried after a lookup", func(s *story) { s.call(11, 0); s.lookup(12, 404); s.deliver(13) }, nil},
	{"retried blind", func(s *story) { s.call(11, 0); s.deliver(13) }, fails(NoBlindResend)},
	{"retried after an unclear lookup", func(s *story) { s.call(11, 0); s.lookup(12, 503); s.deliver(13) }, fails(NoBlindResend)},
	{"retried on an old lookup", func(s *story) { s.lookup(10, 404); s.call(11, 0); s.deliver(13) }, fails(NoBlindResend)},

	{"delivered without acceptance", func(s *story) { s.call(11, 503); s.end(12, "delivered", "accepted") }, fails(TrueOutcomes)},
	{"expired though accepted", func(s *story) { s.call(11, 200); s.end(60, "expired", "business_deadline_reached") }, fails(TrueOutcomes)},
	{"review, accepted", func(s *story) { s.call(11, 0).Accepted = true; s.end(12, "review", "request_timeout") }, nil},
	{"review without an attempt", func(s *story) { s.end(12, "review", "lease_expired") }, fails(TrueOutcomes)},
	{"confirmed without a lookup", func(s *story) { s.call(11, 200); s.end(12, "delivered", "confirmed_by_lookup") }, fails(TrueOutcomes)},
	{"rejected for good", func(s *story) { s.call(11, 400); s.end(12, "dead_lettered", "permanently_rejected") }, nil},
	{"rejected by nobody", func(s *story) { s.call(11, 503); s.end(12, "dead_lettered", "permanently_rejected") }, fails(TrueOutcomes)},
	{"given up early", func(s *story) { s.call(11, 503); s.end(12, "dead_lettered", "retry_limit") }, fails(TrueOutcomes)},

	{"a microsecond early", func(s *story) { s.deliver(9.999999) }, fails(NoneEarly)},
	{"late within the slack", func(s *story) { s.deliver(60.024) }, nil},
	{"late", func(s *story) { s.deliver(60.026) }, fails(NoneLate)},
	{"past max_age", func(s *story) { s.deliver(11); s.crowd("us", 1, 3601, 0) }, fails(NoneLate, TrueOutcomes)},
	{"the repeat that stands sets the times", func(s *story) {
		s.event(1, "k", fields{"id": "a"})
		s.call(1, 200)
		s.outcome(fields{"id": "a", "outcome": "delivered", "at": at(2), "source": Place{1, 1}})
	}, nil},

	{"suppressed", func(s *story) { s.cancel(); s.end(5, "suppressed", "cancelled") }, nil},
	{"sent after its cancel", func(s *story) { s.cancel(); s.end(5, "suppressed", "cancelled"); s.call(11, 503) }, fails(TrueOutcomes)},
	{"suppressed unasked", func(s *story) { s.end(5, "suppressed", "cancelled") }, fails(CancelsHold)},
	{"cancel too late", func(s *story) { s.cancel(); s.deliver(11); s.end(12, "rejected", "cancel_too_late") }, nil},
	{"cancel ignored", func(s *story) { s.cancel(); s.deliver(11) }, fails(CancelsHold)},
	{"cancel answered twice", func(s *story) {
		s.cancel()
		s.deliver(11)
		s.end(12, "rejected", "cancel_too_late")
		s.end(13, "rejected", "cancel_too_late")
	}, fails(CancelsHold)},
	{"cancel covers an expiry", func(s *story) {
		s.cancel()
		s.end(60, "expired", "business_deadline_reached")
		s.end(61, "suppressed", "cancelled")
	}, nil},
	{"key's cancel leaves an expiry", func(s *story) {
		s.event(0, "k", fields{"action": "cancel"})
		s.end(60, "expired", "business_deadline_reached")
	}, fails(CancelsHold)},
	{"key's cancel in another partition has no order", func(s *story) {
		s.event(1, "k", fields{"action": "cancel"})
		s.end(60, "expired", "business_deadline_reached")
	}, nil},
	{"key's cancel for another type", func(s *story) {
		s.event(0, "k", fields{"action": "cancel", "type": "other"})
		s.end(5, "suppressed", "cancelled")
	}, fails(CancelsHold)},
	{"cancel in downtime loses", func(s *story) {
		s.cancel()
		s.Downtimes = []Downtime{{At: at(20), Ends: map[int32]int64{0: 2}}}
		s.deliver(21)
		s.end(22, "rejected", "cancel_too_late")
	}, fails(DowntimeWins)},
	{"cancel after downtime may lose", func(s *story) {
		s.cancel()
		s.Downtimes = []Downtime{{At: at(20), Ends: map[int32]int64{0: 1}}}
		s.deliver(21)
		s.end(22, "rejected", "cancel_too_late")
	}, nil},

	{"expired early", func(s *story) { s.end(59, "expired", "business_deadline_reached") }, fails(ExpiryReasons)},
	{"expired for no reason", func(s *story) { s.end(60, "expired", "") }, fails(ExpiryReasons)},
	{"max_age beside a deadline", func(s *story) { s.end(60, "expired", "max_age_reached") }, fails(ExpiryReasons)},
	{"no time to retry", func(s *story) { s.call(55, 503); s.end(55, "expired", "insufficient_recovery_window") }, nil},
	{"time to retry", func(s *story) { s.call(11, 503); s.end(11, "expired", "insufficient_recovery_window") }, fails(ExpiryReasons)},
	{"nothing to retry", func(s *story) { s.end(55, "expired", "insufficient_recovery_window") }, fails(ExpiryReasons)},

	{"at the rate, each region", func(s *story) { s.deliver(11); s.crowd("us", 500, 20, 0.1); s.crowd("ap", 500, 20, 0.1) }, nil},
	{"a whole burst", func(s *story) { s.deliver(11); s.crowd("us", 3, 20, 0) }, nil},
	{"one over the burst, after a lull", func(s *story) { s.deliver(11); s.crowd("us", 5, 1, 1); s.crowd("us", 4, 20, 0) }, fails(RateHolds)},
	{"1% over for long", func(s *story) { s.deliver(11); s.crowd("us", 500, 20, 0.099) }, fails(RateHolds)},

	{"call from nowhere", func(s *story) { s.deliver(11); s.call(12, 200).ID = "b" }, fails(NoneInvented)},
	{"outcome from nowhere", func(s *story) { s.deliver(11); s.outcome(fields{"id": "b", "outcome": "delivered"}) }, fails(NoneInvented)},
	{"valid event refused", func(s *story) { s.end(1, "rejected", "contract_violation") }, fails(NoneInvented, NoneMissing)},

	{"frozen before its write", func(s *story) { s.deliver(30); s.thaw(20) }, nil},
	{"built after the thaw", func(s *story) { s.deliver(30); s.thaw(70) }, fails(NoneLate, NoneTwice, TrueOutcomes)},
	{"more than a freeze can catch", func(s *story) { s.deliver(30); s.thaw(20); s.thaw(20) }, fails(NoneLate, NoneTwice, TrueOutcomes)},
	{"another process was frozen", func(s *story) { s.deliver(30); s.thaw(20); s.Freezes[0].Sender = "p2" }, fails(NoneLate, NoneTwice, TrueOutcomes)},
}

func TestEachStoryFailsJustItsChecks(t *testing.T) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			var s story
			s.event(0, "k", fields{"id": "a", "region": "eu", "not_before": at(10), "business_deadline": at(60)})
			e.tell(&s)
			verdict := Judge(s.Evidence, rules)
			var failed []string
			for _, c := range verdict.Checks {
				if len(c.Breaches) > 0 {
					failed = append(failed, c.Name)
					t.Logf("%s: %s", c.Name, c.Breaches)
				}
			}
			if slices.Sort(failed); !slices.Equal(failed, slices.Sorted(slices.Values(e.fails))) || verdict.Passed() != (e.fails == nil) {
				t.Errorf("%q failed, want %q", failed, e.fails)
			}
		})
	}
}

func TestEveryCheckHasAStoryThatFailsItAlone(t *testing.T) {
	for _, c := range Judge(Evidence{}, rules).Checks {
		if !slices.ContainsFunc(examples, func(e example) bool { return slices.Equal(e.fails, fails(c.Name)) }) {
			t.Errorf("no story fails only %q", c.Name)
		}
	}
}

func TestTheCheckerUsesOnlyTheStandardLibrary(t *testing.T) {
	p, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range p.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("it imports %s", path)
		}
	}
}
