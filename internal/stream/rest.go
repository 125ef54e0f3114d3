package stream

import "time"

// Kafka 4 ends a transaction after it has answered, and puts off a write that comes meanwhile by
// 20 ms. So a short rest is quicker. Small transactions are then spaced as that delay would have
// spaced them, but for a burst, since each costs the broker about as much as a full one.
const (
	longestSettling = 10 * time.Millisecond
	smallRecords    = 256
	smallEvery      = 20 * time.Millisecond
	smallBurst      = 8 * smallEvery
)

type rest struct {
	until time.Time
	// due is when the next small transaction could begin if none were saved up.
	due time.Time
}

// after takes a commit that has just ended, and how long its fence and its end took. The
// broker has about as much left to do.
func (r *rest) after(records int, closing time.Duration, now time.Time) {
	r.until = now.Add(min(2*closing, longestSettling))
	if records >= smallRecords {
		return
	}
	if saved := now.Add(-smallBurst); r.due.Before(saved) {
		r.due = saved
	}
	if r.due = r.due.Add(smallEvery); r.due.After(r.until) {
		r.until = r.due
	}
}

// RestsUntil returns when the next transaction had best begin. It may be zero.
func (p *Producer) RestsUntil() time.Time { return p.rest.until }
