package sim

import (
	"strings"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// oneRole: the ownership machine's role for a shard is the only record of it, so the
// engine has exactly the shards that are open, and drains exactly those that are leaving.
const oneRole = "one role"

// partsAddUp: what the processors that can commit believe that they have of a rate is at most the whole.
const partsAddUp = "parts add up"

// checkInvariants follows every step of a node's loop, or some in a world of thousands of reminders.
func (n *node) checkInvariants() {
	if n.lasting != nil && n.steps%64 != 0 {
		return
	}
	for shard := range int32(shards) {
		role, open := n.machine.Role(shard), n.engine.Shard(shard)
		if role.IsOpen() != (open != nil) || open != nil && role.IsLeaving() != (open.Phase() == query.Draining) {
			n.breach(oneRole, "shard %d has role %d, and the engine has %v", shard, role, open != nil)
			return
		}
		if open != nil {
			n.broken(open.Check(func(yield func(*delivery.Record) bool) {
				// The log may have moved on under a node that has been evicted.
				if !n.member || n.sabotage == noFence {
					return
				}
				for _, r := range n.homes[shard] {
					if !yield(&r.record) {
						return
					}
				}
			}))
		}
	}
	n.broken(n.engine.Check(n.now, n.jobs))
	n.checkParts()
}

func (w *world) checkParts() {
	var sum float64
	for _, n := range w.nodes {
		if n.engine != nil && n.member {
			for _, budget := range n.engine.Lanes(w.now)[admission.Lane{Destination: "limited"}].Budgets {
				if budget.Name == "d/limited" {
					sum += budget.Allowed
				}
			}
		}
	}
	if sum > rate+1e-6 {
		w.breach(partsAddUp, "the processors have %g calls a second between them", sum)
	}
}

func (w *world) broken(err error) {
	if err != nil {
		name, detail, _ := strings.Cut(err.Error(), ": ")
		w.breach(name, "%s", detail)
	}
}
