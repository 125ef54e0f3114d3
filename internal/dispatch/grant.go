package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
)

// start takes a candidate's work, with a token and a slot. It returns nil if that cannot go after all.
func (s *Scheduler) start(c candidate, now time.Time) *Job {
	l, r := c.lane, c.lane.receiver
	work, way, ok := c.take(s.Lead.length(), now)
	if !ok {
		return nil
	}
	pool := s.capacity.poolOf(l, now)
	s.granted++
	l.lastOrder, l.servedAt = s.granted, contract.At(now)
	job := &Job{
		Work: work, Kind: Lookup, Lane: l.Lane, Claim: s.capacity.claimOf(l, pool, now), Endpoint: r.endpoint, Managed: r.managed.data, Order: s.granted,
		LeaseToken: work.Record.Lease.Token, Due: work.Record.DueAt(), hash: work.Record.Hash,
		lane: l, pool: pool, chance: l.chance, way: way, blind: !c.lookup && way.blind(),
		meter: &s.meter, budgets: admission.Budgets{r.budget, l.region.budget, s.budget}, startBy: now.Add(s.limits.StartWindow),
	}
	l.chance = chance{}
	job.describe()
	if !c.lookup {
		r.breaker.Admit(now)
		job.Kind = Call
		if r.endpoint.HasPrecheck() {
			job.Kind = Precheck
		}
	}
	// Regions beyond those that are indexed share a lane, but not a budget.
	if own := work.Record.Region; own != l.Region && s.regionRates[contract.FoldName(own)].PerSecond > 0 {
		job.budgets[1] = s.region(own).budget
	}
	job.startAt = now.Add(s.meter.Plan(job.budgets, now))
	if l.outstanding == 0 {
		l.progress.busySince = now
	}
	s.capacity.count(job, 1, now)
	s.capacity.pools.Take(pool)
	return job
}

// Done gives back a job's slot, and its token too if that was not used.
func (s *Scheduler) Done(job *Job, used bool, now time.Time) {
	l := job.lane
	if used {
		l.progress.endedAt = now
	} else {
		s.meter.Refund(job.budgets, now)
	}
	if used && !job.hung {
		s.Lead.finished(l, now)
	}
	if !job.hung {
		job.chance.giveBack()
	}
	job.way.ended()
	job.leaveRun()
	s.capacity.pools.Release(job.pool)
	s.capacity.count(job, -1, now)
	l.nextLikely = time.Time{}
	s.rouse(l.receiver)
}
