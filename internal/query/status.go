package query

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/wire"
)

// Verdicts, from best to worst.
const (
	Healthy = "healthy"
	// Attention means that delivery works, and something waits for a person.
	Attention = "attention"
	// Degraded means that reminders are late, or will be.
	Degraded = "degraded"
	// Incomplete means that a shard did not answer, so nothing else can be trusted.
	Incomplete = "incomplete"
)

// Status is the whole fleet at one moment.
type Status struct {
	Coverage
	At    time.Time `json:"at"`
	Topic string    `json:"topic"`
	// Verdict and Cause are those of the worst finding.
	Verdict  string    `json:"verdict"`
	Cause    string    `json:"cause"`
	Findings []Finding `json:"findings"`
	// DryRun says that it is on in some processor.
	DryRun bool `json:"dry_run,omitempty"`

	// AtRisk and Drain are over all lanes.
	AtRisk  int64    `json:"deadlines_at_risk"`
	Drain   *float64 `json:"drain_seconds"`
	Refused Refused  `json:"rejected"`

	Groups []Group `json:"groups"`
	Lanes  []Lane  `json:"lanes"`
	// Destinations and Regions are the configured ones, with the managed destinations that have
	// a lane. Rate is the top-level limit a second; zero is none.
	Destinations []Limit     `json:"destinations"`
	Regions      []Limit     `json:"regions"`
	Rate         float64     `json:"allowed_rate"`
	Pauses       []Pause     `json:"pauses"`
	Overrides    []Override  `json:"limits"`
	Shards       []Shard     `json:"shards"`
	Processors   []Processor `json:"processors"`
	// Managed is nil without managed_destinations.
	Managed *Census `json:"managed_destinations,omitempty"`
	// FormatLevel is the one that the ledger is written at.
	FormatLevel wire.Level `json:"format_level"`
}

// Unread is UnreadIn its shards.
func (s Status) Unread() string { return UnreadIn(s.Shards) }

// UnreadIn says how much of the input no other count has yet, or nothing if that is no more than is usual.
func UnreadIn(shards []Shard) string {
	const usual = 1000
	var lag int64
	for _, shard := range shards {
		lag += shard.InputLag
	}
	if lag <= usual {
		return ""
	}
	return fmt.Sprintf("%d records of the input are still unread", lag)
}

// Finding is one thing that is wrong.
type Finding struct {
	Verdict string `json:"verdict"`
	// Kind is a word for programs, and Text names the cause and the fix.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Filter selects the reminders that Text counts, if any, or with Rejected the rejected records.
	Filter   *Filter `json:"filter,omitempty"`
	Rejected bool    `json:"rejected,omitempty"`
}

// Count is how many reminders a filter selects. No screen adds groups up for itself, so
// that a figure and the list behind it cannot differ.
type Count struct {
	Filter Filter
	N      int64
	Oldest time.Time
}

// Count takes a filter that is on labels alone.
func (s Status) Count(f Filter) Count {
	c := Count{Filter: f}
	for _, g := range s.Groups {
		if !f.MatchesLabels(g.Labels) {
			continue
		}
		if c.N == 0 || g.Oldest.Before(c.Oldest) {
			c.Oldest = g.Oldest
		}
		c.N += g.Count
	}
	return c
}

// Group counts the reminders that share their labels.
type Group struct {
	Labels
	Count int64 `json:"count"`
	// Oldest is the earliest Since among them.
	Oldest time.Time `json:"oldest"`
}

// SumGroups adds up the groups to which keep gives the same labels, in order of
// first appearance.
func SumGroups(groups []Group, keep func(Labels) Labels) []Group {
	sums, index := []Group{}, map[Labels]int{}
	for _, g := range groups {
		g.Labels = keep(g.Labels)
		i, seen := index[g.Labels]
		if !seen {
			index[g.Labels], sums = len(sums), append(sums, g)
			continue
		}
		sums[i].Count += g.Count
		if g.Oldest.Before(sums[i].Oldest) {
			sums[i].Oldest = g.Oldest
		}
	}
	return sums
}

// Unowned is the phase of a shard that no processor reported.
const Unowned = "unowned"

// Shard is one partition's ownership.
type Shard struct {
	Number int32 `json:"number"`
	// Owner is a processor's Instance.
	Owner string `json:"owner"`
	// Phase is Unowned, or one of the phases of a shard with an owner.
	Phase            string `json:"phase"`
	Waiting          string `json:"waiting,omitempty"`
	RestoreRemaining int64  `json:"restore_remaining"`
	InputLag         int64  `json:"input_lag"`
	// Forwards says that it is a partition which was added later, and is nobody's home.
	Forwards bool `json:"forwards,omitempty"`
	// Unread is set if its input or its inbox has waited for longer than StallAfter.
	Unread *Unread `json:"unread,omitempty"`
	// NeedsSchema says why the registry keeps its input waiting.
	NeedsSchema string `json:"needs_schema,omitempty"`
	// TicketLate is how long a retry has been due without its ticket, if that is over StallAfter.
	TicketLate float64 `json:"ticket_late_seconds,omitempty"`
}

// TicketLate is the longest of the shards'.
func (s Status) TicketLate() (seconds float64) {
	for _, shard := range s.Shards {
		seconds = max(seconds, shard.TicketLate)
	}
	return seconds
}

// Skipped is the sum of the processors'.
func (s Status) Skipped() (records int64) {
	for _, p := range s.Processors {
		records += p.Skipped
	}
	return records
}

// Unread is committed records that a shard is slow to read.
type Unread struct {
	Topic  string `json:"topic"`
	Offset int64  `json:"offset"`
	// Waited is how long the first has been there, and Stall how long nothing has been read.
	Waited float64 `json:"waited_seconds"`
	Stall  float64 `json:"stalled_seconds"`
	// Transaction says that a producer has one open at Offset.
	Transaction bool `json:"open_transaction"`
}

// Processor is one member of the fleet.
type Processor struct {
	Instance string `json:"instance"`
	URL      string `json:"url"`
	Version  string `json:"version"`
	// MaxFormatLevel is the highest that it announces.
	MaxFormatLevel wire.Level `json:"max_format_level"`
	// ClockOffset is how far its clock is ahead of the one that answered.
	ClockOffset float64 `json:"clock_offset_seconds"`
	DiskFree    uint64  `json:"disk_free_bytes"`
	DiskTotal   uint64  `json:"disk_total_bytes"`
	// Problems are wrong now. Notices went wrong since it started.
	Problems []string `json:"problems"`
	Notices  []string `json:"notices"`
	// Standbys are its copies of other processors' shards. DiskShort says that they have given way, or would.
	Standbys  []Standby `json:"standbys,omitempty"`
	DiskShort bool      `json:"disk_short,omitempty"`
	// Blind says why it cannot tell whether its input waits.
	Blind string `json:"blind,omitempty"`
	// Settings is nil for a build of the first format level.
	Settings *Settings `json:"settings,omitempty"`
	DryRun   bool      `json:"dry_run,omitempty"`
	// Keys are the ids of its encryption_keys, in order.
	Keys []string `json:"encryption_keys,omitempty"`
	// Skipped counts, since it started, the records for which mapping.when was false.
	Skipped    int64       `json:"skipped_records,omitempty"`
	RuleFaults []RuleFault `json:"failed_rules,omitempty"`
}

// RuleFaultsLast is how long a rule stays a finding after it last failed.
const RuleFaultsLast = 15 * time.Minute

// RuleFault is a rule that could not be evaluated on some replies. Cause and ID are of the latest.
type RuleFault struct {
	Destination string    `json:"destination"`
	Rule        string    `json:"rule"`
	Cause       string    `json:"cause"`
	Count       int64     `json:"count"`
	ID          string    `json:"id"`
	Latest      time.Time `json:"latest"`
}

// The states of a standby.
const (
	// StandbyWarm could serve at once.
	StandbyWarm     = "warm"
	StandbyBuilding = "building"
	// StandbyWaiting is put off for a while.
	StandbyWaiting = "waiting"
	// StandbyStalled keeps failing.
	StandbyStalled = "stalled"
)

// Standby is one copy of a shard.
type Standby struct {
	Shard int32  `json:"shard"`
	State string `json:"state"`
	// Behind is in changelog offsets.
	Behind int64  `json:"behind"`
	Detail string `json:"detail,omitempty"`
}

// SampleEvery and SamplesKept shape the history, which each processor keeps in
// memory for itself.
const (
	SampleEvery = 5 * time.Second
	SamplesKept = 720
)

// Sample is one point of the history.
type Sample struct {
	At time.Time `json:"at"`
	// Waiting is reminders that are due and not settled, and Review those in review.
	Waiting int64 `json:"waiting"`
	Review  int64 `json:"review"`
	Totals
}

// Totals count what happened; in a Sample, since the one before.
type Totals struct {
	Calls     int64 `json:"calls"`
	Throttled int64 `json:"throttled"`
	Delivered int64 `json:"delivered"`
	// Failed is dead-lettered, expired and review outcomes.
	Failed int64 `json:"failed"`
}

// Plus adds two totals.
func (t Totals) Plus(o Totals) Totals {
	return Totals{t.Calls + o.Calls, t.Throttled + o.Throttled, t.Delivered + o.Delivered, t.Failed + o.Failed}
}

// Minus returns what has happened since earlier.
func (t Totals) Minus(earlier Totals) Totals {
	return t.Plus(Totals{-earlier.Calls, -earlier.Throttled, -earlier.Delivered, -earlier.Failed})
}

// History is the fleet's last hour, oldest first.
type History struct {
	Coverage
	Samples []Sample `json:"samples"`
}
