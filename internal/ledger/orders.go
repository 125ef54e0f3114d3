package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// Orders are the pauses and the overrides of rates that are in force. Every shard keeps
// them in its own ledger, so that they move with it.
type Orders struct {
	shard  *Shard
	pauses map[query.Scope]bool
	// lanes is pauses as the scheduler takes them.
	lanes     dispatch.Pauses
	overrides map[query.Scope]query.Override
}

func newOrders() Orders {
	return Orders{pauses: map[query.Scope]bool{}, lanes: dispatch.Pauses{}, overrides: map[query.Scope]query.Override{}}
}

// Pauses returns nothing for a shard whose inbox has stopped. It would never hear of
// a resume, and makes no calls anyway.
func (o *Orders) Pauses() dispatch.Pauses {
	if o.shard.aside.inbox {
		return nil
	}
	return o.lanes
}

// Overrides includes those that have run out.
func (o *Orders) Overrides() map[query.Scope]query.Override {
	if o.shard.aside.inbox {
		return nil
	}
	return o.overrides
}

func (o *Orders) holds(destination, region string) bool {
	return o.lanes.Cover(admission.Lane{Destination: destination, Region: region})
}

func (o *Orders) loadPause(value []byte) error {
	pause, err := query.Decode[query.Pause](value)
	if err == nil {
		o.addPause(pause.Scope)
	}
	return err
}

func (o *Orders) addPause(scope query.Scope) {
	o.pauses[scope] = true
	o.lanes.Add(admission.Lane(scope))
}

func (o *Orders) loadOverride(value []byte) error {
	override, err := query.Decode[query.Override](value)
	if err == nil {
		o.overrides[override.Scope] = override
	}
	return err
}

func (o *Orders) pause(c *query.Command) {
	o.addPause(c.Scope)
	o.shard.buffer.putNote(statestore.KindPause, nameOf(c.Scope), query.Encode(query.Pause{Scope: c.Scope, Actor: c.Actor, Note: c.Note, At: c.At}))
	for _, job := range o.shard.jobs {
		if o.holds(job.Reminder.Destination, job.Reminder.Region) {
			job.Permit.Revoke()
		}
	}
}

func (o *Orders) resume(scope query.Scope) {
	delete(o.pauses, scope)
	o.shard.buffer.putNote(statestore.KindPause, nameOf(scope), nil)
	clear(o.lanes)
	for other := range o.pauses {
		o.addPause(other)
	}
}

// limit sets or clears an override, and deletes those that have run out.
func (o *Orders) limit(c *query.Command, now time.Time) {
	for _, scope := range slices.SortedFunc(maps.Keys(o.overrides), query.Scope.Compare) {
		if !o.overrides[scope].InForce(now) || scope.Folded() == c.Folded() || c.Scope == (query.Scope{}) {
			delete(o.overrides, scope)
			o.shard.buffer.putNote(statestore.KindOverride, nameOf(scope), nil)
		}
	}
	if !c.Clear {
		o.overrides[c.Scope] = query.Override{Scope: c.Scope, Rate: c.Rate, Until: c.Until, Actor: c.Actor, Note: c.Note, At: c.At}
		o.shard.buffer.putNote(statestore.KindOverride, nameOf(c.Scope), query.Encode(o.overrides[c.Scope]))
	}
}
