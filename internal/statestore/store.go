// Package statestore is the ledger's local copy in Pebble: rows as the changelog
// has them, and indexes derived from those. It holds committed state only, so
// losing it, or its latest writes, costs a restore and nothing else.
package statestore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/duebell/duebell/internal/wire"
)

// One budget for the process, however many shards it has. Pebble counts the
// memtables toward the cache.
const (
	cacheBytes    = 128 << 20
	memtableBytes = 32 << 20
)

// Options are how a store is opened.
type Options struct {
	Log *slog.Logger
	// FS is the real disk if nil.
	FS vfs.FS
	// Failed is called, perhaps repeatedly, when the store cannot go on. What goes
	// wrong during Open is Open's to return or to mend.
	Failed func(error)
	// Skip, if set, is told of each row that Restore cannot read, which then goes on without it.
	Skip func(error)
	// ReadOnly opens what may be the ledger's last copy. Nothing in it is changed,
	// and damage is an error.
	ReadOnly bool
}

// Store is one process's database. Its methods are safe for concurrent use.
type Store struct {
	dir    *directory
	db     *pebble.DB
	names  *names
	health *health
	skip   func(error)

	// unflushed says that rows have been written since the last Flush.
	unflushed atomic.Bool

	levelMu sync.Mutex
	level   wire.Level
}

// Open opens or creates the store in a state directory. A damaged store is
// discarded, since the changelog can rebuild it.
func Open(path string, o Options) (*Store, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if _, err := o.FS.Stat(o.FS.PathJoin(path, ledgerDir)); o.ReadOnly && err != nil {
		return nil, fmt.Errorf("%s is not a processor's state_dir: %w", path, err)
	}
	dir, err := lockDirectory(o.FS, path)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, skip: o.Skip}
	err = errDamaged
	if o.ReadOnly || !dir.markedDamaged() {
		err = s.open(o)
	}
	if err != nil && !errors.Is(err, wire.ErrNewer) && !isDiskTrouble(err) && !o.ReadOnly {
		if errors.Is(err, errOlder) {
			o.Log.Warn("the local store is in an older format; rebuilding it from the changelog", "state_dir", path, "error", err)
		} else {
			o.Log.Warn("the local store is damaged; rebuilding it from the changelog", "state_dir", path, "error", err)
		}
		if err = dir.discardLedger(); err == nil {
			err = s.open(o)
		}
	}
	if err != nil {
		return nil, errors.Join(dir.explain(err), dir.release())
	}
	return s, nil
}

var errDamaged = errors.New("the last run found a damaged file")

func (s *Store) open(o Options) error {
	h := newHealth()
	opts := &pebble.Options{
		FS:                 o.FS,
		ReadOnly:           o.ReadOnly,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// The changelog is the write-ahead log. Memtables reach the disk whole and
		// in order, so a crash leaves an older state with its own checkpoint.
		DisableWAL:                  true,
		CacheSize:                   cacheBytes,
		MemTableSize:                memtableBytes,
		MemTableStopWritesThreshold: 3,
		// Most entries are deleted soon after they are written. Compacting late lets
		// them meet their deletions instead of being copied from level to level.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 48,
		LBaseMaxBytes:         512 << 20,
		Logger:                pebbleLog{o.Log, h},
		EventListener: &pebble.EventListener{
			BackgroundError: h.fail,
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				s.dir.markDamaged()
				h.fail(info.Details)
			},
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// Rows are mostly written and read in order, so a block's fixed cost matters more
	// than a lookup's. Columnar blocks pay off for versioned keys, which these are not.
	// Row tables are Pebble's format 4: Snappy, with a checksum on each block but none
	// on the footer, whose damage then shows as a bad block.
	opts.Levels[0].BlockSize, opts.Levels[0].IndexBlockSize = 16<<10, 64<<10
	opts.Experimental.EnableColumnarBlocks = func() bool { return false }
	opts.TargetFileSizes[0] = 4 << 20
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Scans start past what has been deleted, so compacting for their sake is wasted.
	opts.Experimental.TombstoneDenseCompactionThreshold = -1
	opts.Experimental.ReadSamplingMultiplier = -1
	var db *pebble.DB
	err := h.await(func() (err error) {
		db, err = pebble.Open(s.dir.ledger(), opts)
		return err
	})
	if err != nil {
		return err
	}
	s.db, s.health = db, h
	if err = s.loadLevel(o.ReadOnly); err == nil {
		s.names, err = loadNames(s)
	}
	if err == nil {
		err = h.watch(func(err error) {
			if o.Failed != nil {
				o.Failed(s.dir.explain(err))
			}
		})
	}
	if err != nil {
		return errors.Join(err, h.await(db.Close))
	}
	return nil
}

// Instance is a random name that stays with the state directory.
func (s *Store) Instance() string { return s.dir.instance }

// DiskUsage returns the size of the store's files.
func (s *Store) DiskUsage() uint64 { return s.db.Metrics().DiskSpaceUsage() }

// Flush puts what has been written on the disk, where it outlives a kill.
func (s *Store) Flush() error {
	if !s.unflushed.Swap(false) {
		return nil
	}
	if err := s.health.await(s.flush); err != nil {
		return s.dir.explain(err)
	}
	return nil
}

func (s *Store) flush() error {
	flushed, err := s.db.AsyncFlush()
	if errors.Is(err, pebble.ErrReadOnly) {
		return nil
	}
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-s.health.failed:
		return s.health.err()
	}
}

// Close writes the memtables out, so that the next start has nothing to catch
// up on. If the store has failed, it returns that rather than wait for the disk.
func (s *Store) Close() error {
	err := s.health.await(func() error { return errors.Join(s.flush(), s.db.Close()) })
	if err = cmp.Or(s.health.err(), err); err != nil {
		err = s.dir.explain(err)
	}
	return errors.Join(err, s.dir.release())
}

// read passes a key's value to use, which must not keep it.
func (s *Store) read(key []byte, use func([]byte) error) (found bool, err error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, s.dir.explain(err)
	}
	defer closer.Close()
	return true, use(value)
}

// scan visits the keys under prefix, starting at prefix+from, until visit
// returns io.EOF. It passes keys without the prefix, and valid for the call only.
func (s *Store) scan(prefix, from []byte, visit func(key, value []byte) error) error {
	bounds := &pebble.IterOptions{LowerBound: slices.Concat(prefix, from), UpperBound: after(prefix)}
	return s.iterate(bounds, len(prefix), (*pebble.Iterator).First, (*pebble.Iterator).Next, visit)
}

// scanBack is scan in reverse, over the keys before prefix+before.
func (s *Store) scanBack(prefix, before []byte, visit func(key, value []byte) error) error {
	bounds := &pebble.IterOptions{LowerBound: prefix, UpperBound: slices.Concat(prefix, before)}
	return s.iterate(bounds, len(prefix), (*pebble.Iterator).Last, (*pebble.Iterator).Prev, visit)
}

func (s *Store) iterate(bounds *pebble.IterOptions, prefix int, first, next func(*pebble.Iterator) bool, visit func(key, value []byte) error) error {
	it, err := s.db.NewIter(bounds)
	if err != nil {
		return s.dir.explain(err)
	}
	for ok := first(it); ok && err == nil; ok = next(it) {
		err = visit(it.Key()[prefix:], it.Value())
	}
	if failure := it.Close(); failure != nil {
		return s.dir.explain(failure)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
