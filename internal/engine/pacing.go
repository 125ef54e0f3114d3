package engine

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/intake"
)

// Pacing lets a backlog wait in the input while the processor itself is what holds calls
// back. Each reminder is then accepted in the transaction that leases it, and reaches the
// store once, finished.
//
// What is unread has no priority. So input waits only by leave of a Scout, which has seen
// that nothing in it should go sooner.
type Pacing struct {
	scheduler *dispatch.Scheduler
	until     time.Time
	// waryUntil is a while after the last reminder with a near deadline, since more may follow.
	waryUntil time.Time
	// waiting says that the last Intake has left a record to wait, and wished that one would
	// have since TakeWish.
	waiting, wished bool
	// undispatched counts the reminders that have been accepted since the scheduler last ran.
	undispatched int
}

const (
	// dispatchEvery bounds the reminders that are accepted beyond what can be leased.
	dispatchEvery = 32
	// pacingCheck is how soon a record that waits is looked at again, if no call ends.
	pacingCheck = 20 * time.Millisecond
	waryFor     = time.Hour
)

// Allow gives leave until a time. Zero takes it back.
func (p *Pacing) Allow(until time.Time) { p.until = until }

// Held is for Scout.Judge.
func (p *Pacing) Held(lane admission.Lane) bool { return p.scheduler.Held(lane) }

// Waiting reports whether Intake has left the rest for the calls' sake, rather than for lack of room.
func (p *Pacing) Waiting() bool { return p.waiting }

// TakeWish reports whether leave has been used, or would have been, since it was last called.
func (p *Pacing) TakeWish() (wished bool) {
	wished, p.wished = p.wished, false
	return wished
}

// resume has the scheduler run first if a record has waited, since calls may have ended meanwhile.
func (p *Pacing) resume() {
	if p.waiting {
		p.waiting, p.undispatched = false, dispatchEvery
	}
}

// shouldWait is asked before each record is taken in.
func (e *Engine) shouldWait(s *shard, item *intake.Item, now time.Time) bool {
	p, a := &e.Pacing, item.Arrival
	if a == nil || item.Refusal != nil || a.Action != contract.Schedule || a.NotBefore > contract.At(now) {
		return false
	}
	if isNear(a.Deadline, now) {
		p.waryUntil = now.Add(waryFor)
	}
	if item.Inbox || item.Home != s.number || now.Before(p.waryUntil) {
		return false
	}
	allowed := now.Before(p.until)
	if allowed && p.undispatched >= dispatchEvery {
		e.dispatch(now)
	}
	if e.scheduler.Declines(admission.Lane{Destination: a.Destination, Region: s.store.IndexedRegion(a.Region)}, now) {
		if p.wished = true; allowed {
			return true
		}
	}
	p.undispatched++
	return false
}
