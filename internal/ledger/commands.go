package ledger

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// ApplyCommand applies the operator's command that was read last, unless its receipt
// shows that it has been. If that is unreadable, it does nothing and returns why.
func (s *Shard) ApplyCommand(order *query.Command, now time.Time) error {
	c := command{Command: order, shard: s, doubt: s.doubt(nil, true)}
	sum, err := c.storedReceipt(query.SumName(c.Name()))
	if err != nil || sum.Latest != nil && c.Number <= sum.Latest.Number || s.buffer.note(statestore.KindAction, c.Name()) != nil {
		return err
	}
	c.receipt.Action = query.Action{Operation: c.Operation, Order: c.Order, At: c.At, Selection: c.Selection, Skipped: map[string]int64{}}
	if c.Kind == query.KindPause || c.Kind == query.KindResume {
		c.setPaused()
	}
	if input := c.Input(); input != nil {
		for _, id := range c.IDs {
			c.update(id, input, now)
		}
	}
	for _, event := range c.Events {
		c.acceptAgain(event, now)
	}
	if s.level >= wire.Level2 {
		s.buffer.putNote(statestore.KindAction, query.SumName(c.Name()), query.Encode(c.receipt.AddedTo(sum, c.Number)))
	} else {
		s.buffer.putNote(statestore.KindAction, c.Name(), query.Encode(c.receipt))
	}
	s.shared.Log.Info("operator command", "kind", c.Kind, "operation", c.Operation, "actor", c.Actor, "shard", s.number, "applied", c.receipt.Applied)
	return nil
}

// Pauses returns what the shard has been told to pause. One whose inbox has stopped
// would never hear of a resume, and makes no calls anyway.
func (s *Shard) Pauses() dispatch.Pauses {
	if s.aside.inbox {
		return nil
	}
	return s.pauses
}

// command is one being applied, with its receipt so far.
type command struct {
	*query.Command
	shard   *Shard
	doubt   *delivery.Doubt
	receipt query.Receipt
}

func (c *command) storedReceipt(name string) (query.Receipt, error) {
	value := c.shard.buffer.note(statestore.KindAction, name)
	if value == nil {
		return query.Receipt{}, nil
	}
	receipt, err := query.Decode[query.Receipt](value)
	if err != nil {
		err = fmt.Errorf("the receipt of operation %s: %w", c.Operation, err)
	}
	return receipt, err
}

func (c *command) skip(id, why string) {
	c.receipt.Skipped[why]++
	c.receipt.SkippedIDs = append(c.receipt.SkippedIDs, id)
}

func (c *command) update(id string, input delivery.Input, now time.Time) {
	if c.Kind == query.KindCancel {
		c.shard.calls.recall(id, now)
	}
	_, fx := c.shard.Update(id, c.doubt.Over(input), now)
	if fx.Changed {
		c.receipt.Applied++
	} else {
		c.skip(id, fx.Skipped)
	}
}

// acceptAgain takes a record that was once rejected. If its id has reached the
// ledger since, that stands.
func (c *command) acceptAgain(event []byte, now time.Time) {
	a, err := delivery.DecodeArrival(event)
	if err != nil {
		c.receipt.Skipped[err.Error()]++
		return
	}
	if r := c.shard.record(a.ID); r != nil && r.State != delivery.CancelledAhead && a.Action == contract.Schedule {
		c.skip(a.ID, "it is already in the ledger")
		return
	}
	c.receipt.Applied++
	c.shard.accept(a, c.doubt, now)
}

// setPaused stores a pause in the shard's own ledger, so that it moves with the shard.
func (c *command) setPaused() {
	s, name := c.shard, nameOf(c.Scope)
	if c.Kind == query.KindResume {
		delete(s.pauses, laneOf(c.Scope))
		s.buffer.putNote(statestore.KindPause, name, nil)
		return
	}
	s.pauses[laneOf(c.Scope)] = true
	s.buffer.putNote(statestore.KindPause, name, query.Encode(query.Pause{Scope: c.Scope, Actor: c.Actor, Note: c.Note, At: c.At}))
	for _, job := range s.jobs {
		if s.pauses.Cover(job.Lane) {
			job.Permit.Revoke()
		}
	}
}

func laneOf(scope query.Scope) admission.Lane {
	return admission.Lane{Destination: scope.Destination, Region: scope.Region}
}
