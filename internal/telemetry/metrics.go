package telemetry

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Namespace starts every metric's name.
const Namespace = "duebell"

// OtherLabel stands for the values beyond a label's cap.
const OtherLabel = "other"

// Subject is the labels that say which reminders a figure is about.
type Subject struct{ Region, Destination, Type string }

// Label caps. Producers choose regions and types, and a file may hold thousands
// of destinations, while each series costs the monitoring system for ever.
const (
	maxDestinationLabels = 100
	// maxTroubleLabels more are kept for destinations that fail.
	maxTroubleLabels = 200
	maxRegionLabels  = 30
	maxTypeLabels    = 30
)

// Metrics are a processor's counters and histograms.
type Metrics struct {
	regions, destinations, types labelCap

	outcomes, attempts                          *prometheus.CounterVec
	duplicates, resends, expirations, lookups   *prometheus.CounterVec
	forwarded, overdue                          *prometheus.CounterVec
	callSeconds, attemptsPerEnding, lateSeconds *prometheus.HistogramVec
	ackSeconds, commitSeconds                   prometheus.Histogram
	commitFailures, slowCommits, skipped        prometheus.Counter
	inputGaps, ruleFailures                     *prometheus.CounterVec
}

// NewMetrics registers the metrics with reg.
func NewMetrics(reg prometheus.Registerer) *Metrics {
	with := promauto.With(reg)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: Namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Namespace: Namespace, Name: name, Help: help, Buckets: buckets}, labels)
	}
	quick := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60}
	slow := []float64{.01, .05, .25, 1, 5, 15, 60, 300, 1800, 7200, 86400}
	return &Metrics{
		regions:      labelCap{limit: maxRegionLabels},
		destinations: labelCap{limit: maxDestinationLabels},
		types:        labelCap{limit: maxTypeLabels},

		outcomes:     counter("outcomes_total", "Outcomes committed.", "outcome", "reason", "region", "destination", "type"),
		attempts:     counter("attempts_total", "Calls made, by what is known of them.", "class", "region", "destination"),
		duplicates:   counter("duplicates_suppressed_total", "Events whose id was already in the ledger.", "destination"),
		resends:      counter("unknown_resends_total", "Calls made while an earlier one may have taken effect.", "destination"),
		expirations:  counter("lease_expirations_total", "Leases whose owner never recorded a result.", "destination"),
		lookups:      counter("lookups_total", "Lookups made.", "destination"),
		forwarded:    counter("forwarded_total", "Events forwarded from this partition to their home shard.", "partition"),
		overdue:      counter("tickets_overdue_total", "Retries that went on without their ticket.", "partition"),
		ruleFailures: counter("rule_failures_total", "Replies on which a rule could not be evaluated.", "destination", "rule"),
		inputGaps:    counter("input_gaps_total", "Times that a stored position was found outside its log.", "partition"),

		callSeconds:       histogram("call_seconds", "Length of calls.", quick, "class", "region", "destination"),
		attemptsPerEnding: histogram("attempts_per_ending", "Attempts that a reminder took; class is its ending.", []float64{0, 1, 2, 3, 5, 10, 25}, "class", "region", "destination"),
		lateSeconds:       histogram("lateness_seconds", "Time from due to the start of the call.", slow, "region", "destination"),
		ackSeconds:        histogram("ack_seconds", "Time from a transaction's oldest input record to its commit.", slow).WithLabelValues().(prometheus.Histogram),
		commitSeconds:     histogram("commit_seconds", "Length of transactions that committed.", quick).WithLabelValues().(prometheus.Histogram),
		skipped:           counter("records_skipped_total", "Records for which mapping.when was false.").WithLabelValues(),
		commitFailures:    counter("commit_failures_total", "Transactions that did not commit, or were not confirmed.").WithLabelValues(),
		slowCommits:       counter("commits_too_slow_total", "Transactions that left less than a tenth of start_window for their calls to start.").WithLabelValues(),
	}
}

// Fold replaces labels beyond their caps with "other".
func (m *Metrics) Fold(s Subject) Subject {
	return Subject{m.regions.fold(s.Region), m.destinations.fold(s.Destination), m.types.fold(s.Type)}
}

// Trouble gives a destination a label of its own from now on, although it is beyond the cap.
func (m *Metrics) Trouble(destination string) {
	m.destinations.foldWithin(destination, maxDestinationLabels+maxTroubleLabels)
}

// DestinationLabels returns the destinations that have a label of their own.
func (m *Metrics) DestinationLabels() []string {
	m.destinations.mu.Lock()
	defer m.destinations.mu.Unlock()
	return slices.Collect(maps.Keys(m.destinations.seen))
}

// Outcome counts a committed outcome.
func (m *Metrics) Outcome(s Subject, outcome, reason string) {
	s = m.Fold(s)
	m.outcomes.WithLabelValues(outcome, reason, s.Region, s.Destination, s.Type).Inc()
}

// Ending notes how many attempts a reminder took.
func (m *Metrics) Ending(s Subject, outcome string, attempts int) {
	m.attemptsPerEnding.WithLabelValues(outcome, m.regions.fold(s.Region), m.destinations.fold(s.Destination)).Observe(float64(attempts))
}

// Call counts a call that was made.
func (m *Metrics) Call(s Subject, class string, late, took time.Duration) {
	region, destination := m.regions.fold(s.Region), m.destinations.fold(s.Destination)
	m.attempts.WithLabelValues(class, region, destination).Inc()
	m.callSeconds.WithLabelValues(class, region, destination).Observe(took.Seconds())
	m.lateSeconds.WithLabelValues(region, destination).Observe(max(late, 0).Seconds())
}

// Duplicate counts a repeated id.
func (m *Metrics) Duplicate(destination string) { m.byDestination(m.duplicates, destination) }

// UnknownResend counts a call that may be a repeat.
func (m *Metrics) UnknownResend(destination string) { m.byDestination(m.resends, destination) }

// LeaseExpired counts a lease that ran out.
func (m *Metrics) LeaseExpired(destination string) { m.byDestination(m.expirations, destination) }

// Lookup counts a lookup.
func (m *Metrics) Lookup(destination string) { m.byDestination(m.lookups, destination) }

// RuleFailed counts a reply on which a rule could not be evaluated.
func (m *Metrics) RuleFailed(destination, rule string) {
	m.Trouble(destination)
	m.ruleFailures.WithLabelValues(m.destinations.fold(destination), rule).Inc()
}

func (m *Metrics) byDestination(c *prometheus.CounterVec, destination string) {
	c.WithLabelValues(m.destinations.fold(destination)).Inc()
}

// Shard adds to a partition's counters. Adding zero makes their series exist,
// so that the first real increase shows as one.
func (m *Metrics) Shard(partition int32, forwarded, ticketsOverdue int) {
	label := strconv.Itoa(int(partition))
	m.forwarded.WithLabelValues(label).Add(float64(forwarded))
	m.overdue.WithLabelValues(label).Add(float64(ticketsOverdue))
	m.inputGaps.WithLabelValues(label)
}

// Skipped counts records that the mapping did not want.
func (m *Metrics) Skipped(n int) { m.skipped.Add(float64(n)) }

// InputGap counts a position that was outside its log.
func (m *Metrics) InputGap(partition int32) {
	m.inputGaps.WithLabelValues(strconv.Itoa(int(partition))).Inc()
}

// Ack notes how long input waited for its commit.
func (m *Metrics) Ack(waited time.Duration) { m.ackSeconds.Observe(max(waited, 0).Seconds()) }

// Commit notes a transaction that committed.
func (m *Metrics) Commit(took time.Duration) { m.commitSeconds.Observe(took.Seconds()) }

// CommitFailed counts a transaction that did not.
func (m *Metrics) CommitFailed() { m.commitFailures.Inc() }

// CommitTooSlow counts a transaction that left no time for its calls.
func (m *Metrics) CommitTooSlow() { m.slowCommits.Inc() }

// labelCap lets the first values through and folds the rest.
type labelCap struct {
	limit int
	mu    sync.Mutex
	seen  map[string]bool
}

func (c *labelCap) fold(value string) string { return c.foldWithin(value, c.limit) }

func (c *labelCap) foldWithin(value string, limit int) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value == "" || c.seen[value] {
		return value
	}
	if len(c.seen) >= limit {
		return OtherLabel
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	c.seen[value] = true
	return value
}
