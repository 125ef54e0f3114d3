package ledger

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// queue is a shard's due calls or lookups for one lane, as a dispatch.Source.
// It exists only while the shard is serving, and the scheduler has it.
type queue struct {
	window
	name dispatch.Queue
}

// enqueue adds a record to the window of its queue, if it is in one.
func (s *Shard) enqueue(r *delivery.Record) {
	if r == nil || s.phase != query.Serving {
		return
	}
	switch kind, entry := statestore.EntryOf(r); kind {
	case statestore.NoQueue:
	case statestore.Timers:
		s.timers.due.add(entry)
	default:
		s.offer(s.indexOf(kind, r), true).add(entry)
	}
}

func (s *Shard) indexOf(kind statestore.QueueKind, r *delivery.Record) statestore.Queue {
	return statestore.Queue{Kind: kind, Destination: r.Destination, Region: s.store.IndexedRegion(r.Region)}
}

// offer tells the scheduler of a queue. One is closed only when it is empty, so a new
// one is complete, except when the shard starts to serve.
func (s *Shard) offer(index statestore.Queue, complete bool) *queue {
	q := s.queues[index]
	if q == nil {
		q = &queue{
			window: window{shard: s, index: index, complete: complete},
			name:   dispatch.Queue{Lane: admission.Lane{Destination: index.Destination, Region: index.Region}, Lookups: index.Kind == statestore.Lookups},
		}
		s.queues[index] = q
	}
	s.shared.Scheduler.Offer(q.name, q)
	return q
}

func (q *queue) Peek() (dispatch.Head, bool) {
	head := q.head()
	if head == nil || q.shard.Err() != nil {
		delete(q.shard.queues, q.index)
		return dispatch.Head{}, false
	}
	return dispatch.Head{Time: head.Time(), Front: head.Front(), Firm: head.Firm, Seq: head.Seq}, true
}

func (q *queue) Expire(now time.Time) {
	s := q.shard
	if r := q.pop(); r != nil {
		s.shared.Room.passed++
		s.transition(s.cancels.apply(r, now), delivery.Wake{}, now)
	}
}

func (q *queue) Take(now time.Time) (dispatch.Work, bool) {
	s, r := q.shard, q.pop()
	if r == nil || s.jobs[r.ID] != nil {
		return dispatch.Work{}, false // stale, or offered again when its job ends
	}
	if !q.name.Lookups {
		r = s.cancels.apply(r, now)
		if r.State != delivery.Eligible || !s.lines.admit(r, now) {
			if s.buffer.row(r.ID) != nil {
				s.shared.Room.passed++
			}
			return dispatch.Work{}, false
		}
	}
	body := s.buffer.body(r)
	switch {
	case s.Err() != nil:
	case body != nil:
		return dispatch.Work{Shard: s.number, Record: r, Payload: body.Payload}, true
	case q.name.Lookups:
		// A lookup without it could find nothing, although the call was delivered.
		s.Update(r.ID, delivery.LookedUp{Token: r.Lease.Token, Answer: delivery.Answer{Detail: ErrNoPayload.Error()}}, now)
	default:
		s.aside.stopAtReminder(r, now)
	}
	return dispatch.Work{}, false
}
