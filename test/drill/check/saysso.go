package check

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// StallBound is how long due work may stand still before the status must say so.
const StallBound = 30 * time.Second

// Status is what a processor said of the fleet, some time between Asked and Answered.
type Status struct {
	Asked    time.Time `json:"asked"`
	Answered time.Time `json:"answered"`
	Verdict  string    `json:"verdict"`
	Cause    string    `json:"cause"`
	// Kinds are those of its findings.
	Kinds []string `json:"kinds"`
}

// admitsTrouble passes over findings about reminders that have ended, since a drill always has some.
func (s Status) admitsTrouble() bool {
	return s.Verdict != "healthy" && slices.ContainsFunc(s.Kinds, func(kind string) bool {
		return !slices.Contains([]string{"review", "dead_lettered", "expired"}, kind)
	})
}

// saysSo judges each status that was given while the receiver had accepted nothing for StallBound from
// a destination in a region, or from an input partition, although a reminder there was due all that time.
func saysSo(reminders []*Reminder, statuses []Status) Check {
	c := Check{Name: SaysSo}
	groups := map[string][]*Reminder{}
	for _, r := range reminders {
		for _, name := range []string{fmt.Sprintf("%s in %q", r.Destination, r.Region), fmt.Sprint("partition ", r.Place.Partition)} {
			groups[name] = append(groups[name], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		var accepted []time.Time
		for _, r := range groups[name] {
			for _, q := range r.Calls {
				if q.Accepted {
					accepted = append(accepted, q.At)
				}
			}
		}
		slices.SortFunc(accepted, time.Time.Compare)
		for _, s := range statuses {
			from := s.Asked.Add(-StallBound)
			if next, _ := slices.BinarySearchFunc(accepted, from, time.Time.Compare); next < len(accepted) && !accepted[next].After(s.Answered) {
				continue
			}
			if i := slices.IndexFunc(groups[name], func(r *Reminder) bool { return r.waits(from, s.Answered) }); i >= 0 {
				c.expect(s.admitsTrouble(), groups[name][i], "was due, and nothing of %s had been accepted for %s, but at %s the status was %s: %s", name, StallBound, clock(s.Asked), s.Verdict, s.Cause)
			}
		}
	}
	return c
}

// waits reports whether the reminder was due and unsettled for the whole of a period.
func (r *Reminder) waits(from, until time.Time) bool {
	return r.due(nil).Before(from) && len(r.Outcomes) > 0 && r.Outcomes[0].At.After(until) && !r.mayBeCancelledBy(until) &&
		!slices.ContainsFunc(r.Calls, func(q Request) bool { return q.Accepted && q.At.Before(until) })
}

func (r *Reminder) mayBeCancelledBy(t time.Time) bool {
	return len(r.cancels) == 0 && r.mayBeCancelled || slices.ContainsFunc(r.cancels, func(e Event) bool { return e.Written.Before(t) })
}

// quiet judges a run in which nothing went wrong.
func quiet(statuses []Status) Check {
	c := Check{Name: QuietIsHealthy, Judged: len(statuses)}
	for _, s := range statuses {
		if s.Verdict != "healthy" {
			c.Breaches = append(c.Breaches, fmt.Sprintf("at %s the status was %s: %s", clock(s.Asked), s.Verdict, s.Cause))
		}
	}
	return c
}
