package router

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// pauseAt is how many records a queue holds before its partition is paused.
	// The rest wait in the log, so a queue never exceeds this plus one fetch.
	pauseAt = 1024
	// maxBatch bounds one write to the inbox, and so what a failure repeats.
	maxBatch = 4096
)

type partition struct {
	topic string
	id    int32
}

func (p partition) set() map[string][]int32 { return map[string][]int32{p.topic: {p.id}} }

// entry is one record of a tier topic whose offset is not yet committed.
type entry struct {
	// next is the position after the record.
	next kgo.EpochOffset
	due  time.Time
	// ticket is the record for the inbox. It is nil once the inbox has it, and
	// for junk and transaction markers.
	ticket *kgo.Record
}

// queue is the head of one assigned tier partition, in log order. A partition
// that is taken away and given back gets a new queue.
type queue struct {
	partition
	tier    *tier
	entries []entry
	paused  bool

	// writing is set while a batch is on its way to the inbox.
	writing bool
	// refusal is why the last batch failed, and retryAt when to try it again.
	refusal error
	retryAt time.Time

	// Every offset below knownEnd was already in the log at knownAt.
	knownEnd int64
	knownAt  time.Time
}

// dueAt returns when a record has waited out the tier. A timestamp later than
// the moment the record is known to have existed is not believed, so a run of
// them, however long, holds the queue for one delay and not for one per fetch.
func (q *queue) dueAt(rec *kgo.Record, highWatermark int64, now time.Time) time.Time {
	if rec.Offset >= q.knownEnd {
		q.knownEnd, q.knownAt = highWatermark, now
	}
	age := max(q.knownAt.Sub(rec.Timestamp), 0)
	return q.knownAt.Add(q.tier.delay - age)
}

// wakeAt returns when the queue next has work, or zero if it has none to plan.
// Finished entries must have been dropped.
func (q *queue) wakeAt() time.Time {
	switch {
	case q.writing || len(q.entries) == 0:
		return time.Time{}
	case q.refusal != nil:
		return q.retryAt
	}
	return q.entries[0].due
}

// batch is one write to the inbox.
type batch struct {
	records []*kgo.Record
	// index finds a record's entry. It is valid until the queue's next dropFinished.
	index map[*kgo.Record]int
}

// dueTickets returns the due tickets at the head of the queue, stamped now.
func (q *queue) dueTickets(now time.Time) batch {
	b := batch{index: map[*kgo.Record]int{}}
	for i, e := range q.entries {
		if e.due.After(now) || len(b.records) == maxBatch {
			break
		}
		if e.ticket != nil {
			// The client writes to a record it is given, so each try has its own.
			rec := *e.ticket
			rec.Timestamp = now
			b.records = append(b.records, &rec)
			b.index[&rec] = i
		}
	}
	return b
}

// dropFinished removes the head entries that owe the inbox nothing, and returns
// the position after them, or false if there were none.
func (q *queue) dropFinished() (next kgo.EpochOffset, ok bool) {
	for len(q.entries) > 0 && q.entries[0].ticket == nil {
		next, ok = q.entries[0].next, true
		q.entries = q.entries[1:]
	}
	if len(q.entries) == 0 {
		q.entries = nil
	}
	return next, ok
}
