package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/stack"
)

// loadedLedger returns a processor with n reminders: half scheduled, and half held
// by a rate limit, over two regions and three types.
func loadedLedger(t testing.TB, n int) *stack.Process {
	s := stack.New(t, "partitions: 12\nregions: {eu: {}, us: {}}\ndestination_defaults: {rate: 1/d}").SpendBursts()
	p := s.Processor("a")
	for from := 0; from < n; from += 50_000 {
		events := make([]event, 50_000)
		for i := range events {
			events[i] = event{"id": fmt.Sprint("r", from+i), "region": []string{"eu", "us"}[i/2%2], "type": fmt.Sprint("t", i%3)}
			if i%2 == 0 {
				events[i]["not_before"] = stack.In(time.Hour + time.Duration(i)*time.Second)
			}
		}
		s.Send(events...)
		s.WaitConsumed()
	}
	return p
}

func fetch[T any](t testing.TB, p *stack.Process, path string) (value T) {
	status, body := p.Get(path)
	if err := json.Unmarshal([]byte(body), &value); err != nil || status != http.StatusOK {
		t.Fatalf("%s answered %d %.200s: %v", path, status, body, err)
	}
	return value
}

// expectCountsEqualAScan compares the kept counts with a walk through every page.
func expectCountsEqualAScan(t testing.TB, p *stack.Process, n int) {
	kept, scanned, total := map[query.Labels]int64{}, map[query.Labels]int64{}, 0
	for _, g := range fetch[query.Status](t, p, "/v1/status").Groups {
		kept[g.Labels] = g.Count
	}
	for cursor, more := "", true; more; more = cursor != "" {
		page := fetch[query.Page](t, p, "/v1/reminders?limit=1000&cursor="+cursor)
		for _, row := range page.Reminders {
			scanned[row.Labels]++
		}
		total, cursor = total+len(page.Reminders), page.Next
	}
	if total != n || !maps.Equal(kept, scanned) {
		t.Fatalf("status counts %v, and a scan finds %d of %d: %v", kept, total, n, scanned)
	}
}

// BenchmarkQuestionsAtScale reports how much longer each question takes with a
// million reminders than with 100,000.
func BenchmarkQuestionsAtScale(b *testing.B) {
	small, large := loadedLedger(b, 100_000), loadedLedger(b, 1_000_000)
	expectCountsEqualAScan(b, small, 100_000)
	expectCountsEqualAScan(b, large, 1_000_000)
	paths := map[string]string{"status": "/v1/status", "scrape": "/metrics", "list": "/v1/reminders?state=deferred&region=eu"}
	for b.Loop() {
		for name, path := range paths {
			took := map[*stack.Process][]time.Duration{}
			for range 51 {
				for _, p := range []*stack.Process{small, large} {
					began := time.Now()
					if status, _ := p.Get(path); status != http.StatusOK {
						b.Fatalf("%s answered %d", path, status)
					}
					took[p] = append(took[p], time.Since(began))
				}
			}
			slices.Sort(took[small])
			slices.Sort(took[large])
			b.Logf("%s: median %s with 100,000 and %s with a million", name, took[small][25], took[large][25])
			b.ReportMetric(took[large][25].Seconds()/took[small][25].Seconds(), name+"-ratio")
		}
	}
}
