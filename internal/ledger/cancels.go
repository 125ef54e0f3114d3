package ledger

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

const keyCancelVersion = 1

// keyCancel is a cancel for a whole key. It is one row, however many reminders
// it covers: it applies to each before anything else does, and is deleted once a
// sweep has reached them all.
type keyCancel struct {
	key, kind, reason string
	// seq is the cancel's place among the shard's events. It covers earlier ones.
	seq uint64

	// stored says that the store has the cancel, and so everything before it.
	stored bool
	from   []byte
}

func (c *keyCancel) name() string { return string(binary.BigEndian.AppendUint64(nil, c.seq)) }

func (c *keyCancel) covers(r *delivery.Record) bool {
	return r != nil && r.Key == c.key && r.Seq < c.seq && (c.kind == "" || c.kind == r.Type) && r.HasBody() && r.Cancel == nil
}

// keyCancels are those whose sweep has not ended, oldest first.
type keyCancels struct {
	shard   *Shard
	byKey   map[string][]*keyCancel
	pending []*keyCancel
}

func (cs *keyCancels) add(c *keyCancel) {
	if cs.byKey == nil {
		cs.byKey = map[string][]*keyCancel{}
	}
	cs.byKey[c.key], cs.pending = append(cs.byKey[c.key], c), append(cs.pending, c)
}

func (cs *keyCancels) removeFirst() {
	key := cs.pending[0].key
	cs.pending[0], cs.pending = nil, cs.pending[1:]
	cs.byKey[key] = cs.byKey[key][1:]
	if len(cs.byKey[key]) == 0 {
		delete(cs.byKey, key)
	}
}

// stage takes in a cancel that names a key and no id.
func (cs *keyCancels) stage(a *delivery.Arrival) {
	s := cs.shard
	c := &keyCancel{key: a.Key, kind: a.Type, reason: a.Reason, seq: s.position.Seq}
	w := wire.Writer{keyCancelVersion}
	w.Uint(c.seq)
	w.String(c.key)
	w.String(c.kind)
	w.String(c.reason)
	s.buffer.putNote(statestore.KindKeyCancel, c.name(), w)
	cs.add(c)
	p := s.buffer.open()
	p.cancels = append(p.cancels, c)
	for _, job := range s.jobs {
		if c.covers(job.Record) {
			job.Permit.Revoke()
		}
	}
}

func (cs *keyCancels) load(value []byte) error {
	in := wire.NewReader("key cancel", keyCancelVersion, value)
	c := &keyCancel{seq: in.Uint(), key: in.String(), kind: in.String(), reason: in.String(), stored: true}
	err := in.Done()
	if err == nil {
		cs.add(c)
	}
	return err
}

// apply returns a record after the cancel that covers it, if one does.
func (cs *keyCancels) apply(r *delivery.Record, now time.Time) *delivery.Record {
	if r == nil || len(cs.pending) == 0 {
		return r
	}
	cancels := cs.byKey[r.Key]
	if i := slices.IndexFunc(cancels, func(c *keyCancel) bool { return c.covers(r) }); i >= 0 {
		r, _ = cs.shard.transition(r, delivery.CancelKey{Reason: cancels[i].reason}, now)
	}
	return r
}

// sweepStep is small so that the byte bound is checked often.
const sweepStep = 64

func (cs *keyCancels) sweep(now time.Time) (wake time.Time) {
	s, room := cs.shard, &cs.shard.shared.Room
	left := room.allowance()
	for len(cs.pending) > 0 && cs.pending[0].stored && s.Err() == nil && room.allowance() > 0 {
		if left <= 0 {
			return now
		}
		c := cs.pending[0]
		ids, next, err := s.store.UnderKey(c.key, c.from, sweepStep)
		s.buffer.check(err)
		c.from = next
		if next == nil {
			ids = append(ids, c.key)
		}
		for _, id := range ids {
			if r := s.record(id); c.covers(r) {
				room.maintenance++
				cs.apply(r, now)
			}
		}
		left -= len(ids)
		if next == nil {
			s.buffer.putNote(statestore.KindKeyCancel, c.name(), nil)
			cs.removeFirst()
		}
	}
	return time.Time{}
}
