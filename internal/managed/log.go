// Package managed keeps the destinations that are data in their topic, and a processor's table of them up to date.
//
// The topic is compacted, and only its first partition is used. Any processor may write to it. Each version of a
// destination has a key of its own, and of those with the highest number the first one counts. So a writer reads
// its record back to learn whether it has won, and if not, makes its change again on the winner. Compaction cannot
// change the result, since a version is deleted only once it has lost or has been succeeded.
package managed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/stream"
)

// Options are what a Log is made from.
type Options struct {
	Cluster stream.Cluster
	Topic   string
	Keys    destination.Keys
	// Table is filled from the topic.
	Table *destination.Table
	Log   *slog.Logger
}

// Log is the topic. It is safe for concurrent use.
type Log struct {
	Options
	Chores *Chores
	// Changed has a value whenever TakeChanged may return something.
	Changed chan struct{}
	client  *kgo.Client

	// reading is a lock, for the next four. The table has all that was written before currentAt.
	reading   chan struct{}
	topicID   [16]byte
	next      int64
	currentAt time.Time
	// lost is for good, since the topic could grow back to where it was without being the same.
	lost bool

	// changing has a channel for each name that is being changed, which is then closed.
	changing sync.Map

	mu      sync.Mutex
	changed []string
	// won says of each change that is being written whether it has been seen to win.
	won map[string]bool
}

// Open reads the whole topic, which must exist. The caller must Close it.
func Open(ctx context.Context, o Options) (*Log, error) {
	client, err := stream.NewWriter(o.Cluster, func(string) int32 { return maxBatchBytes })
	if err != nil {
		return nil, err
	}
	l := &Log{Options: o, client: client, Changed: make(chan struct{}, 1), reading: make(chan struct{}, 1), won: map[string]bool{}}
	l.Chores = newChores(l)
	log, err := stream.AwaitLog(ctx, client, o.Topic, 1)
	if err == nil {
		l.topicID, l.next = log.ID, log.Partitions[0].Start
		// Compaction may take a version from under the first reading, whose successor only the second sees.
		err = errors.Join(l.readTo(ctx, log.Partitions[0].End), l.Sync(ctx))
	}
	if err != nil {
		client.Close()
		return nil, l.explain(err)
	}
	return l, nil
}

// maxBatchBytes is under any broker's default limit.
const maxBatchBytes = 512 << 10

// Close lets go of the broker.
func (l *Log) Close() { l.client.Close() }

var errLost = errors.New("it has been deleted, replaced or cut short, and only the destinations that were in it can be called; put them back as docs/destinations.md says, and restart")

func (l *Log) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("cannot use topic %s; grant Read, Write and DescribeConfigs on it", l.Topic)
	case errors.Is(err, stream.ErrReplaced):
		err = errLost
	}
	return fmt.Errorf("cannot read the managed destinations in topic %s: %w", l.Topic, err)
}

func (l *Log) lock(ctx context.Context) error {
	select {
	case l.reading <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the broker is slow to answer: %w", ctx.Err())
	}
}

func (l *Log) unlock() { <-l.reading }

// Sync returns once the table has every change that any processor had finished when it was called.
// Those who call it together share one request.
func (l *Log) Sync(ctx context.Context) error {
	called := time.Now()
	if err := l.lock(ctx); err != nil {
		return l.explain(err)
	}
	defer l.unlock()
	switch {
	case l.lost:
		return l.explain(errLost)
	case l.currentAt.After(called):
		return nil
	}
	asked := time.Now()
	end, err := stream.End(ctx, l.client, l.Topic, 0)
	if err == nil && end < l.next {
		err = errLost
	}
	if err == nil {
		err = l.readTo(ctx, end)
	}
	if err == nil {
		l.currentAt = asked
	}
	return l.explain(err)
}

// Verify is Sync that also makes sure that the topic is still the one that was opened.
func (l *Log) Verify(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return l.explain(err)
	}
	read := l.next
	l.unlock()
	log, err := stream.FindLog(ctx, l.client, l.Topic)
	bounds, shown := log.Partitions[0]
	lost := errors.Is(err, stream.ErrNoTopic) || err == nil && (!stream.SameTopic(log.ID, l.topicID) || shown && bounds.End < read)
	if lost || err == nil {
		err = l.lock(ctx)
	}
	if err != nil {
		return l.explain(err)
	}
	// Compaction may move the start past a reader that has been away.
	l.lost, l.next = l.lost || lost, max(l.next, bounds.Start)
	l.unlock()
	return l.Sync(ctx)
}

func (l *Log) readTo(ctx context.Context, end int64) error {
	var waiting string
	err := stream.Scan(ctx, l.client, stream.Range{
		Topic: l.Topic, TopicID: l.topicID, From: l.next, To: end, Waiting: func(what string) { waiting = what },
		Append: func(ctx context.Context) error { return l.write(ctx, &kgo.Record{Key: []byte("nothing")}) },
	}, func(records []*kgo.Record, next int64) error {
		for _, r := range records {
			l.apply(r)
		}
		l.next = next
		return nil
	})
	if err != nil && waiting != "" {
		return fmt.Errorf("%s: %w", waiting, err)
	}
	return err
}

func (l *Log) apply(r *kgo.Record) {
	key := string(r.Key)
	if r.Value == nil {
		l.Chores.remove(key)
		return
	}
	if strings.HasPrefix(key, notePrefix) {
		l.Chores.addNote(r)
		return
	}
	m := decode(r, l.Keys)
	if m == nil {
		l.Log.Warn("skipped a record that is not a destination of Duebell's", "topic", l.Topic, "offset", r.Offset)
		return
	}
	own := l.writing(key)
	switch old := l.Table.Get(m.Name); {
	case old != nil && old.ChangeID == m.ChangeID: // it has been written twice
		return
	case old != nil && old.Version >= m.Version:
		l.Chores.addGarbage(key, own)
		return
	case old != nil:
		l.Chores.addGarbage(versionKey(old), own)
	}
	l.Table.Put(m)
	l.Chores.confirm(m, own)
	l.mu.Lock()
	defer l.mu.Unlock()
	if own {
		l.won[m.ChangeID] = true
	}
	l.changed = append(l.changed, m.Name)
	stream.Signal(l.Changed)
}

// TakeChanged returns the names that have changed in the table since it was last called.
func (l *Log) TakeChanged() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	names := l.changed
	l.changed = nil
	return names
}

func (l *Log) write(ctx context.Context, records ...*kgo.Record) error {
	for _, r := range records {
		r.Topic = l.Topic
	}
	return stream.Write(ctx, l.client, records...)
}
