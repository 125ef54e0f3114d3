package engine

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/topics"
)

// rig is one shard on a real store, with a clock that the test moves, commits
// that always succeed and a receiver that answers at once.
type rig struct {
	*Engine
	t                   testing.TB
	disk                *statestore.Store
	store               *statestore.Shard
	now, wake           time.Time
	offset, inboxOffset int64
	reply               func(id string) delivery.Result
	// watch, if set, sees each record that is committed.
	watch func(*kgo.Record)
	// A commit takes commitTime, and its bytes take theirs unless bytesPerSecond is zero.
	commitTime, longestCommit time.Duration
	bytesPerSecond            int
	lastAccepted              time.Time
	timeOffLoop               time.Duration

	commits, inquiries int
	calls              map[string]int
	aside              error
	skipped            []error
}

var accepted = delivery.Result{Class: delivery.ClassDelivered, Reason: delivery.Accepted, Status: 200}

func newRig(t testing.TB, settings string) *rig { return newRigOver(t, "", settings) }

// newRigOver takes further destination_defaults.
func newRigOver(t testing.TB, defaults, settings string) *rig {
	r := &rig{t: t, now: time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC), calls: map[string]int{}}
	r.reply = func(string) delivery.Result { return accepted }
	cfg, err := config.Parse("rig.yaml", []byte("destination_defaults: {url: 'http://receiver.invalid', "+defaults+"}\n"+settings))
	r.must(err)
	log := slog.New(slog.DiscardHandler)
	store, err := statestore.Open(t.TempDir(), statestore.Options{Log: log})
	r.must(err)
	t.Cleanup(func() {
		r.Drop(0, r.now)
		r.must(store.Close())
	})
	r.disk = store
	r.store, err = store.Shard(0)
	r.must(err)
	r.Engine = New(Options{
		Config: cfg, Layout: topics.Layout{Pin: topics.Pin{Shards: 1}}, Rand: rand.New(rand.NewPCG(1, 1)),
		Metrics: telemetry.NewMetrics(prometheus.NewRegistry()), Log: log,
		SetAside: func(_ int32, cause error) { r.aside = cause },
	})
	r.reopen()
	return r
}

// open takes the shard over anew, without catching up.
func (r *rig) open() *ledger.Shard {
	r.Drop(0, r.now)
	restored, err := ledger.Load(0, r.store, nil)
	r.must(err)
	r.aside, r.inboxOffset = nil, restored.Position.Inbox.Offset
	r.Open(restored, r.now)
	return r.Shard(0)
}

func (r *rig) reopen() {
	r.open().Ahead.Looked(ledger.Unread{})
	r.rest()
}

// skip starts again as with --skip-unreadable.
func (r *rig) skip() {
	r.shared.Skip = func(err error) { r.skipped = append(r.skipped, err) }
	r.reopen()
}

// stage takes in one event.
func (r *rig) stage(value []byte) {
	r.take(&kgo.Record{Topic: r.cfg.Topics.Input, Offset: r.offset, Timestamp: r.now, Value: value})
	r.offset++
}

func (r *rig) take(record *kgo.Record) {
	item, _ := intake.Decode(r.t.Context(), r.cfg, 1, record, r.now)
	for r.Intake(0, []intake.Item{item}, r.now) != nil {
		r.rest()
	}
}

func (r *rig) inbox(kind string, value []byte) {
	r.take(&kgo.Record{Topic: r.cfg.Topics.Inbox(), Offset: r.inboxOffset, Value: value, Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(kind)}}})
	r.inboxOffset++
	r.rest()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// send takes in n events. format has a verb for a number, which is zero for the
// first and then scattered, as real ids are.
func (r *rig) send(n int, format string) {
	for i := range n {
		r.stage(fmt.Appendf(nil, format, uint32(i)*2654435761))
	}
	r.rest()
}

// rest runs until there is nothing to do without the clock moving.
func (r *rig) rest() {
	for {
		inquiries, wake := r.Advance(r.now)
		r.wake, r.inquiries = wake, r.inquiries+len(inquiries)
		batch := r.Seal(r.now)
		r.must(r.Err())
		if batch == nil {
			if r.wake.IsZero() || r.wake.After(r.now) {
				return
			}
			continue
		}
		r.commits++
		r.write(batch)
		jobs := r.Committed(batch, r.now, r.now)
		r.Apply(batch, r.now)
		for _, job := range jobs {
			wait, _ := job.Wait(r.now)
			report := dispatch.Unstarted(job)
			r.now = r.now.Add(wait)
			if job.Gate(r.now) {
				name := job.Reminder.ID
				if job.Record.Copy > 0 {
					name += " to " + job.Reminder.Destination
				}
				r.calls[name]++
				report.Result, report.Result.Start = r.reply(name), r.now
			}
			if report.Result.Class == delivery.ClassDelivered {
				r.lastAccepted = r.now
			}
			job.Note(report.Result)
			r.Finish(report, r.now)
		}
	}
}

// offLoop times what a processor does on another goroutine.
func (r *rig) offLoop(work func()) {
	began := time.Now()
	work()
	r.timeOffLoop += time.Since(began)
}

func (r *rig) write(batch *Batch) {
	took := r.commitTime
	r.offLoop(func() { batch.Records() })
	for _, record := range batch.Records() {
		if r.watch != nil {
			r.watch(record)
		}
		if r.bytesPerSecond > 0 {
			took += time.Duration(len(record.Key)+len(record.Value)) * time.Second / time.Duration(r.bytesPerSecond)
		}
	}
	r.now, r.longestCommit = r.now.Add(took), max(r.longestCommit, took)
}

// pass lets time go by, and returns how often the engine asked to be woken.
func (r *rig) pass(d time.Duration) (wakes int) {
	end := r.now.Add(d)
	for ; !r.wake.IsZero() && !r.wake.After(end); wakes++ {
		r.now = r.wake
		r.rest()
	}
	if r.now.Before(end) {
		r.now = end
	}
	return wakes
}

func (r *rig) count(state delivery.State) (n int64) {
	for _, g := range r.store.Groups() {
		if g.State == state {
			n += g.Count
		}
	}
	return n
}
