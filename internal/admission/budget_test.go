package admission

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var start = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// member is one processor with its destination, region and overall budgets.
type member struct {
	Meter
	budgets Budgets
}

func newMember(share float64, rates ...Rate) *member {
	m := new(member)
	m.budgets = Budgets{m.Budget("a"), m.Budget("b"), m.Budget("c")}
	for i, rate := range rates {
		m.SetRate(m.budgets[i], rate)
	}
	m.SetShare(share, start)
	return m
}

// exhaust spends all that it can at one instant.
func (m *member) exhaust(now time.Time) (calls int) {
	for calls < 10_000 && m.Spend(m.budgets, new(Turn), now) == 0 {
		calls++
	}
	return calls
}

func TestNewShareStartsEmpty(t *testing.T) {
	rate, later := Rate{PerSecond: 10, Burst: 100}, start.Add(time.Hour)
	for name, c := range map[string]struct {
		before []float64
		want   int
	}{
		"first share":              {[]float64{0}, 0},
		"added to an idle tenth":   {[]float64{0.1}, 10},
		"lost and taken back":      {[]float64{1, 0}, 1},
		"shrunk and grown in turn": {[]float64{1, 0.2, 0.5, 0.3}, 20},
		"kept":                     {[]float64{1}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMember(c.before[0], rate)
			for _, share := range append(c.before[1:], 1) {
				m.SetShare(share, later)
			}
			if got := m.exhaust(later); got != c.want {
				t.Errorf("%d calls at once, want %d", got, c.want)
			}
			if got := m.exhaust(later.Add(time.Minute)); got != 100 {
				t.Errorf("%d calls a minute later, want the whole burst", got)
			}
		})
	}
}

// A backlog, leased a little ahead and written a little late, gets its whole share.
func TestBacklogUsesItsShare(t *testing.T) {
	const lead = 20 * time.Millisecond
	for _, c := range []struct {
		rate  Rate
		share float64
	}{{Rate{1, 1}, 1}, {Rate{50, 5}, 1}, {Rate{50, 1}, 0.25}, {Rate{2000, 200}, 1.0 / 3}} {
		m := newMember(c.share, c.rate, Rate{1e6, 1e5})
		var leased []time.Time
		calls, end := 0, start.Add(time.Minute)
		for now := start; now.Before(end); now = now.Add(time.Millisecond) {
			for m.Await(m.budgets[0], lead, now).IsZero() {
				leased = append(leased, now.Add(m.Plan(m.budgets, now)))
			}
			for len(leased) > 0 && !leased[0].After(now) {
				if wait := m.Spend(m.budgets, new(Turn), now); wait > 0 {
					leased[0] = now.Add(wait)
				} else {
					leased, calls = leased[1:], calls+1
				}
			}
		}
		if want := 60 * c.rate.PerSecond * c.share; float64(calls) < 0.99*want-1 {
			t.Errorf("%+v: %d calls in a minute, want about %v", c, calls, want)
		}
	}
}

func TestPlanSpacesCallsAndRefundGivesThePlaceBack(t *testing.T) {
	m := newMember(0.5, Rate{PerSecond: 20, Burst: 1})
	for i := range 3 {
		if got, want := m.Plan(m.budgets, start).Round(time.Millisecond), time.Duration(i+1)*100*time.Millisecond; got != want {
			t.Errorf("call %d is planned in %v, want %v", i+1, got, want)
		}
	}
	m.Refund(m.budgets, start)
	if got := m.Await(m.budgets[0], 0, start).Sub(start).Round(time.Millisecond); got != 300*time.Millisecond {
		t.Errorf("the next call is in %v, want the third's place", got)
	}
}

func TestFullRegionCostsTheDestinationNothing(t *testing.T) {
	m, now := newMember(1, Rate{PerSecond: 10, Burst: 10}, Rate{PerSecond: 1, Burst: 1}), start.Add(time.Minute)
	if got := m.exhaust(now); got != 1 {
		t.Fatalf("%d calls in the limited region, want 1", got)
	}
	m.budgets[1] = &Budget{}
	if got := m.exhaust(now); got != 9 {
		t.Errorf("%d calls in another region, want the other 9", got)
	}
}

func TestWaits(t *testing.T) {
	if m := newMember(0); m.Plan(m.budgets, start) != 0 || m.Spend(m.budgets, new(Turn), start) != 0 {
		t.Error("a call without a limit waits")
	}
	for _, m := range []*member{newMember(0, Rate{10, 1}), newMember(1, Rate{1e-18, 1})} {
		if got := m.Spend(m.budgets, new(Turn), start); got < time.Minute || got > 2*time.Hour {
			t.Errorf("the wait for a token that never comes is %v, want a long but bounded one", got)
		}
	}
	m := newMember(1.0/3, Rate{7, 1})
	if wait := m.Spend(m.budgets, new(Turn), start); wait == 0 || m.Spend(m.budgets, new(Turn), start.Add(wait)) != 0 {
		t.Errorf("no token after the wait of %v", wait)
	}
}

func TestConcurrentCallersShareOneBurst(t *testing.T) {
	m := newMember(1, Rate{PerSecond: 10, Burst: 500})
	var calls atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { calls.Add(int64(m.exhaust(start.Add(time.Hour)))) })
	}
	callers.Wait()
	if calls.Load() != 500 {
		t.Errorf("%d calls, want 500", calls.Load())
	}
}

func TestPaceFollowsTheRateAndDecays(t *testing.T) {
	p, now := Pace{Window: time.Second}, start
	for range 1000 {
		now = now.Add(10 * time.Millisecond)
		p.Tick(now)
	}
	if got := p.PerSecond(now); math.Abs(got-100) > 1 {
		t.Errorf("%v a second, want 100", got)
	}
	if got := p.PerSecond(now.Add(10 * time.Second)); got > 0.01 {
		t.Errorf("%v a second after ten idle windows", got)
	}
}

func TestCallsThatAreRefusedAreGivenTurnsInOrder(t *testing.T) {
	var m Meter
	budgets := Budgets{m.Budget("a"), new(Budget), new(Budget)}
	m.SetRate(budgets[0], Rate{PerSecond: 10, Burst: 1})
	m.SetShare(0, start)
	m.SetShare(1, start)
	turns := make([]Turn, 5)
	var waits []time.Duration
	for i := range turns {
		turns[i].By = start.Add(time.Second)
		waits = append(waits, m.Spend(budgets, &turns[i], start))
	}
	if m.Spend(budgets, &Turn{By: start.Add(time.Second)}, start.Add(waits[0])) == 0 {
		t.Error("a call that has just come took the token of the first")
	}
	for i, wait := range waits {
		if again := m.Spend(budgets, &turns[i], start.Add(wait)); wait == 0 || again != 0 {
			t.Errorf("call %d waited %s, and must then wait %s more", i, wait, again)
		}
	}
}

// The first calls of a burst find a receiver cold, so it may count them later than those after.
func TestBurstThatArrivesLateIsWithinTheRate(t *testing.T) {
	const late = 25 * time.Millisecond
	for _, rate := range []Rate{{50, 5}, {2000, 200}, {2000, 5000}} {
		m, from := newMember(1, rate), start.Add(time.Minute)
		calls := 0
		for now := from; !now.After(from.Add(late)); now = now.Add(time.Millisecond) {
			calls += m.exhaust(now)
		}
		if got := float64(calls); got > rate.Burst+1 || got < rate.Burst-1 {
			t.Errorf("%+v: %d calls could arrive at once, want the burst", rate, calls)
		}
	}
}
