package dispatch

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

var start = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

// list is a source whose reminders are named for their deadlines, such as 5m.
type list struct {
	ids, expired []string
	peeks        int
}

func (l *list) Peek() (Head, bool) {
	if l.peeks++; len(l.ids) == 0 {
		return Head{}, false
	}
	d, _ := time.ParseDuration(l.ids[0])
	at := contract.At(start.Add(d))
	return Head{Time: at, Expires: at, Firm: true}, true
}

func (l *list) Take(time.Time) (Work, bool) {
	id := l.ids[0]
	l.ids = l.ids[1:]
	return Work{Record: &delivery.Record{ID: id}}, true
}

func (l *list) Expire(time.Time) { l.ids, l.expired = l.ids[1:], append(l.expired, l.ids[0]) }
func (*list) MayPass() bool      { return false }
func (*list) Newest() uint64     { return 0 }
func (*list) Arrivals() int      { return 0 }
func (*list) Walk(float64) Walk  { return nil }

type rig struct {
	*Scheduler
	jobs []*Job
	// full is for a transaction that takes no further lease.
	full bool
}

func (r *rig) Full() bool  { return r.full }
func (*rig) CanPass() bool { return true }

var names uint64

func newRig(t *testing.T, settings string) *rig {
	cfg, err := config.Parse("test.yaml", []byte("destination_defaults: {url: 'http://receiver.invalid'}\n"+settings))
	if err != nil {
		t.Fatal(err)
	}
	names++
	r := &rig{Scheduler: New(names, slog.New(slog.DiscardHandler))}
	r.SetLimits(Limits{Destinations: cfg.Destinations, Rate: cfg.Rate, Concurrency: cfg.Concurrency, StartWindow: cfg.StartWindow})
	r.SetShare(1, start.Add(-time.Hour))
	return r
}

func (r *rig) offer(destination string, ids ...string) *list {
	l := &list{ids: ids}
	r.Offer(Queue{Lane: admission.Lane{Destination: destination}}, l)
	return l
}

func (r *rig) flood(destination string, n int) *list {
	return r.offer(destination, slices.Repeat([]string{"24h"}, n)...)
}

// dispatch returns the jobs that begin.
func (r *rig) dispatch(after time.Duration) (jobs []*Job, wake time.Time) {
	wake = r.Dispatch(start.Add(after), r, func(job *Job, _ time.Time) { jobs = append(jobs, job) })
	r.jobs = append(r.jobs, jobs...)
	return jobs, wake
}

func (r *rig) expect(t *testing.T, after time.Duration, want ...string) time.Time {
	t.Helper()
	var got []string
	jobs, wake := r.dispatch(after)
	for _, job := range jobs {
		got = append(got, job.Reminder.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("after %s, %v began; want %v", after, got, want)
	}
	return wake
}

var (
	accepted = delivery.Result{Class: delivery.ClassDelivered, Duration: 100 * time.Millisecond}
	timedOut = delivery.Result{Class: delivery.ClassUnknown, Duration: 15 * time.Second}
)

func (r *rig) finish(after time.Duration, result delivery.Result, jobs ...*Job) {
	for _, job := range jobs {
		r.ObserveResult(job, result, start.Add(after))
		r.Done(job, true, start.Add(after))
	}
}
