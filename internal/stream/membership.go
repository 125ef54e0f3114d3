package stream

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Membership says that the group cannot evict a member before a time.
type Membership struct {
	Member string
	Until  time.Time
}

// Confirm returns what is known of the membership. Once half of that has run out, it sends a
// heartbeat of its own, since the client does not tell when the broker last took one.
func (g *Group) Confirm(ctx context.Context) Membership {
	g.mu.Lock()
	member, generation, known := g.member, g.generation, g.confirmed
	g.mu.Unlock()
	if member == "" {
		return Membership{}
	}
	if known.Member == member && time.Until(known.Until) > g.sessionTimeout/2 {
		return known
	}
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = g.name, member, generation
	sent := time.Now()
	if resp, err := req.RequestWith(ctx, g.client); err != nil || resp.ErrorCode != 0 {
		return known
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.confirmed = Membership{member, sent.Add(g.sessionTimeout)}
	return g.confirmed
}
