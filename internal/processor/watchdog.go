package processor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/stream"
)

// A processor whose disk hangs goes on sending heartbeats, and so would keep its shards for
// ever. After one session timeout it is unhealthy. After three it leaves the group and exits.
const (
	ticksPerSession = 4
	unhealthyTicks  = ticksPerSession
	fatalTicks      = 3 * ticksPerSession
)

// watchdog finds work that should take a moment and has not ended. It counts its own ticks
// rather than time, so a process that was frozen as a whole is not taken for stuck.
type watchdog struct {
	mu    sync.Mutex
	ticks map[*string]int
}

// watch begins a piece of work, and returns the function that ends it.
func (w *watchdog) watch(what string) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ticks == nil {
		w.ticks = map[*string]int{}
	}
	w.ticks[&what] = 0
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.ticks, &what)
	}
}

// tick returns the oldest work under way, and how many whole ticks it has lasted.
func (w *watchdog) tick() (oldest string, ticks int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for what, n := range w.ticks {
		if n > ticks || n == ticks && *what < oldest {
			oldest, ticks = *what, n
		}
		w.ticks[what]++
	}
	return oldest, ticks
}

func (s *site) watchForStalls(ctx context.Context) {
	cfg := s.Config()
	every := cfg.SessionTimeout / ticksPerSession
	stuck := func(what string, ticks int) error {
		return fmt.Errorf("%s has been stuck for over %s; check the disk under state_dir %s", what, time.Duration(ticks)*every, cfg.StateDir)
	}
	for stream.Sleep(ctx, every) {
		what, ticks := s.watchdog.tick()
		if ticks < unhealthyTicks {
			s.problems.stuck.Store(nil)
			continue
		}
		if s.problems.stuck.Swap(new(stuck(what, unhealthyTicks))) == nil {
			go s.log.Error("stuck", "error", stuck(what, unhealthyTicks)) // the log may be on that disk
		}
		if ticks >= fatalTicks {
			s.fail(fmt.Errorf("giving up all shards, since %w", stuck(what, fatalTicks)))
		}
	}
}

// Healthy returns nil, unless the processor is stuck and only a restart may help.
func (p *Processor) Healthy() error {
	if stuck := p.problems.stuck.Load(); stuck != nil {
		return *stuck
	}
	return nil
}
