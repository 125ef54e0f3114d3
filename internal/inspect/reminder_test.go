package inspect_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

func (w *world) show(id string) *query.Reminder {
	w.Helper()
	return w.ask(query.Question{Show: id}).Reminder
}

func TestPayloadIsShownOnlyOnRequestAndUntilItIsErased(t *testing.T) {
	const payload = `{"amount":12}`
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "rent", Payload: []byte(payload)})
	withPayload := query.Question{Show: "rent", Payload: true}

	if got := w.show("rent"); !got.HasPayload || got.Payload != nil {
		t.Errorf("unasked, it shows %+v", got)
	}
	if got := w.ask(withPayload).Reminder; string(got.Payload) != payload {
		t.Errorf("asked, it shows %q", got.Payload)
	}
	w.call("rent", accepted)
	if got := w.ask(withPayload).Reminder; got.HasPayload || got.Payload != nil {
		t.Errorf("once delivered, it shows %+v", got)
	}
}

func TestCancelThatCameFirstIsToldApartFromAnUnknownID(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "unseen", Action: contract.Cancel})
	for id, want := range map[string]bool{"unseen": true, "unknown": false} {
		if got := w.ask(query.Question{Show: id}); got.Reminder != nil || got.CancelledAhead != want {
			t.Errorf("%s is shown as %+v", id, got)
		}
	}
}

func TestTimelineTellsOfCallsAndOperators(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "rent"})
	w.pass(3 * time.Second)
	called, result := w.Now, refused
	result.Detail, result.Body, result.Duration, result.Recorded = "sms answered 400", "no such number", 250*time.Millisecond, `{"code":21}`
	w.call("rent", result)
	w.pass(time.Minute)
	w.apply("rent", delivery.Replay{Operator: delivery.Operator{Actor: "ana", Note: "number corrected"}})

	got := w.show("rent")
	want := []query.Entry{{
		At: called, Kind: "call", State: "dead_lettered", Reason: "permanently_rejected", Text: "sms answered 400", Status: 400,
		Call: 1, Attempt: 1, Class: "permanent", Held: 3, Duration: 0.25, Recorded: []byte(`{"code":21}`),
	}, {
		At: w.Now, Kind: "replay", State: "eligible", Text: "number corrected", Actor: "ana",
	}}
	if !reflect.DeepEqual(got.Timeline, want) {
		t.Errorf("the timeline is %+v, want %+v", got.Timeline, want)
	}
	if got.Attempts != 1 || !got.NextAttempt.IsZero() || *got.Response != (query.Response{Status: 400, Body: "no such number"}) {
		t.Errorf("the reminder is %+v", got)
	}
}

func TestShowSaysWhatHappensNextAndWhen(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "scheduled", NotBefore: w.in(time.Hour)})
	w.send(contract.Event{ID: "due"})
	w.send(contract.Event{ID: "paused", Region: "eu"})
	w.setLane("sms", "eu", pace{heldBy: delivery.Paused})
	w.send(contract.Event{ID: "in line"})
	w.apply("in line", delivery.WaitForKey{})
	w.send(contract.Event{ID: "leased"})
	w.lease("leased")
	w.send(contract.Event{ID: "orphan", Destination: "fax"})
	w.sendAndCall(contract.Event{ID: "retrying"}, failed)
	w.sendAndCall(contract.Event{ID: "resending", Destination: "mail"}, timedOut)
	w.sendAndCall(contract.Event{ID: "in review"}, timedOut)
	w.sendAndCall(contract.Event{ID: "refused"}, refused)
	w.sendAndCall(contract.Event{ID: "delivered"}, accepted)

	policy := w.Config.Destinations.PolicyFor("sms")
	retry := nine.Add(policy.Backoff.Wait(1, 0))
	for id, want := range map[string]struct {
		says   string
		at     time.Time
		unsure bool
	}{
		"scheduled": {says: "becomes due", at: nine.Add(time.Hour)},
		"due":       {says: "about to be called"},
		"paused":    {says: "are resumed"},
		"in line":   {says: "under its key"},
		"leased":    {says: "may be under way", at: nine.Add(delivery.StartWindow + policy.Timeout)},
		"orphan":    {says: "put back in the configuration"},
		"retrying":  {says: "tried again", at: retry},
		"resending": {says: "same idempotency key", at: retry, unsure: true},
		"in review": {says: "until a person", unsure: true},
		"refused":   {says: "unless it is replayed"},
		"delivered": {says: "until it is forgotten", at: nine.Add(w.Config.Retention)},
	} {
		if got := w.show(id); !strings.Contains(got.Next, want.says) || !got.NextAt.Equal(want.at) || got.MayHaveTakenEffect != want.unsure {
			t.Errorf("%s: %q at %v, unsure %t; want %+v", id, got.Next, got.NextAt, got.MayHaveTakenEffect, want)
		}
	}
}
