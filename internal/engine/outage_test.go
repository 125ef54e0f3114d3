package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// recovery sends twenty reminders a second, through an outage, and returns how long after its
// end the first is accepted.
func recovery(t *testing.T, outage time.Duration, bad func(n int64) bool) time.Duration {
	r := newRig(t, "destinations: {sms: {}}")
	send := func(while func() bool) {
		for while() {
			r.arrive(bad(r.offset), 50*time.Millisecond)
		}
	}
	down := r.now.Add(10 * time.Second)
	up := down.Add(outage)
	r.failBad(serverError)
	send(func() bool { return r.now.Before(down) })
	r.reply = func(string) delivery.Result { return serverError }
	send(func() bool { return r.now.Before(up) })
	r.failBad(serverError)
	send(func() bool { return r.lastAccepted.Before(up) && r.now.Sub(up) < time.Minute })
	return r.now.Sub(up)
}

func TestAShortOutageCostsLittleMoreThanItsLength(t *testing.T) {
	if took := recovery(t, 1200*time.Millisecond, func(int64) bool { return false }); took > 500*time.Millisecond {
		t.Errorf("calls went on %s after it", took)
	}
}

func TestAShortOutageOpensNoBreakerWhereMostRemindersFail(t *testing.T) {
	for _, oneIn := range []int64{3, 4, 5, 10} {
		if took := recovery(t, 2*time.Second, func(n int64) bool { return n%oneIn > 0 }); took > 600*time.Millisecond {
			t.Errorf("with one good reminder in %d, calls went on %s after it", oneIn, took)
		}
	}
}

func TestALongOutageIsProbedMoreOftenWhereMostRemindersFail(t *testing.T) {
	const runs = 20
	var sum time.Duration
	for seed := range uint64(runs) {
		draw := rand.New(rand.NewPCG(seed, 1))
		sum += recovery(t, 40*time.Second, func(int64) bool { return draw.IntN(4) > 0 })
	}
	if mean := sum / runs; mean > 10*time.Second {
		t.Errorf("with one good reminder in four, calls went on %s after it, on average", mean)
	}
}
