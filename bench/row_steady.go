package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func steady(ctx context.Context, l *lab) error {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	r := l.row("Steady 1,000 a second")
	err = d.with(func(s *system) error {
		if err := d.awaitReady(ctx, s); err != nil {
			return err
		}
		for run := range l.runs + 1 {
			length := l.span(8 * time.Second)
			if run == 0 {
				length = l.span(3 * time.Second)
			}
			calls, err := l.produceToCall(ctx, d, s, length)
			if err != nil {
				return err
			}
			transactions, err := l.bareTransactions(ctx, length/2)
			if err != nil {
				return err
			}
			if run > 0 { // the first is a warm-up
				r.add("call p50", quantile(calls, 0.5))
				r.add("call p99", quantile(calls, 0.99))
				r.add("transaction p50", quantile(transactions, 0.5))
				r.add("transaction p99", quantile(transactions, 0.99))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	call, bare := r.median("call p99"), r.median("transaction p99")
	r.atMost("p99 from produce to call, against a bare transaction's", call/bare, 5, "×", versus(call, bare, "ms"))
	return l.book.put("steady", r)
}

// produceToCall sends a reminder every millisecond, and returns how many
// milliseconds each took to reach the receiver.
func (l *lab) produceToCall(ctx context.Context, d *deployment, s *system, length time.Duration) ([]float64, error) {
	b := l.batch(int(length.Milliseconds()))
	t, sent, began := l.receiver.expect(b, behaviour{}), make([]time.Time, b.size), time.Now()
	err := l.producePaced(ctx, d.topic, b, func(i int) {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
		sent[i] = time.Now()
	})
	if err != nil {
		return nil, err
	}
	return delays(ctx, s, t, func(i int) time.Time { return sent[i] })
}

// delays waits for a batch, and returns the milliseconds from each reminder's own time to its call.
func delays(ctx context.Context, s *system, t *tally, from func(index int) time.Time) ([]float64, error) {
	if err := s.awaitCalls(ctx, t); err != nil {
		return nil, err
	}
	return t.snapshot().delays(from), nil
}

// bareTransactions commits one record at a time, back to back, and returns the milliseconds of each.
func (l *lab) bareTransactions(ctx context.Context, length time.Duration) ([]float64, error) {
	name := l.fresh()
	if err := l.createTopic(ctx, name); err != nil {
		return nil, err
	}
	client, err := l.connect(kgo.TransactionalID(name), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	const unmeasured = 10 // they connect and fetch the producer id
	key, value := l.batch(1).event(0)
	var each []float64
	for end := time.Now(); len(each) <= unmeasured || time.Now().Before(end); {
		began := time.Now()
		if len(each) == unmeasured {
			end = began.Add(length)
		}
		if err := client.BeginTransaction(); err != nil {
			return nil, err
		}
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: name, Key: key, Value: value}).FirstErr(); err != nil {
			return nil, err
		}
		if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return nil, err
		}
		each = append(each, millis(time.Since(began)))
	}
	return each[unmeasured:], nil
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
