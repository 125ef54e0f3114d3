package check

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// lasting has a bound of 10 s, and "slow" is limited to 10 calls a second.
func lasting() Rules {
	r := rules
	r.Limited, r.Prompt = []string{"slow"}, &Promptness{Type: "healthy", Bound: 10 * time.Second, Pace: 0.9}
	return r
}

func (s *story) crash(from, until float64) {
	s.Crashes = append(s.Crashes, Crash{at(from), at(until)})
}

func (s *story) block(partition int32, offset int64, until float64) {
	s.Blockages = append(s.Blockages, Blockage{map[int32]int64{partition: offset}, at(until)})
}

func (s *story) giveUp() {
	s.cancel()
	s.end(101, "suppressed", "cancelled")
}

func (s *story) loseLease() {
	s.outcome(fields{"id": "a", "outcome": "review", "reason": "lease_expired", "at": at(90), "attempts": 1})
}

// backlog delivers "a", and n reminders that are all due at second 10, evenly spaced from then.
func (s *story) backlog(destination, kind string, n int, every float64) {
	s.deliver(10)
	for i := range n {
		id := fmt.Sprint(destination, i)
		s.event(0, "", fields{"id": id, "type": kind, "destination": destination, "not_before": at(10)})
		s.call(10+float64(i)*every, 200).ID = id
		s.outcome(fields{"id": id, "outcome": "delivered", "at": at(1000)})
	}
}

// In these "a" is healthy and due at second 10, and the faults are lifted at 100.
var waits = []example{
	{"at the bound", func(s *story) { s.deliver(20) }, nil},
	{"past the bound", func(s *story) { s.deliver(20.001) }, fails(OnTime)},
	{"refused in time, and retried", func(s *story) { s.call(11, 503); s.deliver(50) }, nil},
	{"never called", (*story).giveUp, fails(OnTime)},
	{"called once the faults are lifted", func(s *story) { s.deliver(100.5) }, fails(OnTime)},
	{"lifted within its bound", func(s *story) { s.Lifted = at(19); s.giveUp() }, nil},
	{"written after not_before", func(s *story) { s.Input[0].Time = at(30); s.deliver(39) }, nil},
	{"not healthy", func(s *story) { s.backlog("fast", "poison", 50, 1) }, nil},

	{"a crash stops the clock", func(s *story) { s.crash(15, 25); s.deliver(30) }, nil},
	{"late beside a crash", func(s *story) { s.crash(15, 25); s.deliver(30.1) }, fails(OnTime)},
	{"due during a crash", func(s *story) { s.crash(5, 15); s.deliver(25.1) }, fails(OnTime)},
	{"late before a crash", func(s *story) { s.crash(21, 60); s.deliver(22) }, fails(OnTime)},
	{"two crashes", func(s *story) { s.crash(30, 40); s.crash(15, 25); s.deliver(40) }, nil},
	{"crashes overlap", func(s *story) { s.crash(15, 25); s.crash(16, 26); s.deliver(31.1) }, fails(OnTime)},
	{"frozen before its write", func(s *story) {
		s.crash(11, 69)
		s.thaw(10)
		s.end(71, "delivered", "accepted")
	}, nil},

	{"a crash took its lease", func(s *story) { s.crash(11, 21); s.loseLease() }, nil},
	{"a lease lost with no crash", (*story).loseLease, fails(OnTime)},
	{"a lease lost after the last crash", func(s *story) { s.crash(1, 9); s.loseLease() }, fails(OnTime)},
	{"late before a crash took its lease", func(s *story) { s.crash(21, 31); s.loseLease() }, fails(OnTime)},

	{"behind a blockage", func(s *story) { s.block(0, 0, 100); s.giveUp() }, nil},
	{"ahead of a blockage", func(s *story) { s.block(0, 1, 100); s.giveUp() }, fails(OnTime)},
	{"beside a blockage", func(s *story) { s.block(1, 0, 100); s.giveUp() }, fails(OnTime)},
	{"late after a blockage", func(s *story) { s.block(0, 0, 30); s.deliver(40.1) }, fails(OnTime)},

	{"a backlog at 0.9 of its rate", func(s *story) { s.backlog("slow", "healthy", 700, 0.111) }, nil},
	{"a backlog at a third of its rate", func(s *story) { s.backlog("slow", "healthy", 100, 0.3) }, fails(OnTime)},
	{"a backlog with no rate", func(s *story) { s.backlog("fast", "healthy", 700, 0.111) }, fails(OnTime)},
	{"over a destination's rate", func(s *story) { s.backlog("slow", "healthy", 500, 0.099) }, fails(RateHolds)},
	{"only the limited have a rate", func(s *story) { s.backlog("fast", "healthy", 500, 0) }, nil},
}

func judgeWait(tell func(*story)) *Verdict {
	s := story{Evidence{Lifted: at(100)}}
	s.event(0, "k", fields{"id": "a", "type": "healthy", "destination": "sms", "not_before": at(10)})
	tell(&s)
	return Judge(s.Evidence, lasting())
}

func TestEachWaitFailsJustItsChecks(t *testing.T) {
	for _, e := range waits {
		t.Run(e.name, func(t *testing.T) {
			var failed []string
			for _, c := range judgeWait(e.tell).Checks {
				if len(c.Breaches) > 0 {
					failed = append(failed, c.Name)
					t.Logf("%s: %s", c.Name, c.Breaches[0])
				}
			}
			if !slices.Equal(failed, e.fails) {
				t.Errorf("%q failed, want %q", failed, e.fails)
			}
		})
	}
}

func TestLatenessIsSummedByDestination(t *testing.T) {
	// Calls come every 20 s from second 10, and the last is after the faults are lifted.
	got := judgeWait(func(s *story) { s.backlog("fast", "healthy", 6, 20) }).Lateness
	if want := (Lateness{Judged: 6, Late: 5, Uncalled: 1, Longest: 90 * time.Second}); got["fast"] != want {
		t.Errorf("fast has %+v, want %+v", got["fast"], want)
	}
	if want := (Lateness{Judged: 1}); got["sms"] != want {
		t.Errorf("sms has %+v, want %+v", got["sms"], want)
	}
}
