package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/forecast"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// LaneReport returns each lane's backlog and pace on this processor. Each load is of the lane at the
// same index. With alone, each lane has its outlook under this processor's part of the limits.
func (v *View) LaneReport(alone bool) ([]query.Lane, []query.Load, error) {
	stalls, err := v.stalls()
	lines, linesErr := v.keyLines()
	err = cmp.Or(err, linesErr)
	due, expiries := v.backlog()
	lanes, loads, own := make([]query.Lane, 0, len(due)), make([]query.Load, 0, len(due)), make([]forecast.Flow, 0, len(due))
	for lane, count := range due {
		state := v.Lanes[lane]
		part := query.Lane{
			Destination: lane.Destination, Region: lane.Region, Due: count, HeldBy: state.HeldBy.String(),
			Rate: state.Rate, InFlight: state.InFlight, Degraded: state.Degraded, Stall: stalls[lane].Seconds(), Failure: state.Failure,
			Unready: state.Unready,
		}
		load := v.loadOf(state, count, expiries[lane], stalls[lane] > 0)
		load.Scope = query.Scope(lane)
		if state.Failures > 0 && (state.InFlight > 0 || v.Now.Sub(state.FailedAt) < query.LateAfter) {
			part.Failures, load.FailingFor = state.Failures, v.Now.Sub(state.FailingSince).Seconds()
		}
		if k := lines[lane]; k != nil {
			part.Holder, part.Parked = k.holder(v.Now), k.parked
			k.foresee(&load, state.Rate, state.MeanAnswer, contract.At(v.Now))
		}
		own = append(own, load.Flow)
		for _, b := range state.Budgets {
			load.Limits = append(load.Limits, forecast.Limit{Name: b.Name, Rate: b.Rate})
			own[len(loads)].Limits = append(own[len(loads)].Limits, forecast.Limit{Name: b.Name, Rate: b.Allowed})
		}
		lanes, loads = append(lanes, part), append(loads, load)
	}
	if !alone {
		return lanes, loads, err
	}
	for i, outlook := range forecast.Run(own) {
		if lanes[i].AtRisk = outlook.AtRisk(); lanes[i].Blocked() == 0 {
			lanes[i].Drain = outlook.Drain
		}
	}
	return lanes, loads, err
}

// backlog returns how many are eligible in each lane that has or has had work, and the deadlines of those that wait.
func (v *View) backlog() (due map[admission.Lane]int64, expiries map[admission.Lane][]statestore.Expiry) {
	due, expiries = map[admission.Lane]int64{}, map[admission.Lane][]statestore.Expiry{}
	for lane := range v.Lanes {
		due[lane] = 0
	}
	for _, s := range v.Shards {
		if s.Store == nil {
			continue
		}
		for _, g := range s.Store.GroupsWhere(func(g statestore.Group) bool { return g.State == delivery.Eligible || g.Due() }) {
			if g.State == delivery.Eligible {
				due[laneOf(g)] += g.Count
			} else {
				due[laneOf(g)] += 0
			}
		}
		for _, e := range s.Store.Expiries() {
			lane := admission.Lane{Destination: e.Destination, Region: e.Region}
			expiries[lane] = append(expiries[lane], e)
		}
	}
	return due, expiries
}

func laneOf(g statestore.Group) admission.Lane {
	return admission.Lane{Destination: g.Destination, Region: g.Region}
}

// loadOf leaves out the limits.
func (v *View) loadOf(state dispatch.LaneState, due int64, expiries []statestore.Expiry, stalled bool) (load query.Load) {
	load.Firm, load.Arrivals, load.Slack = state.Firm, state.Arrivals, state.Slack.Seconds()
	load.Pace, load.HeldFor = v.paceOf(state), max(state.HeldUntil.Sub(v.Now).Seconds(), 0)
	if stalled {
		load.Pace = new(0.0)
	}
	if !state.SucceededAt.IsZero() {
		load.Succeeded = new(v.Now.Sub(state.SucceededAt).Seconds())
	}
	load.Batches, load.Periods = batchesOf(expiries, contract.At(v.Now))
	for _, b := range load.Batches {
		due -= b.Ready
	}
	load.Undated = max(due, 0)
	return load
}

// paceOf returns the most calls a second to expect of a lane, or nil if only its limits are known to bound that.
func (v *View) paceOf(state dispatch.LaneState) *float64 {
	switch state.HeldBy {
	case delivery.Paused, delivery.DestinationUnavailable:
		return new(0.0)
	case delivery.RateBudgetUnavailable:
		return nil
	}
	// Calls may be slow, so none ending for a few seconds shows nothing.
	if state.Measured && (state.Served > 0 || state.HeldBy == delivery.RateLimited && v.Now.Sub(state.WaitingSince) > query.StallAfter) {
		return &state.Served
	}
	return nil
}

// batchesOf joins the shards' minutes, and neighbouring ones that are far off.
func batchesOf(expiries []statestore.Expiry, now contract.Instant) (batches []forecast.Batch, periods []query.Period) {
	const nearEnough = 20
	slices.SortFunc(expiries, func(a, b statestore.Expiry) int { return cmp.Compare(a.At, b.At) })
	for _, e := range expiries {
		next := forecast.Batch{From: e.From.Sub(now).Seconds(), To: e.To.Sub(now).Seconds(), Ready: e.Count - e.Waiting, Waiting: e.Waiting}
		if n := len(periods) - 1; n >= 0 && e.At-periods[n].From <= max(e.At-now, 0)/nearEnough {
			batches[n], periods[n].To = batches[n].With(next), e.At.Add(time.Minute)
		} else {
			batches, periods = append(batches, next), append(periods, query.Period{From: e.At, To: e.At.Add(time.Minute)})
		}
	}
	return batches, periods
}
