package statestore

import (
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/duebell/duebell/internal/delivery"
)

// BenchmarkDrainingALine shows what a line's floor is worth.
func BenchmarkDrainingALine(b *testing.B) {
	var with, without time.Duration
	for b.Loop() {
		with += drainLine(b, func(*Shard) {})
		without += drainLine(b, func(s *Shard) { clear(s.lineFloors) })
	}
	b.ReportMetric(without.Seconds()/with.Seconds(), "without/with")
}

// drainLine returns the time that it takes to find the first in line, each time that one has gone.
func drainLine(b *testing.B, beforeEach func(*Shard)) (took time.Duration) {
	const length = 10_000
	store := open(b, vfs.Default, b.TempDir())
	defer func() { ok(b, store.Close()) }()
	s, line := must(store.Shard(0))(b), make([]Change, length)
	for i := range line {
		r := &delivery.Record{ID: strconv.Itoa(i), Key: "acct", Destination: "sms", Seq: uint64(i + 1), State: delivery.Eligible}
		line[i] = Change{Key: Key(KindRecord, r.ID), Value: r.Append(nil), New: r}
	}
	ok(b, s.Apply(line, checkpointAt(1)))
	for i, c := range line {
		beforeEach(s)
		began, found := time.Now(), []string{}
		ok(b, s.InLine("acct", "sms", func(id string, _ delivery.Turn) error {
			if found = append(found, id); len(found) < 2 {
				return nil
			}
			return io.EOF
		}))
		took += time.Since(began)
		same(b, "first in line", found[0], c.New.ID)
		ok(b, s.Apply([]Change{{Key: c.Key, Old: c.New}}, checkpointAt(i+2)))
	}
	return took
}
