package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Queue names a lane's calls, or its lookups.
type Queue struct {
	admission.Lane
	Lookups bool
}

// Source is one shard's part of a Queue, and all that the scheduler knows of a shard.
type Source interface {
	// Peek returns the first entry, or false if there is none.
	Peek() (Head, bool)
	// Take removes the first entry. It returns false if that cannot go after all.
	Take(now time.Time) (Work, bool)
	// MayPass reports whether Take may park an entry, or set it aside, instead of giving it.
	MayPass() bool
	// Expire ends an entry whose deadline has passed, or else moves Head.Expires on.
	Expire(now time.Time)
	// Newest is higher for a source that has more lately had a reminder which has never
	// failed, and is zero once that has been walked from.
	Newest() uint64
	// Arrivals counts such reminders since then.
	Arrivals() int
	// Walk begins at a place from 0 to 1 among the entries. At 1 it begins at the newest, or else at the end.
	Walk(place float64) Walk
}

// Walk takes a source's entries in order, from some place on.
type Walk interface {
	// Take returns false when there are no more.
	Take(now time.Time) (Work, bool)
	// From returns one that begins so many entries before this one did, or as far as there are
	// any. It returns nil if there are none.
	From(back int) Walk
}

// Head is the first entry of a source.
type Head struct {
	// Time is a call's deadline, or when a lookup is due.
	Time contract.Instant
	// Front says that it was replayed, and so goes ahead of any deadline.
	Front bool
	// Firm says that Time is a producer's deadline, not the end of max_age.
	Firm bool
	// Seq is its order of arrival.
	Seq uint64
	// Expires is when Expire is next needed, which may be for an entry further back.
	Expires contract.Instant

	// expiring is the source that Expires is of, in the head of several.
	expiring Source
}

func (h Head) compare(o Head) int {
	return cmp.Or(trueFirst(h.Front, o.Front), cmp.Compare(h.Time, o.Time), cmp.Compare(h.Seq, o.Seq))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Work is a reminder that a source has let out for one request.
type Work struct {
	Shard int32
	// Record is the reminder's latest. Its shard keeps that up to date.
	Record  *delivery.Record
	Payload []byte
}

// Room is the space left in the open transaction.
type Room interface {
	// Full reports whether it can take no further lease.
	Full() bool
	// CanPass reports whether it can take another reminder that is expired or
	// parked instead of called.
	CanPass() bool
}

// sources are the shards that have entries in one Queue.
type sources []Source

// newest returns the source that has most lately had a reminder which has never failed, or nil.
func (list sources) newest() (newest Source) {
	for _, source := range list {
		if source.Newest() > 0 && (newest == nil || source.Newest() > newest.Newest()) {
			newest = source
		}
	}
	return newest
}

// first returns the source whose head comes first, or nil, and that head with the earliest
// Expires of all. It forgets the sources that are empty.
func (list *sources) first() (first Source, head Head) {
	var (
		expires  contract.Instant
		expiring Source
	)
	for i, source := range slices.Backward(*list) {
		h, ok := source.Peek()
		if !ok {
			*list = slices.Delete(*list, i, i+1)
			continue
		}
		if expiring == nil || h.Expires < expires {
			expires, expiring = h.Expires, source
		}
		if first == nil || h.compare(head) <= 0 {
			first, head = source, h
		}
	}
	head.Expires, head.expiring = expires, expiring
	return first, head
}
