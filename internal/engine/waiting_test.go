package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/wire"
)

func TestHeldRemindersCostNothingWhileTheyWait(t *testing.T) { holdCostsNothing(t, 20_000) }

func holdCostsNothing(t *testing.T, n int) {
	type cost struct {
		commits, wakes int
		allocations    float64
	}
	waitWith := func(held int) cost {
		r := newRig(t, "destinations: {sms: {rate: 1/h}}")
		r.send(held, `{"id":"r%d"}`)
		before := r.commits
		wakes := r.pass(30 * time.Minute)
		c := cost{r.commits - before, wakes, testing.AllocsPerRun(1000, func() { r.Advance(r.now) })}

		r.pass(31 * time.Minute)
		if len(r.calls) != 2 || r.count(delivery.Eligible) != int64(held-2) {
			t.Fatalf("after an hour, %d of %d were called and %d are due", len(r.calls), held, r.count(delivery.Eligible))
		}
		return c
	}
	few, many := waitWith(10), waitWith(n)
	// The wakes are those that notice a stepped clock, and the purge's.
	if limit := int(30*time.Minute/delay.LongestSleep + 30*time.Minute/ledger.PurgeEvery); many != few || many.commits != 0 || many.wakes > limit {
		t.Errorf("%d cost %+v and ten cost %+v; want the same, no commit and at most %d wakes", n, many, few, limit)
	}
}

func fireTimers(t testing.TB, n int) *rig {
	r := newRig(t, "destinations: {sms: {}}")
	r.send(n, `{"id":"r%d","not_before":"2027-03-01T10:00:00Z"}`)
	r.pass(2 * time.Hour)
	if len(r.calls) != n {
		t.Fatalf("%d of %d timers fired", len(r.calls), n)
	}
	return r
}

// fireEarlier steps the clock back and fires a timer before all the others.
func (r *rig) fireEarlier(round int) {
	r.now = time.Date(2027, 3, 1, 8, 0, 0, 0, time.UTC).Add(-time.Duration(round) * time.Minute)
	id := fmt.Sprint("early", round, "-0")
	r.send(1, fmt.Sprintf(`{"id":"early%d-%%d","not_before":%d}`, round, r.now.Add(time.Second).UnixMilli()))
	if r.calls[id] != 0 {
		r.t.Fatal("it fired at once")
	}
	if r.pass(time.Second); r.calls[id] != 1 {
		r.t.Fatalf("it was called %d times", r.calls[id])
	}
}

func TestATimerEarlierThanAllThatFiredStillFires(t *testing.T) {
	fireTimers(t, 20_000).fireEarlier(0)
}

func TestAFloodOfTimersMovesInEveryShard(t *testing.T) {
	const shards, each = 12, 500
	r := newRig(t, "destinations: {sms: {}}")
	r.RaiseLevel(wire.NewestLevel) // records carry their payloads, so a few shards fill a transaction
	r.layout.Shards, r.bytesPerSecond = shards, 100<<10
	for number := range int32(shards) {
		if number > 0 {
			store, err := r.disk.Shard(number)
			r.must(err)
			restored, err := ledger.Load(number, store, nil)
			r.must(err)
			r.Open(restored, r.now)
			t.Cleanup(func() { r.Drop(number, r.now) })
			r.Shard(number).Ahead.Looked(ledger.Unread{})
		}
		for i := range int64(each) {
			value := fmt.Appendf(nil, `{"id":"r%d-%d","not_before":"2027-03-01T10:00:00Z","payload":"%0200d"}`, number, i, i)
			item, _ := intake.Decode(t.Context(), r.cfg, 1, &kgo.Record{Topic: r.cfg.Topics.Input, Offset: i, Timestamp: r.now, Value: value}, r.now)
			for item.Home = number; r.Intake(number, []intake.Item{item}, r.now) != nil; {
				r.rest()
			}
		}
	}
	r.rest()
	before, moved := r.commits, map[int32]bool{}
	r.watch = func(record *kgo.Record) {
		if r.commits <= before+shards && record.Topic == r.cfg.Topics.Changelog() {
			moved[record.Partition] = true
		}
	}
	if r.pass(2 * time.Hour); len(moved) != shards || len(r.calls) != shards*each {
		t.Errorf("%d shards moved in the first %d transactions, and %d timers fired in all", len(moved), shards, len(r.calls))
	}
}

func BenchmarkEarlierTimer(b *testing.B) {
	rigs, rounds := map[int]*rig{}, 0
	for _, fired := range []int{1_000, 1_000_000} {
		rigs[fired] = fireTimers(b, fired)
	}
	took := map[int]time.Duration{}
	for b.Loop() {
		rounds++
		for fired, r := range rigs {
			began := time.Now()
			r.fireEarlier(rounds)
			took[fired] += time.Since(began)
		}
	}
	b.ReportMetric(took[1_000_000].Seconds()/took[1_000].Seconds(), "million/thousand")
}

func TestALongLineExpiresInBoundedTransactions(t *testing.T) {
	r := newRig(t, "destinations: {sms: {ordered: true, rate: 1/d}}")
	const n = 5 * ledger.MaxPassed
	r.send(1, `{"id":"takes the token%d"}`)
	r.send(n, `{"id":"r%d","key":"k","business_deadline":"2027-03-01T10:00:00Z"}`)
	before := r.commits
	r.pass(2 * time.Hour)
	if expired, commits := r.count(delivery.Expired), r.commits-before; expired != n || commits < 3 {
		t.Errorf("%d of %d expired, in %d transactions", expired, n, commits)
	}
}

func TestOnlyABusyDestinationsLeasesCanWait(t *testing.T) {
	r := newRig(t, "destinations: {busy: {}, quiet: {}}")
	r.send(5000, `{"id":"earns its slots%d","destination":"busy"}`)
	r.pass(time.Second)
	r.send(100, `{"id":"warm%d","destination":"busy"}`)
	stage := func(n int, destination string) {
		for range n {
			r.stage(fmt.Appendf(nil, `{"id":"r%d","destination":%q}`, r.offset, destination))
		}
		r.Advance(r.now)
	}
	stage(100, "busy")
	batch := r.Seal(r.now)
	r.write(batch)
	calls := r.Committed(batch, r.now, r.now)
	r.Apply(batch, r.now)
	if stage(1, "busy"); r.Shard(0).Uncommitted() == 0 || !r.CanWait() {
		t.Error("a lease behind a hundred others cannot wait")
	}
	if stage(1, "quiet"); r.CanWait() {
		t.Error("another destination's only lease can wait")
	}
	batch = r.Seal(r.now)
	r.write(batch)
	r.Committed(batch, r.now, r.now)
	r.Apply(batch, r.now)
	for _, job := range calls {
		r.Finish(dispatch.Report{Job: job, Result: delivery.Result{Class: delivery.ClassDelivered, Reason: delivery.Accepted, Status: 200, Start: r.now}}, r.now)
	}
	if stage(500, "busy"); r.CanWait() {
		t.Error("leases can wait although nearly all those before them are used up")
	}
}
