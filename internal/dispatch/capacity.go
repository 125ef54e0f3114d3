package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
)

// Leases run ahead of slots and tokens, or every slot would stand empty while one
// commits. A lease waits for the commit under way and then for its own, and
// commits vary. They run no further, because each one that a crash interrupts
// becomes an unknown outcome.
const (
	leadCommits = 3
	minLead     = 60 * time.Millisecond
	// maxAheadFactor bounds the leases ahead, as a multiple of the slots.
	maxAheadFactor = 4
	// maxPayloadBytes bounds the payloads that outstanding jobs keep in memory.
	maxPayloadBytes = 64 << 20
)

// maxLead leaves a lease time to start even if its commit turns out to be quick.
func (s *Scheduler) maxLead() time.Duration { return s.limits.StartWindow * 3 / 4 }

func (s *Scheduler) lead() time.Duration {
	return min(max(leadCommits*s.commitTime, minLead), s.maxLead())
}

// planAhead sets how many leases a lane may have beyond its slots: as many as it
// finishes while they commit.
func (s *Scheduler) planAhead(l *lane, again *revisit, now time.Time) {
	l.ahead = min(s.duringLead(&l.finishing, now), maxAheadFactor*cmp.Or(l.receiver.limits.Concurrency, s.limits.Concurrency))
	s.account(l, 0, 0)
	if l.ahead > 0 && l.outstanding > 0 {
		again.by(now.Add(finishingWindow)) // they count as slots if the lane stops finishing
	}
}

// planSpare does the same for all the lanes together that are too slow to have one each.
func (s *Scheduler) planSpare(now time.Time) {
	s.spare = min(s.duringLead(&s.scattered, now), maxAheadFactor*s.limits.Concurrency)
}

func (s *Scheduler) duringLead(p *admission.Pace, now time.Time) int {
	return int(p.PerSecond(now) * s.lead().Seconds())
}

func (s *Scheduler) free() int { return s.limits.Concurrency + s.spare - s.slots }

// account adds jobs and their payloads to a lane, and brings its slots up to date.
func (s *Scheduler) account(l *lane, jobs, payloadBytes int) {
	r := l.receiver
	l.outstanding += jobs
	r.outstanding += jobs
	r.payloadBytes += payloadBytes
	s.payloadBytes += payloadBytes
	slots := max(l.outstanding-l.ahead, 0) - l.slots
	l.slots += slots
	r.slots += slots
	s.slots += slots
}

func (s *Scheduler) poolOf(l *lane, now time.Time) admission.Pool {
	if l.receiver.claim.Sole && len(l.receiver.lanes) == 1 {
		return admission.Earned
	}
	pool := s.pools.For(&l.standing, now)
	if l.receiver.claim.Sole && pool != admission.Silent {
		return admission.Earned
	}
	return pool
}

func (s *Scheduler) windowOf(l *lane) int {
	return l.standing.Window(l.receiver.claim.Sole, s.limits.Concurrency)
}

func (s *Scheduler) claimOf(l *lane, pool admission.Pool, now time.Time) admission.Claim {
	claim := l.receiver.claim
	if claim.Kept = s.keptFrom(l, now); pool == admission.Earned {
		claim.Doubtful = s.pools.Doubtful()
	}
	return claim
}

// hasSlot reports whether a lane may have one more job, and if not, the line to wait in
// unless its own jobs are in the way. Memory for payloads is shared by the same rule as slots.
func (s *Scheduler) hasSlot(l *lane, call bool, again *revisit, now time.Time) (bool, *line) {
	r, pool := l.receiver, s.poolOf(l, now)
	switch {
	case r.outstanding > 0 && !admission.Fair(r.payloadBytes, maxPayloadBytes-s.payloadBytes):
		again.onAnyChange = true
		return false, nil
	case call && l.crowded() && now.Before(l.nextLikely) && l.calls.newest() == nil:
		again.by(l.nextLikely)
		return false, nil
	case l.outstanding < l.ahead && pool == admission.Earned:
		return true, nil
	case l.slots >= s.windowOf(l) && (!call || !s.stuck(l, again, now)), r.claim.Limit > 0 && r.slots >= r.claim.Limit:
		return false, nil
	case l.chance.draw == nil && !s.pools.HasRoom(pool, s.spare, now):
		return false, s.byPool[pool]
	case s.claimOf(l, pool, now).Allows(r.slots, l.slots, s.free()):
		return true, nil
	}
	if pool == admission.Earned {
		s.pools.RunShort(now)
	}
	if s.free() <= s.reserve() {
		return false, s.byPool[pool]
	}
	again.onAnyChange = true
	return false, nil
}

// start takes a candidate's work, with a token and a slot. It returns nil if that cannot go after all.
func (s *Scheduler) start(c candidate, now time.Time) *Job {
	l, r := c.lane, c.lane.receiver
	work, way, ok := s.take(c, now)
	if !ok {
		return nil
	}
	pool := s.poolOf(l, now)
	s.granted++
	l.lastOrder, l.servedAt = s.granted, contract.At(now)
	job := &Job{
		Work: work, Kind: Lookup, Lane: l.Lane, Claim: s.claimOf(l, pool, now), Endpoint: r.endpoint, Order: s.granted,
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
	if _, limited := s.limits.Regions[work.Record.Region]; limited && work.Record.Region != l.Region {
		job.budgets[1] = s.region(work.Record.Region).budget
	}
	job.startAt = now.Add(s.meter.Plan(job.budgets, now))
	s.count(job, 1, now)
	s.pools.Take(pool)
	return job
}

// Done gives back a job's slot, and its token too if that was not used.
func (s *Scheduler) Done(job *Job, used bool, now time.Time) {
	l := job.lane
	if used {
		l.draining.Tick(now)
	} else {
		s.meter.Refund(job.budgets, now)
	}
	if used && !job.hung {
		if l.finishing.Tick(now); l.ahead == 0 {
			s.scattered.Tick(now)
		}
	}
	if !job.hung {
		job.chance.giveBack()
	}
	job.way.ended()
	s.pools.Release(job.pool)
	s.count(job, -1, now)
	l.nextLikely = time.Time{}
	s.rouse(l.receiver)
}

// count adds a job to all that counts it, or with -1 takes it away.
func (s *Scheduler) count(job *Job, n int, now time.Time) {
	l := job.lane
	s.account(l, n, n*len(job.Payload))
	if job.Kind == Lookup {
		l.lookupsOut += n
	} else if job.blind {
		l.blind += n
	}
	if job.Claim.Kept == s.reserve() || s.free() > 2*s.reserve() {
		s.movedAt = now
	}
}

// Leased notes that a job waits for the open transaction.
func (s *Scheduler) Leased(job *Job) {
	if job.lane.ahead == 0 {
		s.unsealedSpare++
	} else {
		s.unsealed[job.lane]++
	}
}

// Sealed notes that the open transaction has ended.
func (s *Scheduler) Sealed() {
	clear(s.unsealed)
	s.unsealedSpare = 0
}

// Supplied reports whether every lane with leases in the open transaction has
// enough committed ones to outlast another commit.
func (s *Scheduler) Supplied() bool {
	for l, unsealed := range s.unsealed {
		if l.outstanding <= l.ahead || 2*unsealed >= l.ahead {
			return false
		}
	}
	return s.unsealedSpare == 0 || s.slots > s.limits.Concurrency && 2*s.unsealedSpare < s.spare
}
