package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const fleetSize = 3

func oneKey(ctx context.Context, l *lab) error {
	const rate = 300
	r := l.row("One key under %d a second, on %d processors", rate, fleetSize)
	return l.skewed(ctx, "key", r, 1, rate, l.span(15*time.Second))
}

// customers runs for 20 calls each, so that one more or less does not decide the worst share.
func customers(ctx context.Context, l *lab) error {
	const rate = 0.5
	count := l.count(3_000)
	r := l.row("%s customers with one key and %g a minute each, on %d processors", number(float64(count)), rate*60, fleetSize)
	return l.skewed(ctx, "customers", r, count, rate, 40*time.Second)
}

// skewed gives each of count destinations a rate, and a backlog under one key,
// so that one processor has all the demand for it. Shares are counted for span,
// after a lead for intake and for the budgets to move; the limit holds throughout.
func (l *lab) skewed(ctx context.Context, name string, r *row, count int, rate float64, span time.Duration) error {
	const lead = 10 * time.Second
	allowed := max(1, rate/10) + fleetSize // the default burst, and one for each processor
	for range l.runs {
		b := l.batch(count * int(rate*(lead+span).Seconds()+allowed+1))
		b.fields = func(i int) string { return numbered(i % count) }
		b.key = func(i int) string { return fmt.Sprint("customer_", i%count) }
		err := l.trial(ctx, fleetSize, l.numbered(count, fmt.Sprintf("%g/m", rate*60)), func(t trial) error {
			from := time.Now().Add(lead)
			got, err := t.deliver(ctx, b, behaviour{}, from.Add(span))
			calls := make([][]int64, count)
			for i, at := range got.at {
				if at != 0 {
					calls[i%count] = append(calls[i%count], at)
				}
			}
			var total, beyond float64
			paces := make([]float64, count)
			for i, own := range calls {
				slices.Sort(own)
				early, _ := slices.BinarySearch(own, from.UnixNano())
				paces[i] = float64(len(own)-early) / span.Seconds()
				total, beyond = total+paces[i], max(beyond, excess(own, rate))
			}
			r.add("total", total)
			r.add("least", slices.Min(paces))
			r.add("excess", beyond)
			return err
		})
		if err != nil {
			return err
		}
	}
	total, limit, least := r.median("total"), rate*float64(count), r.median("least")
	r.atLeast("Share of the limit used", total/limit, 0.9, versus(total, limit, "a second"))
	if count > 1 {
		r.atLeast("The same, for the worst customer", least/rate, 0.9, versus(least*60, rate*60, "a minute"))
	}
	r.atMost("Most calls beyond rate × T in any T", r.worst("excess"), allowed, "calls",
		"worst run; the burst plus one for each processor is allowed")
	return l.book.put(name, r)
}
