package admission

import "time"

// Pool is the part of a processor's slots that a call is drawn from. Hundreds of
// destinations that hang would fill every slot with one call each, so those that
// may be such share a few.
type Pool uint8

// The pools.
const (
	// Earned is for a lane that has just answered, and promptly. It has no limit of its own.
	Earned Pool = iota
	// Slow is for one that has just answered, but took long.
	Slow
	// Trust is for one that has not answered lately, or has never been called.
	Trust
	// Silent is for one that keeps timing out.
	Silent
	PoolCount
)

const (
	// shortFor is how long the other pools hold back after an earned call found no slot. If the
	// trust pool is jammed for as long without that, it has half of the slots.
	shortFor = 10 * time.Second
	// jamMemory bounds how long an answer vouches for a lane while the trust pool is full.
	jamMemory = time.Minute
)

// Pools counts the calls in each pool, and sizes them.
type Pools struct {
	// Total is the processor's number of slots.
	Total int
	held  [PoolCount]int
	// grown is how much the trust pool has grown by answers, or shrunk by timeouts.
	grown int
	// jammedAt is since when lanes have been waiting for the trust pool, or zero.
	jammedAt, shortAt time.Time
	// stillAt is when the last standstill began.
	stillAt time.Time
}

// For returns the pool of a lane's next call.
func (p *Pools) For(s *Standing, now time.Time) Pool {
	age := now.Sub(s.AnsweredAt)
	switch {
	case s.Timeouts > 1 || s.Timeouts > 0 && s.AnsweredAt.IsZero():
		return Silent
	case s.Timeouts > 0 || age > freshFor && (age > jamMemory || !p.outsideJam(s)):
		return Trust
	case s.Latency > slowAnswer:
		return Slow
	}
	return Earned
}

// outsideJam reports whether a lane has answered since the trust pool jammed, and so is no part of the cause.
func (p *Pools) outsideJam(s *Standing) bool {
	return !p.jammedAt.IsZero() && !s.AnsweredAt.Before(p.jammedAt) && !s.AnsweredAt.Before(p.stillAt)
}

// StandStill says that lanes which had just answered have filled the slots with calls that hang.
// Others that answered with them would do the same as soon as those have timed out.
func (p *Pools) StandStill(since time.Time) { p.stillAt = since }

func (p *Pools) short(now time.Time) bool { return now.Sub(p.shortAt) < shortFor }

// unproven counts the calls of lanes that have not just answered.
func (p *Pools) unproven() int { return p.held[Trust] + p.held[Silent] }

func (p *Pools) firstTrust() int { return max(p.Total/8, firstWindow) }

// HasRoom reports whether a pool can take another call. ahead is how many leases may wait for a slot.
func (p *Pools) HasRoom(pool Pool, ahead int, now time.Time) bool {
	all := p.held[Slow] + p.unproven() - ahead
	switch {
	case pool == Earned:
		return true
	case pool == Slow:
		return all < p.Total-p.Total/8
	case all >= p.Total-p.Total/4:
		return false
	case pool == Trust:
		idle := !p.jammedAt.IsZero() && now.Sub(p.jammedAt) > shortFor && !p.short(now)
		return p.held[Trust] < p.firstTrust()+p.grown || idle && all < p.Total/2
	case p.short(now):
		return p.held[Silent] < max(p.Total/32, 1)
	}
	return p.held[Silent] < max(p.Total/8, 1)
}

// Take counts a call, and Release its end.
func (p *Pools) Take(pool Pool)    { p.held[pool]++ }
func (p *Pools) Release(pool Pool) { p.held[pool]-- }

// Answered and TimedOut learn from a call that has not been released yet.
func (p *Pools) Answered(pool Pool) {
	if pool == Trust && (p.grown < 0 || 2*p.held[Trust] >= p.firstTrust()+p.grown) {
		p.grown++
	}
}

func (p *Pools) TimedOut(pool Pool) {
	if pool == Trust {
		p.grown = max(p.grown-2, max(p.Total/32, 1)-p.firstTrust())
	}
}

// Doubtful returns how many slots are with lanes that have not just answered, as far as
// those can stand in for the reserve that a Claim keeps.
func (p *Pools) Doubtful() int { return min(p.unproven(), p.Total*3/32) }

// RunShort says that an earned call has found no slot.
func (p *Pools) RunShort(now time.Time) { p.shortAt = now }

// SetJammed says whether lanes are waiting for the trust pool.
func (p *Pools) SetJammed(jammed bool, now time.Time) {
	if !jammed {
		p.jammedAt = time.Time{}
	} else if p.jammedAt.IsZero() {
		p.jammedAt = now
	}
}

// ChanceEvery spaces calls that go although their pool is full, so that they hold an eighth of
// the slots if all of them hang, or less if slots are short.
func (p *Pools) ChanceEvery(timeout time.Duration, now time.Time) time.Duration {
	slots := p.Total / 8
	unproven := p.unproven()
	if p.short(now) && p.held[Earned]+p.held[Slow]+unproven > p.Total/2 || unproven > p.Total-p.Total/8 {
		slots /= 4
	}
	return timeout / time.Duration(max(slots, 1))
}
