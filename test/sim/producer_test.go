package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/stream"
)

// reminder is what its producer meant, and what then became of it.
type reminder struct {
	id, key, destination string
	home                 int32
	notBefore, deadline  time.Time
	// produced is its offset; ordered reminders always go straight home.
	produced    int64
	cancelledAt time.Time
	// movedTo is the not_before of a reschedule, which was produced at movedAt.
	movedTo, movedAt time.Time
	operated         bool
	// In a world of lasting faults: when it was produced, the status that it always
	// gets, if any, and whether an open transaction would cancel it.
	sentAt  time.Time
	always  int
	doubted bool

	calls, effects int
	record         delivery.Record
	// Of its last lease and call: who committed that and when, and whether the caller never had an answer.
	leasedBy   *node
	leasedAt   time.Time
	unanswered bool
}

func (w *world) produceEvents() {
	for range 150 {
		destination := destinations[w.rand.IntN(len(destinations))]
		r := w.add(destination, fmt.Sprint(destination, w.rand.IntN(6)))
		// Arrivals come in waves, so that limits are reached.
		w.after(w.upTo(storm).Truncate(5*time.Second)+w.upTo(time.Second), func() { w.schedule(r) })
	}
	for i := 0; w.withRuns && i < 6; i++ {
		w.after(w.upTo(storm), func() {
			for range 15 {
				w.schedule(w.add("ordered", fmt.Sprint("ordered", i%2)))
			}
		})
	}
	for range 2 {
		w.after(w.upTo(storm), func() { w.cancelKey(w.reminders[w.ids[w.rand.IntN(len(w.ids))]]) })
	}
}

// add makes a reminder. Without a key, its id is that.
func (w *world) add(destination, key string) *reminder {
	id := fmt.Sprint("r", len(w.ids))
	r := &reminder{id: id, key: cmp.Or(key, id), destination: destination}
	r.home = stream.Home([]byte(r.key), shards)
	w.reminders[r.id], w.ids, w.homes[r.home] = r, append(w.ids, r.id), append(w.homes[r.home], r)
	return r
}

// rush leaves one shard short of the rate, so that its owner borrows.
func (w *world) rush() {
	key := fmt.Sprint("rush", w.rand.IntN(6))
	for range rate {
		r := w.add("limited", key)
		w.produce(r.home, map[string]any{"id": r.id, "key": r.key, "destination": r.destination})
	}
}

// regret sends a reminder, and cancels it from any partition.
func (w *world) regret() {
	r := w.add("plain", "")
	w.produce(r.home, map[string]any{"id": r.id, "key": r.key, "destination": r.destination})
	w.produce(w.rand.Int32N(shards), map[string]any{"action": "cancel", "id": r.id})
	r.cancel(w.now)
}

func (w *world) schedule(r *reminder) {
	event := map[string]any{"id": r.id, "key": r.key, "destination": r.destination}
	partition := r.home
	if r.destination != "ordered" {
		if w.chance(0.5) {
			r.notBefore = w.now.Add(w.upTo(15 * time.Second))
			event["not_before"] = r.notBefore
		}
		if w.chance(0.3) {
			r.deadline = w.now.Add(15*time.Second + w.upTo(5*time.Second))
			event["business_deadline"] = r.deadline
		}
		if w.chance(0.3) {
			partition = w.rand.Int32N(shards)
		}
	}
	offset := w.produce(partition, event)
	if r.produced = -1; partition == r.home {
		r.produced = offset + 1
	}
	if w.chance(0.3) {
		w.after(w.upTo(storm), func() {
			// A repeat in another partition may be read first, and has no order.
			if partition = w.rand.Int32N(shards); r.destination == "ordered" {
				partition = r.home
			}
			w.produce(partition, event)
		})
	}
	if r.destination != "ordered" && r.deadline.IsZero() && w.chance(0.3) {
		w.after(w.upTo(5*time.Second), func() { w.reschedule(r) })
	}
	if w.chance(0.25) {
		w.after(w.upTo(10*time.Second), func() {
			cancel := map[string]any{"action": "cancel", "id": r.id}
			if w.chance(0.5) {
				cancel["key"] = r.key
			}
			w.produce(w.rand.Int32N(shards), cancel)
			r.cancel(w.now)
		})
	}
}

// reschedule moves a reminder that the ledger has, to earlier or later.
func (w *world) reschedule(r *reminder) {
	if r.record.State == delivery.Absent || r.record.State == delivery.CancelledAhead {
		return
	}
	r.movedAt, r.movedTo = w.now, w.now.Add(w.upTo(15*time.Second)).Truncate(time.Millisecond)
	if w.sabotage != noReschedule {
		w.produce(w.rand.Int32N(shards), map[string]any{"action": "reschedule", "id": r.id, "key": r.key, "not_before": r.movedTo})
	}
}

// earliest is when a call may be made by an owner that took over at a time. One that
// was serving already may not have read a reschedule yet, and one for a reminder that
// had failed, and has been replayed since, was refused.
func (r *reminder) earliest(tookOver time.Time) time.Time {
	if r.movedAt.IsZero() || (r.movedAt.After(tookOver) || r.operated) && r.notBefore.Before(r.movedTo) {
		return r.notBefore
	}
	return r.movedTo
}

// cancelKey is sure to cover only what came before it in the same partition.
func (w *world) cancelKey(like *reminder) {
	w.produce(like.home, map[string]any{"action": "cancel", "key": like.key})
	for _, r := range w.reminders {
		if r.key == like.key && r.produced > 0 {
			r.cancel(w.now)
		}
	}
}

func (r *reminder) cancel(now time.Time) {
	if r.cancelledAt.IsZero() {
		r.cancelledAt = now
	}
}

func (w *world) produce(partition int32, event map[string]any) int64 {
	value, err := json.Marshal(event)
	w.must(err)
	r := &kgo.Record{Topic: w.cfg.Topics.Input, Partition: partition, Value: value}
	w.log.append(r, nil)
	return r.Offset
}
