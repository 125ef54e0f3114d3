package forecast

import (
	"math"
	"testing"
)

func due(n int64, from, to float64, limits ...Limit) Flow {
	return Flow{Firm: true, Limits: limits, Batches: []Batch{{From: from, To: to, Ready: n}}}
}

func with(f Flow, change func(*Flow)) Flow {
	change(&f)
	return f
}

// Each figure is worked out by hand.
func TestOutlooks(t *testing.T) {
	never, far := math.Inf(1), 1e6
	one, ten := Limit{"*", 1}, Limit{"*", 10}
	for name, c := range map[string]struct {
		flows  []Flow
		drains []float64
		missed []int64
	}{
		"three regions share one rate":      {[]Flow{due(150, 240, 241, one), due(150, 240, 241, one), due(150, 240, 241, one)}, []float64{241, 241, 241}, []int64{70, 70, 70}},
		"the nearest deadline goes first":   {[]Flow{due(100, far, far, one), due(50, 60, 60, one)}, []float64{150, 50}, []int64{0, 0}},
		"without deadlines they take turns": {[]Flow{{Limits: []Limit{one}, Undated: 100}, {Limits: []Limit{one}, Undated: 20}}, []float64{120, 40}, []int64{0, 0}},
		"what a region cannot use is left to the others": {
			[]Flow{due(100, 900, 900, ten, Limit{"eu", 1}), due(900, far, far, ten)}, []float64{100, 100}, []int64{0, 0},
		},
		"arrivals slow the drain": {[]Flow{with(due(400, far, far, ten), func(f *Flow) { f.Arrivals = 6 })}, []float64{100}, []int64{0}},
		"or outrun it":            {[]Flow{with(due(400, far, far, ten), func(f *Flow) { f.Arrivals = 11 })}, []float64{never}, []int64{0}},
		"another lane's urgent arrivals take their part": {
			[]Flow{due(1000, 100, 100, ten), {Firm: true, Limits: []Limit{ten}, Arrivals: 4, Slack: 5}}, []float64{100, 0}, []int64{380, 0},
		},
		"deadlines that are spread": {[]Flow{due(200, 50, 150, one)}, []float64{150}, []int64{50}},
		"a receiver's own pace":     {[]Flow{with(due(100, 25, 25, ten), func(f *Flow) { f.Pace = new(2.0) })}, []float64{25}, []int64{50}},
		"a 429's hold comes first":  {[]Flow{with(due(100, 110, 110, one), func(f *Flow) { f.HeldFor = 60 })}, []float64{110}, []int64{50}},
		"stopped, with an hour or more left": {
			[]Flow{{Pace: new(0.0), Batches: []Batch{{From: 3000, To: 3000, Ready: 3, Waiting: 1}, {From: 4000, To: 4000, Ready: 5}}}}, []float64{never}, []int64{4},
		},
		"retries with five minutes or more left": {[]Flow{{Batches: []Batch{{From: 200, To: 200, Ready: 9, Waiting: 2}, {From: 400, To: 400, Waiting: 5}}}}, []float64{0}, []int64{2}},
	} {
		near := func(got, want float64) bool {
			return got == want || math.Abs(got-want) <= 0.02*want+0.5 && !math.IsInf(want, 0)
		}
		for i, got := range Run(c.flows) {
			drain := never
			if got.Drain != nil {
				drain = *got.Drain
			}
			if !near(drain, c.drains[i]) || !near(float64(got.AtRisk()), float64(c.missed[i])) {
				t.Errorf("%s: flow %d drains in %.1f and misses %d, want %v and %d", name, i, drain, got.AtRisk(), c.drains[i], c.missed[i])
			}
		}
	}
}

func TestTwoBatchesJoinAsOneSpread(t *testing.T) {
	got := Batch{From: 0, To: 10, Ready: 5}.With(Batch{From: 10, To: 20, Ready: 4, Waiting: 1})
	if math.Abs(got.From) > 1e-9 || math.Abs(got.To-20) > 1e-9 || got.Ready != 9 || got.Waiting != 1 {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkFiveThousandDestinationsUnderOneRate(b *testing.B) {
	var flows []Flow
	for i := range 5000 {
		flows = append(flows, with(due(200, float64(600+i), float64(900+i), Limit{"*", 100}), func(f *Flow) { f.Arrivals, f.Slack = 0.01, 600 }))
	}
	for b.Loop() {
		Run(flows)
	}
}
