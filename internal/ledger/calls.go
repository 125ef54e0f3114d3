package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/query"
)

// Calls is what a processor knows about one shard's requests and the changelog does
// not. It outlives a Shard, so that a failed commit or a rebalance turns no known
// result into an unknown one. The zero value is ready.
type Calls struct {
	// shard is nil between tenures.
	shard *Shard
	// underWay counts leases whose jobs have not been reported.
	underWay int
	// unsettled are results that wait for the shard to come back, or to be sent to its inbox.
	unsettled []*journal.Result
	// runs has the outstanding jobs of each line at an ordered destination.
	runs map[line]*run
}

func (c *Calls) attach(s *Shard, now time.Time) {
	results := c.unsettled
	c.shard, c.unsettled = s, nil
	for _, result := range results {
		c.Settle(result, now)
	}
}

// Stored reports whether the shard has nothing staged.
func (c *Calls) Stored() bool { return c.shard == nil || len(c.shard.buffer.parts) == 0 }

// Ended reports whether no call is under way, and no result waits for the shard.
func (c *Calls) Ended() bool { return c.underWay == 0 && len(c.unsettled) == 0 }

// Begin notes a job that the scheduler has made of the shard's work. Until End, its
// reminder gets no other, and at an ordered destination its key gets only those that follow it.
func (c *Calls) Begin(job *dispatch.Job) {
	r := job.Record
	c.shard.jobs[r.ID] = job
	if job.Kind == dispatch.Lookup || !c.shard.shared.Destinations.PolicyFor(r.Destination).Ordered {
		return
	}
	l := line{r.Key, r.Destination}
	if run := c.runs[l]; run.expects(r.ID) {
		run.add(job)
		return
	}
	if c.runs == nil {
		c.runs = map[line]*run{}
	}
	c.runs[l] = &run{jobs: []*dispatch.Job{job}}
}

// Serves reports whether a job is of the present tenure, which is still serving.
func (c *Calls) Serves(job *dispatch.Job) bool {
	return c.shard != nil && c.shard.phase == query.Serving && c.shard.jobs[job.RowID] == job
}

// Lease stages the record of a call, unless the reminder may not have one after all.
func (c *Calls) Lease(job *dispatch.Job, now time.Time) (leased bool) {
	s := c.shard
	r, fx := s.Update(job.RowID, delivery.TakeLease{Token: s.shared.Rand.Uint64(), Owner: s.shared.Owner, Window: s.shared.StartWindow, HeldBy: job.HeldBy()}, now)
	if r.State != delivery.Leased {
		return false
	}
	job.Bind(r, fx.Closes, s.shared.Journal)
	c.underWay++
	p := s.buffer.open()
	p.leases = append(p.leases, job)
	return true
}

// Finish takes the result of a leased job's call.
func (c *Calls) Finish(job *dispatch.Job, result delivery.Result, now time.Time) {
	c.underWay--
	c.Settle(job.Conclude(result), now)
}

// Settle stages a result, or keeps it if the shard is not here to take it. Its entry
// stays in the journal until a commit, even if it changes nothing: what it repeats may be only staged.
func (c *Calls) Settle(result *journal.Result, now time.Time) {
	if c.Detached() {
		c.unsettled = append(c.unsettled, result)
		return
	}
	c.apply(&result.Evidence, nil, now)
	p := c.shard.buffer.open()
	p.results = append(p.results, result)
}

// Unsettled returns the results that are kept. The slice is good until the next change.
func (c *Calls) Unsettled() []*journal.Result { return c.unsettled }

// Sent forgets the results that the shard's inbox has.
func (c *Calls) Sent(sent map[*journal.Result]bool) {
	c.unsettled = slices.DeleteFunc(c.unsettled, func(r *journal.Result) bool { return sent[r] })
}

// recall takes back a lease whose call has not started, so that the event that
// follows finds a reminder that is not leased.
func (c *Calls) recall(id string, now time.Time) {
	if job := c.shard.jobs[id]; job != nil && job.Permit.Revoke() && job.Kind == dispatch.Call {
		c.Settle(&journal.Result{Shard: job.Shard, Evidence: job.Evidence(delivery.Result{Class: delivery.ClassUnstarted})}, now)
	}
}

// PassOn lets a draining shard go without waiting for its calls. The leases that have not
// started are given back, and from then on results are kept for its inbox.
func (c *Calls) PassOn(now time.Time) {
	if c.Detached() {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(c.shard.jobs)) {
		c.recall(id, now)
	}
	c.shard.passedOn = true
}

// Detached reports whether the shard is not here to take results.
func (c *Calls) Detached() bool { return c.shard == nil || c.shard.passedOn }

// Accept applies the result that the shard has read last, from its inbox.
func (c *Calls) Accept(e *delivery.Evidence, now time.Time) {
	c.apply(e, c.shard.doubt(nil, true), now)
}

func (c *Calls) apply(e *delivery.Evidence, doubt *delivery.Doubt, now time.Time) {
	s := c.shard
	if r := s.record(e.ID); r != nil && r.Lease.Token == e.Token {
		s.Update(e.ID, doubt.Over(delivery.Late{Evidence: *e, Chance: s.shared.Rand.Float64()}), now)
	}
}

// End forgets a job, and offers again whatever was taken from a queue while it was out.
func (c *Calls) End(job *dispatch.Job) {
	var behind []string
	l := line{job.Reminder.Key, job.Reminder.Destination}
	if run := c.runs[l]; run != nil && run.remove(job) {
		behind, run.behind = run.behind, nil
		if len(run.jobs) == 0 {
			delete(c.runs, l)
		}
	}
	s := c.shard
	if s == nil {
		return
	}
	if s.jobs[job.RowID] == job {
		delete(s.jobs, job.RowID)
		s.enqueue(job.Record)
	}
	for _, id := range behind {
		s.enqueue(s.record(id))
	}
}
