package dispatch

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
)

// The processor is at a standstill when no job outside the reserve has ended for standstillAfter,
// as when many lanes begin to hang at once.
const standstillAfter = 500 * time.Millisecond

// reserve is how many slots are kept for a standstill. They go to lanes that draw a chance then,
// and to those that have answered since.
func (c *capacity) reserve() int {
	if !c.shared {
		return 0
	}
	return c.limits.Concurrency / 32
}

func (c *capacity) standstillAt() time.Time { return c.movedAt.Add(standstillAfter) }

// keptFrom returns how many slots a lane must leave free.
func (c *capacity) keptFrom(l *lane, now time.Time) int {
	switch at := c.standstillAt(); {
	case l.standing.AnsweredAt.After(at):
		return 0
	case l.chance.draw != nil && !now.Before(at):
		return c.reserve() / 4
	}
	return c.reserve()
}

// atStandstill returns the lanes that wait for a slot although they have earned one.
func (c *capacity) atStandstill(now time.Time) []*lane {
	if now.Before(c.standstillAt()) {
		return nil
	}
	return slices.Concat(c.byPool[admission.Earned].lanes, c.byPool[admission.Slow].lanes)
}
