package ledger

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
)

// run is the outstanding jobs of one line, in turn. The scheduler sees to it that each
// waits for the one before.
type run struct {
	jobs []*dispatch.Job
	// expected lists the reminders that may join it, in turn.
	expected []string
	// behind lists those that were taken from their queue too soon.
	behind []string
	// closed says that no other may join.
	closed bool
}

func (r *run) last() *dispatch.Job { return r.jobs[len(r.jobs)-1] }

func (r *run) expects(id string) bool { return r != nil && len(r.expected) > 0 && r.expected[0] == id }

func (r *run) add(job *dispatch.Job) {
	job.Follow(r.last())
	r.jobs, r.expected = append(r.jobs, job), r.expected[1:]
}

// remove reports whether the job was in the run. Unless it was delivered, that is the run's end.
func (r *run) remove(job *dispatch.Job) bool {
	at := slices.Index(r.jobs, job)
	if at < 0 {
		return false
	}
	if r.jobs = slices.Delete(r.jobs, at, at+1); at > 0 || !isIn(job, delivery.Delivered) {
		r.closed, r.expected = true, nil
	}
	return true
}

// isIn allows for a reminder that has been cancelled and forgotten while its job was out.
func isIn(job *dispatch.Job, state delivery.State) bool {
	return job.Record != nil && job.Record.State == state
}

// openRun returns a line's run if that may grow. Its last lease then stands for the whole
// line: when that ends, the next is released.
func (k *keyLines) openRun(l line) *run {
	r := k.shard.calls.runs[l]
	if r == nil || r.closed || !k.shard.calls.Serves(r.last()) || !isIn(r.last(), delivery.Leased) {
		return nil
	}
	return r
}

// extend releases the next in line for a run to take, once it has room for a good part of its length.
func (k *keyLines) extend(l line, r *run, now time.Time) {
	s := k.shard
	length := s.shared.Scheduler.RunLength(r.last())
	wanted := length - len(r.jobs)
	if len(r.expected) > 0 || wanted <= length/4 || !s.shared.Room.CanPass() {
		return
	}
	seq := r.last().Record.Seq
	for _, next := range k.front(l, wanted, func(id string) bool { return slices.Contains(r.jobs, s.jobs[id]) }) {
		// A run keeps the order of the store, in which the line would go on if the run were given back.
		if next.Seq < seq || next.State != delivery.Eligible && !next.WaitsForKey() {
			r.closed = len(r.expected) == 0
			break
		}
		if next.WaitsForKey() {
			s.shared.Room.pass(func() { s.transition(next, delivery.KeyFree{}, now) })
		}
		if seq, r.expected = next.Seq, append(r.expected, next.ID); !s.shared.Room.CanPass() {
			break
		}
	}
	if len(r.expected) > 0 {
		s.Turns.begin(l, len(r.expected), now)
	}
}
