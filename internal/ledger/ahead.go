package ledger

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// Subject is what an unread record is about. It is a hash, and a collision only holds one
// reminder more.
type Subject uint64

const (
	// Everything keeps the shard from serving.
	Everything Subject = iota
	// Retention keeps it from forgetting ids, since an unread record may be a repeat.
	Retention
)

var idSeed, keySeed = maphash.MakeSeed(), maphash.MakeSeed()

// OfID and OfKey return the subject of one reminder, and of all those under a key.
func OfID(id string) Subject   { return Subject(maphash.String(idSeed, id)) }
func OfKey(key string) Subject { return Subject(maphash.String(keySeed, key)) }

// subjectsOf lists what may bar a reminder. An event names all of its copies, and a command one.
func subjectsOf(r *delivery.Record) [3]Subject {
	return [...]Subject{OfID(r.EventID()), OfID(r.ID), OfKey(r.Key)}
}

// Warning is of a record that has not been read, and may forbid a call.
type Warning struct {
	Subject Subject
	Offset  int64
}

// Unread has a shard's warnings, each list in order of offset.
type Unread struct {
	// Input is by partition. Those in another shard's reach this one through its inbox.
	Input map[int32][]Warning
	Inbox []Warning
}

// maxHeld bounds the reminders that are held in memory. Beyond it the whole shard waits.
const maxHeld = 20_000

// Ahead lets a shard serve before it has read what was written while nobody did, or stands behind a
// backlog. It holds just the reminders that such a record may cancel or move, until that has been read.
type Ahead struct {
	shard *Shard
	// unread is nil until the look ahead has ended.
	unread *Unread
	// warnings counts those that are left for each subject.
	warnings map[Subject]int
	// held lists the reminders that have come due meanwhile, heldCount of them since heldSince.
	held      map[Subject][]string
	heldCount int
	heldSince time.Time
	tooMany   bool
}

// Looked lets the shard serve whatever the warnings are not about.
func (a *Ahead) Looked(unread Unread) {
	a.unread, a.warnings, a.held = &unread, map[Subject]int{}, map[Subject][]string{}
	for _, w := range unread.Inbox {
		a.warnings[w.Subject]++
	}
	for _, list := range unread.Input {
		for _, w := range list {
			a.warnings[w.Subject]++
		}
	}
}

// Warn adds those that have been found in a partition of the input since, as long as it has
// fewer than most. Beyond that, a cancel acts only when it is read.
func (a *Ahead) Warn(partition int32, warnings []Warning, most int) {
	// A shard that has stopped for too many serves again only when no warning is left.
	if a.unread == nil || a.tooMany {
		return
	}
	if len(a.warnings) == 0 {
		a.Looked(Unread{Input: map[int32][]Warning{}})
	}
	room := most - len(a.unread.Inbox)
	for _, list := range a.unread.Input {
		room -= len(list)
	}
	for _, w := range warnings[:min(len(warnings), max(room, 0))] {
		a.unread.Input[partition] = append(a.unread.Input[partition], w)
		a.warnings[w.Subject]++
	}
}

// Awaited returns the offset of the first warning that is left in each other shard's partition.
func (a *Ahead) Awaited() map[int32]int64 {
	first := map[int32]int64{}
	for partition, list := range a.unread.Input {
		if partition != a.shard.number && len(list) > 0 {
			first[partition] = list[0].Offset
		}
	}
	return first
}

// Forwarded says that other shards' partitions have been read to these offsets, and where the
// inbox ended after that.
func (a *Ahead) Forwarded(read map[int32]int64, inboxEnd int64) {
	u := a.unread
	for partition, list := range u.Input {
		for ; partition != a.shard.number && len(list) > 0 && list[0].Offset < read[partition]; list = list[1:] {
			u.Inbox = append(u.Inbox, Warning{list[0].Subject, inboxEnd - 1})
		}
		u.Input[partition] = list
	}
}

// Held returns how many due reminders wait for a record to be read, and since when.
func (a *Ahead) Held() (int, time.Time) { return a.heldCount, a.heldSince }

// review lets go of the reminders whose warnings have all been read.
func (a *Ahead) review() {
	if len(a.warnings) == 0 {
		return
	}
	s := a.shard
	if own := a.unread.Input[s.number]; len(own) > 0 {
		a.unread.Input[s.number] = a.dropBefore(s.position.Input.Offset, own)
	}
	a.unread.Inbox = a.dropBefore(s.position.Inbox.Offset, a.unread.Inbox)
	if len(a.warnings) == 0 {
		*a = Ahead{shard: s, unread: new(Unread)}
	}
}

func (a *Ahead) dropBefore(offset int64, list []Warning) []Warning {
	for ; len(list) > 0 && list[0].Offset < offset; list = list[1:] {
		subject := list[0].Subject
		if a.warnings[subject]--; a.warnings[subject] > 0 {
			continue
		}
		for _, id := range a.held[subject] {
			a.shard.enqueue(a.shard.record(id))
		}
		a.heldCount -= len(a.held[subject])
		delete(a.held, subject)
		delete(a.warnings, subject)
	}
	return list
}

func (a *Ahead) letsServe() bool {
	return a.unread != nil && a.warnings[Everything] == 0 && (!a.tooMany || a.ofNoReminder())
}

func (a *Ahead) letsForget() bool { return a.warnings[Retention] == 0 }

func (a *Ahead) ofNoReminder() bool { return len(a.warnings) <= min(a.warnings[Retention], 1) }

// holds reports whether a reminder that has been taken from a window must be left as it is.
// If so, it will be offered again.
func (a *Ahead) holds(r *delivery.Record, now time.Time) bool {
	if a.ofNoReminder() {
		return false
	}
	subjects := subjectsOf(r)
	i := slices.IndexFunc(subjects[:], func(s Subject) bool { return a.warnings[s] > 0 })
	if i < 0 {
		return false
	}
	subject := subjects[i]
	if a.heldCount == 0 {
		a.heldSince = now
	}
	a.held[subject] = append(a.held[subject], r.ID)
	a.heldCount++
	// If this fills the transaction, a commit must follow to make room again.
	a.shard.buffer.open()
	if a.heldCount > maxHeld {
		a.tooMany = true
		a.shard.stopServing(query.CatchingUp)
	}
	return true
}
