package admission

import (
	"slices"
	"strings"
	"time"
)

// A processor that is short of a budget asks the others for what they are not using.
//
// The lender gives a loan up before it answers, and for LoanTerm from then. The borrower has
// it from when it hears, until LoanTerm after it asked. So the two never overlap, whatever is
// lost or late, and no two clocks need agree. The lender's caller must see to it that its
// shards have no new owner while a loan is out.
const (
	// LoanTerm is how long a loan lasts, and AskEvery how often it is renewed.
	LoanTerm = time.Second
	AskEvery = LoanTerm / 4
	// LentFor allows for clocks that run at slightly different speeds.
	LentFor = LoanTerm + LoanTerm/100

	usageWindow = time.Second
	// headroom is how much more than its usage a processor keeps, or asks to keep.
	headroom = 1.1
	// reclaimPerSecond is how fast a lender that is short takes its share back.
	reclaimPerSecond = 0.5
	// slowRefill is the time to fill from which a budget's tokens are moved instead of its
	// rate. A smaller part holds fewer tokens, so a loan would destroy what took hours to save.
	slowRefill = 30 * time.Second
)

// Wants is a borrower's question.
type Wants struct {
	// Borrower and the keys of Heard are the names that processors drew at their start.
	Borrower uint64 `json:"borrower"`
	// Heard is the Serial of each lender's latest answer. Its earlier loans are out of use.
	Heard map[uint64]uint64 `json:"heard,omitempty"`
	// Budgets has the fraction wanted of each, or for one that refills slowly, the tokens. Its
	// keys say which, since during a reload two processors may differ on that.
	Budgets map[string]float64 `json:"budgets,omitempty"`
}

// Loans is a lender's answer, in the units of Wants. It replaces that lender's last one.
type Loans struct {
	Lender  uint64             `json:"lender"`
	Serial  uint64             `json:"serial"`
	Budgets map[string]float64 `json:"budgets,omitempty"`
}

// books is what a meter knows of its peers.
type books struct {
	// name is unique to this run of this processor.
	name      uint64
	serial    uint64
	lentUntil time.Time
	lenders   map[uint64]*lender
}

// lender is the latest answer of one.
type lender struct {
	serial  uint64
	until   time.Time
	budgets []*Budget
}

// account is one budget's loans and demand.
type account struct {
	loans []loan
	// net is what they add to the share, until changesAt, if that is not zero.
	net       float64
	changesAt time.Time

	used                   Pace
	shortSince, shortUntil time.Time
}

// loan is a part of a budget that is with a peer, or from one if it is borrowed.
type loan struct {
	peer, serial uint64
	borrowed     bool
	part, wanted float64
	until        time.Time
}

func (a *account) dropLoans(drop func(loan) bool) {
	a.loans = slices.DeleteFunc(a.loans, drop)
	a.net, a.changesAt = 0, time.Time{}
	for i, l := range a.loans {
		if a.changesAt.IsZero() || l.until.Before(a.changesAt) {
			a.changesAt = l.until
		}
		// A peer uses one of the loans that it was given, and the earliest is the largest.
		if l.borrowed {
			a.net += l.part
		} else if !slices.ContainsFunc(a.loans[:i], l.sameBorrower) {
			a.net -= l.part
		}
	}
}

func (l loan) sameBorrower(o loan) bool { return !o.borrowed && o.peer == l.peer }

func (a *account) runShort(now, until time.Time) {
	if !a.short(now) {
		a.shortSince = now
	}
	a.shortUntil = until
}

// endShortage has one end by a time, unless a call is still found waiting.
func (a *account) endShortage(by time.Time) {
	if by.Before(a.shortUntil) {
		a.shortUntil = by
	}
}

func (a *account) short(now time.Time) bool { return now.Before(a.shortUntil) }

func (b *Budget) refillsSlowly() bool { return b.rate.Burst >= slowRefill.Seconds()*b.rate.PerSecond }

const inTokens = "tokens of "

func (b *Budget) loanName() string {
	if b.refillsSlowly() {
		return inTokens + b.name
	}
	return b.name
}

// lentAs returns the limited budget that has a loanName, or nil.
func (m *Meter) lentAs(name string) *Budget {
	if b := m.byName[strings.TrimPrefix(name, inTokens)]; b != nil && b.rate.PerSecond > 0 && b.loanName() == name {
		return b
	}
	return nil
}

// need is the part of a budget that its recent calls take, and those that have been planned ahead
// of their tokens. While commits are slow, few are made and many are planned.
func (b *Budget) need(now time.Time) float64 {
	return headroom * (b.used.PerSecond(now) + max(-b.planned, 0)/LoanTerm.Seconds()) / b.rate.PerSecond
}

// SetName gives the meter the name under which it borrows and lends.
func (m *Meter) SetName(name uint64) { m.name = name }

// Wants returns what to ask of each of so many peers. Budgets is nil if that is nothing.
func (m *Meter) Wants(peers int, now time.Time) Wants {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := Wants{Borrower: m.name, Heard: map[uint64]uint64{}}
	for name, l := range m.lenders {
		if w.Heard[name] = l.serial; now.Sub(l.until) > LoanTerm {
			delete(m.lenders, name)
		}
	}
	if m.share == 0 || m.share == 1 {
		return w
	}
	m.each(m.budgets, now, func(b *Budget) {
		var want float64
		switch {
		case b.refillsSlowly() && b.short(now):
			want = (b.capacity(m.share) - b.spent) / float64(max(peers, 1))
		case b.short(now):
			want = 1
		case b.net > 0:
			want = b.need(now) - m.share
		}
		if want > 0 {
			if w.Budgets == nil {
				w.Budgets = map[string]float64{}
			}
			w.Budgets[b.loanName()] = want
		}
	})
	return w
}

// Lend answers a borrower, and returns the budgets of which this processor now has more.
func (m *Meter) Lend(w Wants, now time.Time) (_ Loans, grown []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serial++
	answer := Loans{Lender: m.name, Serial: m.serial, Budgets: map[string]float64{}}
	if w.Borrower == m.name {
		return answer, nil
	}
	for name, want := range w.Budgets {
		b := m.lentAs(name)
		if b == nil || want <= 0 {
			continue
		}
		m.refill(b, now)
		before, l := b.net, loan{peer: w.Borrower, serial: m.serial, wanted: want, until: now.Add(LentFor)}
		free, fair := m.spare(b, l, now)
		amount := min(want, free, fair)
		l.part = amount
		if b.refillsSlowly() {
			// Tokens on their way keep their room in the bucket, or it would be filled twice.
			have := max(min(b.planned, b.spent), 0)
			amount = min(want, max(have/2, min(have, 1)), free*b.rate.Burst)
			if b.short(now) {
				amount = 0
			}
			b.add(-amount, 1)
			l.part = amount / b.rate.Burst
		}
		b.loans = append(b.loans, l)
		b.dropLoans(func(o loan) bool {
			return l.sameBorrower(o) && o.serial < l.serial && (o.part <= l.part || o.serial < w.Heard[m.name])
		})
		b.clip(b.part(m.share))
		if amount > 0 {
			answer.Budgets[name], m.lentUntil = amount, l.until
		}
		if b.net > before {
			b.endShortage(now.Add(AskEvery))
			grown = append(grown, b.name)
		}
	}
	return answer, grown
}

// spare returns how much of the share is not with other borrowers, and how much of what
// this processor does not need is one borrower's by an equal division.
func (m *Meter) spare(b *Budget, asking loan, now time.Time) (free, fair float64) {
	free, fair = m.share, m.share-b.need(now)
	if b.short(now) {
		fair -= reclaimPerSecond * (now.Sub(b.shortSince) + AskEvery).Seconds()
	}
	var wanted []float64
	for i, l := range b.loans {
		if l.borrowed || l.peer == asking.peer {
			continue
		}
		if !slices.ContainsFunc(b.loans[:i], l.sameBorrower) {
			free -= l.part
		}
		if !slices.ContainsFunc(b.loans[i+1:], l.sameBorrower) {
			wanted = append(wanted, l.wanted)
		}
	}
	slices.Sort(wanted)
	for i, want := range wanted {
		fair -= min(want, fair/float64(len(wanted)+1-i))
	}
	return max(free, 0), max(fair, 0)
}

// LentUntil returns when the last loan that is out ends.
func (m *Meter) LentUntil() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lentUntil
}

// Borrow takes the answer to a question that was put at asked. It returns the budgets of
// which this processor now has more.
func (m *Meter) Borrow(answer Loans, asked, now time.Time) (grown []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	until, last := asked.Add(LoanTerm), m.lenders[answer.Lender]
	if !now.Before(until) || last != nil && last.serial >= answer.Serial {
		return nil
	}
	if m.lenders == nil {
		m.lenders = map[uint64]*lender{}
	}
	latest := &lender{serial: answer.Serial, until: until}
	m.lenders[answer.Lender] = latest
	replaced := func(l loan) bool { return l.borrowed && l.peer == answer.Lender && l.serial < answer.Serial }
	for name, amount := range answer.Budgets {
		b := m.lentAs(name)
		if b == nil || amount <= 0 {
			continue
		}
		m.refill(b, now)
		before := b.net
		if b.refillsSlowly() {
			b.add(amount, b.part(m.share))
		} else {
			b.loans = append(b.loans, loan{peer: answer.Lender, serial: answer.Serial, borrowed: true, part: amount, until: until})
			b.dropLoans(replaced)
			latest.budgets = append(latest.budgets, b)
		}
		if b.refillsSlowly() || b.net > before {
			b.endShortage(now.Add(AskEvery))
			grown = append(grown, b.name)
		}
	}
	if last != nil {
		for _, b := range last.budgets {
			m.refill(b, now)
			b.dropLoans(replaced)
			b.clip(b.part(m.share))
		}
	}
	return grown
}
