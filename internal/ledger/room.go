package ledger

import (
	"slices"
	"time"
)

// Bounds on one transaction. Each kind of work has its own, so that a flood of
// one cannot keep the others out.
const (
	// Each kind has from leastBytes to mostBytes, by how fast the broker takes them. What is
	// not being used falls back to firstBytes.
	leastBytes = 8 << 10
	firstBytes = 64 << 10
	mostBytes  = 1 << 20
	// maxMaintenance bounds timers, sweeps and purges; MaxPassed bounds the queued
	// reminders that are expired, parked or found stale instead of called.
	maxMaintenance = 4096
	MaxPassed      = 4096
	// rowBytes is about what a record with a short history takes.
	rowBytes = 160
)

// Kind is what a transaction's bytes are for.
type Kind uint8

// The kinds. Results count with the leases, but are never refused.
const (
	ForCalls Kind = iota
	ForInput
	forPassing
	forMaintenance
)

// Room counts what the open transaction holds, over all shards.
type Room struct {
	bytes               [forMaintenance + 1]int
	maintenance, passed int
	// For is the kind that is being staged.
	For Kind

	shards int
	// limit is each kind's, or zero before the first commit.
	limit int
}

// Add counts a record with a key and value of this size.
func (r *Room) Add(size int) { r.bytes[r.For] += rowBytes + size }

// Reset begins the next transaction, and returns the most bytes that a kind had in the last.
func (r *Room) Reset() (used int) {
	used = slices.Max(r.bytes[:])
	*r = Room{shards: r.shards, limit: r.limit}
	return used
}

// Resize learns from a commit that had used so much, and whose records took so long to write.
// The next is sized to take no longer than target, since every lease waits for two commits.
func (r *Room) Resize(used int, took, target time.Duration) {
	limit := r.bytesEach()
	if used >= limit {
		// Kafka lets ten seconds of a quota through at once, and then stalls the producer for
		// as long as it is over. So a transaction stays a small part of what went before it.
		limit += max(limit/16, min(limit, firstBytes-limit))
	} else {
		// More slowly than it grows, since full transactions can alternate with small ones.
		limit = min(limit, max(2*used, firstBytes, limit-limit/64))
	}
	if took > target/2 {
		limit = min(limit, int(float64(used)*target.Seconds()/took.Seconds()))
	}
	r.limit = min(max(limit, leastBytes), mostBytes)
}

// Shrink follows a commit that failed, perhaps because it was too large to end in time.
func (r *Room) Shrink() { r.limit = leastBytes }

func (r *Room) bytesEach() int {
	if r.limit == 0 {
		return firstBytes
	}
	return r.limit
}

func (r *Room) takes(kind Kind) bool { return r.bytes[kind] < r.bytesEach() }

// TakesInput reports whether further input fits.
func (r *Room) TakesInput() bool { return r.takes(ForInput) }

// Full and CanPass are those of a dispatch.Room.
func (r *Room) Full() bool    { return !r.takes(ForCalls) }
func (r *Room) CanPass() bool { return r.passed < MaxPassed && r.takes(forPassing) }

// pass stages what is done to a queued reminder instead of a call.
func (r *Room) pass(stage func()) {
	was := r.For
	r.For = forPassing
	stage()
	r.For = was
	r.passed++
}

// allowance is how much maintenance one shard may do in one go. When it is zero the
// transaction is full, and its commit brings the next Tick.
func (r *Room) allowance() int {
	if !r.takes(forMaintenance) {
		return 0
	}
	each := min(maxMaintenance, r.bytesEach()/rowBytes)/r.shards + 1
	return max(min(maxMaintenance-r.maintenance, each), 0)
}
