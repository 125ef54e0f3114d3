package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
)

// maxPayloadBytes bounds the payloads that outstanding jobs keep in memory.
const maxPayloadBytes = 64 << 20

// capacity shares the processor's slots, and its memory for payloads, among the lanes.
type capacity struct {
	limits *Limits
	lead   *Lead
	// slots and payloadBytes are held by all outstanding jobs.
	slots, payloadBytes int
	pools               admission.Pools
	// byPool has the lanes that wait for a slot in each pool.
	byPool [admission.PoolCount]*line
	// shared says that there is more than one receiver.
	shared bool
	// movedAt is when a job last began or ended, but for those that a standstill has let into the reserve.
	movedAt time.Time
}

func (c *capacity) free() int { return c.limits.Concurrency + c.lead.spare - c.slots }

// planAhead sets how many leases a lane may have beyond its slots.
func (c *capacity) planAhead(l *lane, again *revisit, now time.Time) {
	l.ahead = c.lead.leasesFor(l, now)
	c.account(l, 0, 0)
	if l.ahead > 0 && l.outstanding > 0 {
		again.by(now.Add(finishingWindow)) // they count as slots if the lane stops finishing
	}
}

// account adds jobs and their payloads to a lane, and brings its slots up to date.
func (c *capacity) account(l *lane, jobs, payloadBytes int) {
	r := l.receiver
	l.outstanding += jobs
	r.outstanding += jobs
	r.payloadBytes += payloadBytes
	c.payloadBytes += payloadBytes
	slots := max(l.outstanding-l.ahead, 0) - l.slots
	l.slots += slots
	r.slots += slots
	c.slots += slots
}

// count adds a job to all that counts it, or with -1 takes it away.
func (c *capacity) count(job *Job, n int, now time.Time) {
	l := job.lane
	c.account(l, n, n*len(job.Payload))
	if job.Kind == Lookup {
		l.lookupsOut += n
	} else if job.blind {
		l.blind += n
	}
	if job.Claim.Kept == c.reserve() || c.free() > 2*c.reserve() {
		c.movedAt = now
	}
}

func (c *capacity) poolOf(l *lane, now time.Time) admission.Pool {
	if l.receiver.claim.Sole && len(l.receiver.lanes) == 1 {
		return admission.Earned
	}
	pool := c.pools.For(&l.standing, now)
	if l.receiver.claim.Sole && pool != admission.Silent {
		return admission.Earned
	}
	return pool
}

func (c *capacity) claimOf(l *lane, pool admission.Pool, now time.Time) admission.Claim {
	claim := l.receiver.claim
	if claim.Kept = c.keptFrom(l, now); pool == admission.Earned {
		claim.Doubtful = c.pools.Doubtful()
	}
	return claim
}

// hasSlot reports whether a lane may have one more job, and if not, the line to wait in
// unless its own jobs are in the way. Memory for payloads is shared by the same rule as slots.
func (c *capacity) hasSlot(l *lane, call bool, again *revisit, now time.Time) (bool, *line) {
	r, pool := l.receiver, c.poolOf(l, now)
	switch {
	case r.outstanding > 0 && !admission.Fair(r.payloadBytes, maxPayloadBytes-c.payloadBytes):
		again.onAnyChange = true
		return false, nil
	case call && l.crowded() && now.Before(l.nextLikely) && l.calls.newest() == nil:
		again.by(l.nextLikely)
		return false, nil
	case l.outstanding < l.ahead && pool == admission.Earned:
		return true, nil
	case l.slots >= l.window() && (!call || !l.stuck(again, now)), r.claim.Limit > 0 && r.slots >= r.claim.Limit:
		return false, nil
	case l.chance.draw == nil && !c.pools.HasRoom(pool, c.lead.spare, now):
		return false, c.byPool[pool]
	case c.claimOf(l, pool, now).Allows(r.slots, l.slots, c.free()):
		return true, nil
	}
	if pool == admission.Earned {
		c.pools.RunShort(now)
	}
	if c.free() <= c.reserve() {
		return false, c.byPool[pool]
	}
	again.onAnyChange = true
	return false, nil
}

// observeWait moves a lane's standing.
func (c *capacity) observeWait(job *Job, took time.Duration, now time.Time) {
	l := job.lane
	switch {
	case !job.hung:
		l.standing.Answered(l.slots, l.window(), took, now)
		c.pools.Answered(job.pool)
	case job.Order > l.lastAnswered:
		l.standing.TimedOut()
		c.pools.TimedOut(job.pool)
	}
}

// window is how many slots the lane has earned.
func (l *lane) window() int { return l.standing.Window(l.receiver.claim.Sole, l.receiver.allSlots) }

// mostSlots is how many calls the lane may have under way if no other wants any.
func (l *lane) mostSlots() int {
	r := l.receiver
	return min(l.window(), cmp.Or(r.claim.Limit, r.allSlots), r.allSlots)
}
