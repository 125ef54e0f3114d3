package ledger

// Bounds on one transaction. Each kind of work has its own, so that a flood of
// one cannot keep the others out.
const (
	// intakeBytes stops intake, and maxBytes everything but results.
	intakeBytes = 3 << 20
	maxBytes    = 8 << 20
	// maxMaintenance bounds timers, sweeps and purges; MaxPassed bounds the queued
	// reminders that are expired, parked or found stale instead of called.
	maxMaintenance = 4096
	MaxPassed      = 4096
	// rowBytes is about what a record with a short history takes.
	rowBytes = 160
)

// Room counts what the open transaction holds, over all shards.
type Room struct {
	bytes, maintenance, passed int
	shards                     int
}

// Add counts a record with a key and value of this size.
func (r *Room) Add(size int) { r.bytes += rowBytes + size }

// Reset begins the next transaction.
func (r *Room) Reset() { *r = Room{shards: r.shards} }

// TakesInput reports whether further input fits.
func (r *Room) TakesInput() bool { return r.bytes < intakeBytes }

// Full and CanPass are those of a dispatch.Room.
func (r *Room) Full() bool    { return r.bytes >= maxBytes }
func (r *Room) CanPass() bool { return r.passed < MaxPassed && !r.Full() }

// allowance is how much maintenance one shard may do in one go. When it is zero the
// transaction is full, and its commit brings the next Tick.
func (r *Room) allowance() int {
	if r.Full() {
		return 0
	}
	return max(min(maxMaintenance-r.maintenance, maxMaintenance/r.shards+1), 0)
}
