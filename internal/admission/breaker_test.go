package admission

import (
	"testing"
	"time"
)

func TestBreakerOpensOnConsecutiveFailuresAndProbes(t *testing.T) {
	limits := Limits{BreakerFailures: 3, BreakerProbe: 5 * time.Second}
	var b Breaker
	expect := func(when string, until time.Time) {
		t.Helper()
		if b.Open() == until.IsZero() || !b.HeldUntil().Equal(until) {
			t.Fatalf("%s: open is %v until %v, want until %v", when, b.Open(), b.HeldUntil(), until)
		}
	}
	b.Failed(limits, start)
	b.Failed(limits, start)
	b.Answered()
	b.Failed(limits, start)
	b.Failed(limits, start)
	b.Admit(limits, start)
	expect("with an answer between the failures", time.Time{})

	b.Failed(limits, start)
	expect("after three in a row", start.Add(5*time.Second))
	b.Failed(limits, start.Add(4*time.Second))
	expect("after a call that was already out failed", start.Add(5*time.Second))
	b.Admit(limits, start.Add(6*time.Second))
	expect("after a probe", start.Add(11*time.Second))
	b.Answered()
	b.Failed(limits, start)
	expect("after the probe was answered", time.Time{})
}

func TestBreakerThatIsOffOpensOnlyWhenTripped(t *testing.T) {
	limits := Limits{BreakerProbe: time.Second}
	var b Breaker
	for range 1000 {
		b.Failed(limits, start)
	}
	if b.Open() {
		t.Fatal("failures opened it")
	}
	b.Trip(limits, start)
	if !b.Open() || !b.HeldUntil().Equal(start.Add(time.Second)) {
		t.Errorf("after Trip, open is %v until %v", b.Open(), b.HeldUntil())
	}
}
