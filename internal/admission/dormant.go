package admission

import (
	"slices"
	"strings"
	"time"
)

// A budget that is full need not be kept, which lets a meter have more limits than fit in memory.

// Wake gives a budget that has just been made, and has its rate, the tokens that it would have if it had been there all along.
func (m *Meter) Wake(b *Budget) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b.at = m.grewAt
	b.add(roundedUp*b.rate.Burst*(m.share-m.unsure), m.share)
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
