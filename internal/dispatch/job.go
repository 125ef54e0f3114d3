package dispatch

import (
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/sender"
)

// Kind is which request a job makes.
type Kind uint8

// The kinds of job. A precheck that passes becomes a call.
const (
	Call Kind = iota
	Precheck
	Lookup
)

func (k Kind) String() string { return [...]string{"call", "precheck", "lookup"}[k] }

// Job is one request that has been given a token and a slot. Whoever is handed it
// owes exactly one Report. Until then it may call Wait, Gate and Note from another
// goroutine, and read any field but Work.
type Job struct {
	Work
	// RowID is the ID of its record. The Reminder has the event's.
	RowID    string
	Kind     Kind
	Lane     admission.Lane
	Claim    admission.Claim
	Endpoint *sender.Endpoint
	// Managed is nil unless the Endpoint was made of one.
	Managed  *destination.Managed
	Reminder sender.Reminder
	Permit   Permit
	// LeaseToken names the call's lease; for a lookup, that of the call which it asks about.
	LeaseToken uint64
	// Order is lower for a job that was more urgent.
	Order uint64
	Due   contract.Instant

	lane *lane
	hash contract.Hash
	// How it was granted. way is nil for one from the front of its queue.
	pool   admission.Pool
	chance chance
	way    *way
	blind  bool
	// hung says that its request timed out.
	hung bool
	// before and follower are its neighbours in a run, or nil.
	before, follower *Job
	ended            atomic.Int32

	// The gate's.
	meter              *admission.Meter
	budgets            admission.Budgets
	startAt, startBy   time.Time
	notBefore, expires contract.Instant
	turn               admission.Turn
	entry              journal.Entry
}

// Report is a job's end.
type Report struct {
	Job    *Job
	Result delivery.Result
	// Asked says that a precheck or lookup was made, and Answer is its answer.
	Asked   bool
	Answer  delivery.Answer
	Details any
	Took    time.Duration
}

// Unstarted reports a job that made no request.
func Unstarted(job *Job) Report {
	return Report{Job: job, Result: delivery.Result{Class: delivery.ClassUnstarted}}
}

// Called reports whether a call was attempted, and so used its token.
func (r *Report) Called() bool {
	return r.Result.Class != delivery.ClassUnstarted && r.Result.Class != delivery.ClassInvalid
}

func (j *Job) describe() { j.RowID, j.Reminder = j.Record.ID, sender.ReminderOf(j.Record, j.Payload) }

// PassPrecheck turns a precheck into its call, which may use the details that it found.
func (j *Job) PassPrecheck(details any) {
	j.Kind = Call
	j.describe()
	j.Reminder.Details = details
	j.Permit.renew()
}

// HeldBy returns what has held the job's lane since its reminder became due.
func (j *Job) HeldBy() delivery.Reason {
	if j.lane.lastHeldAt > j.Due {
		return j.lane.lastHeld
	}
	return delivery.NoReason
}

// Bind holds a call to the clocks of the record that its lease was taken on, and to the end of
// its window unless that is zero, and notes the lease.
func (j *Job) Bind(leased *delivery.Record, closes contract.Instant, notes *journal.Journal) {
	j.LeaseToken, j.notBefore, j.expires = leased.Lease.Token, max(leased.NotBefore, leased.Opens), contract.Earliest(leased.Expires, closes)
	unused := j.Evidence(delivery.Result{Class: delivery.ClassUnstarted})
	j.entry = notes.Lease(j.Shard, &unused)
}

// Evidence returns a result of the job's call as the ledger takes it.
func (j *Job) Evidence(result delivery.Result) delivery.Evidence {
	return delivery.Evidence{ID: j.RowID, Token: j.LeaseToken, AfterUnknown: j.Reminder.AfterUnknown, Result: result}
}

// Note puts a call's result in the journal, so that it is safe before the loop hears of it.
// The job must not try its Gate again.
func (j *Job) Note(result delivery.Result) {
	evidence := j.Evidence(result)
	j.entry.Finish(&evidence)
	j.noteEnd(result)
}

// Conclude returns the result of a job that has been reported, with its entry in the journal.
func (j *Job) Conclude(result delivery.Result) *journal.Result {
	return &journal.Result{Shard: j.Shard, Evidence: j.Evidence(result), Entry: j.entry}
}

// StartBy sets the time after which the gate stays shut, for a lease that has just committed.
func (j *Job) StartBy(t, now time.Time) {
	if j.startBy = t; j.before != nil {
		j.startBy = delay.Earliest(t, now.Add(followFor))
	}
}

// Wait returns how long until the job should try its Gate, or false if it may
// never start and must be reported as unstarted.
func (j *Job) Wait(now time.Time) (time.Duration, bool) {
	startAt := now
	if j.Kind != Precheck && j.startAt.After(now) {
		startAt = j.startAt
	}
	at := contract.At(startAt)
	ok := j.Permit.valid() && startAt.Before(j.startBy) && !now.Before(j.lane.heldUntil()) &&
		at >= j.notBefore && (j.expires == 0 || at < j.expires) && j.hasToken(now) && j.turnInRun() != endedOtherwise &&
		(j.Managed == nil || j.Managed.Version == j.lane.receiver.managed.version.Load())
	return startAt.Sub(now), ok
}

// hasToken is false once a credential has been refused, or has run out.
func (j *Job) hasToken(now time.Time) bool {
	source := tokensByKind(j.Endpoint)[j.Kind]
	return source == nil || source.Token(now) != nil
}

// Gate is the last check before the first byte: the lease's window, the
// reminder's clocks, a cancel, a change of its destination, a hold, its turn and the tokens. After false, call Wait again.
func (j *Job) Gate(now time.Time) bool {
	if wait, ok := j.Wait(now); !ok || wait > 0 || j.turnInRun() != endedDelivered {
		return false
	}
	if j.Kind != Precheck {
		j.turn.By = j.startBy
		if wait := j.meter.Spend(j.budgets, &j.turn, now); wait > 0 {
			j.startAt = now.Add(wait)
			return false
		}
	}
	if !j.Permit.use() {
		return false
	}
	j.entry.Start()
	return true
}
