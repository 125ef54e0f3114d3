package processor

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Keys of problems.
const (
	commitProblem  = "commit"
	groupProblem   = "group"
	managedProblem = "managed"
	resultsProblem = "results"
	slowProblem    = "slow"
)

// Keys of one shard's problems. A row keeps it from being restored, and aside from serving.
func lossProblem(number int32) string  { return fmt.Sprint("loss ", number) }
func rowProblem(number int32) string   { return fmt.Sprint("row ", number) }
func asideProblem(number int32) string { return fmt.Sprint("aside ", number) }

func readProblem(topic string, number int32) string { return fmt.Sprint("read ", topic, number) }

// maxNotices bounds the past events that stay on show.
const maxNotices = 20

// problems is what is wrong now, and what went wrong since the start that a
// person should know of. It is safe for concurrent use.
type problems struct {
	log *slog.Logger
	// stuck is apart from the lock, whose holder may be writing the log to a disk that hangs.
	stuck atomic.Pointer[error]

	mu      sync.Mutex
	current map[string]error
	notices []string
}

// set records a problem, or its end if err is nil. It logs changes only.
func (p *problems) set(key string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.current[key]
	switch {
	case err == nil && old != nil:
		delete(p.current, key)
		p.log.Info("recovered", "from", old.Error())
	case err != nil:
		if old == nil || old.Error() != err.Error() {
			p.log.Error("trying again", "error", err)
		}
		if p.current == nil {
			p.current = map[string]error{}
		}
		p.current[key] = err
	}
}

// forget drops a problem that is not mended, but is no longer this processor's.
func (p *problems) forget(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.current, key)
}

func (p *problems) get(key string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current[key]
}

func (p *problems) any() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.current) > 0
}

func (p *problems) notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.notices, text) {
		p.log.Error(text)
		p.notices = append(p.notices[max(len(p.notices)+1-maxNotices, 0):], text)
	}
}

func (p *problems) list() (current, notices []string) {
	if stuck := p.stuck.Load(); stuck != nil {
		return []string{(*stuck).Error()}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(p.current)) {
		current = append(current, p.current[key].Error())
	}
	return slices.Compact(current), slices.Clone(p.notices)
}
