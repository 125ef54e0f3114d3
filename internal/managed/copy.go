package managed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Export returns each destination's latest version, still sealed. That needs no key. Those that have been deleted are
// among them, since that is what ends their reminders.
func (l *Log) Export() (records []contract.Message, _ error) {
	for _, m := range l.Table.Everything() {
		if errors.Is(m.Fault, wire.ErrNewer) {
			return nil, fmt.Errorf("the destination %s cannot be copied, since %w", m.Name, m.Fault)
		}
		r := recordOf(m)
		records = append(records, contract.Message{Key: r.Key, Value: r.Value})
	}
	return records, nil
}

// Missing returns those of some exported destinations whose names the topic has never had.
func (l *Log) Missing(exported []contract.Message) []contract.Message {
	return slices.DeleteFunc(slices.Clone(exported), func(e contract.Message) bool {
		m := decode(&kgo.Record{Key: e.Key, Value: e.Value}, nil)
		return m == nil || l.Table.Get(m.Name) != nil
	})
}

// Import writes destinations that are Missing.
func (l *Log) Import(ctx context.Context, missing []contract.Message) error {
	for some := range slices.Chunk(missing, maxChores) {
		var records []*kgo.Record
		for _, m := range some {
			records = append(records, &kgo.Record{Key: m.Key, Value: m.Value})
		}
		if err := l.write(ctx, records...); err != nil {
			return fmt.Errorf("writing to %s: %w", l.Topic, err)
		}
	}
	return nil
}
