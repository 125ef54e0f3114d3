package dispatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/destination"
)

// The key is 32 zeros.
const withManaged = "managed_destinations: {encryption_keys: [AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=]}"

func (r *rig) put(name string, tuning destination.Tuning) {
	table := r.limits.Destinations.Table
	m := &destination.Managed{Name: name, Version: 1}
	if old := table.Get(name); old != nil {
		m.Version += old.Version
	}
	m.Edition = m.Version
	destination.Keys{destination.NewKey([destination.KeyBytes]byte{})}.Seal(m, destination.Settings{URL: "http://customer.invalid/", Tuning: tuning})
	table.Put(m)
	r.Refresh(name)
}

// drain returns how many calls start at one moment.
func (r *rig) drain(after time.Duration) (n int) {
	for jobs, _ := r.dispatch(after); len(jobs) > 0; jobs, _ = r.dispatch(after) {
		for _, job := range jobs {
			if job.Gate(start.Add(after)) {
				n++
			}
		}
		r.finish(after, accepted, jobs...)
	}
	return n
}

func TestWorkForANameThatIsNotYetKnownStartsWhenItIs(t *testing.T) {
	r := newRig(t, withManaged)
	r.offer("Acme", "1h")
	r.expect(t, 0)
	r.put("acme", destination.Tuning{})
	r.expect(t, 0, "1h")
}

func TestAChangeStopsLeasesThatHaveNotStartedAndClosesTheBreaker(t *testing.T) {
	r := newRig(t, withManaged)
	r.put("acme", destination.Tuning{})
	r.offer("acme", "1h", "2h")
	jobs, _ := r.dispatch(0)
	require.Len(t, jobs, 2)
	assert.True(t, jobs[0].Gate(start))
	r.Trip("acme", "", start)
	r.put("acme", destination.Tuning{})
	assert.False(t, jobs[1].Gate(start))
	assert.False(t, r.Lanes(start)[admission.Lane{Destination: "acme"}].Degraded)
}

func TestOnlyReceiversWithNothingWorthKeepingAreForgotten(t *testing.T) {
	r := newRig(t, withManaged)
	for name, tuning := range map[string]destination.Tuning{"idle": {Rate: "10/s", Burst: "10"}, "spent": {Rate: "1/h", Burst: "1"}, "failing": {}, "busy": {}, "held": {}} {
		r.put(name, tuning)
		r.offer(name, "24h")
	}
	r.SetShare(1, start.Add(-time.Hour))
	r.TakeOver(1, nil, start.Add(-time.Hour))
	jobs, _ := r.dispatch(0)
	require.Len(t, jobs, 5)
	for _, job := range jobs {
		require.True(t, job.Gate(start))
		switch job.Lane.Destination {
		case "failing":
			r.finish(0, timedOut, job)
		case "held":
			r.finish(0, accepted, job)
			r.Hold(Hold{Destination: "held", For: 20 * time.Minute}, start)
		case "idle", "spent":
			r.finish(0, accepted, job)
		}
	}
	keptAfter := func(d time.Duration) (names []string) {
		for i := range 3 {
			r.Peers.Ask(0, start.Add(d))
			r.dispatch(d + time.Duration(i)*forgetEvery)
		}
		for _, kept := range r.all {
			names = append(names, kept.name)
		}
		require.NoError(t, r.Check(1, start.Add(d+2*forgetEvery)))
		return names
	}
	budget := r.receiver("idle").budget
	assert.ElementsMatch(t, []string{"spent", "failing", "busy", "held"}, keptAfter(time.Minute))
	assert.ElementsMatch(t, []string{"busy"}, keptAfter(3*time.Hour))
	r.flood("idle", 100)
	assert.InDelta(t, 10, r.drain(4*time.Hour), 1, "it comes back with its burst, and no more")
	assert.NotSame(t, budget, r.receiver("idle").budget, "the meter has let go of it too")
}

func TestACrowdOfDestinationsIsNotAllKept(t *testing.T) {
	r := newRig(t, withManaged)
	for i := range 5 * crowd {
		r.put(fmt.Sprint(i), destination.Tuning{})
		r.offer(fmt.Sprint(i), "24h")
		require.Equal(t, 1, r.drain(0))
	}
	assert.Less(t, len(r.all), crowd+10)
}

func TestABudgetThatIsMadeLateHasOnlyTheTokensThatCameWithItsShare(t *testing.T) {
	for name, c := range map[string]struct {
		handedOver bool
		reserves   admission.Reserves
		want       int
	}{"after a crash": {false, nil, 0}, "after a handover": {true, nil, 8}, "after one of a budget that was half spent": {true, admission.Reserves{"d/acme": 0.5}, 4}} {
		r := newRig(t, withManaged)
		r.put("acme", destination.Tuning{Rate: "1/h", Burst: "8"})
		r.SetShare(0, start)
		r.SetShare(1, start)
		if c.handedOver {
			r.TakeOver(1, c.reserves, start)
		}
		r.flood("acme", 100)
		assert.Equal(t, c.want, r.drain(0), name)
	}
}

func TestWhatACrashHasLeftUnknownStaysSoThroughAHandover(t *testing.T) {
	for after, want := range map[time.Duration]int{time.Second: 0, 3 * time.Hour: 3, 20 * time.Hour: 8} {
		heir, next := newRig(t, withManaged), newRig(t, withManaged)
		for _, r := range []*rig{heir, next} {
			r.put("acme", destination.Tuning{Rate: "1/h", Burst: "8"})
			r.SetShare(0, start)
		}
		heir.SetShare(1, start)
		now := start.Add(after + time.Second)
		next.SetShare(1, now)
		next.TakeOver(0.5, heir.HandOver(0.5, now), now)
		heir.SetShare(0.5, now)
		next.TakeOver(0.5, heir.HandOver(0.5, now), now)
		next.flood("acme", 100)
		assert.Equal(t, want, next.drain(after+time.Second), after)
	}
}

func TestAProcessorLendsTheRateOfADestinationThatItHasNeverCalled(t *testing.T) {
	a, b := newRig(t, withManaged), newRig(t, withManaged)
	for _, r := range []*rig{a, b} {
		r.put("acme", destination.Tuning{Rate: "10/s"})
		r.SetShare(0.5, start)
	}
	a.flood("acme", 100)
	a.dispatch(0)
	q, _ := a.Peers.Ask(1, start)
	a.Peers.Borrow(b.Peers.Answer(q, start.Add(time.Minute), start), start, start)
	assert.InDelta(t, 10, a.Lanes(start)[admission.Lane{Destination: "acme"}].Budgets[0].Allowed, 0.01)
}

func TestLanesThatWaitInALongLineAreQueued(t *testing.T) {
	r := newRig(t, withManaged)
	for i := range 2000 {
		r.put(fmt.Sprint(i), destination.Tuning{})
		r.offer(fmt.Sprint(i), "24h")
	}
	jobs, _ := r.dispatch(0)
	require.NotEmpty(t, jobs)
	queued := 0
	for _, state := range r.Lanes(start) {
		if state.Queued {
			queued++
		}
	}
	assert.Equal(t, 2000-len(jobs), queued)
}
