package admission

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func flood(s *Slots[string], destination string, claim Claim, n int) {
	for range n {
		s.Add(Lane{Destination: destination}, claim, destination)
	}
}

func takeAll[T any](s *Slots[T]) (taken []T) {
	for item, ok := s.Take(); ok; item, ok = s.Take() {
		taken = append(taken, item)
	}
	return taken
}

func TestHowManySlotsOneDestinationGets(t *testing.T) {
	for claim, want := range map[Claim]int{{}: 224, {Sole: true}: 256, {Limit: 64}: 64, {Limit: 64, Sole: true}: 64} {
		s := NewSlots[string](256)
		flood(s, "sms", claim, 1000)
		if got := len(takeAll(s)); got != want {
			t.Errorf("%+v got %d slots, want %d", claim, got, want)
		}
	}
}

func TestHangingDestinationsLeaveASlotForAnIdleOne(t *testing.T) {
	for hanging := 1; hanging <= 32; hanging++ {
		s := NewSlots[string](256)
		for i := range hanging {
			flood(s, strconv.Itoa(i), Claim{}, 256)
		}
		takeAll(s)
		flood(s, "idle", Claim{}, 1)
		if got := takeAll(s); !slices.Equal(got, []string{"idle"}) {
			t.Errorf("beside %d hanging destinations, slots went to %v", hanging, got)
		}
	}
}

func TestBusyDestinationsSettleOnEqualParts(t *testing.T) {
	s := NewSlots[Lane](256)
	add := func(destination string, regions int) {
		for i := range 5000 {
			lane := Lane{destination, strconv.Itoa(i % regions)}
			s.Add(lane, Claim{}, lane)
		}
	}
	add("first", 1)
	calls := takeAll(s)
	add("second", 1)
	add("regional", 10)
	for range 3000 {
		s.Release(calls[0])
		calls = append(calls[1:], takeAll(s)...)
	}
	held := map[string]int{}
	for _, lane := range calls {
		held[lane.Destination]++
	}
	for _, destination := range []string{"first", "second", "regional"} {
		if held[destination] < 75 || held[destination] > 90 {
			t.Fatalf("slots held: %v, want about 81 each", held)
		}
	}
}

func TestAHangingRegionLeavesSlotsForAnother(t *testing.T) {
	for claim, want := range map[Claim]int{{Sole: true}: 224, {}: 196, {Limit: 64}: 56} {
		claim.Regional = true
		s := NewSlots[string](256)
		flood(s, "sms", claim, 1000)
		hanging := len(takeAll(s))
		s.Add(Lane{"sms", "us"}, claim, "us")
		if got := takeAll(s); hanging != want || !slices.Equal(got, []string{"us"}) {
			t.Errorf("%+v: one region took %d slots, want %d, and then they went to %v", claim, hanging, want, got)
		}
	}
}

func TestRegionsAreServedInRotation(t *testing.T) {
	s := NewSlots[string](10)
	for _, item := range []string{"eu1", "eu2", "eu3", "us1", "us2"} {
		s.Add(Lane{"sms", item[:2]}, Claim{}, item)
	}
	if got, want := takeAll(s), []string{"eu1", "us1", "eu2", "us2", "eu3"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSlotsLoseNothingAndKeepEachLanesOrder(t *testing.T) {
	type item struct {
		Lane
		n int
	}
	claims := map[string]Claim{"sms": {Limit: 2}, "mail": {}}
	rapid.Check(t, func(t *rapid.T) {
		total := rapid.IntRange(1, 10).Draw(t, "slots")
		s, added := NewSlots[item](total), 0
		var queued, running []item
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				lane := rapid.SampledFrom([]Lane{{"sms", "eu"}, {"sms", "us"}, {"mail", "eu"}}).Draw(t, "lane")
				added++
				queued = append(queued, item{lane, added})
				s.Add(lane, claims[lane.Destination], item{lane, added})
			},
			"take": func(t *rapid.T) {
				for _, got := range takeAll(s) {
					i := slices.IndexFunc(queued, func(q item) bool { return q.Lane == got.Lane })
					if i < 0 || queued[i] != got {
						t.Fatalf("took %v from %v", got, queued)
					}
					queued, running = slices.Delete(queued, i, i+1), append(running, got)
				}
				held := map[string]int{}
				for _, r := range running {
					held[r.Destination]++
				}
				starved := slices.ContainsFunc(queued, func(q item) bool { return held[q.Destination] == 0 })
				if len(running) > total || held["sms"] > 2 || starved && len(running) < total {
					t.Fatalf("%d slots run %v while %v wait", total, running, queued)
				}
			},
			"release": func(t *rapid.T) {
				if len(running) == 0 {
					t.Skip()
				}
				s.Release(running[0].Lane)
				running = running[1:]
			},
			"withdraw": func(t *rapid.T) {
				third := func(q item) bool { return q.n%3 == 0 }
				got := s.Withdraw(third)
				slices.SortFunc(got, func(a, b item) int { return a.n - b.n })
				if want := slices.DeleteFunc(slices.Clone(queued), func(q item) bool { return !third(q) }); !slices.Equal(got, want) {
					t.Fatalf("withdrew %v, want %v", got, want)
				}
				queued = slices.DeleteFunc(queued, third)
			},
			"": func(t *rapid.T) {
				if s.Waiting() != (len(queued) > 0) {
					t.Fatalf("Waiting is %v with %v queued", s.Waiting(), queued)
				}
			},
		})
	})
}

func TestChancesQuickenOnceSlotsAreFreeAgain(t *testing.T) {
	p := Pools{Total: 256}
	for range 250 {
		p.Take(Earned)
	}
	p.RunShort(start)
	scarce := p.ChanceEvery(15*time.Second, start)
	for range 200 {
		p.Release(Earned)
	}
	if free := p.ChanceEvery(15*time.Second, start); free >= scarce {
		t.Errorf("a chance comes every %s, and every %s while slots were scarce", free, scarce)
	}
}

func TestAnAnswerFromBeforeAStandstillVouchesForNothing(t *testing.T) {
	p, now := Pools{Total: 256}, start.Add(20*time.Second)
	p.SetJammed(true, start)
	before, since := &Standing{AnsweredAt: start.Add(time.Second)}, &Standing{AnsweredAt: start.Add(3 * time.Second)}
	if got := p.For(before, now); got != Earned {
		t.Errorf("one that answered during the jam is in pool %d", got)
	}
	p.StandStill(start.Add(2 * time.Second))
	if p.For(before, now) != Trust || p.For(since, now) != Earned {
		t.Errorf("the pools are %d and %d", p.For(before, now), p.For(since, now))
	}
}

func TestLanesThatAreIdleDoNotPileUp(t *testing.T) {
	slots, busy := NewSlots[int](4), Lane{Destination: "busy"}
	slots.Add(busy, Claim{Limit: 1}, 0)
	slots.Take()
	for i := range 50_000 {
		lane := Lane{Destination: fmt.Sprint(i)}
		slots.Add(lane, Claim{}, i)
		slots.Take()
		slots.Release(lane)
	}
	slots.Add(Lane{Destination: "busy", Region: "eu"}, Claim{Limit: 1}, 0)
	if _, taken := slots.Take(); taken || len(slots.lanes)+len(slots.held) > 20_000 {
		t.Errorf("a second slot was taken: %v; %d lanes are kept", taken, len(slots.lanes))
	}
}
