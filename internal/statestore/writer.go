package statestore

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/contract"
)

// writer builds one batch.
type writer struct {
	shard *Shard
	// key and value are scratch space.
	key, value []byte
	// ops point into data. Those of one run are mostly in key order already.
	ops  [runs][]op
	data []byte
	// These are differences.
	groups   map[groupKey]groupTally
	expiries map[expiryKey]expiryTally
	// claims are the entries that it adds to keys' lines.
	claims []keyedPlace
}

type op struct {
	kind             pebble.InternalKeyKind
	key, value, next int
}

// Runs of a batch, in the order in which they are written. An index entry's removal
// comes before what replaces it, and all else that shares a key shares a run.
const (
	dataRun = iota
	idRun
	keyRemovals
	keyRun
	listRemovals
	listRun
	queueRemovals
	queueRun
	otherRun
	runs
)

func runOf(kind pebble.InternalKeyKind, key []byte) int {
	var run int
	switch tableOf(key) {
	case tableData:
		return dataRun
	case tableIDs:
		return idRun
	case tableKeys:
		run = keyRun
	case tableList:
		run = listRun
	case tableQueues:
		run = queueRun
	default:
		return otherRun
	}
	if kind == pebble.InternalKeyKindSingleDelete {
		return run - 1
	}
	return run
}

var writers = sync.Pool{New: func() any {
	return &writer{
		key: make([]byte, 0, 2*contract.MaxKeyBytes), value: make([]byte, 0, 2*contract.MaxKeyBytes),
		groups: map[groupKey]groupTally{}, expiries: map[expiryKey]expiryTally{},
	}
}}

func newWriter(s *Shard, changes []Change) *writer {
	// About what a change's index entries take.
	const entries, entryBytes = 4, 80
	size := 0
	for _, c := range changes {
		size += len(c.Value) + entries*entryBytes
	}
	w := writers.Get().(*writer)
	w.shard, w.data = s, slices.Grow(w.data, size)
	return w
}

func (w *writer) release() {
	w.shard, w.data = nil, w.data[:0]
	for run := range w.ops {
		w.ops[run] = w.ops[run][:0]
	}
	clear(w.claims)
	w.claims = w.claims[:0]
	clear(w.groups)
	clear(w.expiries)
	writers.Put(w)
}

func (w *writer) add(kind pebble.InternalKeyKind, key, value []byte) {
	start := len(w.data)
	w.data = append(append(w.data, key...), value...)
	run := &w.ops[runOf(kind, key)]
	*run = append(*run, op{kind, start, start + len(key), len(w.data)})
}

// put sets a key, or deletes it if value is nil.
func (w *writer) put(key, value []byte) {
	if value == nil {
		w.add(pebble.InternalKeyKindDelete, key, nil)
	} else {
		w.add(pebble.InternalKeyKindSet, key, value)
	}
}

// unindex removes an index entry. Each is set exactly once between removals, so
// the pair can vanish when they meet, and leave no tombstone for scans to skip.
func (w *writer) unindex(key []byte) { w.add(pebble.InternalKeyKindSingleDelete, key, nil) }

func (w *writer) putRecord(c *Change) {
	s, id := w.shard, c.Key[1:]
	if c.Old == nil || c.New == nil || c.Old.Seq != c.New.Seq {
		var seq []byte
		if c.Old != nil {
			w.put(s.dataKey(w.key[:0], c.Old.Seq, recordRow), nil)
		}
		if c.New != nil {
			seq = order.AppendUint64(w.value[:0], c.New.Seq)
		}
		w.put(s.idKey(w.key[:0], string(id)), seq)
	}
	if c.New != nil {
		w.value = append(append(order.AppendUint16(w.value[:0], uint16(len(id))), id...), c.Value...)
		w.put(s.dataKey(w.key[:0], c.New.Seq, recordRow), w.value)
	}
	w.reindex(c.Old, c.New)
}

// keptBatchBytes lets the buffer of a full transaction's batch be used again.
const keptBatchBytes = 8 << 20

// commit writes each run in key order, in which an insertion into the memtable
// can start from the one before.
func (w *writer) commit() error {
	batch := w.shard.store.db.NewBatch(pebble.WithMaxRetainedSizeBytes(keptBatchBytes))
	defer batch.Close()
	for _, run := range w.ops {
		slices.SortFunc(run, func(a, b op) int {
			return cmp.Or(bytes.Compare(w.data[a.key:a.value], w.data[b.key:b.value]), a.key-b.key)
		})
		for _, o := range run {
			// Writes to a batch without an index cannot fail.
			switch key := w.data[o.key:o.value]; o.kind {
			case pebble.InternalKeyKindSet:
				_ = batch.Set(key, w.data[o.value:o.next], nil)
			case pebble.InternalKeyKindDelete:
				_ = batch.Delete(key, nil)
			default:
				_ = batch.SingleDelete(key, nil)
			}
		}
	}
	return batch.Commit(pebble.NoSync)
}
