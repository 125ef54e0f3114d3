package ledger

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// fanOut is an event that has several destinations, or whose id has. Copies are made all at
// once, in one transaction, and none is added later.
type fanOut struct {
	shard *Shard
	event *delivery.Arrival
	doubt *delivery.Doubt
	now   time.Time
}

// accept takes the record under the event's id, which may be nil.
func (f fanOut) accept(first *delivery.Record) {
	switch action := f.event.Action; {
	case first == nil || first.State == delivery.CancelledAhead:
		f.create(first)
	case action == contract.Cancel || action == contract.Reschedule:
		for _, r := range append([]*delivery.Record{first}, f.shard.otherCopies(first)...) {
			f.update(r.ID, f.to(r.Destination))
		}
		// A lone destination may be only the default, which a reschedule does not mean.
		for _, destination := range f.event.Destinations() {
			if len(f.event.Others) > 0 && numberOf(first, destination) == 0 {
				f.refuse(destination)
			}
		}
	default:
		f.repeat(first)
	}
}

// to returns the event as one destination's copy takes it.
func (f fanOut) to(destination string) delivery.Arrive {
	one := *f.event
	one.Destination, one.Others = destination, nil
	return delivery.Arrive{Arrival: &one, Seq: f.shard.position.Seq}
}

func (f fanOut) update(id string, in delivery.Arrive) {
	if in.Action != contract.Schedule {
		f.shard.calls.recall(id, f.now)
	}
	f.shard.Update(id, f.doubt.Over(in), f.now)
}

func (f fanOut) create(cancelledAhead *delivery.Record) {
	for i, destination := range f.event.Destinations() {
		if i > 0 {
			f.shard.position.Seq++
		}
		in := f.to(destination)
		in.Copy = i + 1
		if i == 0 {
			in.Others = f.event.Others
		} else if cancelledAhead != nil {
			in.Cancelled = cancelledAhead.Cancel
		}
		f.update(delivery.RowID(f.event.ID, in.Copy), in)
	}
}

// repeat gives each copy that the event names its repeat or its import. One that has been forgotten had ended.
func (f fanOut) repeat(first *delivery.Record) {
	for _, destination := range f.event.Destinations() {
		number := numberOf(first, destination)
		switch id := delivery.RowID(first.ID, number); {
		case number == 0:
			f.refuse(destination)
		case f.shard.record(id) != nil:
			f.update(id, f.to(destination))
		}
	}
}

// numberOf returns that of a destination's copy, or 0 if the first event did not name it.
func numberOf(first *delivery.Record, destination string) int {
	return slices.Index(append([]string{first.Destination}, first.Others...), destination) + 1
}

func (f fanOut) refuse(destination string) {
	conflict := f.event.Rejected(&contract.Refusal{Reason: contract.ReasonPayloadConflict, ID: f.event.ID, Detail: delivery.OtherDestination}, contract.At(f.now))
	conflict.Type, conflict.Destination, conflict.Region = f.event.Type, destination, f.event.Region
	f.shard.outbox.Publish(conflict)
}

func (s *Shard) otherCopies(first *delivery.Record) []*delivery.Record {
	copies, _ := first.OtherCopies(func(id string) (*delivery.Record, error) { return s.record(id), nil }) // the buffer keeps any error
	return copies
}
