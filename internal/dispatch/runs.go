package dispatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// A run is calls under one ordered key that are leased together, or the key would get one
// call for every two commits. Each follower starts once the call before it is delivered. After any
// other result, the rest of the run is given back unstarted.
const (
	// A run has what the receiver takes in the lead's time, up to longestRun and maxRun.
	longestRun = 250 * time.Millisecond
	maxRun     = 128
	// followFor is how long a follower may hold a slot and a token that others could use.
	followFor = 2 * longestRun
)

// How a job's call has ended, for its follower.
const (
	notEnded = iota
	endedDelivered
	endedOtherwise
)

// RunLength returns how many calls the job's key may have leased at once.
func (s *Scheduler) RunLength(job *Job) int {
	l := job.lane
	r, p := l.receiver, &l.progress
	// A precheck must come after the call before. With a key for each slot, a run would gain nothing.
	if p.meanAnswer == 0 || p.failedCalls > 0 || r.endpoint == nil || r.endpoint.HasPrecheck() || l.outstanding-l.followers > l.mostSlots() {
		return 1
	}
	return int(min(1+min(s.Lead.length(), longestRun)/p.meanAnswer, maxRun))
}

// Follow makes a new job wait for another, which has not been reported.
func (j *Job) Follow(before *Job) {
	j.before, before.follower = before, j
	j.lane.followers++
}

// leaveRun is for a job that has been reported.
func (j *Job) leaveRun() {
	j.ended.CompareAndSwap(notEnded, endedOtherwise)
	if j.follower != nil {
		j.follower.lane.followers--
		j.follower = nil
	}
	if j.before != nil && j.before.follower == j {
		j.lane.followers--
		j.before.follower = nil
	}
	j.before = nil
}

func (j *Job) noteEnd(result delivery.Result) {
	if result.Class == delivery.ClassDelivered {
		j.ended.Store(endedDelivered)
	} else {
		j.ended.Store(endedOtherwise)
	}
}

// turnInRun is how the call before this one has ended.
func (j *Job) turnInRun() int32 {
	if j.before == nil {
		return endedDelivered
	}
	return j.before.ended.Load()
}

// Followers keeps jobs until their turn, by the job before each, so that they take no caller meanwhile.
type Followers map[*Job]*Job

// Hold reports whether a job must wait here.
func (f Followers) Hold(job *Job) bool {
	waits := job.turnInRun() == notEnded
	if waits {
		f[job.before] = job
	}
	return waits
}

// After lets out the follower of a job whose result has been noted, or returns nil.
func (f Followers) After(job *Job) *Job {
	next := f[job]
	delete(f, job)
	return next
}

// Withdraw lets out those that may never start.
func (f Followers) Withdraw(now time.Time) (withdrawn []*Job) {
	for _, job := range slices.SortedFunc(maps.Values(f), func(a, b *Job) int { return cmp.Compare(a.Order, b.Order) }) {
		if _, ok := job.Wait(now); !ok {
			job.ended.Store(endedOtherwise)
			withdrawn = append(withdrawn, f.After(job.before))
		}
	}
	return withdrawn
}
