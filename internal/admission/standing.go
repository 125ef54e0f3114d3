package admission

import "time"

const (
	// A lane that is new may have firstWindow slots, and one that has stopped answering
	// fewSlots. Each answer earns windowGrowth more, if half are in use.
	firstWindow  = 10
	fewSlots     = 2
	windowGrowth = 3
	// freshFor is how long an answer vouches for the next call.
	freshFor = 250 * time.Millisecond
	// slowAnswer is the time from which a lane counts as slow.
	slowAnswer = time.Second
	// RampStep is how often the calls under way may double once a hold has ended.
	RampStep  = 250 * time.Millisecond
	rampSteps = 12
)

// Standing is what a lane has earned by answering. Any reply is an answer, and so is a
// quick failure, since either gives the slot back.
type Standing struct {
	// window is zero until it first changes.
	window int
	// Timeouts counts those since the last answer, which was at AnsweredAt.
	Timeouts   int
	AnsweredAt time.Time
	// Latency is a moving average of the answers.
	Latency time.Duration
}

// Window returns how many slots the lane may hold. The only destination need not earn any at first.
func (s *Standing) Window(sole bool, total int) int {
	switch {
	case s.window > 0:
		return s.window
	case sole:
		return total
	}
	return firstWindow
}

// Answered notes an answer that came while the lane held so many of its window's slots.
func (s *Standing) Answered(held, window int, took time.Duration, now time.Time) {
	if 2*held >= window {
		s.window = window + windowGrowth
	}
	if s.AnsweredAt.IsZero() {
		s.Latency = took
	}
	s.Timeouts, s.AnsweredAt, s.Latency = 0, now, s.Latency+(took-s.Latency)/4
}

// TimedOut notes a request that got no answer, when no later one has had one either.
func (s *Standing) TimedOut() {
	s.Timeouts++
	s.StartSmall()
}

// StartSmall has the lane earn its slots again.
func (s *Standing) StartSmall() { s.window = fewSlots }

// Ramp returns how many calls may be under way after a hold that ended at a time, and when
// that will grow. It returns zeros once there is no such limit.
func Ramp(holdEnded, now time.Time) (calls int, grows time.Time) {
	steps := int64(now.Sub(holdEnded) / RampStep)
	if holdEnded.IsZero() || steps >= rampSteps {
		return 0, time.Time{}
	}
	return 1 << steps, holdEnded.Add(time.Duration(steps+1) * RampStep)
}
