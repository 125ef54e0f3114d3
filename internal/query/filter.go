// Package query is the vocabulary of operating a fleet: the questions, answers
// and commands that the API, the console and the command line share. Its JSON is
// the API's.
package query

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/units"
)

// LateAfter is how long a reminder has been due when it counts as late.
const LateAfter = time.Minute

// Filter selects reminders. Within a list any value matches; every field that is
// set must match.
type Filter struct {
	State       []string `json:"state,omitempty"`
	Reason      []string `json:"reason,omitempty"`
	Region      []string `json:"region,omitempty"`
	Destination []string `json:"destination,omitempty"`
	Type        []string `json:"type,omitempty"`
	// NoRegion is those that have none.
	NoRegion bool `json:"no_region,omitempty"`
	// InWindow leaves out those that wait for their destination's window.
	InWindow bool `json:"in_window,omitempty"`

	// These three are answered from an index.
	IDs               []string `json:"ids,omitempty"`
	Key               string   `json:"key,omitempty"`
	ProviderMessageID string   `json:"provider_message_id,omitempty"`

	// Status is that of the last reply, and Cause a cause's id or its text.
	Status []int    `json:"status,omitempty"`
	Cause  []string `json:"cause,omitempty"`
	// AtRisk is those that the status counts as such.
	AtRisk bool `json:"at_risk,omitempty"`
	// Late is those that have been due for LateAfter and are not settled.
	Late bool `json:"late,omitempty"`
	// DeadlineBefore is on business_deadline, else the end of max_age.
	DeadlineBefore time.Time `json:"deadline_before,omitzero"`
	// Since is inclusive and Until is not. They are on TimeField.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// TimeField is one of TimeFields; the first if empty.
	TimeField string `json:"time_field,omitempty"`
}

// TimeFields are the times that Since and Until can be on.
var TimeFields = []string{"changed", "created", "not_before", "deadline"}

// Reasons are those of the ledger and those of rejected records.
var Reasons = append(delivery.ReasonNames(), RejectionReasons...)

// Invalid is an error in what was asked, as opposed to a failure to answer.
type Invalid string

func (e Invalid) Error() string { return string(e) }

func invalid(format string, args ...any) error { return Invalid(fmt.Sprintf(format, args...)) }

// MaxIDs is the size of the largest chosen set.
const MaxIDs = 50_000

const maxFilterValues = 100

// Check refuses a name that could match nothing, so that a typo never reads as zero.
func (f Filter) Check() error {
	for _, field := range []struct {
		name          string
		values, known []string
	}{{"state", f.State, delivery.StateNames()}, {"reason", f.Reason, Reasons}, {"time_field", []string{cmp.Or(f.TimeField, TimeFields[0])}, TimeFields}} {
		for _, value := range field.values {
			if !slices.Contains(field.known, value) {
				return invalid("%s: %.64q is not one of %s", field.name, value, strings.Join(field.known, ", "))
			}
		}
	}
	// A script that found no names means none, but a list without values matches all.
	for name, list := range f.lists() {
		if *list != nil && len(*list) == 0 {
			return invalid("%s: the list is empty; give a value, or leave it out to match any", name)
		}
	}
	if len(f.State)+len(f.Reason)+len(f.Region)+len(f.Destination)+len(f.Type)+len(f.Status)+len(f.Cause) > maxFilterValues {
		return invalid("a filter may have at most %d values", maxFilterValues)
	}
	if f.Status != nil && (len(f.Status) == 0 || slices.Min(f.Status) < 100 || slices.Max(f.Status) > 999) {
		return invalid("status: give an HTTP status, such as 400")
	}
	tooLong := func(text string) bool { return len(text) > contract.MaxKeyBytes }
	idTooLong := func(name string) bool {
		id, _ := delivery.SplitCopyName(name)
		return tooLong(id)
	}
	if len(f.IDs) > MaxIDs || slices.Contains(f.IDs, "") || slices.ContainsFunc(f.IDs, idTooLong) || tooLong(f.Key) || tooLong(f.ProviderMessageID) {
		return invalid("a filter may have at most %d ids, and an id, a key or a provider's id has 1 to %d bytes", MaxIDs, contract.MaxKeyBytes)
	}
	if !f.Since.IsZero() && !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return invalid("since is not before until")
	}
	return nil
}

// CheckForRejected refuses what only a reminder in the ledger has.
func (f Filter) CheckForRejected() error {
	if len(f.State)+len(f.Status) > 0 || f.Named() || f.Late || f.AtRisk || f.NoRegion || f.InWindow || !f.DeadlineBefore.IsZero() || f.TimeField != "" {
		return invalid("rejected records can be filtered by reason, cause, destination, region, type, since and until only")
	}
	return nil
}

// Empty reports whether the filter selects everything.
func (f Filter) Empty() bool {
	return len(f.State)+len(f.Reason)+len(f.Region)+len(f.Destination)+len(f.Type) == 0 && !f.NoRegion && !f.InWindow && !f.Named() && !f.Scans()
}

// Named reports whether the filter names its reminders, or what they can be found by.
func (f Filter) Named() bool { return len(f.IDs) > 0 || f.Key != "" || f.ProviderMessageID != "" }

// Scans reports whether counts are not enough to answer for the filter.
func (f Filter) Scans() bool { return f.Timed() || f.AtRisk || len(f.Status)+len(f.Cause) > 0 }

// MatchesCause applies Cause.
func (f Filter) MatchesCause(key CauseKey) bool {
	return len(f.Cause) == 0 || slices.Contains(f.Cause, key.Text) || slices.Contains(f.Cause, key.ShortName())
}

// Timed reports whether the filter needs each reminder's times.
func (f Filter) Timed() bool {
	return f.Late || !f.DeadlineBefore.IsZero() || !f.Since.IsZero() || !f.Until.IsZero()
}

// Labels are the five things that reminders are counted by.
type Labels struct {
	State       string `json:"state"`
	Reason      string `json:"reason"`
	Destination string `json:"destination"`
	Region      string `json:"region"`
	Type        string `json:"type"`
}

// MatchesLabels applies the lists. Regions and destinations match in any case.
func (f Filter) MatchesLabels(l Labels) bool {
	exact := func(values []string, value string) bool { return len(values) == 0 || slices.Contains(values, value) }
	folded := func(values []string, value string) bool {
		return len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return contract.FoldName(v) == contract.FoldName(value) })
	}
	return exact(f.State, l.State) && exact(f.Reason, l.Reason) && exact(f.Type, l.Type) &&
		folded(f.Region, l.Region) && folded(f.Destination, l.Destination) && (!f.NoRegion || l.Region == "") &&
		(!f.InWindow && !f.Late && !f.AtRisk || l.Reason != delivery.OutsideWindow.String())
}

// InPeriod applies Since and Until to a time. No time is in no period.
func (f Filter) InPeriod(t contract.Instant) bool {
	if f.Since.IsZero() && f.Until.IsZero() {
		return true
	}
	return t != 0 && t >= contract.At(f.Since) && (f.Until.IsZero() || t < contract.At(f.Until))
}

func (f *Filter) lists() map[string]*[]string {
	return map[string]*[]string{
		"state": &f.State, "reason": &f.Reason, "region": &f.Region, "destination": &f.Destination, "type": &f.Type, "ids": &f.IDs, "cause": &f.Cause,
	}
}

func (f *Filter) texts() map[string]*string {
	return map[string]*string{"key": &f.Key, "provider_message_id": &f.ProviderMessageID, "time_field": &f.TimeField}
}

func (f *Filter) switches() map[string]*bool {
	return map[string]*bool{"late": &f.Late, "at_risk": &f.AtRisk, "no_region": &f.NoRegion, "in_window": &f.InWindow}
}

func (f *Filter) times() map[string]*time.Time {
	return map[string]*time.Time{"deadline_before": &f.DeadlineBefore, "since": &f.Since, "until": &f.Until}
}

// Values returns the filter as URL parameters.
func (f Filter) Values() url.Values {
	v := url.Values{}
	for name, list := range f.lists() {
		if len(*list) > 0 {
			v[name] = slices.Clone(*list)
		}
	}
	for name, t := range f.times() {
		if !t.IsZero() {
			v.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	for name, on := range f.switches() {
		if *on {
			v.Set(name, "true")
		}
	}
	for name, text := range f.texts() {
		if *text != "" {
			v.Set(name, *text)
		}
	}
	for _, status := range f.Status {
		v.Add("status", strconv.Itoa(status))
	}
	return v
}

// ParseTime reads the time in a parameter or a form's field, in UTC unless it has a
// zone. No text is no time.
func ParseTime(name, text string, now time.Time) (time.Time, error) {
	at, ok := units.Time(text, now.Truncate(time.Second), units.UTC)
	if !ok && strings.TrimSpace(text) != "" {
		return time.Time{}, invalid("%s: %.64q is not a time such as 2027-03-01T09:00:00Z, 2027-03-01 09:00, +2h or -30m", name, text)
	}
	return at, nil
}

// ParseFilter reads what Values wrote, or a person typed. An empty value is left out,
// as a form sends it. A parameter that is neither a filter's nor in others is refused.
func ParseFilter(v url.Values, others ...string) (f Filter, err error) {
	lists, texts, switches, times, now := f.lists(), f.texts(), f.switches(), f.times(), time.Now()
	for name, values := range v {
		values = slices.DeleteFunc(slices.Clone(values), func(s string) bool { return s == "" })
		switch {
		case len(values) == 0 || slices.Contains(others, name):
		case lists[name] != nil:
			*lists[name] = values
		case times[name] != nil:
			*times[name], err = ParseTime(name, values[0], now)
		case name == "status":
			for _, text := range values {
				status, _ := strconv.Atoi(strings.TrimSpace(text)) // Check refuses a zero
				f.Status = append(f.Status, status)
			}
		case texts[name] != nil && len(values) > 1:
			err = invalid("%s: give only one", name)
		case texts[name] != nil:
			*texts[name] = values[0]
		case switches[name] == nil:
			err = invalid("%.64q is not a parameter here", name)
		case values[0] == "true":
			*switches[name] = true
		case values[0] != "false":
			err = invalid("%s: %.64q is neither true nor false", name, values[0])
		}
		if err != nil {
			return f, err
		}
	}
	return f, f.Check()
}
