package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// progress is how a lane has fared. It is for people, and steers only Declines and RunLength.
type progress struct {
	// served counts the calls that were not throttled.
	arrivals, calls, served admission.Tally
	// slack is how long arrivals have left. Good answers take up to answerTime, and meanAnswer on average. All are of late.
	slack, answerTime, meanAnswer time.Duration
	// waitingSince is zero unless the lane has calls to make. backlogAt is when it last had had them for a while.
	waitingSince, backlogAt         time.Time
	arrivedAt, endedAt, succeededAt time.Time
	failure                         string
	// These count since the last clear answer. A precheck's answer says nothing of calls. The first began at failingSince.
	failedCalls, failedPrechecks int
	failingSince, failedAt       time.Time
	// busySince is when it last went from no job to some.
	busySince time.Time
	firm      bool
}

// aWhile is longer than a reminder waits in a lane that keeps up.
const aWhile = 2 * time.Second

func (p *progress) setWaiting(waiting bool, now time.Time) {
	switch {
	case waiting && p.waitingSince.IsZero():
		p.waitingSince = now
	case !waiting && !p.waitingSince.IsZero():
		if now.Sub(p.waitingSince) > aWhile {
			p.backlogAt = now
		}
		p.waitingSince = time.Time{}
	}
}

func (p *progress) observe(result delivery.Result, now time.Time) {
	p.calls.Tick(now)
	if result.Class != delivery.ClassThrottled {
		p.served.Tick(now)
	}
	switch result.Class {
	case delivery.ClassDelivered:
		p.failedCalls, p.failedPrechecks = 0, 0
		p.succeededAt, p.answerTime = now, max(result.Duration, p.answerTime-p.answerTime/16)
		p.meanAnswer = cmp.Or(p.meanAnswer, result.Duration)
		p.meanAnswer += (result.Duration - p.meanAnswer) / 8
	case delivery.ClassPermanent:
		p.failedCalls, p.failedPrechecks, p.failure = 0, 0, result.Detail
	default:
		p.fail(&p.failedCalls, result.Detail, result.Duration, now)
	}
}

func (p *progress) fail(count *int, detail string, took time.Duration, now time.Time) {
	if *count++; p.failedCalls+p.failedPrechecks == 1 {
		p.failingSince = now.Add(-took)
	}
	p.failure, p.failedAt = detail, now
}

// Arrived counts a reminder that has come due for its first call. expires may be zero.
func (s *Scheduler) Arrived(at admission.Lane, expires contract.Instant, now time.Time) {
	p := &s.lane(s.receiver(at.Destination), at.Region).progress
	p.arrivals.Tick(now)
	if left := expires.Sub(contract.At(now)); expires == 0 || p.slack == 0 {
		p.slack = max(left, 0)
	} else {
		// A burst is forgotten within seconds, however few come after it.
		p.slack += time.Duration(float64(left-p.slack) * min(max(now.Sub(p.arrivedAt).Seconds()/aWhile.Seconds(), 1.0/8), 1))
	}
	p.arrivedAt = now
}

// LaneState is what only the scheduler knows about a lane.
type LaneState struct {
	// HeldBy is the reason for which the lane's eligible reminders read as
	// deferred. It is never written to them. HeldUntil is the end of a 429's hold.
	HeldBy    delivery.Reason
	HeldUntil time.Time
	InFlight  int
	Degraded  bool
	// Unready says what is missing on this side, and the fix.
	Unready string
	Budgets []BudgetState
	// Firm says that its next reminder has a producer's deadline.
	Firm bool

	// Rate is calls a second lately. Served is those that were not throttled, since it has had
	// more to do than it could, if that is long enough to be Measured.
	Rate, Served float64
	Measured     bool
	// Arrivals is how many come due a second, bursts aside, with Slack left.
	Arrivals float64
	Slack    time.Duration

	// WaitingSince is zero unless it has calls to make. BacklogAt is when it last had had them for a while.
	WaitingSince, BacklogAt time.Time
	// EndedAt is of its last call, lookup or answered precheck.
	EndedAt, SucceededAt   time.Time
	AnswerTime, MeanAnswer time.Duration
	// Failure is the detail of the last call that failed. Failures counts those since the
	// last clear answer, the first of which began at FailingSince.
	Failure                string
	Failures               int
	FailingSince, FailedAt time.Time
	// BusySince is since when it has had something InFlight.
	BusySince time.Time
	// Queued says that it waits for its turn among other lanes, which may take long however well those fare.
	Queued bool
}

// longLine is more lanes than get a slot within moments.
const longLine = 100

// BudgetState is a rate that a lane's calls count toward: the fleet's, and this processor's part of it.
type BudgetState struct {
	Name          string
	Rate, Allowed float64
}

// Lanes returns every lane that has had work.
func (s *Scheduler) Lanes(now time.Time) map[admission.Lane]LaneState {
	lanes := map[admission.Lane]LaneState{}
	for _, r := range s.all {
		for _, l := range r.lanes {
			p := &l.progress
			state := LaneState{
				HeldUntil: l.heldUntil(), InFlight: l.outstanding, Degraded: r.breaker.Open() || r.endpoint == nil && len(l.calls) > 0,
				Firm: p.firm, Arrivals: p.arrivals.Steady(now), Slack: p.slack, BacklogAt: p.backlogAt,
				EndedAt: p.endedAt, SucceededAt: p.succeededAt, AnswerTime: p.answerTime, MeanAnswer: p.meanAnswer, Failure: p.failure,
				Failures: p.failedCalls + p.failedPrechecks, FailingSince: p.failingSince, FailedAt: p.failedAt, BusySince: p.busySince,
			}
			if r.policy.Switch != delivery.On {
				state.Degraded, state.Failures = false, 0 // nothing is held, since nothing will be called
			}
			state.Queued = l.outstanding == 0 && l.line != nil && (l.line.Len() > longLine || l.line == s.lines.ready && s.limits.Rate.PerSecond > 0)
			state.Unready = l.unready(now)
			state.Degraded = state.Degraded || state.Unready != ""
			state.Rate, _ = p.calls.PerSecond(10, now)
			if len(l.calls) > 0 {
				state.HeldBy, state.WaitingSince = l.heldBy, p.waitingSince
			}
			if waited := now.Sub(state.WaitingSince); !state.WaitingSince.IsZero() && waited > 2*aWhile {
				// The first seconds are slow, while the lane earns its slots.
				state.Served, state.Measured = p.served.PerSecond(min(int64((waited-aWhile)/time.Second), 30), now)
			}
			for _, b := range []*admission.Budget{r.budget, l.region.budget, s.budget} {
				if name, rate := b.Limit(); rate > 0 {
					state.Budgets = append(state.Budgets, BudgetState{name, rate, s.meter.Allowed(b, now)})
				}
			}
			lanes[l.Lane] = state
		}
	}
	return lanes
}
