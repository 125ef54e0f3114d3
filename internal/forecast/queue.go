package forecast

import (
	"math"
	"slices"
)

// queue is a flow being played out.
type queue struct {
	*Flow
	outlook *Outlook
	budgets []*budget

	// rest is what is left of each batch, and first the index of the first that has any.
	rest    []remainder
	first   int
	missed  []float64
	undated float64
	// gone is how much of what has arrived since has been called or has expired.
	gone float64

	// tokens is what its own pace still allows in this step.
	tokens, served, urgency float64
}

type remainder struct{ from, to, count float64 }

// newQueue returns nil, with the outlook filled in, for a flow that cannot move or that nothing holds back.
func newQueue(f *Flow, outlook *Outlook) *queue {
	q := &queue{Flow: f, outlook: outlook, undated: float64(f.Undated), missed: make([]float64, len(f.Batches))}
	stopped := f.Pace != nil && *f.Pace == 0 || slices.ContainsFunc(f.Limits, func(l Limit) bool { return l.Rate == 0 })
	outlook.Missed = make([]int64, len(f.Batches))
	for i, b := range f.Batches {
		q.rest = append(q.rest, remainder{b.From, b.To, float64(b.Ready)})
		switch {
		case stopped && b.From <= StoppedHorizon:
			outlook.Missed[i] = b.Ready + b.Waiting
		case b.From <= max(waitingHorizon, f.HeldFor):
			outlook.Missed[i] = b.Waiting
		}
		outlook.Missed[i] += b.Lost
	}
	free := f.Pace == nil && f.HeldFor == 0 && len(f.Limits) == 0
	if free || q.left() == 0 {
		outlook.Drain = new(0.0)
	}
	if stopped || free || q.left() == 0 && (f.Arrivals == 0 || len(f.Limits) == 0) {
		return nil
	}
	return q
}

func (q *queue) join(budgets map[string]*budget) {
	for _, l := range q.Limits {
		if budgets[l.Name] == nil {
			budgets[l.Name] = &budget{rate: l.Rate}
		}
		budgets[l.Name].flows++
		q.budgets = append(q.budgets, budgets[l.Name])
	}
}

// left is how much of today's backlog there still is.
func (q *queue) left() float64 {
	left := q.undated
	for _, r := range q.rest[q.first:] {
		left += r.count
	}
	return left
}

// arrived is how much has come since today, by t, and still waits.
func (q *queue) arrived(t float64) float64 { return q.Arrivals*t - q.gone }

// begin starts a step: what expires in its first half is missed.
func (q *queue) begin(t, step float64) {
	middle := t + step/2
	for i := q.first; i < len(q.rest) && q.rest[i].from < middle; i++ {
		r := &q.rest[i]
		lost := r.count
		if middle < r.to {
			lost *= (middle - r.from) / (r.to - r.from)
		}
		q.missed[i], r.count, r.from = q.missed[i]+lost, r.count-lost, middle
	}
	if q.Slack > 0 {
		q.gone = max(q.gone, q.Arrivals*(middle-q.Slack))
	}
	q.tokens = math.Inf(1)
	if open := min(t+step-q.HeldFor, step); open <= 0 {
		q.tokens = 0
	} else if q.Pace != nil {
		q.tokens = *q.Pace * open
	}
	q.head(t + step)
}

// head finds the most urgent work, and sets the queue's urgency.
func (q *queue) head(t float64) (amount float64, kind work) {
	for q.first < len(q.rest) && q.rest[q.first].count <= drop {
		q.first++
	}
	deadline := math.Inf(1)
	switch {
	case q.first < len(q.rest):
		deadline, amount, kind = q.rest[q.first].from, q.rest[q.first].count, dated
	case q.undated > drop:
		amount, kind = q.undated, undated
	}
	if arrived := q.arrived(t); arrived > drop {
		own := math.Inf(1)
		if q.Slack > 0 {
			own = q.gone/q.Arrivals + q.Slack
		}
		if amount == 0 || own < deadline {
			deadline, amount, kind = own, arrived, arrival
		}
	}
	if q.urgency = math.Inf(1); q.Firm {
		q.urgency = deadline
	}
	return amount, kind
}

type work uint8

const (
	dated work = iota
	undated
	arrival
)

// take uses up to the queue's even part of a step's tokens, and reports whether it could.
func (q *queue) take(t, step float64) bool {
	amount, kind := q.head(t)
	amount = min(amount, q.tokens)
	for _, b := range q.budgets {
		amount = min(amount, b.tokens, b.rate*step/float64(min(b.flows, crowd)))
	}
	if amount <= drop {
		return false
	}
	switch kind {
	case dated:
		r := &q.rest[q.first]
		r.from, r.count = r.from+(r.to-r.from)*amount/r.count, r.count-amount
	case undated:
		q.undated -= amount
	default:
		q.gone += amount
	}
	q.tokens, q.served = q.tokens-amount, q.served+amount
	for _, b := range q.budgets {
		b.tokens -= amount
	}
	q.head(t)
	return true
}
