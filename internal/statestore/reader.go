package statestore

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/duebell/duebell/internal/delivery"
)

// Reader reads a shard's reminders, and is much quicker for many than the Shard's
// own methods, since it keeps its place in each file. It shows the shard as of its
// first read and keeps that version alive, so Release it before writing to the
// shard and when done. It is not safe for concurrent use.
type Reader struct {
	shard     *Shard
	ids, rows *pebble.Iterator
	key       []byte
	// seq is that of the row read last, and walking how it was reached.
	seq     uint64
	walking bool
}

// nearby is how far ahead a row is quicker to walk to than to look up.
const nearby = 16

// Reader returns a reader that holds nothing yet.
func (s *Shard) Reader() *Reader { return &Reader{shard: s} }

// Release lets go of the version being read. The reader can be used again.
func (r *Reader) Release() {
	for _, it := range []*pebble.Iterator{r.ids, r.rows} {
		if it != nil {
			_ = it.Close() // the read that met an error has returned it
		}
	}
	r.ids, r.rows = nil, nil
}

// open makes an iterator over one of the shard's tables, if there is none.
func (r *Reader) open(it **pebble.Iterator, table byte) (err error) {
	if *it == nil {
		// Most ids are new, so the filters of the last level are worth reading too.
		bounds := &pebble.IterOptions{LowerBound: r.shard.table(nil, table), UpperBound: r.shard.table(nil, table+1), UseL6Filters: true}
		if *it, err = r.shard.store.db.NewIter(bounds); err != nil {
			return r.shard.store.dir.explain(err)
		}
	}
	return nil
}

// value returns r.key's value until the next read, or nil if it is not there.
func (r *Reader) value(it *pebble.Iterator) (value []byte, err error) {
	if it.Valid() && bytes.Equal(it.Key(), r.key) {
		value, err = it.ValueAndErr()
	} else {
		err = it.Error()
	}
	if err != nil {
		return nil, r.shard.store.dir.explain(err)
	}
	return value, nil
}

// Record returns a reminder's record, or nil.
func (r *Reader) Record(id string) (*delivery.Record, error) {
	if err := r.open(&r.ids, tableIDs); err != nil {
		return nil, err
	}
	r.key = r.shard.idKey(r.key[:0], id)
	r.ids.SeekPrefixGE(r.key)
	seq, err := r.value(r.ids)
	if seq == nil {
		return nil, err
	}
	return r.RecordAt(order.Uint64(seq))
}

// row looks a row up, which skips the files that lack it. But a backlog is read in
// order, and then it is quicker to walk on from the row before.
func (r *Reader) row(seq uint64, row byte) ([]byte, error) {
	if err := r.open(&r.rows, tableData); err != nil {
		return nil, err
	}
	r.key = r.shard.dataKey(r.key[:0], seq, row)
	// The limit keeps a missing row from walking over all that is deleted after it.
	limit, ahead := append(r.key, 0), seq-r.seq
	switch {
	case ahead > nearby || ahead == 0 && !r.walking:
		r.walking = false
		r.rows.SeekPrefixGE(r.key)
	case r.walking && r.rows.Valid() && bytes.Compare(r.rows.Key(), r.key) <= 0:
		for r.rows.Valid() && bytes.Compare(r.rows.Key(), r.key) < 0 {
			r.rows.NextWithLimit(limit)
		}
	default:
		r.walking = true
		r.rows.SeekGEWithLimit(r.key, limit)
	}
	r.seq = seq
	return r.value(r.rows)
}

// RecordAt is Record for a caller that has the reminder's Seq, and is quicker.
func (r *Reader) RecordAt(seq uint64) (*delivery.Record, error) {
	value, err := r.row(seq, recordRow)
	if value == nil {
		return nil, err
	}
	record, err := delivery.DecodeRecord(splitRecordRow(value))
	return &record, err
}

// Body returns the body that is kept apart for the reminder with this Seq, or nil.
func (r *Reader) Body(seq uint64) (*delivery.Body, error) {
	value, err := r.row(seq, bodyRow)
	if value == nil {
		return nil, err
	}
	body, err := delivery.DecodeBody(value)
	return &body, err
}

// Record returns a reminder's record, or nil.
func (s *Shard) Record(id string) (*delivery.Record, error) {
	r := s.Reader()
	defer r.Release()
	return r.Record(id)
}

// Body returns a reminder's body, or nil.
func (s *Shard) Body(id string) (*delivery.Body, error) {
	r := s.Reader()
	defer r.Release()
	record, err := r.Record(id)
	if record == nil || err != nil {
		return nil, err
	}
	if record.Carried != nil {
		return record.Carried, nil
	}
	return r.Body(record.Seq)
}
