package check

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// rateHolds judges, for each limit, every window from one call to a later one.
func (j *judge) rateHolds(reminders []*Reminder) Check {
	c := Check{Name: RateHolds}
	byLimit := map[string][]Request{}
	for _, r := range reminders {
		if j.Limited == nil {
			byLimit[r.Region] = append(byLimit[r.Region], r.Calls...)
		} else if slices.Contains(j.Limited, r.Destination) {
			byLimit[r.Destination] = append(byLimit[r.Destination], r.Calls...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byLimit)) {
		calls := byLimit[name]
		if len(calls) == 0 {
			continue
		}
		slices.SortFunc(calls, byArrival)
		c.Judged += len(calls)
		first, last := fullestWindow(calls, j.Rate)
		count, window := last-first+1, calls[last].At.Sub(calls[first].At)
		needed := time.Duration(float64(count-j.Burst-j.Processors)/j.Rate*float64(time.Second)) - window
		j.verdict.RateSlack = max(j.verdict.RateSlack, needed)
		if needed > j.Slack {
			c.Breaches = append(c.Breaches, fmt.Sprintf("%s had %d calls in the %s from %s, which the limit allows in %s",
				name, count, window, clock(calls[first].At), window+needed))
		}
	}
	return c
}

// fullestWindow returns the run of calls that is furthest ahead of the rate.
// A run's lead is the difference of its ends' leads, so one pass finds it.
func fullestWindow(calls []Request, rate float64) (first, last int) {
	lead := func(i int) float64 { return float64(i) - rate*calls[i].At.Sub(calls[0].At).Seconds() }
	lowest, best := 0, 0.0
	for i := range calls {
		if gain := lead(i) - lead(lowest); gain < 0 {
			lowest = i
		} else if gain > best {
			first, last, best = lowest, i, gain
		}
	}
	return first, last
}
