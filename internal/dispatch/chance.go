package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delay"
)

// chance lets a lane make one call although its pool is full. Without that, a healthy one could
// not show itself for as long as the calls in the pool hang. The zero value is none.
type chance struct {
	draw  *draw
	cost  time.Duration
	guess int
}

// draw gives out chances among some of the lanes, one at a time.
type draw struct {
	among func(*lane) bool
	// guesses are ways to tell a healthy lane among hundreds that may hang; each puts the likelier
	// one last. They take turns, and one that was right is tried again at once.
	guesses []func(a, b *lane) int
	guess   int
	next    time.Time
}

func newDraws() [2]draw {
	newest := func(a, b *lane) int { return cmp.Compare(a.filedAt, b.filedAt) }
	busiest := func(a, b *lane) int { return cmp.Or(cmp.Compare(a.offers.lately, b.offers.lately), newest(a, b)) }
	lastToAnswer := func(a, b *lane) int {
		return cmp.Or(cmp.Compare(b.standing.Timeouts, a.standing.Timeouts), a.standing.AnsweredAt.Compare(b.standing.AnsweredAt))
	}
	return [2]draw{{
		// One that has been answering may have been unlucky twice.
		among:   func(l *lane) bool { return !l.standing.AnsweredAt.IsZero() && l.standing.Timeouts <= 2 },
		guesses: []func(a, b *lane) int{lastToAnswer, busiest, newest},
	}, {
		among:   func(l *lane) bool { return l.standing.AnsweredAt.IsZero() && l.standing.Timeouts == 0 },
		guesses: []func(a, b *lane) int{busiest, newest},
	}}
}

// drawEvery spaces the searches that find nobody.
const drawEvery = 100 * time.Millisecond

// giveChances makes the draws that are due, and returns when the next will be.
func (s *Scheduler) giveChances(now time.Time, begin func(*Job, time.Time)) (wake time.Time) {
	c := &s.capacity
	for i := range s.draws {
		d := &s.draws[i]
		if !slices.ContainsFunc(c.byPool[:], func(l *line) bool { return l.Len() > 0 }) || c.free() <= c.reserve()/4 {
			break
		}
		if c.free() <= c.reserve() {
			if now.Before(c.standstillAt()) {
				return c.standstillAt()
			}
			c.pools.StandStill(c.standstillAt())
		}
		if again := s.meter.Await(s.budget, s.Lead.length(), now); !again.IsZero() {
			return again
		}
		if !now.Before(d.next) {
			d.next = now.Add(drawEvery)
			if l := d.pick(now, c.byPool[admission.Trust].lanes, c.byPool[admission.Silent].lanes, c.atStandstill(now)); l != nil {
				l.chance = chance{d, c.pools.ChanceEvery(l.receiver.policy.Timeout, now), d.guess}
				d.guess, d.next = (d.guess+1)%len(d.guesses), now.Add(l.chance.cost)
				s.takeChance(l, now, begin)
				wake = delay.Earliest(wake, s.serve(now, begin))
			}
		}
		wake = delay.Earliest(wake, d.next)
	}
	return wake
}

// takeChance starts a lane's next work even if the transaction is full. Chances are few, and
// while commits are slow, another lane's backlog fills every transaction first.
func (s *Scheduler) takeChance(l *lane, now time.Time, begin func(*Job, time.Time)) {
	for l.chance.draw != nil {
		if c := s.candidateOf(l, &revisit{}, now); c.lane == nil {
			l.chance = chance{}
		} else if job := s.start(c, now); job != nil {
			begin(job, now)
		}
	}
	s.rouse(l.receiver)
}

func (d *draw) pick(now time.Time, lines ...[]*lane) (best *lane) {
	for _, lanes := range lines {
		for _, l := range lanes {
			if l.outstanding > 0 || !d.among(l) {
				continue
			}
			if l.offers.update(now); best == nil || d.guesses[d.guess](l, best) > 0 {
				best = l
			}
		}
	}
	return best
}

// offers tells how many of a lane's reminders have come due in the last second or so. It is
// brought up to date only for a draw, so that counting needs no clock.
type offers struct {
	uncounted int
	lately    float64
	at        time.Time
}

func (o *offers) update(now time.Time) {
	// Those from before the lane began to wait say little.
	if age := now.Sub(o.at).Seconds(); age < 5 {
		o.lately = o.lately*math.Exp(-age) + float64(o.uncounted)
	} else {
		o.lately = float64(min(o.uncounted, 1))
	}
	o.uncounted, o.at = 0, now
}

// giveBack follows a call that did not hang.
func (c chance) giveBack() {
	if d := c.draw; d != nil {
		d.guess, d.next = c.guess, d.next.Add(-c.cost)
	}
}
