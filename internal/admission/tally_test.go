package admission

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATallyReadsTheRateAtOnceAndZeroSoonAfter(t *testing.T) {
	var tally Tally
	begin := time.Unix(1_800_000_000, 0)
	at := func(second int) time.Time { return begin.Add(time.Duration(second) * time.Second) }
	tick := func(from, to, each int) {
		for second := from; second < to; second++ {
			for range each {
				tally.Tick(at(second))
			}
		}
	}
	expect := func(second int, lately, steady float64) {
		t.Helper()
		if got, _ := tally.PerSecond(10, at(second)); got != lately || tally.Steady(at(second)) != steady {
			t.Errorf("at second %d it reads %v lately and %v steadily, want %v and %v", second, got, tally.Steady(at(second)), lately, steady)
		}
	}
	tick(0, 3, 5)
	expect(3, 5, 0)
	tick(3, 40, 5)
	expect(40, 5, 5)
	tick(40, 41, 1005)
	expect(41, 105, 5)
	expect(56, 0, 0)
	tick(100, 106, 2)
	expect(106, 2, 2)
}

func TestATrickleIsSteadyAlthoughItsHalvesDiffer(t *testing.T) {
	var tally Tally
	start := time.Unix(1_800_000_000, 0)
	for _, second := range []int64{0, 1, 3, 4, 6, 8, 9, 10, 14, 17, 20} {
		tally.Tick(time.Unix(start.Unix()+second, 0))
	}
	assert.InDelta(t, 0.5, tally.Steady(start.Add(21*time.Second)), 0.001)
}
