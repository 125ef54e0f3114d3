package admission

import (
	"math"
	"sync"
	"time"
)

// Meter spends one processor's part of every rate budget. It is safe for concurrent use.
//
// That part is its share of the shards, less what it has lent and plus what it has
// borrowed (loans.go). Tokens accrue at that part of the rate, and no more are kept than
// that part of the burst. So the parts of a fleet add up to at most the whole.
type Meter struct {
	mu     sync.Mutex
	share  float64
	unsure unsure
	byName map[string]*Budget
	// budgets lists those of byName in the order in which they were made.
	budgets []*Budget
	books
}

// Budget is one rate limit. The zero Budget is no limit.
//
// It counts twice. Tokens are planned when a call is leased, which spaces calls
// out ahead of time, and spent when it is written, which is the guarantee:
// calls that a slow commit has bunched up still cannot pass the rate.
type Budget struct {
	name           string
	rate           Rate
	planned, spent float64
	at             time.Time
	// lastTurn is the latest time at which a call that was refused has been told to come back.
	lastTurn time.Time
	account
}

// Limit returns the budget's name and its whole rate. It is for the goroutine that sets rates.
func (b *Budget) Limit() (name string, perSecond float64) { return b.name, b.rate.PerSecond }

// Budgets are the limits that one call counts toward.
type Budgets [3]*Budget

// Budget returns the one of a name, which is the same on every processor.
func (m *Meter) Budget(name string) *Budget {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.byName[name]
	if b == nil {
		if m.byName == nil {
			m.byName = map[string]*Budget{}
		}
		b = &Budget{name: name, account: account{used: Pace{Window: usageWindow}}}
		m.byName[name], m.budgets = b, append(m.budgets, b)
	}
	return b
}

// SetShare sets the fraction of the fleet's shards that this processor serves. What is
// added to it starts empty, since the last owner may just have spent it.
func (m *Meter) SetShare(share float64, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.budgets {
		m.refill(b, now)
		b.clip(b.part(share))
	}
	m.unsure.reshare(m.share, share, now)
	m.share = share
}

// Allowed returns the calls a second that this processor has of a budget at present.
func (m *Meter) Allowed(b *Budget, now time.Time) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(b, now)
	return b.rate.PerSecond * b.part(m.share)
}

// arrivalLag is how much later a receiver may count the first calls of a burst than those after.
const arrivalLag = 25 * time.Millisecond

// SetRate changes a budget's limit and keeps its tokens. The calls that the rate adds within
// arrivalLag are left out of the burst, up to a quarter of it.
func (m *Meter) SetRate(b *Budget, rate Rate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rate.Burst -= math.Floor(min(rate.PerSecond*arrivalLag.Seconds(), rate.Burst/4))
	b.rate = rate
}

func (b *Budget) part(share float64) float64 { return min(max(share+b.net, 0), 1) }

// capacity is how many tokens a part may hold: its part of the burst, but at
// least one, and a little more to absorb timer jitter. That is within "plus one
// for each processor".
func (b *Budget) capacity(part float64) float64 {
	tokens := b.rate.Burst * part
	return max(tokens+0.5, 1+tokens/2)
}

func (b *Budget) clip(part float64) {
	full := b.capacity(part)
	b.planned, b.spent = min(b.planned, full), min(b.spent, full)
}

func (b *Budget) add(tokens, part float64) {
	b.planned, b.spent = b.planned+tokens, b.spent+tokens
	b.clip(part)
}

// refill brings a budget up to now, through the ends of its loans.
func (m *Meter) refill(b *Budget, now time.Time) {
	accrue := func(until time.Time) {
		var gained float64
		part := b.part(m.share)
		if until.After(b.at) {
			gained, b.at = until.Sub(b.at).Seconds()*b.rate.PerSecond*part, until
		}
		b.add(gained, part)
	}
	for !b.changesAt.IsZero() && !b.changesAt.After(now) {
		accrue(b.changesAt)
		b.dropLoans(func(l loan) bool { return !l.until.After(b.changesAt) })
		b.clip(b.part(m.share))
	}
	accrue(now)
}

// each visits the budgets that are limited, as they are now.
func (m *Meter) each(bs []*Budget, now time.Time, visit func(*Budget)) {
	for _, b := range bs {
		if b.rate.PerSecond > 0 {
			m.refill(b, now)
			visit(b)
		}
	}
}

// noShare is the wait for a token while the processor has no part of a budget.
const noShare = time.Hour

// waitForToken is how long a count takes to reach one token.
func (m *Meter) waitForToken(b *Budget, tokens float64) time.Duration {
	part := b.part(m.share)
	switch {
	case tokens >= 1:
		return 0
	case part == 0:
		return noShare
	}
	return time.Duration(min((1-tokens)/(b.rate.PerSecond*part), noShare.Seconds())*float64(time.Second)) + time.Microsecond
}

// Await is for a call that waits to be planned, at most lead ahead of its token. It returns
// zero if it could be now. Otherwise the budget counts as short, and it returns when to ask again.
func (m *Meter) Await(b *Budget, lead time.Duration, now time.Time) (again time.Time) {
	if b.rate.PerSecond == 0 {
		return again // only the caller's goroutine changes that
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(b, now)
	early := m.waitForToken(b, b.planned) - lead
	if early <= 0 {
		b.endShortage(now.Add(lead))
		return again
	}
	again = now.Add(early)
	if !b.changesAt.IsZero() && b.changesAt.Before(again) {
		again = b.changesAt
	}
	b.runShort(now, again.Add(lead))
	return again
}

// Plan reserves a token from each budget and returns how long until all exist.
func (m *Meter) Plan(bs Budgets, now time.Time) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.each(bs[:], now, func(b *Budget) {
		wait = max(wait, m.waitForToken(b, b.planned))
		b.planned--
	})
	return wait
}

// Refund undoes a Plan whose call was not made.
func (m *Meter) Refund(bs Budgets, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.each(bs[:], now, func(b *Budget) { b.planned = min(b.planned+1, b.spent) })
}

// Turn is one call's standing at Spend.
type Turn struct {
	// By is when it will give up.
	By     time.Time
	queued bool
}

// Spend takes a token from each budget and returns zero, or takes none and returns how long
// until its turn. Calls that are refused are served in order, or the unlucky ones would lose
// their leases again and again. The plan is charged for the shortfall, so that it does not stay
// ahead of what can be spent.
func (m *Meter) Spend(bs Budgets, turn *Turn, now time.Time) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.each(bs[:], now, func(b *Budget) {
		own := m.waitForToken(b, b.spent)
		if b.lastTurn.After(now) && (own > 0 || !turn.queued && b.spent < 2) {
			own = max(own, b.lastTurn.Sub(now)+m.waitForToken(b, 0))
		}
		if at := now.Add(own); own > 0 && at.Before(turn.By) {
			b.lastTurn = at
		}
		wait = max(wait, own)
		b.planned -= max(1-b.spent, 0)
	})
	turn.queued = true
	if wait == 0 {
		m.each(bs[:], now, func(b *Budget) {
			b.spent--
			b.used.Tick(now)
		})
	}
	return wait
}

// Reserves say, by name, how full a shard's part of each budget is, from 0 to 1. One that
// is left out is full.
type Reserves map[string]float64

// Withdraw takes out the tokens that belong to a part of the share, before that is given up.
func (m *Meter) Withdraw(part float64, now time.Time) Reserves {
	m.mu.Lock()
	defer m.mu.Unlock()
	reserves := Reserves{}
	m.each(m.budgets, now, func(b *Budget) {
		full := min(max(min(b.planned, b.spent), 0)/(b.rate.Burst*m.share), 1)
		b.add(-full*b.rate.Burst*part, 1)
		if full < 1 {
			reserves[b.name] = full
		}
	})
	return reserves
}

// roundedUp is 1, such that twelve twelfths come to a whole token although each is rounded.
const roundedUp = 1 + 1e-9

// Deposit adds the tokens that come with a part which has just been added to the share.
func (m *Meter) Deposit(part float64, reserves Reserves, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsure.deposit(part, reserves, now)
	m.each(m.budgets, now, func(b *Budget) {
		full, listed := reserves[b.name]
		if !listed {
			full = roundedUp
		}
		b.add(full*b.rate.Burst*part, b.part(m.share))
	})
}
