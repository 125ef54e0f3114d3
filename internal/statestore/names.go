package statestore

import (
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Other stands for the regions and types beyond maxNames.
const Other = "other"

// maxNames bounds how many regions, and how many types, are indexed and counted
// by name. Producers choose both, and each costs memory for ever.
const maxNames = 1000

type nameKind byte

const (
	destinationName nameKind = iota
	regionName
	typeName
)

// names numbers destinations, regions and types, which keeps index keys short.
// A name's number never changes. Zero is Other.
type names struct {
	store *Store

	mu      sync.RWMutex
	numbers [3]map[string]uint32
	texts   [3]map[uint32]string
}

func loadNames(s *Store) (*names, error) {
	n := &names{store: s}
	for kind := range n.numbers {
		n.numbers[kind], n.texts[kind] = map[string]uint32{}, map[uint32]string{0: Other}
	}
	return n, s.scan(namesPrefix, nil, func(key, value []byte) error {
		n.add(nameKind(key[0]), string(key[1:]), order.Uint32(value))
		return nil
	})
}

func (n *names) add(kind nameKind, name string, number uint32) {
	n.numbers[kind][name], n.texts[kind][number] = number, name
}

func (n *names) number(kind nameKind, name string) uint32 {
	if name == Other && kind != destinationName {
		return 0
	}
	n.mu.RLock()
	number, known := n.numbers[kind][name]
	n.mu.RUnlock()
	if known {
		return number
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	limit := maxNames
	if kind == destinationName {
		limit = math.MaxInt
	}
	number, known = n.numbers[kind][name]
	if known || len(n.numbers[kind]) >= limit {
		return number
	}
	number = uint32(len(n.numbers[kind]) + 1)
	// This is written before any batch that uses the number, so no crash can keep
	// the batch and lose the name. Without a log it fails only on a closed store,
	// and then so does that batch.
	_ = n.store.db.Set(append([]byte{namesPrefix[0], byte(kind)}, name...), order.AppendUint32(nil, number), pebble.NoSync)
	n.add(kind, name, number)
	return number
}

func (n *names) text(kind nameKind, number uint32) string {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.texts[kind][number]
}
