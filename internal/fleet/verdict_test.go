package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

func TestHealthyDoesNotDenyRetriesOrDelays(t *testing.T) {
	now := time.Now()
	for state, want := range map[string]string{
		"scheduled": "nothing is late", "retryable": "3 reminders wait for a retry", "ambiguous": "or a lookup", "deferred": "due for up to 2m0s",
	} {
		s := query.Status{At: now, Groups: []query.Group{{Labels: query.Labels{State: state}, Count: 3, Oldest: now.Add(-2 * time.Minute)}}}
		judge(&s, nil)
		if s.Verdict != query.Healthy || !strings.Contains(s.Cause, want) {
			t.Errorf("with %s reminders it is %s: %s", state, s.Verdict, s.Cause)
		}
	}
}

// waiting is one processor's lane, whose reminders have all been due for ten minutes.
type waiting struct {
	destination, region, state, reason string
	count                              int64
	succeeds                           bool
}

func statusOf(pauses []query.Pause, work ...waiting) query.Status {
	s, reply := query.Status{At: time.Now(), Pauses: pauses}, query.Reply{}
	for _, w := range work {
		labels, lane, load := query.Labels{State: w.state, Reason: w.reason, Destination: w.destination, Region: w.region}, query.Lane{Destination: w.destination, Region: w.region, Rate: 3}, query.Load{}
		if w.reason == "paused" || w.reason == "rate_budget_unavailable" {
			lane.Due, lane.HeldBy, load.Undated, load.Pace = w.count, w.reason, w.count, new(2.0)
		}
		if w.succeeds {
			load.Succeeded = new(1.0)
		}
		s.Groups = append(s.Groups, query.Group{Labels: labels, Count: w.count, Oldest: s.At.Add(-10 * time.Minute)})
		s.Destinations = append(s.Destinations, query.Limit{Name: w.destination})
		reply.Lanes, reply.Loads = append(reply.Lanes, lane), append(reply.Loads, load)
	}
	s.Lanes, _ = mergeLanes(&s, []query.Reply{reply})
	judge(&s, nil)
	return s
}

func TestEachLateDestinationHasAFindingThatCountsWhatItSelects(t *testing.T) {
	s := statusOf(nil,
		waiting{"email", "", "deferred", "rate_budget_unavailable", 40, true}, waiting{"push", "eu", "deferred", "rate_budget_unavailable", 50, true},
		waiting{"sms", "", "retryable", "temporary_provider_error", 60, false}, waiting{"sms2", "", "deferred", "destination_unavailable", 70, false},
		waiting{"poison", "", "retryable", "temporary_provider_error", 1, true})
	var got []string
	for _, f := range s.Findings {
		n := s.Count(*f.Filter).N
		got = append(got, fmt.Sprint(f.Verdict, " ", f.Kind, " ", f.Filter.Destination[0], " ", n))
		assert.Contains(t, f.Text, fmt.Sprint(n, " reminder"))
	}
	assert.Equal(t, []string{"degraded retrying sms 60", "degraded retrying sms2 70", "degraded late email 40", "degraded late push 50", "attention late poison 1"}, got)
	outlooks := map[string]string{}
	for _, f := range s.ByDestination() {
		outlooks[f.Destination] = f.Condition + ", " + f.Outlook(time.Duration.String)
	}
	assert.Equal(t, map[string]string{
		"email": "limited, 20s", "push": "limited, 25s", "sms": "retrying, never, at this pace", "sms2": "retrying, never, at this pace", "poison": "sending, after retries",
	}, outlooks)
}

func TestOnePausedLaneIsNotItsDestinationOrItsRegion(t *testing.T) {
	s := statusOf([]query.Pause{{Scope: query.Scope{Destination: "sms", Region: "eu"}}},
		waiting{"sms", "EU", "deferred", "paused", 5, true}, waiting{"sms", "us", "leased", "", 1, true}, waiting{"email", "eu", "leased", "", 1, true})
	for _, f := range append(s.ByDestination(), s.ByRegion()...) {
		assert.Equal(t, query.Sending, f.Condition, f.Scope())
	}
	assert.Equal(t, "not while paused", s.ByRegion()[0].Outlook(time.Duration.String))
	paused := s.Lanes[1]
	assert.Equal(t, "paused 0 not while paused", fmt.Sprint(paused.Condition, " ", paused.Rate, " ", paused.Outlook(time.Duration.String)))
}

func TestSettingsThatDifferForAMinuteAreAFinding(t *testing.T) {
	on := func(url, sms, headers string, age float64) query.Processor {
		return query.Processor{Instance: url, URL: url, Settings: &query.Settings{
			Digest: sms + headers, Parts: map[string]string{"rate": "r", "destinations": sms, "destinations.sms": sms, "headers": headers}, Age: age,
		}}
	}
	for want, odd := range map[string]query.Processor{
		"healthy nothing is late": on("c", "staging", "", 59),
		"degraded the processors' settings differ in destinations.sms: staging at c, and live at a, b;": on("c", "staging", "", 61),
		"attention the processors' settings differ in headers":                                          on("c", "live", "own", 61),
	} {
		s := query.Status{Processors: []query.Processor{on("a", "live", "", 900), on("b", "live", "", 900), odd}}
		judge(&s, nil)
		assert.Contains(t, s.Verdict+" "+s.Cause, want)
	}
}

func TestRetriesAreAFindingOnlyIfTheFailuresGoOn(t *testing.T) {
	for want, c := range map[string]struct {
		state     string
		failures  int
		succeeded *float64
	}{
		"healthy nothing waits":    {"retryable", 1, new(20.0)},
		"attention no call to sms": {"retryable", 2, new(20.0)},
		"degraded no call to sms":  {"retryable", 3, nil},
		"attention no call to":     {"retryable", 0, nil}, // after a restart
		"attention no call":        {"ambiguous", 1, new(20.0)},
		"degraded every call":      {"leased", 3, new(20.0)},
		// The latest call succeeded, so there is nothing to mend.
		"succeeded in the last 15s, and 5 reminders are due for up to 20s; duebell show says": {"ambiguous", 0, new(17.0)},
	} {
		s := query.Status{At: time.Now(), Destinations: []query.Limit{{Name: "sms"}}}
		s.Groups = []query.Group{{Labels: query.Labels{State: c.state, Reason: "request_timeout", Destination: "sms"}, Count: 5, Oldest: s.At.Add(-20 * time.Second)}}
		s.Lanes, _ = mergeLanes(&s, []query.Reply{{
			Lanes: []query.Lane{{Destination: "sms", Failures: c.failures}}, Loads: []query.Load{{Succeeded: c.succeeded, FailingFor: 19}},
		}})
		judge(&s, nil)
		assert.Contains(t, s.Verdict+" "+s.Cause, want)
	}
}

func TestACustomersTroubleIsNeverDegraded(t *testing.T) {
	for want, lane := range map[string]query.Lane{
		"attention failing":   {Condition: query.Failing, Degraded: true},
		"attention throttled": {Condition: query.Throttled, Stall: 60},
		"attention at_risk":   {Condition: query.Sending, AtRisk: 1},
		"attention stalled":   {Condition: query.Stalled, Stall: 60, InFlight: 1},
		"attention unready":   {Condition: query.Failing, Unready: destination.Misfit},
		"degraded stalled":    {Condition: query.Stalled, Stall: 60},
		"degraded unready":    {Condition: query.Failing, Unready: "a key is missing"},
	} {
		lane.Destination, lane.Drain = "acme", new(0.0)
		for _, managed := range []bool{true, false} {
			s := query.Status{Lanes: []query.Lane{lane}, Destinations: []query.Limit{{Name: "acme", Managed: managed}}}
			if judge(&s, nil); managed {
				assert.Equal(t, want, s.Verdict+" "+s.Findings[0].Kind)
			} else {
				assert.Equal(t, query.Degraded, s.Verdict, want)
			}
		}
	}
}
