package backup

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// A backup file is JSON lines in gzip, whose checksum shows damage and a file cut
// short. The first line is a header, and each of the others a line.
const (
	// plainVersion is that of a file without managed destinations.
	plainVersion = 1
	fileVersion  = 2
)

type header struct {
	Version   int           `json:"duebell_backup"`
	Changelog string        `json:"changelog"`
	Pin       topics.Pin    `json:"pin"`
	Shards    []shardHeader `json:"shards"`
}

type shardHeader struct {
	Number int32     `json:"number"`
	At     time.Time `json:"at"`
	// ChangelogID and Offset say how much of which topic it reflects.
	ChangelogID []byte `json:"changelog_id"`
	Offset      int64  `json:"offset"`
}

// line is a changelog record, or with Inbox, an unread inbox record of that kind, or else a Destination's.
type line struct {
	Shard       int32  `json:"shard"`
	Destination bool   `json:"destination,omitempty"`
	Inbox       string `json:"inbox,omitempty"`
	Key         []byte `json:"key,omitempty"`
	Value       []byte `json:"value"`
}

// WriteFile writes the copy, readable by its owner alone. The file appears only when
// it is whole and on the disk.
func (c *Copy) WriteFile(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".duebell-backup-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(c.write(file), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}

func (c *Copy) write(to io.Writer) error {
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	out, head := json.NewEncoder(packed), header{Version: plainVersion, Changelog: c.Changelog, Pin: c.Pin}
	if len(c.Destinations) > 0 {
		head.Version = fileVersion
	}
	for _, number := range slices.Sorted(maps.Keys(c.Shards)) {
		cp := c.Shards[number].rows.Checkpoint()
		head.Shards = append(head.Shards, shardHeader{number, c.Shards[number].At, cp.TopicID[:], cp.Offset})
	}
	if err := out.Encode(head); err != nil {
		return err
	}
	for _, h := range head.Shards {
		if err := c.Shards[h.Number].write(out, h.Number); err != nil {
			return err
		}
	}
	for _, d := range c.Destinations {
		if err := out.Encode(line{Destination: true, Key: d.Key, Value: d.Value}); err != nil {
			return err
		}
	}
	return packed.Close()
}

func (s *Shard) write(out *json.Encoder, number int32) error {
	row := func(key, value []byte) error { return out.Encode(line{Shard: number, Key: key, Value: value}) }
	if err := s.rows.AllNotes(row); err != nil {
		return err
	}
	for _, r := range s.unread {
		if err := out.Encode(line{Shard: number, Inbox: r.kind, Value: r.value}); err != nil {
			return err
		}
	}
	return s.reminders(func(r *delivery.Record, record, body []byte) error { return putReminder(r, record, body, row) })
}

// putReminder passes on a reminder's changelog records.
func putReminder(r *delivery.Record, record, body []byte, put func(key, value []byte) error) error {
	if err := put(statestore.Key(statestore.KindRecord, r.ID), record); err != nil || body == nil {
		return err
	}
	return put(statestore.AppendBodyKey(nil, r.Seq), body)
}

func (c *Copy) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var (
		head header
		in   *json.Decoder
	)
	packed, err := gzip.NewReader(file)
	if err == nil {
		in = json.NewDecoder(packed)
		err = in.Decode(&head)
	}
	switch {
	case head.Version > fileVersion:
		return fmt.Errorf("%s is a backup in format %d, %w", path, head.Version, wire.ErrNewer)
	case err != nil || head.Version < 1:
		return fmt.Errorf("%s is not a file that duebell backup wrote, or its start is damaged; if it has been unpacked, gzip it again", path)
	}
	if err := c.agreeOn(head.Changelog, head.Pin, path); err != nil {
		return err
	}
	shards, err := c.load(head, in)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for number, s := range shards {
		s.Source = path
		if err := s.check(); err != nil {
			return fmt.Errorf("%s: shard %d: %w", path, number, err)
		}
		c.keepNewer(number, s)
	}
	return nil
}

// loadBytes is how much of a file goes to the store at once.
const loadBytes = 1 << 20

func (c *Copy) load(head header, in *json.Decoder) (map[int32]*Shard, error) {
	store, err := c.scratchStore("")
	if err != nil {
		return nil, err
	}
	shards, pending := map[int32]*Shard{}, map[int32][]statestore.Change{}
	for _, h := range head.Shards {
		rows, err := store.Shard(h.Number)
		if err != nil {
			return nil, err
		}
		shards[h.Number] = &Shard{At: h.At, rows: rows}
	}
	flush := func() error {
		defer clear(pending)
		for _, h := range head.Shards {
			cp := statestore.Checkpoint{Offset: h.Offset}
			copy(cp.TopicID[:], h.ChangelogID)
			if err := shards[h.Number].rows.Restore(pending[h.Number], cp); err != nil {
				return err
			}
		}
		return nil
	}
	var destinations []contract.Message
	for size := 0; ; {
		var l line
		err := in.Decode(&l)
		if errors.Is(err, io.EOF) {
			if len(destinations) > 0 && head.Shards[0].At.After(c.destinationsAt) {
				c.Destinations, c.destinationsAt = destinations, head.Shards[0].At
			}
			return shards, flush()
		}
		if err == nil && shards[l.Shard] == nil {
			err = fmt.Errorf("its header lacks shard %d", l.Shard)
		}
		if err != nil {
			return nil, fmt.Errorf("it is damaged or cut short: %w", err)
		}
		if l.Destination {
			destinations = append(destinations, contract.Message{Key: l.Key, Value: l.Value})
			continue
		}
		if l.Inbox != "" {
			shards[l.Shard].unread = append(shards[l.Shard].unread, inboxRecord{l.Inbox, l.Value})
			continue
		}
		pending[l.Shard] = append(pending[l.Shard], statestore.Change{Key: l.Key, Value: l.Value})
		size += len(l.Value)
		if size > loadBytes {
			size = 0
			if err := flush(); err != nil {
				return nil, err
			}
		}
	}
}
