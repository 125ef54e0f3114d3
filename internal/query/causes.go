package query

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Rejected stands where a state would, for a record that never reached the ledger.
const Rejected = contract.OutcomeRejected

// FailedStates are those that have causes.
var FailedStates = []string{delivery.Review.String(), delivery.Expired.String(), delivery.DeadLettered.String()}

// CauseKey is what the reminders or records of one cause have in common.
type CauseKey struct {
	State       string `json:"state"`
	Reason      string `json:"reason"`
	Destination string `json:"destination,omitempty"`
	// Text is the receiver's error code or masked reply, or a rejection's field and rule.
	Text string `json:"cause"`
}

// CauseOf returns that of a reminder in one of FailedStates.
func CauseOf(r *delivery.Record) CauseKey {
	return CauseKey{r.State.String(), r.Reason.String(), r.Destination, r.Cause()}
}

// ShortName is the same on every processor, and easy to type.
func (k CauseKey) ShortName() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", [...]string{k.State, k.Reason, k.Destination, k.Text}))
	return fmt.Sprintf("%x", sum[:5])
}

// Cause is the reminders, or the rejected records, that failed alike.
type Cause struct {
	ID string `json:"id"`
	CauseKey
	Count  int64     `json:"count"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Sample Example   `json:"sample"`
	// Filter selects them: in the ledger, or with rejected if that is their state.
	Filter Filter `json:"filter"`
}

// Example is the latest of a cause, unmasked.
type Example struct {
	ID       string          `json:"id,omitempty"`
	Detail   string          `json:"detail"`
	Response *Response       `json:"response,omitempty"`
	Source   contract.Source `json:"source"`
}

// Causes lists the largest, by state and then by count.
type Causes struct {
	Coverage
	Causes []Cause `json:"causes"`
	// Others counts, by state, those whose causes are beyond the cap.
	Others map[string]int64 `json:"others"`
	// RejectedSince is set if the error topic is too long to read whole. RejectedProblem says why it was not read.
	RejectedSince   time.Time `json:"rejected_since,omitzero"`
	RejectedProblem string    `json:"rejected_problem,omitempty"`
}

// MaxCauses is how many an answer has of each state.
const MaxCauses = 50

// CauseTally adds causes up.
type CauseTally struct {
	byKey map[CauseKey]*Cause
	// Others is as in Causes.
	Others map[string]int64
}

// maxTallied bounds the memory that replies which are all unlike can take.
const maxTallied = 20_000

// Add counts one or more that have a cause.
func (t *CauseTally) Add(c Cause) {
	if t.byKey == nil {
		t.byKey = map[CauseKey]*Cause{}
	}
	switch sum := t.byKey[c.CauseKey]; {
	case sum != nil:
		sum.Count += c.Count
		if c.First.Before(sum.First) {
			sum.First = c.First
		}
		if !c.Last.Before(sum.Last) {
			sum.Last, sum.Sample = c.Last, c.Sample
		}
	case len(t.byKey) < maxTallied:
		t.byKey[c.CauseKey] = &c
	default:
		t.AddOthers(c.State, c.Count)
	}
}

// AddOthers counts some whose causes are not kept.
func (t *CauseTally) AddOthers(state string, n int64) {
	if t.Others == nil {
		t.Others = map[string]int64{}
	}
	t.Others[state] += n
}

// Largest returns so many of each state, and moves the rest to Others.
func (t *CauseTally) Largest(most int) []Cause {
	all := make([]Cause, 0, len(t.byKey))
	for _, c := range t.byKey {
		c.ID = c.ShortName()
		all = append(all, *c)
	}
	slices.SortFunc(all, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID))
	})
	kept := map[string]int{}
	return slices.DeleteFunc(all, func(c Cause) bool {
		kept[c.State]++
		if kept[c.State] > most {
			t.AddOthers(c.State, c.Count)
		}
		return kept[c.State] > most
	})
}
