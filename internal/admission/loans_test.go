package admission

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func newFleet(rate Rate, shares ...float64) (fleet []*member) {
	for i, share := range shares {
		fleet = append(fleet, newMember(share, rate))
		fleet[i].SetName(uint64(i + 1))
	}
	return fleet
}

// Messages are lost, late and out of order. A shard leaves a processor only when the loans that
// were out as it stopped serving have ended, which is the caller's part.
func TestFleetStaysWithinTheRateInEveryWindow(t *testing.T) {
	const shards = 6
	type answer struct {
		Loans
		to    int
		asked time.Time
	}
	type released struct {
		at       time.Time
		reserves Reserves
	}
	rapid.Check(t, func(t *rapid.T) {
		rate := Rate{
			PerSecond: rapid.SampledFrom([]float64{10, 0.5, 200}).Draw(t, "rate"),
			Burst:     rapid.SampledFrom([]float64{40, 1, 5}).Draw(t, "burst"),
		}
		fleet := newFleet(rate, make([]float64, rapid.IntRange(1, 4).Draw(t, "processors"))...)
		now, held, free := start, make([]int, len(fleet)), slices.Repeat([]released{{start, Reserves{}}}, shards)
		var (
			calls   []time.Time
			answers []answer
		)
		for range 400 {
			i := rapid.IntRange(0, len(fleet)-1).Draw(t, "processor")
			switch m := fleet[i]; rapid.SampledFrom([]string{"take", "give", "exhaust", "wait", "ask", "hear", "ask", "hear", "wait", "plan", "refund"}).Draw(t, "act") {
			case "take":
				for len(free) > 0 && !now.Before(free[0].at) && rapid.Bool().Draw(t, "another") {
					held[i]++
					m.SetShare(float64(held[i])/shards, now)
					if free[0].reserves != nil {
						m.Deposit(1.0/shards, free[0].reserves, now)
					}
					free = free[1:]
				}
			case "give":
				if held[i] > 0 {
					shard := released{at: m.LentUntil()}
					if rapid.Bool().Draw(t, "cleanly") {
						shard.reserves = m.Withdraw(1.0/shards, now)
					}
					held[i]--
					m.SetShare(float64(held[i])/shards, now)
					free = append(free, shard)
				}
			case "exhaust":
				for range m.exhaust(now) {
					calls = append(calls, now)
				}
				m.Await(m.budgets[0], 0, now)
			case "wait":
				now = now.Add(rapid.SampledFrom([]time.Duration{time.Millisecond, 70 * time.Millisecond, 400 * time.Millisecond, time.Minute}).Draw(t, "for"))
			case "ask":
				wants := m.Wants(1, now)
				if rapid.Bool().Draw(t, "greedy") {
					wants.Budgets = map[string]float64{"a": 100, inTokens + "a": 100}
				}
				loans, _ := rapid.SampledFrom(fleet).Draw(t, "lender").Lend(wants, now)
				answers = append(answers, answer{loans, i, now})
			case "hear":
				if len(answers) > 0 {
					a := answers[max(len(answers)-1-rapid.IntRange(0, 3).Draw(t, "age"), 0)]
					fleet[a.to].Borrow(a.Loans, a.asked, now)
				}
			case "plan":
				m.Plan(m.budgets, now)
			case "refund":
				m.Refund(m.budgets, now)
			}
			var allowed float64
			for _, m := range fleet {
				allowed += m.Allowed(m.budgets[0], now)
			}
			if allowed > rate.PerSecond*(1+1e-9) {
				t.Fatalf("the parts add up to %v a second of %v", allowed, rate.PerSecond)
			}
		}
		// excess is the most by which a window that ends at this call passes rate × T.
		excess, last := 0.0, start
		for _, at := range calls {
			excess, last = max(excess-rate.PerSecond*at.Sub(last).Seconds(), 0)+1, at
			if allowed := rate.Burst + float64(len(fleet)); excess > allowed+1e-6 {
				t.Fatalf("%+v: a window ending at %v has %.1f calls above the rate, want at most %v", rate, at.Sub(start), excess, allowed)
			}
		}
	})
}

// play has each processor make so many calls a second if it can, and returns how many each made.
func play(fleet []*member, demand []float64, from time.Time, length, step time.Duration) []float64 {
	made, owed := make([]float64, len(fleet)), make([]float64, len(fleet))
	for elapsed := time.Duration(0); elapsed < length; elapsed += step {
		now := from.Add(elapsed)
		for i, m := range fleet {
			for owed[i] += demand[i] * step.Seconds(); owed[i] >= 1 && m.Await(m.budgets[0], 0, now).IsZero(); owed[i]-- {
				m.Plan(m.budgets, now)
				if m.Spend(m.budgets, new(Turn), now) == 0 {
					made[i]++
				}
			}
			if wants := m.Wants(len(fleet)-1, now); elapsed%AskEvery == 0 {
				for _, peer := range fleet {
					loans, _ := peer.Lend(wants, now)
					m.Borrow(loans, now, now)
				}
			}
		}
	}
	return made
}

func TestRateFollowsDemand(t *testing.T) {
	const all = 1e4
	for name, c := range map[string]struct{ demand, want []float64 }{
		"one has it all":       {[]float64{all, 0, 0}, []float64{100, 0, 0}},
		"two have it":          {[]float64{all, all, 0}, []float64{50, 50, 0}},
		"all have it":          {[]float64{all, all, all}, []float64{33, 33, 33}},
		"the lenders use some": {[]float64{all, 10, 20}, []float64{66, 10, 20}},
		"one needs a little":   {[]float64{all, 38, 0}, []float64{57, 38, 0}},
	} {
		fleet := newFleet(Rate{100, 10}, 1.0/3, 1.0/3, 1.0/3)
		play(fleet, []float64{0, 0, all}, start, 10*time.Second, 2*time.Millisecond) // the loans must turn round
		for i, made := range play(fleet, c.demand, start.Add(10*time.Second), time.Minute, 2*time.Millisecond) {
			if made/60 < 0.95*c.want[i] {
				t.Errorf("%s: processor %d made %.1f a second, want %v", name, i, made/60, c.want[i])
			}
		}
	}
}

func TestALoanIsKeptForCallsThatWaitForASlowCommit(t *testing.T) {
	fleet := newFleet(Rate{PerSecond: 20, Burst: 2}, 0.25, 0.75)
	borrower, lender := fleet[0], fleet[1]
	for range 30 {
		borrower.Plan(borrower.budgets, start)
	}
	borrower.Await(borrower.budgets[0], 0, start)
	for now := start; now.Sub(start) < time.Second; now = now.Add(AskEvery) {
		loans, _ := lender.Lend(borrower.Wants(1, now), now)
		borrower.Borrow(loans, now, now)
		if allowed := borrower.Allowed(borrower.budgets[0], now); allowed < 15 {
			t.Fatalf("after %v it has %v calls a second", now.Sub(start), allowed)
		}
	}
}

func TestADailyQuotaIsMovedAndNotDestroyed(t *testing.T) {
	fleet := newFleet(Rate{500.0 / 86400, 500}, 1.0/3, 1.0/3, 1.0/3)
	for _, m := range fleet {
		m.Deposit(1.0/3, Reserves{}, start)
	}
	first := play(fleet, []float64{10, 0, 0}, start, 20*time.Second, 10*time.Millisecond)[0]
	second := play(fleet, []float64{0, 100, 0}, start.Add(time.Minute), 20*time.Second, 10*time.Millisecond)[1]
	if first < 199 || first+second < 498 || first+second > 501 {
		t.Errorf("one processor made %v calls of 200, and then another %v of the rest", first, second)
	}
}

func TestTokensGoWithAShardThatIsHandedOver(t *testing.T) {
	fleet := newFleet(Rate{500.0 / 86400, 500}, 1, 0)
	fleet[0].Deposit(1, Reserves{}, start)
	for range 100 {
		fleet[0].Plan(fleet[0].budgets, start)
		fleet[0].Spend(fleet[0].budgets, new(Turn), start)
	}
	reserves := fleet[0].Withdraw(0.25, start)
	fleet[0].SetShare(0.75, start)
	fleet[1].SetShare(0.25, start)
	fleet[1].Deposit(0.25, reserves, start)
	if kept, moved := fleet[0].exhaust(start), fleet[1].exhaust(start); kept != 300 || moved != 100 {
		t.Errorf("%d stayed and %d moved, want 300 and 100", kept, moved)
	}
}
