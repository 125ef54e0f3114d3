package ledger

import (
	"slices"
	"sync"
	"time"
)

// maxTimed bounds the lines of one shard whose turns are timed.
const maxTimed = 1024

// Turns times the turns of the keys that have a line, for the forecast. It steers nothing, and
// any goroutine may read it.
type Turns struct {
	mu     sync.Mutex
	byLine map[line]*turns
}

type turns struct {
	// The last to be let go were so many, at that time.
	began time.Time
	many  int
	last  [5]time.Duration
	count int
}

// begin notes that a line has let its next n reminders go.
func (t *Turns) begin(l line, n int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch known := t.byLine[l]; {
	case known != nil:
		known.last[known.count%len(known.last)] = now.Sub(known.began) / time.Duration(known.many)
		known.began, known.many, known.count = now, n, known.count+1
	case len(t.byLine) < maxTimed:
		t.byLine[l] = &turns{began: now, many: n}
	}
}

func (t *Turns) forget(l line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byLine, l)
}

// Usual returns how long a key's turns have taken lately, or zero. It is the median, since one may have waited for a retry.
func (t *Turns) Usual(key, destination string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.byLine[line{key, destination}]
	if known == nil || known.count == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(known.last[:min(known.count, len(known.last))]))
	return sorted[(len(sorted)-1)/2]
}
