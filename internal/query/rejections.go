package query

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
)

// RefusalReasons are those of a rejection that leaves a reminder unsent. The others answer a
// cancel or a reschedule that lost a race.
var RefusalReasons = []string{contract.ReasonContractViolation, contract.ReasonTooLarge, contract.ReasonPayloadConflict}

// RejectionReasons are all of a rejected record's.
var RejectionReasons = append(slices.Clip(RefusalReasons), contract.ReasonCancelTooLate, contract.ReasonAlreadyFinished)

// Rejection is a rejected record, as the error topic has it.
type Rejection struct {
	// ID is empty if the record had none that could be read.
	ID     string          `json:"id,omitempty"`
	Reason string          `json:"reason"`
	Detail string          `json:"detail"`
	Cause  string          `json:"cause"`
	At     time.Time       `json:"at"`
	Source contract.Source `json:"source"`
}

// Rejections are the latest that match, newest first.
type Rejections struct {
	// Count is of all that match, from Since if the error topic is too long to read whole.
	Count      int64       `json:"count"`
	Since      time.Time   `json:"since,omitzero"`
	Rejections []Rejection `json:"rejections"`
}

// RefusalsKept is how long a refused record stays in the status.
const RefusalsKept = time.Hour

// Refusals is a shard's count of the records that it has refused lately.
type Refusals struct {
	Minutes []Minute `json:"minutes,omitempty"`
	// Latest and Cause are of the last one. InARow came with no good event between them.
	Latest time.Time `json:"latest,omitzero"`
	Cause  string    `json:"cause,omitempty"`
	InARow int64     `json:"in_a_row,omitempty"`
}

// Minute is a count for the one that begins at At.
type Minute struct {
	At    time.Time `json:"at"`
	Count int64     `json:"count"`
}

// RefusalsSince returns the first minute that is still kept.
func RefusalsSince(now time.Time) time.Time {
	return now.Add(-RefusalsKept).Truncate(time.Minute).UTC()
}

// Add counts one.
func (r *Refusals) Add(at time.Time) {
	if minute, n := at.Truncate(time.Minute).UTC(), len(r.Minutes); n == 0 || !r.Minutes[n-1].At.Equal(minute) {
		r.Minutes = append(slices.DeleteFunc(r.Minutes, func(m Minute) bool { return m.At.Before(RefusalsSince(at)) }), Minute{At: minute})
	}
	r.Minutes[len(r.Minutes)-1].Count++
	r.Latest, r.InARow = at.UTC(), r.InARow+1
}

// Refused is the fleet's count of records that it has refused lately.
type Refused struct {
	Count int64     `json:"count"`
	Since time.Time `json:"since"`
	// Latest and Cause are of the last one. InARow counts those that no good event has followed in their partitions.
	Latest time.Time `json:"latest,omitzero"`
	Cause  string    `json:"cause,omitempty"`
	InARow int64     `json:"in_a_row"`
}

// Add counts a shard's.
func (sum *Refused) Add(r Refusals) {
	if r.Latest.Before(sum.Since) {
		return
	}
	for _, m := range r.Minutes {
		if !m.At.Before(sum.Since) {
			sum.Count += m.Count
		}
	}
	if sum.InARow += r.InARow; r.Latest.After(sum.Latest) {
		sum.Latest, sum.Cause = r.Latest, r.Cause
	}
}

// Filter selects them among rejected records.
func (sum Refused) Filter() Filter { return Filter{Reason: RefusalReasons, Since: sum.Since} }
