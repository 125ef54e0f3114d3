package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/placement"
)

// Owner is told which partitions a group member holds. Its methods are called
// one at a time.
type Owner interface {
	// Assigned lists every partition held, and binds new ones to a member id.
	// Only that id may commit for them. part is nil unless every member knows of copies.
	Assigned(member string, partitions []int32, part *placement.Part)
	// Joining comes before each request to join, and returns what to tell the leader.
	// member is empty until the broker has given an id.
	Joining(member string) placement.Report
	// Revoked returns once the partitions are handed over or given up. Until
	// then they can still be committed.
	Revoked(partitions []int32)
	// Lost takes the partitions away at once.
	Lost(partitions []int32)
	// Excluded says why the member is out of the group. It keeps trying to rejoin.
	Excluded(err error)
}

// GroupOptions describe one member.
type GroupOptions struct {
	Group, Topic string
	// Member is what Members reports for it.
	Member
	SessionTimeout time.Duration
	// LongestRevoke is the most that Owner.Revoked may take.
	LongestRevoke time.Duration
	Log           *slog.Logger
}

// Group is a member of the consumer group that shares out the shards. It reads
// no records: positions live in the changelog, not in the group.
type Group struct {
	client         *kgo.Client
	name, topic    string
	sessionTimeout time.Duration
	owner          Owner
	leave          sync.Once
	// held is touched only by the client's callbacks, which never overlap.
	held map[int32]struct{}
	// part came with the latest assignment.
	part atomic.Pointer[placement.Part]

	mu         sync.Mutex
	member     string
	generation int32
	confirmed  Membership
}

// Join starts a member. It keeps rejoining until Leave.
func Join(c Cluster, o GroupOptions, owner Owner) (*Group, error) {
	g := &Group{name: o.Group, topic: o.Topic, sessionTimeout: o.SessionTimeout, owner: owner, held: map[int32]struct{}{}}
	client, err := c.Client(
		Logger(o.Log),
		kgo.ClientID(memberPrefix+o.URL),
		kgo.ConsumerGroup(o.Group),
		kgo.Balancers(announcer{warmBalancer{g}, o.Level}, announcer{stickyBalancer{kgo.CooperativeStickyBalancer(), g}, o.Level}),
		kgo.SessionTimeout(o.SessionTimeout),
		// A rebalance waits for every member's next one.
		kgo.HeartbeatInterval(min(o.SessionTimeout/10, time.Second)),
		kgo.RebalanceTimeout(o.LongestRevoke+o.SessionTimeout),
		// This is how soon added input partitions are noticed.
		kgo.MetadataMaxAge(min(o.SessionTimeout, time.Minute)),
		kgo.DisableAutoCommit(),
		kgo.WithHooks(groupErrors{o.Group, owner}),
		kgo.OnPartitionsAssigned(g.assigned),
		kgo.OnPartitionsRevoked(g.revoked),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { g.lost() }),
	)
	if err != nil {
		return nil, err
	}
	g.client = client
	client.PauseFetchTopics(o.Topic)
	client.AddConsumeTopics(o.Topic)
	return g, nil
}

type groupErrors struct {
	group string
	owner Owner
}

func (h groupErrors) OnGroupManageError(err error) {
	fix := ""
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		fix = "; grant Read on the group"
	case errors.Is(err, kerr.InvalidSessionTimeout):
		fix = "; set kafka.session_timeout within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
	}
	h.owner.Excluded(fmt.Errorf("not a member of group %s: %w%s", h.group, err, fix))
}

// Rebalance asks for a new plan, with a new report.
func (g *Group) Rebalance() { g.client.ForceRebalance() }

// Leave tells the group that the member is gone. A second call waits for the first.
func (g *Group) Leave() { g.leave.Do(g.client.Close) }

// Generation returns the generation under which member may commit. It is taken
// in the callbacks, not from the client, because the client has a new
// generation before it has said which partitions that generation took away.
func (g *Group) Generation(member string) (generation int32, current bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.generation, member != "" && member == g.member
}

// observe notes the client's identity and reports whether its member id has
// changed. An evicted member rejoins under a new id without being told that it
// lost anything, and others may have owned its partitions in between.
func (g *Group) observe(client *kgo.Client) (changed bool) {
	member, generation := client.GroupMetadata()
	g.mu.Lock()
	defer g.mu.Unlock()
	changed = member != g.member
	g.member, g.generation = member, generation
	return changed
}

func (g *Group) assigned(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	if g.observe(client) {
		g.owner.Lost(g.partitions())
	}
	for _, p := range topics[g.topic] {
		g.held[p] = struct{}{}
	}
	g.owner.Assigned(g.member, g.partitions(), g.part.Load())
}

func (g *Group) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	if g.observe(client) {
		g.owner.Lost(g.partitions())
	} else if len(topics[g.topic]) > 0 {
		g.owner.Revoked(topics[g.topic])
	}
	for _, p := range topics[g.topic] {
		delete(g.held, p)
	}
}

func (g *Group) lost() {
	g.mu.Lock()
	g.member = ""
	g.mu.Unlock()
	g.owner.Lost(g.partitions())
	clear(g.held)
}

func (g *Group) partitions() []int32 { return slices.Sorted(maps.Keys(g.held)) }
