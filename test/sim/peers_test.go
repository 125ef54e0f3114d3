package sim

import (
	"time"

	"github.com/duebell/duebell/internal/admission"
)

// keepSharing puts the node's question to the others, over a network that loses and delays.
func (n *node) keepSharing() {
	if n.now.Sub(n.start) > storm+2*time.Minute {
		return
	}
	n.later(admission.AskEvery, n.keepSharing)
	q, has := n.engine.Peers().Ask(len(n.nodes)-1, n.now)
	if !has {
		return
	}
	asked, life := n.now, n.life
	for _, peer := range n.nodes {
		if peer == n {
			continue
		}
		peer.transmit(func() {
			loans := peer.engine.Peers().Answer(q, peer.keptUntil(), n.now)
			n.transmit(func() {
				if n.life == life {
					n.engine.Peers().Borrow(loans, asked, n.now)
				}
			})
		})
	}
}

// transmit has a message reach the node, most of the time.
func (n *node) transmit(arrive func()) {
	lost, late := 0.1, 0.1
	if n.lasting != nil {
		lost, late = 0.02, 0
	}
	switch {
	case n.chance(lost):
	case n.chance(late):
		n.later(n.upTo(2*admission.LoanTerm), arrive)
	default:
		n.later(n.upTo(10*time.Millisecond), arrive)
	}
}

// keptUntil is what a heartbeat would prove.
func (n *node) keptUntil() time.Time {
	if !n.member && n.sabotage != noProofOfMembership || !n.joined {
		return time.Time{}
	}
	return n.now.Add(session)
}
