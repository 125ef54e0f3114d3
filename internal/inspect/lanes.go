package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// Where no pace can be projected, a deadline is at risk if it is this near.
const (
	stalledHorizon = time.Hour
	// retryHorizon is for a lane without a backlog, whose reminders wait for a retry.
	retryHorizon = 5 * time.Minute
	// measurableRate is the least that the last seconds' calls can show.
	measurableRate = 0.5
)

// LaneReport returns each lane's backlog, pace and outlook on this processor.
func (v *View) LaneReport() []query.Lane {
	due, expiries := map[admission.Lane]int64{}, map[admission.Lane][]statestore.Expiry{}
	for lane := range v.Lanes {
		due[lane] = 0
	}
	for _, s := range v.Shards {
		if s.Store == nil {
			continue
		}
		for _, g := range s.Store.Groups() {
			if lane := (admission.Lane{Destination: g.Destination, Region: g.Region}); g.State == delivery.Eligible {
				due[lane] += g.Count
			} else if g.State.WaitsForCall() {
				due[lane] += 0
			}
		}
		for _, e := range s.Store.Expiries() {
			lane := admission.Lane{Destination: e.Destination, Region: e.Region}
			expiries[lane] = append(expiries[lane], e)
		}
	}
	lanes := make([]query.Lane, 0, len(due))
	for lane, count := range due {
		state := v.Lanes[lane]
		report := query.Lane{
			Destination: lane.Destination, Region: lane.Region, Due: count, HeldBy: state.HeldBy.String(),
			Rate: state.Rate, InFlight: state.InFlight, Degraded: state.Degraded,
		}
		pace, horizon := outlook(state)
		report.AtRisk = atRisk(expiries[lane], pace, v.Now, horizon)
		switch {
		case count == 0 || state.HeldBy == delivery.NoReason:
			report.Drain = new(0.0)
		case pace > 0:
			report.Drain = new(float64(count) / pace)
		}
		lanes = append(lanes, report)
	}
	return lanes
}

// outlook returns the calls a second to expect of a lane, or if none can be, how
// near a deadline must be to worry about.
func outlook(state dispatch.LaneState) (pace float64, horizon time.Duration) {
	switch {
	case state.HeldBy == delivery.NoReason:
		return 0, retryHorizon
	case state.HeldBy != delivery.RateBudgetUnavailable && state.HeldBy != delivery.ConcurrencyLimit:
		return 0, stalledHorizon
	case state.Rate >= measurableRate:
		return state.Rate, 0
	case state.HeldBy == delivery.RateBudgetUnavailable:
		return state.Allowed, stalledHorizon
	}
	return 0, stalledHorizon
}

// atRisk plays the queue out, nearest deadline first. Deadlines are known to the
// minute, and each is taken at its minute's start.
func atRisk(expiries []statestore.Expiry, pace float64, now time.Time, horizon time.Duration) (missed int64) {
	slices.SortFunc(expiries, func(a, b statestore.Expiry) int { return cmp.Compare(a.At, b.At) })
	var called int64
	for _, e := range expiries {
		left := e.At.Time().Sub(now)
		if pace == 0 && left > horizon {
			break
		}
		inTime := min(e.Count, max(int64(pace*left.Seconds())-called, 0))
		called, missed = called+inTime, missed+e.Count-inTime
	}
	return missed
}
