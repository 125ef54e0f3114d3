package inspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/telemetry"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(telemetry.Namespace+"_"+name, help, labels, nil)
}

var (
	groupLabels = []string{"state", "reason", "region", "destination", "type"}

	remindersGauge = gauge("reminders", "Reminders in this processor's shards.", groupLabels...)
	oldestGauge    = gauge("oldest_age_seconds", "Age of the oldest: since it was due if it is pending, else since it arrived or last changed.", groupLabels...)
	drainGauge     = gauge("drain_seconds", "Time to call what is due at the present pace; +Inf if it is not moving.", "region", "destination")
	degradedGauge  = gauge("destination_degraded", "1 while the breaker is open, no token can be had, or the destination is not configured.", "region", "destination")
	managedGauge   = gauge("destination_managed", "1 for each destination label that stands only for managed destinations.", "destination")
	atRiskGauge    = gauge("deadlines_at_risk", "Waiting reminders that will miss their deadline at the present pace.", "region", "destination")
	lagGauge       = gauge("input_lag", "Offsets of the input not yet read.", "partition")
	restoreGauge   = gauge("restore_remaining", "Offsets of the changelog not yet restored.", "partition")
	servingGauge   = gauge("shard_serving", "1 for an assigned shard that is served, 0 for one that is not.", "partition")
	stalledGauge   = gauge("stalled_seconds", "How long due work has stood still that no limit holds; 0 for the first 15 seconds.", "region", "destination")
	unreadGauge    = gauge("input_stalled_seconds", "How long nothing has been read although committed records wait; 0 for the first 15 seconds.", "partition")
	rejectedGauge  = gauge("rejected_lately", "Records that this processor's shards have refused in the last hour.")
	demandGauge    = gauge("demand", "Work that another processor would speed up: due reminders that wait for no limit, pause or receiver, and unread input.")
)

// Collect sends the gauges that are read from the ledger. It reads counts, one seek per group
// and a bounded number of records, so it costs the same for any backlog.
func (v *View) Collect(m *telemetry.Metrics, out chan<- prometheus.Metric) error {
	replies, err := v.Answer(context.Background(), query.Question{Status: true})
	if err != nil {
		return err
	}
	// Folding can give several groups the same labels, so values are gathered first.
	type series struct {
		desc   *prometheus.Desc
		labels [5]string
		n      int
	}
	values := map[series]float64{}
	at := func(desc *prometheus.Desc, labels ...string) series {
		s := series{desc: desc, n: len(labels)}
		copy(s.labels[:], labels)
		return s
	}
	raise := func(s series, value float64) { values[s] = max(values[s], value) }

	lanes, _, err := v.LaneReport(true)
	if err != nil {
		return err
	}
	var demand int64
	for _, lane := range lanes {
		failing := lane.Degraded || lane.Failures >= query.ManyFailures
		if failing || lane.Stall+lane.Blocked() > 0 || lane.AtRisk > 0 {
			m.Trouble(lane.Destination)
		}
		if !failing && lane.Stall == 0 && (lane.HeldBy == "" || lane.HeldBy == delivery.ConcurrencyLimit.String()) {
			demand += lane.Due
		}
	}
	refused := query.Refused{Since: query.RefusalsSince(v.Now)}
	for _, reply := range replies {
		partition := strconv.Itoa(int(reply.Number))
		raise(at(lagGauge, partition), float64(reply.InputLag))
		raise(at(restoreGauge, partition), float64(reply.RestoreRemaining))
		if !reply.Forwards {
			raise(at(servingGauge, partition), oneIf(reply.Phase == query.Serving))
		}
		unread := cmp.Or(reply.Unread, new(query.Unread))
		raise(at(unreadGauge, partition), unread.Stall)
		if unread.Stall == 0 {
			demand += reply.InputLag
		}
		refused.Add(reply.Refusals)
		for _, g := range reply.Groups {
			s := m.Fold(telemetry.Subject{Region: g.Region, Destination: g.Destination, Type: g.Type})
			values[at(remindersGauge, g.State, g.Reason, s.Region, s.Destination, s.Type)] += float64(g.Count)
			// Alerts take this age for lateness.
			if g.Reason != delivery.OutsideWindow.String() {
				raise(at(oldestGauge, g.State, g.Reason, s.Region, s.Destination, s.Type), v.Now.Sub(g.Oldest).Seconds())
			}
		}
	}
	values[at(demandGauge)], values[at(rejectedGauge)] = float64(demand), float64(refused.Count)
	for _, lane := range lanes {
		s, drain := m.Fold(telemetry.Subject{Region: lane.Region, Destination: lane.Destination}), math.Inf(1)
		if lane.Drain != nil {
			drain = *lane.Drain
		}
		raise(at(drainGauge, s.Region, s.Destination), drain)
		raise(at(degradedGauge, s.Region, s.Destination), oneIf(lane.Degraded))
		raise(at(stalledGauge, s.Region, s.Destination), max(lane.Stall, lane.Blocked()))
		values[at(atRiskGauge, s.Region, s.Destination)] += float64(lane.AtRisk)
	}
	for _, label := range v.managedLabels(m) {
		raise(at(managedGauge, label), 1)
	}
	for s, value := range values {
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, s.labels[:s.n]...)
	}
	return nil
}

// managedLabels has the one for all the rest too, unless some of those are in the file.
func (v *View) managedLabels(m *telemetry.Metrics) []string {
	all := v.Config.Destinations
	if all.Table == nil {
		return nil
	}
	inFile := 0
	labels := slices.DeleteFunc(m.DestinationLabels(), func(name string) bool {
		if all.InFile(name) {
			inFile++
		}
		return all.Managed(name) == nil
	})
	if inFile == all.Len() {
		labels = append(labels, telemetry.OtherLabel)
	}
	return labels
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
