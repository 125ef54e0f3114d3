package statestore

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/duebell/duebell/internal/delivery"
)

func delivered(from, to int) (changes []Change) {
	for i := from; i < to; i++ {
		r := &delivery.Record{ID: fmt.Sprint("r", i), Key: fmt.Sprint("acct", i/3), Seq: uint64(i + 1), State: delivery.Delivered, ProviderMessageID: fmt.Sprint("SM", i)}
		changes = append(changes, Change{Key: Key(KindRecord, r.ID), Value: r.Append(nil), New: r})
	}
	return changes
}

func found(t testing.TB, s *Shard, f Field, text string) (ids []string) {
	ok(t, s.Find(f, text, func(r *delivery.Record) error { ids = append(ids, r.ID); return nil }))
	return ids
}

func TestWhatABuildWithoutTheIndexHasWrittenIsFoundAndThenIndexed(t *testing.T) {
	const n = 2*finderBatch + 1
	store := open(t, vfs.NewMem(), "state")
	defer store.Close()
	s := must(store.Shard(0))(t)
	ok(t, s.Apply(delivered(0, n), checkpointAt(1)))
	// Such a build moves the checkpoint on, and writes no entry.
	ok(t, store.db.DeleteRange(s.table(nil, tableFinder), s.table(nil, tableFinder+1), pebble.NoSync))
	ok(t, store.db.Set(s.table(nil, tableCheckpoint), checkpointAt(2).encode(), pebble.NoSync))

	s = must(store.Shard(0))(t)
	ok(t, s.Apply(delivered(n, n+1), checkpointAt(3)))
	for _, indexed := range []bool{false, true} {
		s = must(store.Shard(0))(t)
		same(t, "indexed", s.Findable(), indexed)
		for _, i := range []int{0, finderBatch - 1, finderBatch, n - 1, n} {
			same(t, "by provider's id", found(t, s, ByProviderID, fmt.Sprint("SM", i)), []string{fmt.Sprint("r", i)})
		}
		same(t, "by key", found(t, s, ByKey, "acct1"), []string{"r3", "r4", "r5"})
		ok(t, s.CompleteFinder(t.Context()))
	}
}

func TestATallyOfDeadlinesThatTheFirstReleaseWroteKeepsItsCount(t *testing.T) {
	store := open(t, vfs.NewMem(), "state")
	defer store.Close()
	s := must(store.Shard(0))(t)
	waiting := func(i int) Change {
		r := &delivery.Record{ID: fmt.Sprint("r", i), Key: "k", Seq: uint64(i), State: delivery.Eligible, Expires: epoch + 10_000}
		return Change{Key: Key(KindRecord, r.ID), Value: r.Append(nil), New: r}
	}
	ok(t, s.Apply([]Change{waiting(1)}, checkpointAt(1)))
	ok(t, store.scan(s.table(nil, tableExpiries), nil, func(key, value []byte) error {
		return store.db.Set(append(s.table(nil, tableExpiries), key...), value[:8], pebble.NoSync)
	}))
	s = must(store.Shard(0))(t)
	ok(t, s.Apply([]Change{waiting(2)}, checkpointAt(2)))
	same(t, "expiries", must(store.Shard(0))(t).Expiries(), []Expiry{{At: epoch, Count: 2, From: epoch, To: epoch + 60_000}})
}
