package processor

import (
	"context"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/tracing"
)

// sweepEvery is how soon a queued job that may no longer start is given back.
const sweepEvery = 100 * time.Millisecond

// callers makes the engine's requests, one per slot. A slot that comes free
// takes the next job by itself, without waiting for the loop.
type callers struct {
	client *sender.Client
	// tracer is nil while tracing is off.
	tracer *tracing.Tracer
	// managed is told of calls to managed destinations.
	managed *managed.Calls
	ctx     context.Context
	cancel  context.CancelFunc
	// reported has a value whenever collect may have something.
	reported chan struct{}
	// idle reaches the goroutines without a job. They are kept, because a new one
	// would have to grow its stack again.
	idle    chan *dispatch.Job
	running sync.WaitGroup

	mu        sync.Mutex
	slots     *admission.Slots[*dispatch.Job]
	followers dispatch.Followers
	reports   []dispatch.Report
	sweeper   *time.Timer
	// spare is the slice that collect returned last.
	spare []dispatch.Report
}

func newCallers(cfg *config.Config, tracer *tracing.Tracer, calls *managed.Calls) *callers {
	c := &callers{
		client: &sender.Client{DryRun: cfg.DryRun}, tracer: tracer, managed: calls, reported: make(chan struct{}, 1), idle: make(chan *dispatch.Job),
		slots: admission.NewSlots[*dispatch.Job](cfg.Concurrency), followers: dispatch.Followers{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *callers) start(jobs []*dispatch.Job) {
	if len(jobs) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, job := range jobs {
		if !c.followers.Hold(job) {
			c.slots.Add(job.Lane, job.Claim, job)
		}
	}
	c.fillSlots()
	c.scheduleSweep()
}

func (c *callers) fillSlots() {
	for c.ctx.Err() == nil {
		job, ok := c.slots.Take()
		if !ok {
			return
		}
		select {
		case c.idle <- job:
		default:
			c.running.Go(func() {
				for ; job != nil; job = <-c.idle {
					c.work(job)
				}
			})
		}
	}
}

func (c *callers) work(job *dispatch.Job) {
	for more := true; more; {
		report := c.perform(job)
		c.mu.Lock()
		c.slots.Release(job.Lane)
		if next := c.followers.After(job); next != nil {
			c.slots.Add(next.Lane, next.Claim, next)
		}
		c.report(report)
		job, more = c.slots.Take()
		c.fillSlots()
		c.mu.Unlock()
	}
}

// perform makes a job's request if its gate opens in time.
func (c *callers) perform(job *dispatch.Job) dispatch.Report {
	report := dispatch.Unstarted(job)
	gate := func() bool { return job.Gate(time.Now()) }
	for c.ctx.Err() == nil {
		wait, ok := job.Wait(time.Now())
		if !ok || wait > 0 && !stream.Sleep(c.ctx, wait) {
			break
		}
		if job.Kind != dispatch.Call && !gate() {
			continue
		}
		if c.tracer == nil {
			c.request(&report, &job.Reminder, gate)
		} else {
			c.traced(&report, gate)
		}
		if report.Asked || report.Result.Class != delivery.ClassUnstarted {
			break
		}
	}
	job.Note(report.Result)
	if job.Managed != nil && report.Called() && !c.client.DryRun {
		c.managed.Observe(job.Managed, job.Reminder.ID, report.Result)
	}
	return report
}

func (c *callers) request(report *dispatch.Report, r *sender.Reminder, gate func() bool) {
	job := report.Job
	if job.Kind == dispatch.Call {
		report.Result = c.client.Call(c.ctx, job.Endpoint, r, gate)
		return
	}
	began := time.Now()
	if job.Kind == dispatch.Lookup {
		report.Answer = c.client.Lookup(c.ctx, job.Endpoint, r)
	} else {
		report.Answer, report.Details = c.client.Precheck(c.ctx, job.Endpoint, r)
	}
	report.Asked, report.Took = !report.Answer.Void, time.Since(began)
}

// traced is request in a span, which is sent only if a request was tried.
func (c *callers) traced(report *dispatch.Report, gate func() bool) {
	reminder := report.Job.Reminder
	span := c.tracer.Start(report.Job.Kind.String(), &reminder)
	c.request(report, &reminder, gate)
	switch answer, result := report.Answer, report.Result; {
	case report.Asked || answer.Status != 0:
		span.End(answer.Finding.String(), answer.Status, answer.Finding == delivery.NoAnswer)
	case result.Reason == delivery.DryRun:
		span.End(result.Reason.String(), 0, false)
	case result.Class != delivery.ClassUnstarted:
		span.End(result.Class.String(), result.Status, result.Class != delivery.ClassDelivered)
	}
}

func (c *callers) report(r dispatch.Report) {
	c.reports = append(c.reports, r)
	if len(c.reports) > 1 {
		return
	}
	stream.Signal(c.reported)
}

// collect returns the reports so far. The slice is good until the next call.
func (c *callers) collect() []dispatch.Report {
	clear(c.spare)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports, c.spare = c.spare[:0], c.reports
	return c.spare
}

// queueing reports whether a job is waiting for a slot.
func (c *callers) queueing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slots.Waiting()
}

func (c *callers) scheduleSweep() {
	if c.sweeper == nil && (c.slots.Waiting() || len(c.followers) > 0) && c.ctx.Err() == nil {
		c.sweeper = time.AfterFunc(sweepEvery, c.sweep)
	}
}

func (c *callers) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	queued := c.slots.Withdraw(func(job *dispatch.Job) bool { _, ok := job.Wait(now); return !ok })
	for _, job := range append(queued, c.followers.Withdraw(now)...) {
		c.report(dispatch.Unstarted(job))
	}
	c.sweeper = nil
	c.scheduleSweep()
}

// close cuts off whatever is still under way.
func (c *callers) close() {
	c.mu.Lock()
	c.cancel()
	close(c.idle)
	c.mu.Unlock()
	c.running.Wait()
	c.client.Close()
}
