package admission

import (
	"slices"
	"strings"
	"time"
)

// A budget that is full need not be kept, which lets a meter have more limits than fit in memory.

// unsure is how much of the share came without its tokens. A budget that is made later begins without those too.
type unsure struct {
	// part has been filling up since a time. fresh was added at grewAt, and may yet be given its tokens.
	part, fresh   float64
	since, grewAt time.Time
}

// all returns both parts, and the later of their times.
func (u unsure) all() (part float64, since time.Time) {
	if u.fresh > roundedUp-1 {
		return u.part + u.fresh, u.grewAt
	}
	return u.part, u.since
}

func (u *unsure) reshare(from, to float64, now time.Time) {
	u.part, u.since = u.all()
	if u.fresh = max(to-from, 0); u.fresh > 0 {
		u.grewAt = now
	} else if to < from {
		u.part *= to / from
	}
}

// These are in Reserves beside the budgets: how much of the shard's part is unsure, and for how many seconds it has been filling up.
const unsurePart, unsureFor = "unsure", "unsure for"

func (u *unsure) deposit(part float64, reserves Reserves, now time.Time) {
	u.fresh = max(u.fresh-part, 0)
	if since := now.Add(-time.Duration(reserves[unsureFor] * float64(time.Second))); reserves[unsurePart] > 0 {
		if u.part += part * reserves[unsurePart]; since.After(u.since) {
			u.since = since
		}
	}
}

// NoteUnsure adds to what Withdraw has returned what the next owner must know of budgets that are not here.
func (m *Meter) NoteUnsure(reserves Reserves, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if part, since := m.unsure.all(); part > 0 {
		reserves[unsurePart], reserves[unsureFor] = min(part/m.share, 1), now.Sub(since).Seconds()
	}
}

// Wake gives a budget that has just been made, and has its rate, the tokens that it would have if it had been there all along.
func (m *Meter) Wake(b *Budget) {
	m.mu.Lock()
	defer m.mu.Unlock()
	part, since := m.unsure.all()
	b.at = m.unsure.grewAt
	refilled := min(b.rate.PerSecond*max(b.at.Sub(since).Seconds(), 0), b.rate.Burst)
	b.add(roundedUp*b.rate.Burst*(m.share-part)+refilled*part, m.share)
}

// Dormant reports whether a budget has nothing that Wake would not give it again.
func (m *Meter) Dormant(b *Budget, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refill(b, now)
	return b.rate.PerSecond == 0 || m.share == 0 || len(b.loans) == 0 && min(b.planned, b.spent) >= b.capacity(m.share)
}

// Forget drops budgets that are dormant, and that nothing uses any more.
func (m *Meter) Forget(budgets []*Budget) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range budgets {
		delete(m.byName, b.name)
	}
	m.budgets = slices.DeleteFunc(m.budgets, func(b *Budget) bool { return m.byName[b.name] != b })
}

// BudgetNames returns those that are asked for.
func (w Wants) BudgetNames() (names []string) {
	for name := range w.Budgets {
		names = append(names, strings.TrimPrefix(name, inTokens))
	}
	slices.Sort(names)
	return names
}
