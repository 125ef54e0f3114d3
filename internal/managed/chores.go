package managed

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/stream"
)

// Chores are the keys that are still to be deleted from the topic: versions that no longer count, and
// notes, which must first reach the audit log. Doing one twice does no harm.
type Chores struct {
	// Ready has a value when one of this processor's own has come.
	Ready chan struct{}
	log   *Log

	mu    sync.Mutex
	byKey map[string]*Chore
}

// Chore is one key.
type Chore struct {
	// Change is set for a note, once its version has won.
	Change *destination.Managed
	Note   Note
	Offset int64

	key string
	due time.Time
}

const (
	// othersWait leaves a chore to the processor that caused it, unless that has died.
	othersWait = 10 * time.Second
	maxChores  = 2000
)

func newChores(l *Log) *Chores {
	return &Chores{Ready: make(chan struct{}, 1), log: l, byKey: map[string]*Chore{}}
}

func (c *Chores) add(chore *Chore) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byKey[chore.key] = chore
}

func (c *Chores) addGarbage(key string, own bool) {
	chore := &Chore{key: key, due: time.Now().Add(othersWait)}
	if own {
		chore.due = time.Time{}
	}
	c.add(chore)
}

// addNote waits for the version that follows it. A note of a newer format is left to a newer build.
func (c *Chores) addNote(r *kgo.Record) {
	chore := &Chore{Offset: r.Offset, key: string(r.Key), due: time.Now().Add(othersWait)}
	if json.Unmarshal(r.Value, &chore.Note) == nil && chore.Note.Format == format {
		c.add(chore)
	}
}

// confirm follows a version that has won.
func (c *Chores) confirm(m *destination.Managed, own bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if chore := c.byKey[noteKey(m)]; chore != nil {
		chore.Change = m
		if own {
			chore.due = time.Time{}
			stream.Signal(c.Ready)
		}
	}
}

func (c *Chores) remove(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byKey, key)
}

// Do passes the changes among those that are due to announce, and then deletes all of them.
func (c *Chores) Do(ctx context.Context, announce func(context.Context, []Chore) error) error {
	if len(c.due()) == 0 {
		return nil
	}
	// Someone may have done them, or a note's version may have come.
	if err := c.log.Sync(ctx); err != nil {
		return err
	}
	var (
		changes    []Chore
		tombstones []*kgo.Record
	)
	due := c.due()
	for _, chore := range due {
		if chore.Change != nil {
			changes = append(changes, chore)
		}
		tombstones = append(tombstones, &kgo.Record{Key: []byte(chore.key)})
	}
	if err := announce(ctx, changes); err != nil {
		return err
	}
	if err := c.log.write(ctx, tombstones...); err != nil {
		return err
	}
	for _, chore := range due {
		c.remove(chore.key)
	}
	if len(due) == maxChores {
		stream.Signal(c.Ready)
	}
	return nil
}

func (c *Chores) due() (due []Chore) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, chore := range c.byKey {
		if len(due) < maxChores && !chore.due.After(now) {
			due = append(due, *chore)
		}
	}
	return due
}
