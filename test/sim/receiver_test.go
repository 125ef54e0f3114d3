package sim

import (
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
)

// call is a request as the receiver saw it.
type call struct {
	*reminder
	at         time.Time
	tookEffect bool
}

func (n *node) startJobs(jobs []*dispatch.Job) {
	for _, job := range jobs {
		n.jobs++
		if n.followers.Hold(job) {
			n.followed++
		} else {
			n.slots.Add(job.Lane, job.Claim, job)
		}
	}
	for job, ok := n.slots.Take(); ok; job, ok = n.slots.Take() {
		n.attempt(job, n.takeovers[job.Shard])
	}
	if (n.slots.Waiting() || len(n.followers) > 0) && !n.sweeping {
		n.sweeping = true
		n.later(100*time.Millisecond, func() {
			n.sweeping = false
			queued := n.slots.Withdraw(func(job *dispatch.Job) bool { _, ok := job.Wait(n.now); return !ok })
			for _, job := range append(queued, n.followers.Withdraw(n.now)...) {
				n.finish(dispatch.Unstarted(job))
			}
			n.startJobs(nil)
		})
	}
}

func (n *node) finish(r dispatch.Report) {
	n.jobs--
	if n.sabotage != noReport || r.Asked || r.Called() {
		n.engine.Finish(r, n.now)
	}
}

func (n *node) attempt(job *dispatch.Job, t *takeover) {
	report := func(after time.Duration, r dispatch.Report) {
		n.later(after, func() {
			r.Job = job
			delete(n.onWire, job)
			if n.sabotage == noEndOfRun && r.Called() {
				job.Note(delivery.Result{Class: delivery.ClassDelivered, Reason: delivery.Accepted})
			} else {
				job.Note(r.Result)
			}
			n.slots.Release(job.Lane)
			if next := n.followers.After(job); next != nil {
				n.slots.Add(next.Lane, next.Claim, next)
			}
			n.finish(r)
			n.startJobs(nil)
		})
	}
	wait, ok := job.Wait(n.now)
	if !ok {
		report(0, dispatch.Unstarted(job))
		return
	}
	if n.sabotage == noGate {
		wait = 0
	}
	dial := n.upTo(5 * time.Millisecond)
	if n.lasting == nil && n.chance(0.02) {
		dial = n.upTo(2500 * time.Millisecond)
	}
	n.later(wait+dial, func() {
		switch {
		case n.sabotage != noGate && !job.Gate(n.now):
			n.attempt(job, t)
		case job.Kind == dispatch.Call:
			result := n.receive(n.reminders[job.Reminder.ID], t)
			n.onWire[job] = true
			report(result.Duration, dispatch.Report{Result: result})
		case n.lasting != nil:
			r := n.lasting.inquire(job)
			report(r.Took, r)
		default:
			report(n.upTo(200*time.Millisecond), dispatch.Report{Asked: true, Answer: n.answer(job)})
		}
	})
}

// receive is a receiver that does not drop repeats.
func (w *world) receive(r *reminder, t *takeover) delivery.Result {
	reply := w.replyByChance
	if w.lasting != nil {
		reply = w.lasting.reply
	}
	result, tookEffect := reply(r)
	r.unanswered = result.Class == delivery.ClassUnknown
	w.watchCall(&call{r, w.now, tookEffect}, t)
	return result
}

func (w *world) replyByChance(r *reminder) (result delivery.Result, tookEffect bool) {
	longest, draws := 400*time.Millisecond, 100
	if r.destination == "ordered" && w.withRuns {
		longest, draws = 20*time.Millisecond, 300
	}
	result = delivery.Result{Start: w.now, Duration: w.upTo(longest)}
	switch draw := w.rand.IntN(draws); {
	case draw < 12:
		result.Class, result.Reason = delivery.ClassTemporary, delivery.TemporaryProviderError
	case draw < 15:
		result.Class, result.Reason, result.RetryAfter = delivery.ClassThrottled, delivery.RateLimited, w.upTo(time.Second)
	case draw < 18:
		result.Class, result.Reason = delivery.ClassPermanent, delivery.PermanentlyRejected
	case draw < 26:
		result.Class, result.Reason, tookEffect = delivery.ClassUnknown, delivery.ConnectionLostAfterSend, w.chance(0.5)
	case draw < 29:
		result.Class, result.Reason, result.Duration, tookEffect = delivery.ClassUnknown, delivery.RequestTimeout, 3*time.Second, w.chance(0.5)
	default:
		result.Class, result.Reason, tookEffect = delivery.ClassDelivered, delivery.Accepted, true
	}
	return result, tookEffect
}

func (w *world) answer(job *dispatch.Job) delivery.Answer {
	switch {
	case w.chance(0.15):
		return delivery.Answer{}
	case job.Kind == dispatch.Precheck && w.chance(0.1):
		return delivery.Answer{Finding: delivery.PrecheckSuppresses}
	case job.Kind == dispatch.Precheck:
		return delivery.Answer{Finding: delivery.PrecheckPassed}
	case w.reminders[job.Reminder.ID].effects > 0:
		return delivery.Answer{Finding: delivery.FoundDelivered}
	}
	return delivery.Answer{Finding: delivery.FoundNotSent}
}
