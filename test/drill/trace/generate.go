package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// waves gives each region's rush as fractions of the span. They overlap.
var waves = []struct {
	region      string
	from, until float64
}{{"eu", 0, 0.6}, {"us", 0.4, 1}}

// remindersPerKey is the mean.
const remindersPerKey = 4

// Generate returns n reminders that come due within span, with their repeats
// and cancels. A seed always gives the same trace.
func Generate(seed uint64, n int, span time.Duration) Trace {
	g := generator{rand.New(rand.NewPCG(seed, 1)), span}
	var t Trace
	for i := range n {
		a := g.reminder(i, n)
		t = append(t, a)
		if g.chance(0.05) {
			repeat := a
			repeat.At, repeat.Partitioner = g.near(a.At, 0, 10*time.Second), g.partitioner()
			t = append(t, repeat)
		}
		if g.chance(0.03) {
			t = append(t, g.cancel(a))
		}
	}
	t.sort()
	return t
}

// FanOut has a share of a generated trace's reminders go to both of its destinations.
func (t Trace) FanOut(seed uint64, share float64) Trace {
	dice, chosen := rand.New(rand.NewPCG(seed, 3)), map[string]bool{}
	for i, a := range t {
		if _, met := chosen[a.ID]; !met {
			chosen[a.ID] = dice.Float64() < share
		}
		if chosen[a.ID] && a.Action != Cancel {
			t[i].Also = map[string]string{"sms": "email", "email": "sms"}[a.Destination]
		}
	}
	return t
}

type generator struct {
	*rand.Rand
	span time.Duration
}

func (g generator) chance(p float64) bool { return g.Float64() < p }

func (g generator) between(least, most time.Duration) time.Duration {
	return least + time.Duration(g.Int64N(int64(most-least)))
}

// near returns a time within the span, from before at until after it.
func (g generator) near(at, before, after time.Duration) time.Duration {
	return g.between(max(at-before, 0), min(at+after, g.span)+1)
}

func (g generator) partitioner() string {
	return []string{Murmur2, Murmur2, Murmur2, CRC32, Unkeyed}[g.IntN(5)]
}

func (g generator) reminder(i, n int) Arrival {
	wave := waves[i%len(waves)]
	// This draws from half a sine wave.
	within := math.Acos(1-2*g.Float64()) / math.Pi
	due := time.Duration((wave.from + within*(wave.until-wave.from)) * float64(g.span))
	a := Arrival{
		At: due, ID: fmt.Sprintf("pay_%d:overdue", i), Key: fmt.Sprint("acct_", g.IntN(n/remindersPerKey+1)),
		Type: "payment_overdue", Destination: "sms", Region: wave.region, Partitioner: g.partitioner(),
		Payload: fmt.Appendf(nil, `{"invoice":%d,"template":"v3"}`, i),
	}
	if g.chance(0.25) {
		a.Destination = "email"
	}
	if g.chance(0.4) {
		a.At, a.NotBefore = g.near(due, 20*time.Second, 0), &due
	}
	switch draw := g.Float64(); {
	case draw < 0.05: // tight enough that a fault costs some of them
		a.Deadline = new(due + g.between(2*time.Second, 15*time.Second))
	case draw < 0.6:
		a.Deadline = new(due + g.between(time.Minute, 3*time.Minute))
	}
	return a
}

// cancel lands around the due time, so that some come before their reminder,
// some race its call and some are too late.
func (g generator) cancel(a Arrival) Arrival {
	c := Arrival{At: g.near(a.Due(), 8*time.Second, 3*time.Second), Action: Cancel, ID: a.ID, Key: a.Key, Partitioner: g.partitioner()}
	switch draw := g.Float64(); {
	case draw < 0.3:
		c.Key = ""
	case draw < 0.4:
		c.ID = ""
	}
	return c
}
