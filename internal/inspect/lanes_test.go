package inspect_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

func (w *world) onlyLane() query.Lane {
	w.Helper()
	lanes, _, err := w.LaneReport(true)
	w.must(err)
	if len(lanes) != 1 {
		w.Fatalf("the lanes are %+v, want one", lanes)
	}
	return lanes[0]
}

func drain(lane query.Lane) float64 {
	if lane.Drain == nil {
		return math.Inf(1)
	}
	return *lane.Drain
}

func TestLaneProjectsItsDrainAndMissedDeadlinesFromItsPace(t *testing.T) {
	w := newWorld(t, 3)
	w.Shards[2].Store = nil
	for left, n := range map[time.Duration]int32{time.Minute: 40, 10 * time.Minute: 16, 2 * time.Hour: 4} {
		for i := range n {
			w.shard = i % 2
			w.send(contract.Event{ID: fmt.Sprint(left, i), Region: "eu", Deadline: w.in(left)})
		}
	}
	w.send(contract.Event{ID: "not due", Region: "eu", NotBefore: w.in(time.Minute), Deadline: w.in(2 * time.Minute)})

	never := math.Inf(1)
	for name, c := range map[string]struct {
		pace
		drain  float64
		atRisk int64
	}{
		"free":        {pace{}, 0, 0},
		"measured":    {pace{heldBy: delivery.ConcurrencyLimit, rate: 0.5, inFlight: 8}, 100, 10},
		"fast enough": {pace{heldBy: delivery.RateBudgetUnavailable, rate: 1, allowed: 2}, 30, 0},
		// Six are called in the first minute, and the next 16 well within ten.
		"slow": {pace{heldBy: delivery.RateBudgetUnavailable, rate: 0.1, allowed: 0.1}, 260, 34},
		// One is called in the first minute, and nine within ten.
		"slower still":             {pace{heldBy: delivery.RateBudgetUnavailable, allowed: 1.0 / 60}, 840, 39 + 7},
		"down, so an hour is near": {pace{heldBy: delivery.DestinationUnavailable, rate: 100, degraded: true}, never, 56},
	} {
		w.setLane("sms", "eu", c.pace)
		got := w.onlyLane()
		if drain(got) < c.drain*0.98 || drain(got) > c.drain*1.02 || max(got.AtRisk-c.atRisk, c.atRisk-got.AtRisk) > min(c.atRisk, 1) {
			t.Errorf("%s: it drains in %v s with %d at risk, want %v and %d", name, drain(got), got.AtRisk, c.drain, c.atRisk)
		}
		if got.Due != 60 || got.HeldBy != c.heldBy.String() || got.Rate != c.rate || got.InFlight != c.inFlight || got.Degraded != c.degraded {
			t.Errorf("%s: the lane is %+v", name, got)
		}
	}
}

func TestLaneWithOnlyRetriesIsReportedAndOneThatHasEndedIsNot(t *testing.T) {
	w := newWorld(t, 1)
	w.sendAndCall(contract.Event{ID: "retrying", Region: "eu", Deadline: w.in(3 * time.Minute)}, failed)
	w.sendAndCall(contract.Event{ID: "done", Region: "us"}, accepted)
	if got := w.onlyLane(); got.Region != "eu" || got.Due != 0 || got.AtRisk != 1 || drain(got) != 0 {
		t.Errorf("the lane is %+v", got)
	}
}

func TestHeldLaneWithNothingDueIsReportedAsDrained(t *testing.T) {
	w := newWorld(t, 1)
	w.setLane("sms", "eu", pace{heldBy: delivery.Paused})
	if got := w.onlyLane(); got.HeldBy != "paused" || drain(got) != 0 {
		t.Errorf("the lane is %+v", got)
	}
}
