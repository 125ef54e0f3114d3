package sim

import (
	"fmt"
	"slices"
	"time"
)

// rebalance moves the group one step toward an even spread. A shard goes to a new
// owner only once the old one has let it go or been evicted.
func (w *world) rebalance() {
	var members []*node
	for _, n := range w.nodes {
		if n.member {
			members = append(members, n)
			n.later(w.upTo(50*time.Millisecond), n.hearGroup)
		}
	}
	if len(members) == 0 {
		return
	}
	for shard := range shards {
		w.wanted[shard] = members[shard%len(members)]
		if w.owners[shard] == nil {
			w.owners[shard] = w.wanted[shard]
		}
	}
}

// leave takes a membership out of the group. The node is not told.
func (w *world) leave(n *node) {
	n.member = false
	for shard, owner := range w.owners {
		if owner == n {
			w.owners[shard] = nil
		}
	}
	w.rebalance()
}

func (n *node) memberID() string { return fmt.Sprint("member-", n.membership) }

// join makes the node a new member, unless it is one or is stopping.
func (n *node) join(always bool) {
	if n.member && !always || n.machine.Stopping() {
		return
	}
	actions := n.machine.Lost(n.machine.Shards())
	if n.sabotage != noRelease {
		n.carryOut(actions)
	}
	if n.member {
		n.leave(n)
	}
	n.member, n.membership, n.revoked = true, n.membership+1, nil
	n.rebalance()
}

// hearGroup is the client's callbacks, of which none runs while a revoke does.
func (n *node) hearGroup() {
	if !n.member || n.revoked != nil || !n.joined {
		return
	}
	var assigned []int32
	for shard := range int32(shards) {
		switch {
		case n.owners[shard] != n:
		case n.wanted[shard] != n:
			n.revoked = append(n.revoked, shard)
		default:
			assigned = append(assigned, shard)
		}
	}
	if n.revoked != nil {
		n.carryOut(n.machine.Revoked(n.revoked, n.now))
	} else {
		n.carryOut(n.machine.Assigned(n.memberID(), assigned))
	}
}

func (n *node) acknowledge() {
	for _, shard := range n.revoked {
		if n.owners[shard] == n {
			n.owners[shard] = nil
		}
	}
	n.revoked = nil
	n.rebalance()
}

func (n *node) hasPeers() bool {
	return slices.ContainsFunc(n.nodes, func(other *node) bool { return other != n && other.member })
}
