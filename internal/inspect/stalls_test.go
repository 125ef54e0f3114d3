package inspect_test

import (
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
)

// Each case is looked at 20 s after its reminder came due.
func TestWorkThatStandsStillIsAStallUnlessALimitExplainsIt(t *testing.T) {
	ago := func(seconds int) time.Time { return nine.Add(time.Duration(20-seconds) * time.Second) }
	held := func(by delivery.Reason, rate float64) dispatch.LaneState {
		state := dispatch.LaneState{HeldBy: by, WaitingSince: nine}
		if rate > 0 {
			state.Budgets = []dispatch.BudgetState{{Name: "*", Rate: rate, Allowed: rate}}
		}
		return state
	}
	with := func(state dispatch.LaneState, change func(*dispatch.LaneState)) dispatch.LaneState {
		change(&state)
		return state
	}
	queued := func(by delivery.Reason, rate float64) dispatch.LaneState {
		return with(held(by, rate), func(s *dispatch.LaneState) { s.Queued = true })
	}
	due := func(w *world) { w.send(contract.Event{ID: "r"}) }
	for name, c := range map[string]struct {
		make        func(*world)
		lane, other dispatch.LaneState
		want        float64
	}{
		"nothing holds it":            {make: due, lane: held(delivery.NoReason, 0), want: 20},
		"no call ends":                {make: due, lane: held(delivery.ConcurrencyLimit, 0), want: 20},
		"one ended lately":            {make: due, lane: with(held(delivery.ConcurrencyLimit, 0), func(s *dispatch.LaneState) { s.EndedAt = ago(14) })},
		"its answers take that long":  {make: due, lane: with(held(delivery.ConcurrencyLimit, 0), func(s *dispatch.LaneState) { s.AnswerTime = 30 * time.Second })},
		"its only call is slow":       {make: func(*world) {}, lane: dispatch.LaneState{InFlight: 1, BusySince: ago(26)}},
		"its only call hangs":         {make: func(*world) {}, lane: dispatch.LaneState{InFlight: 1, BusySince: ago(28), EndedAt: ago(40)}, want: 28},
		"paused":                      {make: due, lane: held(delivery.Paused, 0)},
		"a slow rate":                 {make: due, lane: held(delivery.RateBudgetUnavailable, 1.0/60)},
		"a rate that nobody spends":   {make: due, lane: held(delivery.RateBudgetUnavailable, 50), want: 20},
		"another lane gets the rate":  {make: due, lane: held(delivery.RateBudgetUnavailable, 50), other: with(held(delivery.NoReason, 50), func(s *dispatch.LaneState) { s.EndedAt = ago(1) })},
		"its line moves":              {make: due, lane: queued(delivery.ConcurrencyLimit, 0), other: dispatch.LaneState{SucceededAt: ago(1)}},
		"its line only times out":     {make: due, lane: queued(delivery.ConcurrencyLimit, 0), other: dispatch.LaneState{EndedAt: ago(1)}, want: 20},
		"it lines up for a slow rate": {make: due, lane: queued(delivery.NoReason, 1.0/60)},
		"the scheduler has lost it":   {make: due, lane: dispatch.LaneState{EndedAt: ago(1)}, want: 20},
		"a backlog has just gone":     {make: due, lane: dispatch.LaneState{BacklogAt: ago(1)}},
		"its shard has just arrived":  {make: func(w *world) { due(w); w.Shards[0].ServingSince = ago(5) }},
		"its timer has not fired":     {make: func(w *world) { w.send(contract.Event{ID: "r", NotBefore: w.in(time.Second)}) }, want: 19},
		"its timer is yet to":         {make: func(w *world) { w.send(contract.Event{ID: "r", NotBefore: w.in(time.Minute)}) }},
		"its call is within timeout":  {make: func(w *world) { due(w); w.lease("r") }},
		"its lease has long run out":  {make: func(w *world) { due(w); w.lease("r"); w.pass(20 * time.Second) }, want: 23},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			c.make(w)
			w.pass(20 * time.Second)
			w.Lanes[admission.Lane{Destination: "sms"}], w.Lanes[admission.Lane{Destination: "mail"}] = c.lane, c.other
			lanes, _, err := w.LaneReport(true)
			w.must(err)
			var got float64
			for _, l := range lanes {
				got += l.Stall
			}
			if got != c.want {
				t.Errorf("it has stalled for %v s, want %v: %+v", got, c.want, lanes)
			}
		})
	}
}
