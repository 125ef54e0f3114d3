package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"time"
)

const (
	// perKey is how many reminders a customer has, at either size.
	perKey   = 5
	searches = 500
)

// search delivers one ledger in two steps, and looks up customers and messages that are drawn from all of it.
func search(ctx context.Context, l *lab) error {
	d, err := l.deploy(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.stateDir())
	d.settings = "    provider_message_id: body.id\n"
	small, large := l.count(300_000), l.count(3_000_000)
	r := l.row("%s delivered against %s", number(float64(large)), number(float64(small)))

	var batches []batch
	for _, step := range []struct {
		series string
		size   int
	}{{"small", small}, {"large", large - small}} {
		b := l.batch(step.size / perKey * perKey)
		b.key = func(i int) string { return fmt.Sprintf("a_%x", mix(uint64(b.number)<<32|uint64(i%(b.size/perKey)))) }
		batches = append(batches, b)
		if err := l.produce(ctx, d.topic, b); err != nil {
			return err
		}
		t := l.receiver.expect(b, behaviour{names: true})
		err := d.with(func(s *system) error {
			if _, err := l.timeDrain(ctx, s, t); err != nil {
				return err
			}
			err := settle(ctx, s)
			for run := 0; run < l.runs && err == nil; run++ {
				err = d.timeSearches(r, step.series, batches)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, by := range []string{"key", "provider's id"} {
		a, b := r.median("large "+by), r.median("small "+by)
		r.atMost("Time of a search by "+by, a/b, 2, "×", versus(a, b, "ms"))
	}
	return l.book.put("search", r)
}

func (d *deployment) timeSearches(r *row, series string, batches []batch) error {
	took, total := map[string][]float64{}, 0
	for _, b := range batches {
		total += b.size
	}
	for range searches {
		b, i := batches[0], rand.N(total)
		for next := 1; i >= b.size; next++ {
			b, i = batches[next], i-b.size
		}
		for _, q := range []struct {
			by, query string
			want      int
		}{{"key", "key=" + b.key(i), perKey}, {"provider's id", "provider_message_id=" + messageID(b.number, i), 1}} {
			began := time.Now()
			text, err := d.get("/v1/reminders?" + q.query)
			took[q.by] = append(took[q.by], millis(time.Since(began)))
			if err != nil {
				return err
			}
			var page struct{ Count int }
			if json.Unmarshal([]byte(text), &page) != nil || page.Count != q.want {
				return fmt.Errorf("%s should find %d, but gave %.200s", q.query, q.want, text)
			}
		}
	}
	for by, times := range took {
		r.add(series+" "+by, quantile(times, 0.5))
		log.Printf("%s, by %s: median %.2f ms, p99 %.2f ms", series, by, quantile(times, 0.5), quantile(times, 0.99))
	}
	return nil
}
