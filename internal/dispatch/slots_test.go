package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

func many(n int) string {
	var settings strings.Builder
	settings.WriteString("destinations:\n  healthy: {}\n")
	for i := range n {
		fmt.Fprintf(&settings, "  d%d: {}\n", i)
	}
	return settings.String()
}

func TestSlotsAreEarnedByAnsweringAndLostByHanging(t *testing.T) {
	r := newRig(t, "destinations: {healthy: {breaker: {failures: 0}}, other: {}}")
	r.flood("healthy", 10_000)
	var rounds []int
	for i, result := range []delivery.Result{accepted, accepted, accepted, accepted, accepted, timedOut, timedOut, accepted, accepted} {
		jobs, _ := r.dispatch(time.Duration(i) * 16 * time.Second)
		rounds = append(rounds, len(jobs))
		r.finish(time.Duration(i+1)*16*time.Second-200*time.Millisecond, result, jobs...)
	}
	if rounds[0] != 10 || !slices.IsSorted(rounds[:6]) || rounds[5] < 40 || rounds[6] != 2 || rounds[7] != 2 || rounds[8] <= 2 {
		t.Errorf("the calls in each round were %v", rounds)
	}
}

// backlog serves healthy for a while, with answers that take 100 ms, and returns how many it got.
func (r *rig) backlog(length time.Duration) (healthy, others int) {
	type call struct {
		*Job
		ends time.Duration
	}
	var out []call
	r.flood("healthy", 300_000)
	for now := time.Duration(0); now < length; now += 10 * time.Millisecond {
		out = slices.DeleteFunc(out, func(c call) bool {
			switch {
			case c.ends > now:
				return false
			case c.Lane.Destination == "healthy":
				r.finish(now, accepted, c.Job)
			default:
				r.finish(now, timedOut, c.Job)
			}
			return true
		})
		jobs, _ := r.dispatch(now)
		for _, job := range jobs {
			if job.Lane.Destination == "healthy" {
				healthy, out = healthy+1, append(out, call{job, now + accepted.Duration})
			} else {
				others, out = others+1, append(out, call{job, now + timedOut.Duration})
			}
		}
	}
	return healthy, others
}

func TestABacklogKeepsItsPaceBesideHundredsThatHang(t *testing.T) {
	alone, _ := newRig(t, many(500)).backlog(40 * time.Second)
	r := newRig(t, many(500))
	for i := range 500 {
		r.flood(fmt.Sprint("d", i), 50)
	}
	if healthy, hung := r.backlog(40 * time.Second); healthy < alone*9/10 || hung > 200 {
		t.Errorf("it made %d calls, against %d alone, and %d calls hung", healthy, alone, hung)
	}
}

func TestAChanceIsGivenAlthoughOthersHaveFilledTheTransaction(t *testing.T) {
	r := newRig(t, many(300))
	for i := range 300 {
		r.flood(fmt.Sprint("d", i), 50)
	}
	r.dispatch(0)
	r.full = true
	r.offer("healthy", "1h", "2h")
	r.expect(t, time.Second, "1h")
}

func TestACallCostsNoLookAtTheDestinationsThatWait(t *testing.T) {
	for _, limit := range []string{"", "rate: 100/s\n"} {
		r := newRig(t, limit+many(2000))
		var sources []*list
		for i := range 2000 {
			sources = append(sources, r.flood(fmt.Sprint("d", i), 5))
		}
		r.dispatch(0)
		peeks := func() (n int) {
			for _, l := range sources {
				n += l.peeks
			}
			return n
		}
		before, calls := peeks(), 0
		for now := time.Duration(0); now < 5*time.Second; now += 10 * time.Millisecond {
			r.finish(now, accepted, r.jobs[0])
			r.jobs, calls = r.jobs[1:], calls+1
			r.dispatch(now)
		}
		if each := (peeks() - before) / calls; each > 12 {
			t.Errorf("with %q, each call took %d looks at a queue", limit, each)
		}
	}
}
