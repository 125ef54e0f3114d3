// Package backup copies a ledger out of the broker, and loads a copy back.
//
// A copy comes from the changelog (changelog.go), from a backup file (file.go) or
// from a processor's disk. Each is held in a local store, which keeps memory bounded
// and only each row's latest version. It goes to a file, or into topics (restore.go).
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/topics"
)

// Copy is a ledger outside the broker. The caller must Close it.
type Copy struct {
	// Changelog and Pin say whose it is. Each is zero if no source knew.
	Changelog string
	Pin       topics.Pin
	// Shards also has the partitions that only forward.
	Shards map[int32]*Shard
	// Destinations are the managed ones, sealed. A state_dir has none.
	Destinations []contract.Message
	// destinationsAt is when those were current.
	destinationsAt time.Time
	// Unusable says why copies of shards were passed over.
	Unusable []string

	stores  []*statestore.Store
	scratch []string
}

// Shard is one shard as it was between two transactions.
type Shard struct {
	// Source is the file or the directory that it came from.
	Source string
	// OnDisk says that it is from a state_dir, and so may be left from an earlier spell there.
	OnDisk bool
	// At is when it was current.
	At        time.Time
	Reminders int64

	rows     *statestore.Shard
	position ledger.Position
	// served is false for a shard that has never had an owner, and so has no position.
	served bool
	// unread is what other shards and operators had sent it, and it had not yet read.
	unread []inboxRecord
}

type inboxRecord struct {
	kind  string
	value []byte
}

// Open reads backup files and the state directories of stopped processors, and takes
// the newest copy of each shard. It changes none of them.
func Open(sources []string) (_ *Copy, err error) {
	c := &Copy{Shards: map[int32]*Shard{}}
	defer c.closeOnError(&err)
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil {
			return nil, err
		}
		read := c.readFile
		if info.IsDir() {
			read = c.readStateDir
		}
		if err := read(source); err != nil {
			return nil, err
		}
	}
	if c.Pin.Shards == 0 {
		return nil, errors.New("none of these says how many shards the ledger had; add the state_dir that held shard 0, or a backup")
	}
	return c, nil
}

func (c *Copy) readStateDir(dir string) error {
	store, err := statestore.Open(dir, statestore.Options{Log: slog.New(slog.DiscardHandler), ReadOnly: true})
	if err != nil {
		return fmt.Errorf("%w\nonly a stopped processor's state_dir that is whole can be a source", err)
	}
	c.stores = append(c.stores, store)
	origin, err := store.Origin()
	if err != nil {
		return err
	}
	if err := c.agreeOn(origin.Changelog, origin.Pin, dir); err != nil {
		return err
	}
	shards, err := store.Shards()
	if len(shards) == 0 && err == nil {
		c.Unusable = append(c.Unusable, dir+" holds no shard; a processor that is killed loses what it had not yet written out")
	}
	for _, number := range slices.Sorted(maps.Keys(shards)) {
		s := &Shard{Source: dir, OnDisk: true, At: shards[number].Checkpoint().At.Time(), rows: shards[number]}
		flaw := s.check()
		if flaw == nil && !s.served {
			flaw = errors.New("it has no position")
		}
		if flaw != nil {
			// A processor that stopped while restoring a shard leaves it so.
			c.Unusable = append(c.Unusable, fmt.Sprintf("shard %d in %s is not whole: %v", number, dir, flaw))
			continue
		}
		c.keepNewer(number, s)
	}
	return err
}

func (c *Copy) agreeOn(changelog string, pin topics.Pin, source string) error {
	c.Changelog = cmp.Or(c.Changelog, changelog)
	switch {
	case changelog != "" && changelog != c.Changelog:
		return fmt.Errorf("%s is a copy of %s, and the sources before it of %s; give copies of one ledger", source, changelog, c.Changelog)
	case pin.Shards == 0:
	case c.Pin.Shards == 0:
		c.Pin = pin
	case pin.Input != c.Pin.Input || pin.Shards != c.Pin.Shards:
		return fmt.Errorf("%s is of topic %s with %d shards, and the sources before it of topic %s with %d; give copies of one ledger",
			source, pin.Input, pin.Shards, c.Pin.Input, c.Pin.Shards)
	}
	return nil
}

// keepNewer chooses between two copies of a shard. Offsets of one topic need no clock.
func (c *Copy) keepNewer(number int32, s *Shard) {
	if old := c.Shards[number]; old != nil {
		had, has := old.rows.Checkpoint(), s.rows.Checkpoint()
		sameLog := had.TopicID == has.TopicID && had.TopicID != [16]byte{}
		if sameLog && has.Offset <= had.Offset || !sameLog && !s.At.After(old.At) {
			return
		}
	}
	c.Shards[number] = s
}

// check loads the position, counts the reminders, and refuses rows that no transaction left.
func (s *Shard) check() (err error) {
	s.position, s.served, err = ledger.StoredPosition(s.rows)
	if err != nil {
		return err
	}
	return s.reminders(func(r *delivery.Record, _, body []byte) error {
		switch {
		case r.Seq > s.position.Seq:
			return fmt.Errorf("reminder %q is newer than the shard's position", r.ID)
		case r.BodyApart() && body == nil:
			return fmt.Errorf("reminder %q lacks its payload", r.ID)
		case r.State != delivery.CancelledAhead:
			s.Reminders++
		}
		return nil
	})
}

func (s *Shard) reminders(visit func(r *delivery.Record, record, body []byte) error) error {
	return s.rows.Reminders(func(id string, record, body []byte) error {
		r, err := delivery.DecodeRecord(id, record)
		if err != nil {
			return err
		}
		return visit(&r, record, body)
	})
}

// shard takes one that no source had for one that has never had an owner.
func (c *Copy) shard(number int32) *Shard { return cmp.Or(c.Shards[number], &Shard{}) }

// Missing lists the shards that no source had.
func (c *Copy) Missing() (numbers []int32) {
	for number := range c.Pin.Shards {
		if c.Shards[number] == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Reminders counts those of every shard.
func (c *Copy) Reminders() (n int64) {
	for _, s := range c.Shards {
		n += s.Reminders
	}
	return n
}

// At is when the oldest shard was current.
func (c *Copy) At() (oldest time.Time) {
	for _, s := range c.Shards {
		oldest = delay.Earliest(oldest, s.At)
	}
	return oldest
}

// scratchStore makes an empty store in dir, or in the system's place for temporary files.
func (c *Copy) scratchStore(dir string) (*statestore.Store, error) {
	path, err := os.MkdirTemp(dir, ".duebell-copy-")
	if err != nil {
		return nil, err
	}
	c.scratch = append(c.scratch, path)
	store, err := statestore.Open(path, statestore.Options{Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		c.stores = append(c.stores, store)
	}
	return store, err
}

// Close frees the sources, and deletes what was made for the copy.
func (c *Copy) Close() {
	for _, store := range c.stores {
		_ = store.Close() // nothing in one needs to last
	}
	for _, path := range c.scratch {
		os.RemoveAll(path)
	}
}

func (c *Copy) closeOnError(err *error) {
	if *err != nil {
		c.Close()
	}
}
