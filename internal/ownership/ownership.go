// Package ownership decides what a processor does about each shard as its group gives
// shards and takes them away. It is pure: events go in, and actions come out, which the
// caller must carry out in order before the next event.
//
//	none ─Assigned→ Restoring ─Restored→ Owning
//	                    │ Revoked, Stop    │ Revoked, Stop
//	                Returning ─Restored→ Draining
//
// A Tick releases a shard in the lower row once it has drained or its time is up. Lost
// releases any shard. CommitFailed and Reopen move the right column to the left.
package ownership

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/delay"
)

// Role is what a processor is doing with a shard. Each shard has exactly one.
type Role uint8

// The roles.
const (
	None Role = iota
	// Restoring reads the changelog, and Owning has the ledger open.
	Restoring
	Owning
	// Draining commits the results of the calls under way, to hand the shard over.
	// Returning is restored only in order to do that.
	Draining
	Returning
)

// IsOpen reports whether the engine has the shard.
func (r Role) IsOpen() bool { return r == Owning || r == Draining }

// IsLeaving reports whether the shard is being handed over.
func (r Role) IsLeaving() bool { return r == Draining || r == Returning }

// Tenure is one spell of having a shard, from a Restore to its Release, under one
// member id. It is safe for concurrent use.
type Tenure struct {
	Shard  int32
	Member string
	ended  atomic.Bool
}

// Held turns false, for good, before anyone else can be given the shard.
func (t *Tenure) Held() bool { return !t.ended.Load() }

// AllHeld is the processor's half of the fence; the broker checks the generation. A shard is
// released before its member rejoins without it. So if this holds after the generation
// was read, the shards were the member's in that generation.
func AllHeld(tenures []*Tenure) bool {
	return !slices.ContainsFunc(tenures, func(t *Tenure) bool { return !t.Held() })
}

// Verb is what an action does.
type Verb uint8

// The verbs.
const (
	// Restore reads the shard's changelog, after a pause, and then calls Restored.
	Restore Verb = iota
	// Open gives the restored shard to the engine, and reads its input.
	Open
	// Drain stops its input and its new calls.
	Drain
	// PassOn follows Drain once another processor waits for the shard.
	PassOn
	// Release stops whatever is being done for the tenure, and drops the shard.
	Release
	// Acknowledge lets the group give the revoked shards to others. It has no tenure.
	Acknowledge
)

// Cause is why a tenure ends.
type Cause string

// The causes.
const (
	HandedOver Cause = "handed over"
	TimedOut   Cause = "gave up a shard before its results were committed; they become unknown outcomes"
	WasLost    Cause = "lost"
	Reopened   Cause = "reopened"
)

// Action is one thing to do. Pause is for Restore, and Cause for Release.
type Action struct {
	Verb   Verb
	Tenure *Tenure
	Pause  time.Duration
	Cause  Cause
}

// Pauses before a restore, which grow while commits keep failing.
const (
	FirstPause   = 50 * time.Millisecond
	LongestPause = 2 * time.Second
)

// Machine is one processor's shards. It is not safe for concurrent use.
type Machine struct {
	drainLimit, failureMemory time.Duration

	shards map[int32]*shard
	// revoked are the shards that the group waits for, if it does.
	revoked          []int32
	joined, stopping bool
	// failures counts the commits that have failed lately.
	failures    int
	lastFailure time.Time
}

type shard struct {
	tenure *Tenure
	role   Role
	// leaveBy ends a handover, whatever is still under way.
	leaveBy time.Time
	// awaited says that another processor is to have it.
	awaited bool
}

// drain returns what a shard that is open and leaving needs.
func (s *shard) drain() []Action {
	actions := []Action{{Verb: Drain, Tenure: s.tenure}}
	if s.awaited {
		actions = append(actions, Action{Verb: PassOn, Tenure: s.tenure})
	}
	return actions
}

// New returns a machine with no shards. A handover may take drainLimit, and a commit commitLimit.
func New(drainLimit, commitLimit time.Duration) *Machine {
	// That is longer than the time between two failures of a commit that is stuck.
	return &Machine{drainLimit: drainLimit, failureMemory: 2*commitLimit + 2*LongestPause, shards: map[int32]*shard{}}
}

// Assigned says that the group has given these shards to a member id, now or before.
func (m *Machine) Assigned(member string, numbers []int32) (actions []Action) {
	m.joined = true
	for _, number := range numbers {
		if m.shards[number] == nil && !m.stopping {
			s := &shard{tenure: &Tenure{Shard: number, Member: member}, role: Restoring}
			m.shards[number] = s
			actions = append(actions, Action{Verb: Restore, Tenure: s.tenure})
		}
	}
	return actions
}

// Restored says that a Restore has ended. If its tenure has too, nothing follows.
func (m *Machine) Restored(t *Tenure) []Action {
	s := m.shards[t.Shard]
	switch {
	case s == nil || s.tenure != t || s.role.IsOpen():
		return nil
	case s.role == Returning:
		s.role = Draining
		return append([]Action{{Verb: Open, Tenure: t}}, s.drain()...)
	}
	s.role = Owning
	return []Action{{Verb: Open, Tenure: t}}
}

// Revoked says that the group wants shards back. A later Tick acknowledges that.
func (m *Machine) Revoked(numbers []int32, now time.Time) []Action {
	m.revoked = append(m.revoked, numbers...)
	return m.handOver(numbers, true, now)
}

// Stop hands every shard over, and takes no further one. awaited says that other processors will take them.
func (m *Machine) Stop(awaited bool, now time.Time) []Action {
	m.stopping = true
	return m.handOver(m.Shards(), awaited, now)
}

func (m *Machine) handOver(numbers []int32, awaited bool, now time.Time) (actions []Action) {
	for _, number := range numbers {
		s := m.shards[number]
		if s == nil {
			continue
		}
		s.awaited = s.awaited || awaited
		switch s.role {
		case Restoring:
			s.role, s.leaveBy = Returning, now.Add(m.drainLimit)
		case Owning:
			s.role, s.leaveBy = Draining, now.Add(m.drainLimit)
			actions = append(actions, s.drain()...)
		case Draining:
			if awaited {
				actions = append(actions, Action{Verb: PassOn, Tenure: s.tenure})
			}
		}
	}
	return actions
}

// Lost says that the member is out of the group, and others may have these shards already.
func (m *Machine) Lost(numbers []int32) (actions []Action) {
	m.joined = false
	for _, number := range numbers {
		if m.shards[number] != nil {
			actions = append(actions, m.release(number, WasLost))
		}
	}
	return actions
}

func (m *Machine) release(number int32, cause Cause) Action {
	t := m.shards[number].tenure
	t.ended.Store(true)
	delete(m.shards, number)
	return Action{Verb: Release, Tenure: t, Cause: cause}
}

// CommitFailed says that a commit failed or was not confirmed. Only the log knows which,
// so every open shard is restored, as it would be by a new owner.
func (m *Machine) CommitFailed(now time.Time) []Action {
	if now.Sub(m.lastFailure) > m.failureMemory {
		m.failures = 0
	}
	pause := min(FirstPause<<min(m.failures, 8), LongestPause)
	m.failures, m.lastFailure = m.failures+1, now
	return m.reopen(pause)
}

// Reopen restores every open shard at once, because a topic is not the one that it was.
func (m *Machine) Reopen() []Action { return m.reopen(0) }

func (m *Machine) reopen(pause time.Duration) (actions []Action) {
	for _, number := range m.Shards() {
		old := m.shards[number]
		if !old.role.IsOpen() {
			continue
		}
		next := &shard{tenure: &Tenure{Shard: number, Member: old.tenure.Member}, role: Restoring, leaveBy: old.leaveBy, awaited: old.awaited}
		if old.role.IsLeaving() {
			next.role = Returning
		}
		actions = append(actions, m.release(number, Reopened), Action{Verb: Restore, Tenure: next.tenure, Pause: pause})
		m.shards[number] = next
	}
	return actions
}

// Tick ends the handovers that are done or out of time, and returns when the next will be;
// zero is never. drained reports whether a shard can go without any of its calls' results
// being lost. Call it after every other event, and whenever that may have changed.
func (m *Machine) Tick(now time.Time, drained func(number int32) bool) (actions []Action, wake time.Time) {
	var leaving []int32
	for number, s := range m.shards {
		if s.role.IsLeaving() {
			leaving = append(leaving, number)
		}
	}
	slices.Sort(leaving)
	for _, number := range leaving {
		switch leaveBy := m.shards[number].leaveBy; {
		case drained(number):
			actions = append(actions, m.release(number, HandedOver))
		case !now.Before(leaveBy):
			actions = append(actions, m.release(number, TimedOut))
		default:
			wake = delay.Earliest(wake, leaveBy)
		}
	}
	if len(m.revoked) > 0 && !slices.ContainsFunc(m.revoked, func(number int32) bool { return m.Role(number).IsLeaving() }) {
		m.revoked = nil
		actions = append(actions, Action{Verb: Acknowledge})
	}
	return actions, wake
}

// Shards lists those that have a role, in order.
func (m *Machine) Shards() []int32 { return slices.Sorted(maps.Keys(m.shards)) }

// Role returns a shard's role.
func (m *Machine) Role(number int32) Role {
	if s := m.shards[number]; s != nil {
		return s.role
	}
	return None
}

// Returns reports whether a shard is being restored, and so will soon be open.
func (m *Machine) Returns(number int32) bool { return m.Role(number) == Restoring }

// Tenure returns the present tenure of a shard that has a role.
func (m *Machine) Tenure(number int32) *Tenure { return m.shards[number].tenure }

// Joined reports whether the member is in the group, as far as it has been told.
func (m *Machine) Joined() bool { return m.joined }

// Stopping reports whether Stop has been called, and Stopped whether every shard has gone since.
func (m *Machine) Stopping() bool { return m.stopping }
func (m *Machine) Stopped() bool  { return m.stopping && len(m.shards) == 0 }
