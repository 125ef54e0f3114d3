package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

// Edit changes a copy of a destination, whose Version is already the next. A name that has never been put
// comes as one that was deleted. It returns nil if there is nothing to change, and an empty note for a change that the
// audit log should not have. It may be called again, with a later version.
type Edit func(m *destination.Managed) (*Note, error)

// Change applies an edit to the latest version of a destination, whatever other processors do meanwhile, and
// returns the result.
func (l *Log) Change(ctx context.Context, name string, edit Edit) (*destination.Managed, error) {
	done, err := l.queueFor(ctx, contract.FoldName(name))
	if err != nil {
		return nil, err
	}
	defer done()
	if err := l.Sync(ctx); err != nil {
		return nil, err
	}
	for {
		now, present := time.Now(), l.Table.Get(name)
		next := destination.Managed{Name: name, Switch: delivery.Deleted}
		if present != nil {
			next = *present
		}
		if errors.Is(next.Fault, errNewer) {
			return nil, fmt.Errorf("%s cannot be changed here, since %w", name, next.Fault)
		}
		next.Version, next.ChangeID = next.Version+1, query.OperationID(now)
		note, err := edit(&next)
		if note == nil || err != nil {
			return present, err
		}
		if note.Kind != "" {
			next.Changed = contract.At(now)
		}
		if won, err := l.propose(ctx, &next, *note); won || err != nil {
			return &next, err
		}
	}
}

// queueFor keeps one processor's changes to a destination from losing to each other.
func (l *Log) queueFor(ctx context.Context, name string) (done func(), _ error) {
	own := make(chan struct{})
	for {
		other, busy := l.changing.LoadOrStore(name, own)
		if !busy {
			return func() { l.changing.Delete(name); close(own) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, fmt.Errorf("nothing was changed, since other changes to it took too long: %w", ctx.Err())
		}
	}
}

func (l *Log) propose(ctx context.Context, m *destination.Managed, note Note) (won bool, err error) {
	l.mu.Lock()
	l.won[m.ChangeID] = false
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		won = l.won[m.ChangeID]
		delete(l.won, m.ChangeID)
	}()
	var records []*kgo.Record
	if note.Kind != "" {
		note.Format = format
		value, _ := json.Marshal(note) // it is all strings
		records = append(records, &kgo.Record{Key: []byte(noteKey(m)), Value: value})
	}
	record := recordOf(m)
	err = l.write(ctx, append(records, record)...)
	if err == nil {
		err = l.lock(ctx)
	}
	if err == nil {
		defer l.unlock()
		err = l.readTo(ctx, record.Offset+1)
	}
	if err != nil {
		return false, fmt.Errorf("the broker did not confirm the change in %s, so it may or may not have been made; look, or send it again: %w", l.Topic, err)
	}
	return false, nil
}

// writing reports whether a key is of a change that this processor is making.
func (l *Log) writing(key string) bool {
	_, rest, _ := strings.Cut(key, "/")
	id, _, _ := strings.Cut(rest, "/")
	l.mu.Lock()
	defer l.mu.Unlock()
	_, own := l.won[id]
	return own
}
