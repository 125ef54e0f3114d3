package admission

import (
	"slices"
	"sync"
	"time"
)

// Meter spends one processor's share of every rate budget. It is safe for
// concurrent use.
//
// Tokens accrue on a clock that runs at the processor's share of real time. So
// the shares of a fleet add up to at most the whole rate, a share that was just
// taken starts empty, and a change of share touches no budget.
type Meter struct {
	mu    sync.Mutex
	share float64
	// accrued is the share clock's reading, in seconds, at since.
	accrued float64
	since   time.Time
	// lows are the past shares that were smaller than every later one, oldest
	// first, so there is at most one for each shard. A budget that was idle through
	// one must not keep more than it could hold then: others had the rest.
	lows []pastShare
}

// pastShare is a share, and the share clock's reading when it ended.
type pastShare struct{ share, until float64 }

// Budget is one rate limit. The zero Budget is no limit.
//
// It counts twice. Tokens are planned when a call is leased, which spaces calls
// out ahead of time, and spent when it is written, which is the guarantee:
// calls that a slow commit has bunched up still cannot pass the rate.
type Budget struct {
	rate           Rate
	planned, spent float64
	at             float64
}

// Budgets are the limits that one call counts toward.
type Budgets [3]*Budget

// SetShare sets the fraction of the fleet's shards that this processor serves.
func (m *Meter) SetShare(share float64, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accrued, m.since = m.clock(now), now
	m.lows = slices.DeleteFunc(append(m.lows, pastShare{m.share, m.accrued}), func(p pastShare) bool { return p.share >= share })
	m.share = share
}

// Share returns the fraction set last.
func (m *Meter) Share() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.share
}

// SetRate changes a budget's limit and keeps its tokens.
func (m *Meter) SetRate(b *Budget, rate Rate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b.rate = rate
}

func (m *Meter) clock(now time.Time) float64 {
	if m.share == 0 {
		return m.accrued
	}
	return m.accrued + m.share*now.Sub(m.since).Seconds()
}

// capacity is how many tokens a share may hold: its part of the burst, but at
// least one, and a little more to absorb timer jitter. That is within "plus one
// for each processor".
func (b *Budget) capacity(share float64) float64 {
	part := b.rate.Burst * share
	return max(part+0.5, 1+part/2)
}

// refill brings the limited budgets up to now and visits them.
func (m *Meter) refill(bs Budgets, now time.Time, visit func(*Budget)) {
	clock := m.clock(now)
	for _, b := range bs {
		if b.rate.PerSecond == 0 {
			continue
		}
		full := b.capacity(m.share)
		for _, low := range slices.Backward(m.lows) {
			if low.until < b.at {
				break
			}
			full = min(full, b.capacity(low.share)+max(clock-low.until, 0)*b.rate.PerSecond)
		}
		gained := max(clock-b.at, 0) * b.rate.PerSecond
		b.planned, b.spent, b.at = min(b.planned+gained, full), min(b.spent+gained, full), max(clock, b.at)
		visit(b)
	}
}

// noShare is the wait for a token while the processor serves no shard.
const noShare = time.Hour

// waitForToken is how long a count takes to reach one token.
func (m *Meter) waitForToken(b *Budget, tokens float64) time.Duration {
	switch {
	case tokens >= 1:
		return 0
	case m.share == 0:
		return noShare
	}
	return time.Duration(min((1-tokens)/(b.rate.PerSecond*m.share), noShare.Seconds())*float64(time.Second)) + time.Microsecond
}

// Next returns how long until a call could be planned for.
func (m *Meter) Next(bs Budgets, now time.Time) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(bs, now, func(b *Budget) { wait = max(wait, m.waitForToken(b, b.planned)) })
	return wait
}

// Plan reserves a token from each budget and returns how long until all exist.
func (m *Meter) Plan(bs Budgets, now time.Time) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(bs, now, func(b *Budget) {
		wait = max(wait, m.waitForToken(b, b.planned))
		b.planned--
	})
	return wait
}

// Refund undoes a Plan whose call was not made.
func (m *Meter) Refund(bs Budgets, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(bs, now, func(b *Budget) { b.planned = min(b.planned+1, b.spent) })
}

// Spend takes a token from each budget and returns zero, or takes none and
// returns how long until it could. The plan is charged for the shortfall, so
// that it does not stay ahead of what can be spent.
func (m *Meter) Spend(bs Budgets, now time.Time) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(bs, now, func(b *Budget) {
		wait = max(wait, m.waitForToken(b, b.spent))
		b.planned -= max(1-b.spent, 0)
	})
	if wait == 0 {
		m.refill(bs, now, func(b *Budget) { b.spent-- })
	}
	return wait
}
