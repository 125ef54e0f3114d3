package ledger

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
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
	c.receipt.Action = c.Begun()
	switch c.Kind {
	case query.KindPause:
		s.Orders.pause(order)
	case query.KindResume:
		s.Orders.resume(c.Scope)
	case query.KindLimit:
		s.Orders.limit(order, now)
	}
	if input := c.Input(); input != nil {
		for i, id := range c.IDs {
			c.update(id, delivery.IfUnchanged{Input: input, Mark: c.MarkOf(i)}, now)
		}
	}
	if c.Kind == query.KindErase && c.receipt.Applied > 0 {
		s.erasure.stage(s, order, now)
	}
	for _, event := range c.Events {
		c.acceptAgain(event, now)
	}
	if s.level >= wire.Level2 {
		s.buffer.putNote(statestore.KindAction, query.SumName(c.Name()), query.Encode(c.receipt.AddedTo(sum, c.Number)))
	} else {
		s.buffer.putNote(statestore.KindAction, c.Name(), query.Encode(c.receipt))
	}
	if order.Progress == nil {
		s.shared.Log.Info("operator command", "kind", c.Kind, "operation", c.Operation, "actor", c.Actor, "shard", s.number, "applied", c.receipt.Applied)
	}
	return nil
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
	if c.Forbids() {
		c.shard.calls.recall(id, now)
	}
	_, fx := c.shard.Update(id, c.doubt.Over(input), now)
	if fx.Skipped != "" || !fx.Changed {
		c.skip(id, fx.Skipped)
		return
	}
	c.receipt.Applied++
	if fx.Caveat != "" {
		c.receipt.Caveats[fx.Caveat]++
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
	if len(a.Others) > 0 {
		c.shard.RaiseLevel(wire.Level2) // whoever wrote it had reached that
	}
	c.receipt.Applied++
	c.shard.accept(a, c.doubt, now)
}
