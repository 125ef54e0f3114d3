package inspect_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/telemetry"
)

// scrape returns each gauge under its name and its labels' values, in order of the
// labels' names. The registry refuses a series that comes twice.
func (w *world) scrape() map[string]float64 {
	w.Helper()
	metrics, registry := telemetry.NewMetrics(prometheus.NewRegistry()), prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		if err := w.Collect(metrics, out); err != nil {
			w.Error(err)
		}
	}))
	families, err := registry.Gather()
	w.must(err)
	gauges := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			gauges[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = m.GetGauge().GetValue()
		}
	}
	return gauges
}

func TestGaugesAddUpTheShardsAndTakeTheOldest(t *testing.T) {
	w := newWorld(t, 4)
	for w.shard = range 2 {
		w.send(contract.Event{ID: "rent", Region: "eu", Type: "overdue", Deadline: w.in(30 * time.Minute)})
		w.pass(time.Minute)
	}
	w.setLane("sms", "eu", pace{heldBy: delivery.DestinationUnavailable, degraded: true})
	w.Shards[1].InputLag, w.Shards[3].Forwards = 7, true
	w.Shards[2].Store, w.Shards[2].Phase, w.Shards[2].RestoreRemaining = nil, "restoring", 40

	want := map[string]float64{
		"duebell_reminders{sms,destination_unavailable,eu,deferred,overdue}":          2,
		"duebell_oldest_age_seconds{sms,destination_unavailable,eu,deferred,overdue}": 120,

		"duebell_drain_seconds{sms,eu}":        math.Inf(1),
		"duebell_destination_degraded{sms,eu}": 1,
		"duebell_deadlines_at_risk{sms,eu}":    2,

		"duebell_stalled_seconds{sms,eu}": 0, "duebell_rejected_lately{}": 0, "duebell_demand{}": 7,
		"duebell_input_stalled_seconds{0}": 0, "duebell_input_stalled_seconds{1}": 0, "duebell_input_stalled_seconds{2}": 0,

		"duebell_input_lag{3}": 0, "duebell_restore_remaining{3}": 0, "duebell_input_stalled_seconds{3}": 0,
		"duebell_input_lag{0}": 0, "duebell_restore_remaining{0}": 0, "duebell_shard_serving{0}": 1,
		"duebell_input_lag{1}": 7, "duebell_restore_remaining{1}": 0, "duebell_shard_serving{1}": 1,
		"duebell_input_lag{2}": 0, "duebell_restore_remaining{2}": 40, "duebell_shard_serving{2}": 0,
	}
	if got := w.scrape(); !maps.Equal(got, want) {
		t.Errorf("the gauges are %v, want %v", got, want)
	}
}

func TestRegionsBeyondTheLabelCapShareOneSeries(t *testing.T) {
	const regions, named = 35, 30
	w := newWorld(t, 1)
	for i := range regions {
		w.send(contract.Event{ID: fmt.Sprint("r", i), Region: fmt.Sprint("region", i), Deadline: w.in(time.Minute)})
		w.setLane("sms", fmt.Sprint("region", i), pace{heldBy: delivery.Paused})
	}
	gauges := w.scrape()
	for _, series := range []string{"duebell_reminders{sms,paused,other,deferred,}", "duebell_deadlines_at_risk{sms,other}"} {
		if gauges[series] != regions-named {
			t.Errorf("%s is %v, want %d", series, gauges[series], regions-named)
		}
	}
}

func TestAFailingDestinationIsNamedBeyondTheLabelCap(t *testing.T) {
	w := newWorld(t, 1)
	for i := range 3000 {
		w.setLane(fmt.Sprint("customer", i), "", pace{degraded: i == 2999})
	}
	if got := w.scrape()["duebell_destination_degraded{customer2999,}"]; got != 1 {
		t.Errorf("its gauge is %v", got)
	}
}

func TestDemandIsTheDueWorkThatNoLimitHolds(t *testing.T) {
	w := newWorld(t, 1)
	for i, heldBy := range []delivery.Reason{delivery.NoReason, delivery.ConcurrencyLimit, delivery.RateBudgetUnavailable, delivery.RateLimited, delivery.Paused} {
		w.send(contract.Event{ID: fmt.Sprint("r", i), Region: heldBy.String()})
		w.setLane("sms", heldBy.String(), pace{heldBy: heldBy})
	}
	if got := w.scrape()["duebell_demand{}"]; got != 2 {
		t.Errorf("the demand is %v", got)
	}
}
