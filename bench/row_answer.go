package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// lowLoad is how many requests come in a second, at random times.
const lowLoad = 20

func answerTime(ctx context.Context, l *lab) error {
	r := l.row("%d requests a second, at random times", lowLoad)
	err := l.trial(ctx, 1, "", func(t trial) error {
		outcomes, err := l.connect(kgo.ConsumeTopics(t.topic+"_success"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		if err != nil {
			return err
		}
		defer outcomes.Close()
		if _, err := t.requestToOutcome(ctx, outcomes, l.span(3*time.Second)); err != nil { // a warm-up
			return err
		}
		for range l.runs {
			answers, err := t.requestToOutcome(ctx, outcomes, l.span(25*time.Second))
			if err != nil {
				return err
			}
			transactions, err := l.bareTransactions(ctx, l.span(5*time.Second))
			if err != nil {
				return err
			}
			r.add("answer p50", quantile(answers, 0.5))
			r.add("answer p99", quantile(answers, 0.99))
			r.add("transaction p50", quantile(transactions, 0.5))
			r.add("transaction p99", quantile(transactions, 0.99))
		}
		return nil
	})
	if err != nil {
		return err
	}
	answer, bare := r.median("answer p99"), r.median("transaction p99")
	r.atMost("p99 from request to outcome, against a bare transaction's", answer/bare, 3, "×",
		versus(answer, bare, "ms")+"; medians "+versus(r.median("answer p50"), r.median("transaction p50"), "ms"))
	return l.book.put("answer", r)
}

// requestToOutcome returns how many milliseconds each request took until a consumer had its outcome.
func (t trial) requestToOutcome(ctx context.Context, outcomes *kgo.Client, length time.Duration) ([]float64, error) {
	b := t.lab.batch(int(lowLoad * length.Seconds()))
	sent, answered := make([]time.Time, b.size), make([]time.Time, b.size)
	ctx, cancel := context.WithTimeout(ctx, 2*length+stall)
	defer cancel()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		return t.lab.producePaced(ctx, t.topic, b, func(i int) {
			time.Sleep(time.Duration(rand.ExpFloat64() * float64(time.Second) / lowLoad))
			sent[i] = time.Now()
		})
	})
	both.Go(func() error {
		for left := b.size; left > 0; {
			fetches, now := outcomes.PollFetches(ctx), time.Now()
			if err := fetches.Err(); err != nil {
				return fmt.Errorf("%d outcomes have not come: %w", left, err)
			}
			for record := range fetches.RecordsAll() {
				var outcome struct{ ID string }
				if err := json.Unmarshal(record.Value, &outcome); err != nil {
					return err
				}
				index, _ := strconv.Atoi(outcome.ID[strings.LastIndexByte(outcome.ID, '-')+1:])
				answered[index], left = now, left-1
			}
		}
		return nil
	})
	err := both.Wait()
	each := make([]float64, b.size)
	for i := range each {
		each[i] = millis(answered[i].Sub(sent[i]))
	}
	return each, err
}
