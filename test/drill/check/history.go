package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Event is a record of the input topic.
type Event struct {
	ID           string    `json:"id"`
	Action       string    `json:"action"`
	Key          string    `json:"key"`
	Type         string    `json:"type"`
	Destination  string    `json:"destination"`
	Destinations []string  `json:"destinations"`
	Region       string    `json:"region"`
	NotBefore    time.Time `json:"not_before"`
	Deadline     time.Time `json:"business_deadline"`

	Place   Place     `json:"-"`
	Written time.Time `json:"-"`
}

// Place is where a record stands in the input topic.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Outcome is a record of an outcome topic.
type Outcome struct {
	ID          string    `json:"id"`
	Destination string    `json:"destination"`
	Outcome     string    `json:"outcome"`
	Reason      string    `json:"reason"`
	At          time.Time `json:"at"`
	Attempts    int       `json:"attempts"`
	Source      Place     `json:"source"`
}

// RanOut reports whether the outcome is the review of a lease that ended without a result.
func (o Outcome) RanOut() bool { return o.Outcome == "review" && o.Reason == "lease_expired" }

// Reminder is everything that was seen of one id, or of its copy for one of several destinations, each list in order of time.
type Reminder struct {
	// Event is the one that stands among the id's repeats.
	Event
	Outcomes       []Outcome
	Calls, Lookups []Request
	// Strays are calls that a process built before it was frozen and wrote after
	// it was thawed. Duebell's promises leave those out, so they are not in Calls.
	Strays []Request
	// Settled counts the reviews that a late result has ended. They are not in Outcomes.
	Settled int

	events []Event
	// cancels are sure to cover the reminder. One for its key in another partition
	// has no order with it, and only sets mayBeCancelled.
	cancels        []Event
	mayBeCancelled bool
	tooLate        int
}

// Accepted counts the calls that took effect, strays among them.
func (r *Reminder) Accepted() int { return accepted(r.Calls) + accepted(r.Strays) }

func accepted(calls []Request) (n int) {
	for _, c := range calls {
		if c.Accepted {
			n++
		}
	}
	return n
}

// history is the evidence sorted by reminder.
type history struct {
	reminders []*Reminder
	byID      map[string][]*Reminder
	// unexplained describes what belongs to no reminder.
	unexplained []string
}

func newHistory(e Evidence, rules Rules) *history {
	h := &history{byID: map[string][]*Reminder{}}
	h.addInput(e.Input)
	h.addOutcomes(e.Outcomes)
	h.addRequests(e.Requests, e.Freezes, rules.StraysPerFreeze)
	return h
}

// find needs the destination only for an event that has several.
func (h *history) find(id, destination string) *Reminder {
	for _, r := range h.byID[id] {
		if r.Destinations == nil || r.Destination == destination {
			return r
		}
	}
	return nil
}

func (h *history) cannotExplain(format string, args ...any) {
	h.unexplained = append(h.unexplained, fmt.Sprintf(format, args...))
}

func (h *history) addInput(records []Record) {
	var cancels []Event
	byKey := map[string][]*Reminder{}
	for _, record := range records {
		e := Event{Place: Place{record.Partition, record.Offset}, Written: record.Time}
		if err := json.Unmarshal([]byte(record.Value), &e); err != nil {
			h.cannotExplain("the input at %v is not an event: %v", e.Place, err)
			continue
		}
		e.Key = cmp.Or(e.Key, record.Key, e.ID)
		if e.Action == "cancel" {
			cancels = append(cancels, e)
			continue
		}
		destinations := e.Destinations
		if destinations == nil {
			destinations = []string{e.Destination}
		}
		for _, e.Destination = range destinations {
			r := h.find(e.ID, e.Destination)
			if r == nil {
				r = &Reminder{Event: e}
				h.reminders, h.byID[e.ID], byKey[e.Key] = append(h.reminders, r), append(h.byID[e.ID], r), append(byKey[e.Key], r)
			}
			r.events = append(r.events, e)
		}
	}
	for _, c := range cancels {
		if c.ID == "" {
			for _, r := range byKey[c.Key] {
				r.addKeyCancel(c)
			}
		}
		for _, r := range h.byID[c.ID] {
			r.cancels, r.mayBeCancelled = append(r.cancels, c), true
		}
	}
}

func (r *Reminder) addKeyCancel(c Event) {
	if c.Type != "" && c.Type != r.Type {
		return
	}
	for _, e := range r.events {
		if e.Place.Partition != c.Place.Partition {
			r.mayBeCancelled = true
		} else if e.Place.Offset < c.Place.Offset {
			r.cancels, r.mayBeCancelled = append(r.cancels, c), true
			return
		}
	}
}

func (h *history) addOutcomes(records []Record) {
	for _, record := range records {
		var o Outcome
		err := json.Unmarshal([]byte(record.Value), &o)
		switch r := h.find(o.ID, o.Destination); {
		case err != nil:
			h.cannotExplain("an outcome cannot be read: %v", err)
		case r == nil:
			h.cannotExplain("%q is %s but was never scheduled", o.ID, o.Outcome)
		case o.Outcome != "rejected":
			r.Outcomes = append(r.Outcomes, o)
		case o.Reason == "cancel_too_late":
			r.tooLate++
		case o.Reason != "payload_conflict" || len(r.events) == 1:
			h.cannotExplain("a valid event for %s was rejected as %s", o.ID, o.Reason)
		}
	}
	for _, r := range h.reminders {
		slices.SortStableFunc(r.Outcomes, func(a, b Outcome) int { return a.At.Compare(b.At) })
		r.dropSettled()
		// Repeats in different partitions have no order; the outcome says which won.
		for _, e := range r.events {
			if len(r.Outcomes) > 0 && e.Place == r.Outcomes[0].Source {
				r.Event = e
			}
		}
	}
}

// dropSettled leaves the other checks to judge whether what followed such a review was right.
func (r *Reminder) dropSettled() {
	for len(r.Outcomes) > 1 && r.Outcomes[0].RanOut() {
		r.Outcomes, r.Settled = r.Outcomes[1:], r.Settled+1
	}
}

func (h *history) addRequests(requests []Request, freezes []Freeze, straysPerFreeze int) {
	caught := make([]int, len(freezes))
	for _, q := range slices.SortedStableFunc(slices.Values(requests), byArrival) {
		r, freeze := h.find(q.ID, q.Destination), slices.IndexFunc(freezes, q.straddles)
		switch {
		case r == nil:
			h.cannotExplain("the receiver was asked about %q, which was never scheduled", q.ID)
		case q.Lookup:
			r.Lookups = append(r.Lookups, q)
		case freeze >= 0 && caught[freeze] < straysPerFreeze:
			caught[freeze]++
			r.Strays = append(r.Strays, q)
		default:
			r.Calls = append(r.Calls, q)
		}
	}
}

func byArrival(a, b Request) int { return a.At.Compare(b.At) }

// straddles reports whether the call was built before the thaw, and so before
// the freeze, and arrived after it. Signed is rounded down to a second.
func (q Request) straddles(f Freeze) bool {
	return q.Sender == f.Sender && !q.Signed.IsZero() && !q.Signed.Add(time.Second).After(f.Thawed) && !q.At.Before(f.Thawed)
}
