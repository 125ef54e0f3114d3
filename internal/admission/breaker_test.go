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
		b.scouts = 0
		if b.Open() == until.IsZero() || !b.HeldUntil(limits).Equal(until) {
			t.Fatalf("%s: open is %v until %v, want until %v", when, b.Open(), b.HeldUntil(limits), until)
		}
	}
	b.Failed(limits, start)
	b.Failed(limits, start)
	b.Answered(start)
	b.Failed(limits, start)
	b.Failed(limits, start)
	b.Admit(start)
	expect("with an answer between the failures", time.Time{})

	b.Failed(limits, start)
	expect("after three in a row", start.Add(5*time.Second))
	b.Failed(limits, start.Add(4*time.Second))
	expect("after a call that was already out failed", start.Add(5*time.Second))
	b.Admit(start.Add(6 * time.Second))
	expect("after a probe", start.Add(11*time.Second))
	b.Answered(start)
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
	b.NothingToScout(limits)
	if !b.Open() || !b.HeldUntil(limits).Equal(start.Add(time.Second)) {
		t.Errorf("after Trip, open is %v until %v", b.Open(), b.HeldUntil(limits))
	}
}

func TestScoutsGoAtIntervalsThatDoubleUpToTheProbes(t *testing.T) {
	limits := Limits{BreakerFailures: 20, BreakerProbe: 256 * time.Second}
	var b Breaker
	now := start
	b.Trip(limits, now)
	for _, want := range []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 256} {
		if wait := b.HeldUntil(limits).Sub(now); wait.Seconds() != want {
			t.Fatalf("a call waits %v, want %v s", wait, want)
		}
		now = b.HeldUntil(limits)
		b.Admit(now)
		b.Failed(limits, now)
	}
}

func TestScoutsOutlastAnEmptyQueueOnlyAfterARecentAnswer(t *testing.T) {
	limits := Limits{BreakerFailures: 20, BreakerProbe: 256 * time.Second}
	for ago, want := range map[time.Duration]time.Duration{256 * time.Second: time.Second, 257 * time.Second: 256 * time.Second} {
		var b Breaker
		b.Answered(start.Add(-ago))
		b.Trip(limits, start)
		b.NothingToScout(limits)
		if wait := b.HeldUntil(limits).Sub(start); wait != want {
			t.Errorf("%s after an answer, a call waits %s, want %s", ago, wait, want)
		}
	}
}

func TestA401OpensAtOnceOnlyIfNothingHasSucceeded(t *testing.T) {
	for _, limits := range []Limits{{BreakerFailures: 20}, {}} {
		var cold, warm Breaker
		cold.Refused(limits, start)
		warm.Answered(start)
		refusals := 0
		for ; !warm.Open() && refusals < 100; refusals++ {
			warm.Refused(limits, start)
		}
		if !cold.Open() || refusals != 20 {
			t.Errorf("%+v: the first opened it: %v; after a success it took %d", limits, cold.Open(), refusals)
		}
	}
}

func TestAnotherProcessorsBreakerOnlyShortensTheFindingOut(t *testing.T) {
	limits := Limits{BreakerFailures: 20, BreakerProbe: 5 * time.Second}
	var b, answered Breaker
	answered.Answered(start.Add(time.Second))
	if !b.Warn(limits, start) || b.Open() || answered.Warn(limits, start) {
		t.Fatal("a warning opened a breaker, or was taken after an answer")
	}
	b.Failed(limits, start)
	b.NothingToScout(limits)
	back := start.Add(time.Second)
	if !b.Open() || !b.Hasten(back) || !b.HeldUntil(limits).IsZero() {
		t.Fatalf("open is %v until %v", b.Open(), b.HeldUntil(limits))
	}
	if b.Admit(back.Add(time.Millisecond)); b.Hasten(back) {
		t.Error("the same news brought a second probe forward")
	}
}
