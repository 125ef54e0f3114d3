package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// quota makes a commit take as long as it is large.
func quota(ctx context.Context, l *lab) (err error) {
	const bytesPerSecond, limit = 512_000, time.Minute
	if l.kafka == nil {
		log.Print("quota is skipped with --brokers, since it would slow that cluster's other producers")
		return nil
	}
	// The default reaches Duebell under any client id. The burst itself is not held back.
	own, _ := l.client.OptValue(kgo.ClientID).(string)
	defer func() { err = errors.Join(err, l.setQuota(ctx, nil, 0), l.setQuota(ctx, &own, 0)) }()
	if err := errors.Join(l.setQuota(ctx, &own, 1e12), l.setQuota(ctx, nil, bytesPerSecond)); err != nil {
		return err
	}

	size := l.count(20_000)
	r := l.row("Burst of %s × 1 KB, under a producer quota of 512 KB a second", number(float64(size)))
	for range l.runs {
		err := l.trial(ctx, 1, "", func(t trial) error {
			b, began := l.batch(size), time.Now()
			b.noise = 1000
			got, err := t.deliver(ctx, b, behaviour{}, began.Add(limit))
			last, gap := began.UnixNano(), int64(0)
			for _, at := range append(got.accepted, got.end.UnixNano()) {
				last, gap = at, max(gap, at-last)
			}
			r.add("gap", time.Duration(gap).Seconds())
			r.add("took", got.end.Sub(began).Seconds())
			r.add("called", float64(len(got.accepted)))
			return err
		})
		if err != nil {
			return err
		}
	}
	r.atMost("Longest time without a call", r.worst("gap"), 5, "s",
		"worst run; "+r.called(size)+" in "+number(r.worst("took"))+" s")
	return l.book.put("quota", r)
}

// setQuota limits what a client id may produce. Nil is every id without a quota of its own, and 0 removes the limit.
func (l *lab) setQuota(ctx context.Context, clientID *string, bytesPerSecond float64) error {
	altered, err := l.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: clientID}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: bytesPerSecond, Remove: bytesPerSecond == 0}},
	}})
	for _, a := range altered {
		err = errors.Join(err, a.Err)
	}
	return err
}
