package processor

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/test/stack"
)

func TestWhenACopyIsDeleted(t *testing.T) {
	now, id := time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC), [16]byte{1}
	for name, c := range map[string]struct {
		// The copy is this old, and ends at offset 10.
		age     time.Duration
		bounds  stream.Bounds
		topicID [16]byte
		owned   bool
		// want is whether it is deleted at once, and an hour later.
		want [2]bool
	}{
		"moved lately":                     {time.Minute, stream.Bounds{End: 20}, id, false, [2]bool{false, true}},
		"too old to catch up":              {48 * time.Hour, stream.Bounds{End: 20}, id, false, [2]bool{true, false}},
		"owned":                            {48 * time.Hour, stream.Bounds{End: 20}, id, true, [2]bool{}},
		"nobody else has written":          {48 * time.Hour, stream.Bounds{End: 11}, id, false, [2]bool{}},
		"the changelog has lost its end":   {48 * time.Hour, stream.Bounds{End: 5}, id, false, [2]bool{}},
		"the changelog has lost its front": {48 * time.Hour, stream.Bounds{Start: 20, End: 20}, id, false, [2]bool{}},
		"the changelog is another topic":   {48 * time.Hour, stream.Bounds{End: 20}, [16]byte{2}, false, [2]bool{}},
	} {
		t.Run(name, func(t *testing.T) {
			must := (&stack.Stack{T: t}).Must
			store, err := statestore.Open(t.TempDir(), statestore.Options{Log: slog.New(slog.DiscardHandler)})
			must(err)
			defer store.Close()
			shard, err := store.Shard(0)
			must(err)
			must(shard.Apply(nil, statestore.Checkpoint{TopicID: id, Offset: 10, At: contract.At(now.Add(-c.age))}))
			j := janitor{copies: newCopies(&site{store: store}), movedAt: map[int32]time.Time{}}
			if c.owned {
				j.of(0).seize()
			}
			log := stream.Log{ID: c.topicID, Partitions: map[int32]stream.Bounds{0: c.bounds}}
			var got [2]bool
			for i := range got {
				got[i] = j.clearIfMoved(t.Context(), 0, log, topics.Topic{DeleteRetention: 24 * time.Hour}, now.Add(time.Duration(i)*keepMoved))
			}
			left, err := store.Shards()
			must(err)
			if got != c.want || (len(left) == 0) != (got[0] || got[1]) {
				t.Errorf("deleted: %v, want %v; %d copies are left", got, c.want, len(left))
			}
		})
	}
}

func TestAMovedShardsPayloadsLeaveTheOldDisk(t *testing.T) {
	s := newStack(t, "partitions: 2\nstandbys: 0")
	a := run(s, "a", Options{})
	secrets := [2]stack.Marker{stack.NewMarker(), stack.NewMarker()}
	for shard := range int32(2) {
		id := 0
		for stream.Home(fmt.Append(nil, id), 2) != shard {
			id++
		}
		s.Send(stack.Event{"id": fmt.Sprint(id), "not_before": stack.In(time.Hour), "payload": map[string]any{"secret": secrets[shard]}})
	}
	onDisk := func(shard int32) bool { return s.OnDisk(a.Config().StateDir, secrets[shard]) }
	s.Until("both are on the disk", func() bool { a.flush(); return onDisk(0) && onDisk(1) })

	s.AlterTopic(s.Names.Changelog(), "delete.retention.ms", "1000")
	b := run(s, "b", Options{})
	moved := b.serves(s, 1)[0].Number
	s.Until("the payload has left the disk", func() bool { return !onDisk(moved) })
	if !onDisk(1 - moved) {
		t.Error("so has that of the shard which stayed")
	}
	b.halt()
	for _, shard := range a.serves(s, 2) {
		if len(shard.Groups) != 1 || shard.Groups[0].Count != 1 {
			t.Errorf("shard %d is back with %+v", shard.Number, shard.Groups)
		}
	}
}
