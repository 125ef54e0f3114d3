// Package check judges a drill from the outside: the input topic, the outcome
// topics and the receiver's log. It shares no code with Duebell, so that the two
// cannot agree on a mistake.
package check

import "time"

// Evidence is all that the checker may know about a run.
type Evidence struct {
	// Input and Outcomes are the committed records of those topics.
	Input, Outcomes []Record
	Requests        []Request
	Freezes         []Freeze
	Downtimes       []Downtime
	Statuses        []Status

	// These are for [Rules.Prompt]. Lifted is when the lasting faults ended, and
	// no wait is followed beyond it.
	Crashes   []Crash
	Blockages []Blockage
	Lifted    time.Time
}

// Record is a Kafka record.
type Record struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	Key       string    `json:"key"`
	Value     string    `json:"value"`
}

// Request is a line of the receiver's log.
type Request struct {
	At          time.Time `json:"at"`
	ID          string    `json:"id"`
	Destination string    `json:"destination,omitempty"`
	Lookup      bool      `json:"lookup,omitempty"`
	// Sender names the process that made a call, and Signed is the second in
	// which it built the request, which is before its last check.
	Sender string    `json:"sender,omitempty"`
	Signed time.Time `json:"signed,omitzero"`
	// Status is zero if no reply was given.
	Status   int  `json:"status"`
	Accepted bool `json:"accepted,omitempty"`
	// Took is how long the receiver meant to take.
	Took time.Duration `json:"took"`
}

// Freeze is a process that was stopped, and let go on no earlier than Thawed.
type Freeze struct {
	Sender string
	Thawed time.Time
}

// Downtime is a moment at which no processor ran, and where each input
// partition ended then.
type Downtime struct {
	At   time.Time
	Ends map[int32]int64
}

// Rules are the settings that the fleet ran with, and the two allowances.
type Rules struct {
	// Rate and Burst limit each destination in Limited or, if that is nil, each
	// region. Processors is the most that ran at once.
	Limited           []string
	Rate              float64
	Burst, Processors int
	MaxAttempts       int
	MaxAge            time.Duration
	// LongestWait is the longest backoff or Retry-After.
	LongestWait time.Duration

	// Slack is how long after a processor's last check its request may be stamped.
	Slack time.Duration
	// StraysPerFreeze is how many calls one freeze may catch between that check
	// and their write. See [Reminder.Strays].
	StraysPerFreeze int

	// Quiet says that nothing was made to go wrong.
	Quiet bool
	// Prompt is nil in a run whose waits are not judged.
	Prompt *Promptness
}

// Verdict is what the checks found.
type Verdict struct {
	Checks []Check
	// Reminders are in the order in which the input was given.
	Reminders []*Reminder
	// LateBy and RateSlack are how much of the slack the run needed, for its
	// deadlines and for its rate limits.
	LateBy, RateSlack time.Duration
	// Lateness is by destination, under [Rules.Prompt].
	Lateness map[string]Lateness
}

// Check is one promise and its breaches.
type Check struct {
	Name string
	// Judged counts the cases that the check looked at. Zero proves nothing.
	Judged   int
	Breaches []string
}

// Passed reports whether no check found a breach.
func (v *Verdict) Passed() bool {
	for _, c := range v.Checks {
		if len(c.Breaches) > 0 {
			return false
		}
	}
	return true
}
