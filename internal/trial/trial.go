// Package trial takes one record through a configuration, with the code that a processor
// runs, and says what each step gives. It sends nothing, and asks only a schema registry.
package trial

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/wire"
)

// Input is a record, and the replies to judge. Any of those may be nil.
type Input struct {
	Record contract.Message
	// Source is empty unless the record was read from the topic.
	Source string
	// Destination, if set, is the only one whose copy is followed.
	Destination                       string
	PrecheckReply, Reply, LookupReply *http.Response
}

// Report is OK if no step has an error.
type Report struct {
	OK    bool   `json:"ok"`
	Steps []Step `json:"steps"`
}

// Step is what one gives, for people. It holds no secret.
type Step struct {
	Name string `json:"name"`
	// Destination is set if the event has several.
	Destination string   `json:"destination,omitempty"`
	Text        string   `json:"text"`
	Errors      []string `json:"errors,omitempty"`
}

// trial is a ledger of one reminder, on a clock that jumps to when that is due.
type trial struct {
	Report
	Input
	to      *destination.Destination
	mask    masker
	now     contract.Instant
	record  delivery.Record
	payload []byte
}

func (*trial) Level() wire.Level                 { return wire.NewestLevel }
func (t *trial) Payload(*delivery.Record) []byte { return t.payload }

func (t *trial) apply(in delivery.Input) {
	t.record, _ = delivery.Step(t.record, in, &t.to.Policy, t.now, t)
}

func (t *trial) say(name, format string, args ...any) {
	t.Steps = append(t.Steps, Step{Name: name, Text: fmt.Sprintf(format, args...)})
}

// fail adds an error to the last step.
func (t *trial) fail(format string, args ...any) {
	last := &t.Steps[len(t.Steps)-1]
	t.OK, last.Errors = false, append(last.Errors, fmt.Sprintf(format, args...))
}

// Run needs a configuration that was loaded with its secrets.
func Run(ctx context.Context, cfg *config.Config, in Input, now time.Time) Report {
	t := &trial{Report: Report{OK: true}, Input: in, mask: newMasker(cfg.References), now: contract.At(now)}
	all := cfg.Destinations
	if all.Template != nil {
		offline := *cfg
		offline.Parser = cfg.Parser.WithManaged(func(name string) string { return name })
		cfg = &offline
	}
	event, ok := t.read(ctx, cfg)
	if !ok {
		return t.Report
	}
	for _, name := range t.destinationsOf(event) {
		first := len(t.Steps)
		event.Destination = name
		to := all.Get(name)
		if to == nil && name != "" && all.Template != nil {
			t.say("destination", "%s is not in the file, so it is taken for a managed one that sets nothing. Its URL and its secret are made up.", name)
			to, _ = all.Template.StandIn(name) // the load has compiled one
		}
		t.follow(ctx, to, event, now)
		for i := first; i < len(t.Steps) && len(event.Others) > 0; i++ {
			t.Steps[i].Destination = name
		}
	}
	return t.Report
}

func (t *trial) destinationsOf(event contract.Event) []string {
	all := event.Destinations()
	chosen := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return t.Destination != "" && contract.FoldName(name) != contract.FoldName(t.Destination)
	})
	switch {
	case len(chosen) == 0:
		t.fail("it does not go to %s", t.Destination)
	case len(chosen) > 1 && (t.PrecheckReply != nil || t.Reply != nil || t.LookupReply != nil):
		t.fail("it goes to %s; say with --destination whose reply this is", strings.Join(all, " and "))
		return nil
	}
	return chosen
}

// follow takes the event's copy for one destination, which may be nil, to its call.
func (t *trial) follow(ctx context.Context, to *destination.Destination, event contract.Event, now time.Time) {
	if to == nil || event.Action != contract.Schedule && event.Action != contract.Reschedule {
		t.say("call", "None is made for this event itself.")
		return
	}
	event.Others = nil
	t.to, t.payload, t.record, t.now = to, event.Payload, delivery.Record{}, contract.At(now)
	if t.wait(&delivery.Arrival{Event: event, Message: t.Record}) {
		t.request(ctx)
	}
}

// skipWaits fires each of the reminder's timers, and returns the reason for the last.
func (t *trial) skipWaits() (last delivery.Reason) {
	for t.record.WakeAt() != 0 {
		t.now, last = t.record.WakeAt(), t.record.Reason
		t.apply(delivery.Wake{})
	}
	return last
}

// wait moves the clock to the first call, and reports whether there is one.
func (t *trial) wait(a *delivery.Arrival) bool {
	t.apply(delivery.Arrive{Arrival: a})
	when := "At once"
	if reason := t.skipWaits(); reason != delivery.NoReason {
		when = fmt.Sprintf("At %s, after a wait as %s", t.now, reason)
	}
	switch {
	case t.record.State != delivery.Eligible:
		t.say("when", "Never.")
		t.fail("%s as %s: %s", t.record.State, t.record.Reason, t.record.Detail)
		if t.record.State != delivery.Expired {
			return false
		}
		// A sample grows old, and its request is still worth seeing.
		t.record.State, t.record.Deadline, t.record.Expires = delivery.Eligible, a.Deadline, 0
	case t.record.Expires != 0:
		t.say("when", "%s. No call starts from %s on.", when, t.record.Expires)
	default:
		t.say("when", "%s.", when)
	}
	return true
}

// answering returns a client that shows each request as a step, and gives it that reply.
func (t *trial) answering(name string, reply *http.Response) *sender.Client {
	t.say(name, "")
	step := len(t.Steps) - 1
	return sender.NewRehearsal(func(origin string, request []byte) *http.Response {
		t.Steps[step].Text = t.mask.request(origin, string(request))
		return reply
	})
}

func (t *trial) request(ctx context.Context) {
	e, reminder := t.to.Endpoint, sender.ReminderOf(&t.record, t.payload)
	if e.HasPrecheck() {
		var answer delivery.Answer
		answer, reminder.Details = t.answering("precheck", t.PrecheckReply).Precheck(ctx, e, &reminder)
		t.showAnswer("precheck's reply", answer)
		if answer.Finding != delivery.PrecheckPassed && !answer.Void {
			return
		}
	} else if t.PrecheckReply != nil {
		t.fail("%s has no precheck to reply to", reminder.Destination)
	}
	t.showResult(t.answering("call", t.Reply).Call(ctx, e, &reminder, nil))
	if e.HasLookup() {
		t.showAnswer("lookup's reply", t.answering("lookup", t.LookupReply).Lookup(ctx, e, &reminder))
	} else if t.LookupReply != nil {
		t.fail("%s has no lookup to reply to", reminder.Destination)
	}
}

func (t *trial) showAnswer(name string, answer delivery.Answer) {
	switch {
	case answer.Void:
	case answer.Status == 0:
		t.fail("%s", answer.Detail)
	default:
		t.say(name, "%s: %s\n%s", answer.Finding, answer.Detail, labelled("provider_message_id", answer.ProviderMessageID))
		t.showFaults(answer.Faults)
	}
}

func (t *trial) showResult(result delivery.Result) {
	switch {
	case result.Class == delivery.ClassUnstarted:
		return
	case result.Class == delivery.ClassInvalid && t.to.Endpoint.HasPrecheck() && t.PrecheckReply == nil:
		t.fail("%s; if it reads details, give them with --precheck-reply 200:FILE", result.Detail)
		return
	case result.Class == delivery.ClassInvalid:
		t.fail("%s", result.Detail)
		return
	}
	t.record.State, result.Start = delivery.Leased, t.now.Time()
	t.apply(delivery.Finish{Result: result})
	then := fmt.Sprintf("%s (%s)", t.record.State, t.record.Reason)
	if answered := t.now; t.record.AwaitsLookup {
		then += fmt.Sprintf(", and is looked up after %v", t.record.NextAttempt.Sub(answered))
	} else if t.record.State.Pending() {
		t.record.TicketLimit = 0 // the ticket comes back in time
		t.skipWaits()
		if t.record.State == delivery.Eligible {
			then += fmt.Sprintf(", and is called again after %v", t.now.Sub(answered))
		} else {
			then += fmt.Sprintf(", and ends as %s (%s)", t.record.State, t.record.Reason)
		}
	}
	if result.Disables {
		then += ". As disable_when holds, a managed destination is then disabled"
	}
	t.say("reply", "%s: %s\n%s%sThe reminder is then %s.", result.Class, result.Detail,
		labelled("provider_message_id", result.ProviderMessageID), labelled("record", result.Recorded), then)
	t.showFaults(result.Faults)
}

func (t *trial) showFaults(faults []delivery.RuleFault) {
	for _, f := range faults {
		t.fail("%s: %s", f.Rule, f.Cause)
	}
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + ": " + value + "\n"
}
