package statestore

import (
	"cmp"
	"hash/fnv"
	"io"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// QueueKind is what a queued reminder waits for.
type QueueKind uint8

// The kinds of queue.
const (
	NoQueue QueueKind = iota
	// Timers is one queue per shard, by wake time.
	Timers
	// Calls is one queue per destination and region: replayed reminders first,
	// then by deadline.
	Calls
	// Lookups is one queue per destination and region, by when each is due.
	Lookups
)

// Queue names one queue of a shard. Timers has no destination or region.
type Queue struct {
	Kind                QueueKind
	Destination, Region string
}

// Cursor is a place in an index that is ordered by time and then by arrival.
type Cursor struct {
	Rank, Seq uint64
}

// Compare orders cursors as the index does.
func (c Cursor) Compare(o Cursor) int {
	if c.Rank != o.Rank {
		return cmp.Compare(c.Rank, o.Rank)
	}
	return cmp.Compare(c.Seq, o.Seq)
}

// Next is the first place after c.
func (c Cursor) Next() Cursor { return Cursor{c.Rank, c.Seq + 1} }

// Time is the rank's time.
func (c Cursor) Time() contract.Instant { return contract.Instant(c.Rank &^ behindFront) }

// Front reports whether an entry of a Calls queue was moved to the front.
func (c Cursor) Front() bool { return c.Rank&behindFront == 0 }

// Blocked reports whether an entry of a Calls queue was moved to the back.
func (c Cursor) Blocked() bool { return c.Rank >= FirstBlocked.Rank }

// FirstBehindFront and FirstBlocked are where those parts of a Calls queue begin.
var (
	FirstBehindFront = Cursor{Rank: behindFront}
	FirstBlocked     = Cursor{Rank: behindFront | uint64(Never) + 1}
)

func (c Cursor) append(b []byte) []byte {
	return order.AppendUint64(order.AppendUint64(b, c.Rank), c.Seq)
}

func readCursor(b []byte) Cursor { return Cursor{order.Uint64(b), order.Uint64(b[8:])} }

const (
	behindFront = 1 << 63
	// Never is the time of a reminder without a deadline.
	Never contract.Instant = 1 << 48
)

func rankOf(t contract.Instant) uint64 { return uint64(min(max(t, 0), Never)) }

// Entry is a reminder in a queue.
type Entry struct {
	Cursor
	ID string
	// Firm says that the time is a producer's deadline, not the end of max_age.
	Firm bool
	// mark is a timer's, and is zero in one that the first release wrote.
	mark byte
}

// firmMark stands where a timer has its mark.
const firmMark = 1

func markOf(destination string) byte {
	hash := fnv.New32a()
	hash.Write([]byte(destination))
	return byte(firmMark + 1 + hash.Sum32()%254)
}

func (e Entry) appendValue(b []byte) []byte {
	if e.Firm {
		e.mark = firmMark
	}
	return append(append(b, e.mark), e.ID...)
}

// EntryOf returns the kind of queue that a record is in, and its entry there.
func EntryOf(r *delivery.Record) (QueueKind, Entry) {
	e := Entry{Cursor: Cursor{Seq: r.Seq}, ID: r.ID}
	switch wake := r.WakeAt(); {
	case r.State == delivery.Eligible:
		e.Rank, e.Firm = rankOf(cmp.Or(r.Expires, Never)), r.Deadline != 0
		// These go last, and take turns. By deadline, two that always fail would
		// be every probe, and the destination would never be found healthy.
		if r.Blocked() {
			e.Rank = rankOf(Never) + rankOf(r.NextAttempt)
		}
		if !r.Front {
			e.Rank |= behindFront
		}
		return Calls, e
	case r.AwaitsLookup:
		e.Rank = rankOf(r.NextAttempt)
		return Lookups, e
	case wake != 0:
		e.Rank, e.mark = rankOf(wake), markOf(r.Destination)
		return Timers, e
	}
	return NoQueue, Entry{}
}

// IndexedRegion is the name under which a region is queued and counted.
func (s *Shard) IndexedRegion(region string) string {
	if s.store.names.number(regionName, region) == 0 {
		return Other
	}
	return region
}

type laneKey struct{ destination, region uint32 }

func (l laneKey) append(b []byte) []byte {
	return order.AppendUint32(order.AppendUint32(b, l.destination), l.region)
}

func readLane(b []byte) laneKey { return laneKey{order.Uint32(b), order.Uint32(b[4:])} }

type queueKey struct {
	kind QueueKind
	lane laneKey
}

func (s *Shard) queuePrefix(b []byte, q queueKey) []byte {
	return q.lane.append(append(s.table(b, tableQueues), byte(q.kind)))
}

// Entries appends up to limit entries of a queue, starting at from, to entries.
// Callers move from forward, so that no scan passes over what was removed before.
func (s *Shard) Entries(entries []Entry, q Queue, from Cursor, limit int) ([]Entry, error) {
	err := s.store.scan(s.prefixOf(q), from.append(nil), func(key, value []byte) error {
		entries = append(entries, Entry{Cursor: readCursor(key), ID: string(value[1:]), Firm: value[0] == firmMark})
		limit--
		if limit == 0 {
			return io.EOF
		}
		return nil
	})
	return entries, err
}

func (s *Shard) prefixOf(q Queue) []byte {
	key := queueKey{kind: q.Kind}
	if q.Kind != Timers {
		key.lane = laneKey{s.store.names.number(destinationName, q.Destination), s.store.names.number(regionName, q.Region)}
	}
	return s.queuePrefix(nil, key)
}
