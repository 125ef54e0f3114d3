package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Leases run ahead of slots and tokens, or every slot would stand empty while one
// commits. A lease waits for the commit under way and then for its own, and
// commits vary. They run no further, because each one that a crash interrupts
// becomes an unknown outcome.
const (
	leadCommits = 3
	minLead     = 60 * time.Millisecond
	maxLead     = delivery.StartWindow / 4
	// maxAheadFactor bounds the leases ahead, as a multiple of the slots.
	maxAheadFactor = 4
	// maxPayloadBytes bounds the payloads that outstanding jobs keep in memory.
	maxPayloadBytes = 64 << 20
)

func (s *Scheduler) lead() time.Duration { return min(max(leadCommits*s.commitTime, minLead), maxLead) }

// planAhead sets how many leases each lane may have beyond its slots: as many as
// it finishes while they commit.
func (s *Scheduler) planAhead(r *receiver, now time.Time) {
	for _, l := range r.lanes {
		finishing := int(l.finishing.PerSecond(now) * s.lead().Seconds())
		l.ahead = min(finishing, maxAheadFactor*cmp.Or(r.limits.Concurrency, s.limits.Concurrency))
		s.account(l, 0, 0)
	}
}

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

// hasSlot reports whether a lane may have one more job. Memory for payloads is
// shared by the same rule as slots.
func (s *Scheduler) hasSlot(l *lane) bool {
	r := l.receiver
	if r.outstanding > 0 && !admission.Fair(r.payloadBytes, maxPayloadBytes-s.payloadBytes) {
		return false
	}
	return l.outstanding < l.ahead || r.claim.Allows(r.slots, l.slots, s.limits.Concurrency-s.slots)
}

// grant takes a token and a slot for a new job.
func (s *Scheduler) grant(c candidate, work Work, now time.Time) *Job {
	r, l := c.receiver, c.lane
	s.granted++
	l.lastOrder, l.servedAt = s.granted, contract.At(now)
	job := &Job{
		Work: work, Kind: Lookup, Lane: l.Lane, Claim: r.claim, Endpoint: r.endpoint, Order: s.granted,
		LeaseToken: work.Record.Lease.Token, Due: work.Record.DueAt(), hash: work.Record.Hash,
		lane: l, meter: &s.meter, budgets: l.budgets, startBy: now.Add(delivery.StartWindow),
	}
	job.describe()
	if !c.lookup {
		r.breaker.Admit(r.limits, now)
		job.Kind = Call
		if r.endpoint.HasPrecheck() {
			job.Kind = Precheck
		}
	}
	// Regions beyond those that are indexed share a lane, but not a budget.
	if _, limited := s.limits.Regions[work.Record.Region]; limited && work.Record.Region != l.Region {
		job.budgets = s.budgets(r, work.Record.Region)
	}
	job.startAt = now.Add(s.meter.Plan(job.budgets, now))
	s.account(l, 1, len(work.Payload))
	return job
}

// Done gives back a job's slot, and its token too if that was not used.
func (s *Scheduler) Done(job *Job, used bool, now time.Time) {
	l := job.lane
	if used {
		l.finishing.Tick(now)
		l.draining.Tick(now)
	} else {
		s.meter.Refund(job.budgets, now)
	}
	s.account(l, -1, -len(job.Payload))
	l.receiver.rouse()
}

// Leased notes that a job waits for the open transaction, and Sealed that this has ended.
func (s *Scheduler) Leased(job *Job) { s.unsealed[job.lane]++ }
func (s *Scheduler) Sealed()         { clear(s.unsealed) }

// Supplied reports whether every lane with leases in the open transaction has
// enough committed ones to outlast another commit.
func (s *Scheduler) Supplied() bool {
	for l, unsealed := range s.unsealed {
		if l.outstanding <= l.ahead || 2*unsealed >= l.ahead {
			return false
		}
	}
	return true
}
