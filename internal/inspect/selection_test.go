package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// list returns the ids that a filter selects, and checks that the count agrees.
func (w *world) list(f query.Filter) []string {
	w.Helper()
	reply := w.ask(query.Question{Select: &query.Select{Filter: f, Limit: query.MaxLimit}})
	if reply.Count != int64(len(reply.Rows)) {
		w.Errorf("%+v counts %d and lists %q", f, reply.Count, ids(reply.Rows))
	}
	return ids(reply.Rows)
}

// The shards share ranks and Seqs, so only the shard's number orders some rows.
func TestPagesHoldEveryReminderOnceOldestFirstAndAgreeWithTheCounts(t *testing.T) {
	const shards, each, limit = 3, 20, 7
	w := newWorld(t, shards)
	var want []string
	for i := range each {
		seq := w.seq
		for w.shard = range shards {
			e := contract.Event{ID: fmt.Sprint("r", i, "-", w.shard), Region: []string{"eu", "us"}[i/2%2], Type: fmt.Sprint("t", i%3)}
			if i%2 == 0 {
				e.NotBefore = w.in(time.Hour)
			}
			w.seq = seq
			w.send(e)
			want = append(want, e.ID)
		}
		w.pass(time.Duration(i%2) * time.Second)
	}
	w.setLane("sms", "eu", pace{heldBy: delivery.RateBudgetUnavailable})

	var listed []query.Row
	for after := (query.Cursor{}); len(listed) <= len(want); after = listed[len(listed)-1].Cursor {
		var page []query.Row
		for _, reply := range w.askAll(query.Question{Select: &query.Select{After: after, Limit: limit}}) {
			if reply.Count != each || len(reply.Rows) > limit {
				t.Fatalf("shard %d gives %d rows of %d", reply.Number, len(reply.Rows), reply.Count)
			}
			page = append(page, reply.Rows...)
		}
		if len(page) == 0 {
			break
		}
		slices.SortFunc(page, func(a, b query.Row) int { return a.Cursor.Compare(b.Cursor) })
		listed = append(listed, page[:min(len(page), limit)]...)
	}
	if got := ids(listed); !slices.Equal(got, want) {
		t.Errorf("the pages hold %q, want %q", got, want)
	}

	kept, scanned := map[query.Labels]int64{}, map[query.Labels]int64{}
	for _, reply := range w.askAll(query.Question{Status: true}) {
		for _, g := range reply.Groups {
			kept[g.Labels] += g.Count
		}
	}
	for _, row := range listed {
		scanned[row.Labels]++
	}
	if !maps.Equal(kept, scanned) {
		t.Errorf("status counts %v, and a scan %v", kept, scanned)
	}
}

func TestFiltersSelectByLabelsAndByEachTime(t *testing.T) {
	w := newWorld(t, 1)
	at := func(minutes int) time.Time { return nine.Add(time.Duration(minutes) * time.Minute) }
	w.send(contract.Event{ID: "waiting", Region: "eu", Deadline: contract.At(at(30))})
	w.send(contract.Event{ID: "scheduled", Destination: "mail", NotBefore: contract.At(at(60))})
	w.send(contract.Event{ID: "done", Type: "rent"})
	w.send(contract.Event{ID: "unseen", Action: contract.Cancel})
	w.Now = at(5)
	w.call("done", accepted)
	w.Now = at(10)
	w.send(contract.Event{ID: "fresh", Region: "eu"})

	for name, c := range map[string]struct {
		filter query.Filter
		want   []string
	}{
		"everything":         {query.Filter{}, []string{"waiting", "scheduled", "done", "fresh"}},
		"either state":       {query.Filter{State: []string{"scheduled", "delivered"}}, []string{"scheduled", "done"}},
		"destination":        {query.Filter{Destination: []string{"mail"}}, []string{"scheduled"}},
		"both of two":        {query.Filter{Region: []string{"eu"}, Type: []string{"rent"}}, nil},
		"late":               {query.Filter{Late: true}, []string{"waiting"}},
		"changed":            {query.Filter{Since: at(5), Until: at(10)}, []string{"done"}},
		"created":            {query.Filter{Since: at(5), TimeField: "created"}, []string{"fresh"}},
		"not_before":         {query.Filter{Since: at(1), TimeField: "not_before"}, []string{"scheduled"}},
		"deadline":           {query.Filter{Since: at(20), Until: at(40), TimeField: "deadline"}, []string{"waiting"}},
		"before a deadline":  {query.Filter{DeadlineBefore: at(30)}, nil},
		"after the deadline": {query.Filter{DeadlineBefore: at(31)}, []string{"waiting"}},
	} {
		if got := w.list(c.filter); !slices.Equal(got, c.want) {
			t.Errorf("%s: the list is %q, want %q", name, got, c.want)
		}
	}
}

func TestListStopsWhenItsCallerHasGone(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "rent"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Answer(ctx, query.Question{Select: &query.Select{Limit: 1}}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

// afterAnOutage has two reminders that a replay takes, and four that it skips.
func afterAnOutage(t *testing.T) *world {
	w := newWorld(t, 1)
	w.sendAndCall(contract.Event{ID: "too late", Deadline: w.in(time.Minute)}, refused)
	w.sendAndCall(contract.Event{ID: "refused", Deadline: w.in(2 * time.Hour)}, refused)
	w.sendAndCall(contract.Event{ID: "retrying", Deadline: w.in(time.Hour)}, failed)
	w.sendAndCall(contract.Event{ID: "done"}, accepted)
	w.sendAndCall(contract.Event{ID: "also done"}, accepted)
	w.sendAndCall(contract.Event{ID: "unsure"}, timedOut)
	w.pass(2 * time.Minute)
	return w
}

func TestPreviewSaysWhatAnOrderWouldTakeAndWhyNotTheRest(t *testing.T) {
	w := afterAnOutage(t)
	replay := query.Order{Kind: query.KindReplay}
	for name, c := range map[string]struct {
		request query.Request
		matched int64
		oldest  time.Time
		skipped map[string]int64
	}{
		"all": {query.Request{Order: replay}, 2, nine.Add(time.Hour), map[string]int64{delivery.SkipDeadline: 1, "it is delivered": 2, "it is review": 1}},
		"a new deadline": {
			query.Request{Order: query.Order{Kind: query.KindReplay, NewDeadline: nine.Add(time.Hour)}, Filter: query.Filter{State: []string{"dead_lettered"}}},
			2, nine.Add(time.Minute), nil,
		},
		"a period":   {query.Request{Order: replay, Filter: query.Filter{Since: w.Now}}, 0, time.Time{}, nil},
		"one":        {query.Request{Order: replay, ID: "refused"}, 1, nine.Add(2 * time.Hour), nil},
		"one absent": {query.Request{Order: replay, ID: "unknown"}, 0, time.Time{}, nil},
	} {
		got := w.ask(query.Question{Preview: &c.request}).Preview
		if got.Matched != c.matched || !got.OldestDeadline.Equal(c.oldest) || !maps.Equal(got.Skipped, c.skipped) {
			t.Errorf("%s: the preview is %+v, want %d from %v, and %v skipped", name, got, c.matched, c.oldest, c.skipped)
		}
	}
}

func TestSelectionForAnOrderFillsItsPageWithThoseThatItAppliesTo(t *testing.T) {
	w := afterAnOutage(t)
	selection := query.Select{Order: &query.Order{Kind: query.KindReplay}, Limit: 1}
	for _, want := range [][]string{{"refused"}, {"retrying"}, nil} {
		rows := w.ask(query.Question{Select: &selection}).Rows
		if !slices.Equal(ids(rows), want) {
			t.Fatalf("the page is %q, want %q", ids(rows), want)
		}
		for _, row := range rows {
			selection.After = row.Cursor
		}
	}
}

func TestWatchJudgesAReplayByItsFirstCallAlone(t *testing.T) {
	w := newWorld(t, 1)
	watched := []string{"queued", "behind a 429", "leased", "behind its key", "delivered", "throttled", "failed", "expired"}
	for _, id := range watched {
		w.sendAndCall(contract.Event{ID: id, Region: id, Deadline: w.in(time.Hour)}, refused)
		w.apply(id, delivery.Replay{})
	}
	w.setLane("sms", "behind a 429", pace{heldBy: delivery.RateLimited})
	w.lease("leased")
	w.apply("behind its key", delivery.WaitForKey{})
	w.call("delivered", accepted)
	w.call("failed", failed)
	w.call("throttled", throttled)
	w.pass(30 * time.Minute)
	w.apply("throttled", delivery.Wake{})
	w.call("throttled", accepted)
	w.pass(time.Hour)
	w.apply("expired", delivery.Wake{})
	w.send(contract.Event{ID: "unseen", Action: contract.Cancel})

	got := w.ask(query.Question{Watch: map[int32][]string{0: append(watched, "unseen", "unknown")}}).Watched
	want := &query.WaveCount{Queued: 3, Behind429: 1, Held: 1, Delivered: 1, Throttled: 1, Failed: 2, Absent: []string{"unseen", "unknown"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the count is %+v, want %+v", got, want)
	}
}
