package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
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
	// unsettled are results that wait for the shard to come back.
	unsettled []settlement
	// holders has the outstanding job of each line at an ordered destination.
	holders map[line]*holder
}

// settlement is a call's result on its way into the ledger.
type settlement struct {
	id     string
	token  uint64
	result delivery.Result
}

type holder struct {
	job *dispatch.Job
	// behind lists the reminders that were taken from their queue meanwhile.
	behind []string
}

func (c *Calls) attach(s *Shard, now time.Time) {
	results := c.unsettled
	c.shard, c.unsettled = s, nil
	for _, result := range results {
		c.settle(result, now)
	}
}

// Drained reports whether no call is under way, and the changelog has all that is known.
func (c *Calls) Drained() bool {
	return c.underWay == 0 && len(c.unsettled) == 0 && (c.shard == nil || len(c.shard.buffer.parts) == 0)
}

// Begin notes a job that the scheduler has made of the shard's work. Until End, its
// reminder gets no other, and at an ordered destination neither does its key.
func (c *Calls) Begin(job *dispatch.Job) {
	r := job.Record
	c.shard.jobs[r.ID] = job
	if job.Kind == dispatch.Lookup || !c.shard.shared.Destinations.PolicyFor(r.Destination).Ordered {
		return
	}
	if c.holders == nil {
		c.holders = map[line]*holder{}
	}
	c.holders[line{r.Key, r.Destination}] = &holder{job: job}
}

// Serves reports whether a job is of the present tenure, which is still serving.
func (c *Calls) Serves(job *dispatch.Job) bool {
	return c.shard != nil && c.shard.phase == query.Serving && c.shard.jobs[job.Reminder.ID] == job
}

// Lease stages the record of a call, unless the reminder may not have one after all.
func (c *Calls) Lease(job *dispatch.Job, now time.Time) (leased bool) {
	s := c.shard
	r, _ := s.Update(job.Reminder.ID, delivery.TakeLease{Token: s.shared.Rand.Uint64(), Owner: s.shared.Owner, Window: s.shared.StartWindow, HeldBy: job.HeldBy()}, now)
	if r.State != delivery.Leased {
		return false
	}
	job.Bind(r)
	c.underWay++
	p := s.buffer.open()
	p.leases = append(p.leases, job)
	return true
}

// Settle stages the result of a leased job's call, now or when the shard is back.
func (c *Calls) Settle(job *dispatch.Job, result delivery.Result, now time.Time) {
	c.underWay--
	c.settle(settlement{job.Reminder.ID, job.LeaseToken, result}, now)
}

func (c *Calls) settle(result settlement, now time.Time) {
	s := c.shard
	if s == nil {
		c.unsettled = append(c.unsettled, result)
		return
	}
	if r := s.record(result.id); r == nil || r.State != delivery.Leased || r.Lease.Token != result.token {
		return
	}
	s.Update(result.id, delivery.Finish{Token: result.token, Result: result.result, Chance: s.shared.Rand.Float64()}, now)
	p := s.buffer.open()
	p.settlements = append(p.settlements, result)
}

// recall takes back a lease whose call has not started, so that the event that
// follows finds a reminder that is not leased.
func (c *Calls) recall(id string, now time.Time) {
	if job := c.shard.jobs[id]; job != nil && job.Permit.Revoke() && job.Kind == dispatch.Call {
		c.settle(settlement{id: id, token: job.LeaseToken, result: delivery.Result{Class: delivery.ClassUnstarted}}, now)
	}
}

// End forgets a job, and offers again whatever was taken from a queue while it was out.
func (c *Calls) End(job *dispatch.Job) {
	var behind []string
	l := line{job.Reminder.Key, job.Reminder.Destination}
	if h := c.holders[l]; h != nil && h.job == job {
		behind = h.behind
		delete(c.holders, l)
	}
	s := c.shard
	if s == nil {
		return
	}
	if s.jobs[job.Reminder.ID] == job {
		delete(s.jobs, job.Reminder.ID)
		s.enqueue(job.Record)
	}
	for _, id := range behind {
		s.enqueue(s.record(id))
	}
}
