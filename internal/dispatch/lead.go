package dispatch

import (
	"cmp"
	"time"

	"github.com/duebell/duebell/internal/admission"
)

const (
	leadCommits = 3
	minLead     = 60 * time.Millisecond
	// maxAheadFactor bounds the leases ahead, as a multiple of the slots.
	maxAheadFactor = 4
)

// Lead is how far leases run ahead of slots and tokens. Without it, every slot would stand
// empty while one commits. A lease waits for the commit under way and then for its own, and
// commits vary. They run no further, because each one that a lost machine interrupts becomes an
// unknown outcome.
type Lead struct {
	limits *Limits
	// commitTime is a moving average.
	commitTime time.Duration
	// spare is how many leases run ahead for the lanes that have none of their own, and
	// scattered how fast those lanes finish.
	spare     int
	scattered admission.Pace
	// unsealed counts each lane's leases in the open transaction, and unsealedSpare those of such lanes.
	unsealed      map[*lane]int
	unsealedSpare int
}

func newLead(limits *Limits) *Lead {
	return &Lead{limits: limits, scattered: admission.Pace{Window: finishingWindow}, unsealed: map[*lane]int{}}
}

// ObserveCommit learns how long one takes.
func (a *Lead) ObserveCommit(took time.Duration) {
	a.commitTime += (min(took, a.limits.StartWindow/2) - a.commitTime) / 4
}

// longest leaves a lease time to start even if its commit turns out to be quick.
func (a *Lead) longest() time.Duration { return a.limits.StartWindow * 3 / 4 }

func (a *Lead) length() time.Duration {
	return min(max(leadCommits*a.commitTime, minLead), a.longest())
}

// leasesFor returns how many a lane may have beyond its slots: as many as it finishes while they commit.
func (a *Lead) leasesFor(l *lane, now time.Time) int {
	return min(a.during(&l.finishing, now), maxAheadFactor*cmp.Or(l.receiver.limits.Concurrency, a.limits.Concurrency))
}

// planSpare does the same for all the lanes together that are too slow to have one each.
func (a *Lead) planSpare(now time.Time) {
	a.spare = min(a.during(&a.scattered, now), maxAheadFactor*a.limits.Concurrency)
}

func (a *Lead) during(p *admission.Pace, now time.Time) int {
	return int(p.PerSecond(now) * a.length().Seconds())
}

// finished counts a call of a lane's that did not hang.
func (a *Lead) finished(l *lane, now time.Time) {
	l.finishing.Tick(now)
	if l.ahead == 0 {
		a.scattered.Tick(now)
	}
}

// Leased notes that a job waits for the open transaction.
func (a *Lead) Leased(job *Job) {
	if job.lane.ahead == 0 {
		a.unsealedSpare++
	} else {
		a.unsealed[job.lane]++
	}
}

// Sealed notes that the open transaction has ended.
func (a *Lead) Sealed() {
	clear(a.unsealed)
	a.unsealedSpare = 0
}

// Supplied reports whether every lane with leases in the open transaction has
// enough committed ones to outlast another commit.
func (s *Scheduler) Supplied() bool {
	a := s.Lead
	for l, unsealed := range a.unsealed {
		if l.outstanding <= l.ahead || 2*unsealed >= l.ahead {
			return false
		}
	}
	return a.unsealedSpare == 0 || s.capacity.slots > s.limits.Concurrency && 2*a.unsealedSpare < a.spare
}
