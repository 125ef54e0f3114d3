// Package journal notes what a processor knows of its calls, in memory that is mapped to a
// file. Such writes cost no system call and outlive the process, so after a kill -9 the next
// run can tell the ledger which leases were never used, and how the other calls ended.
//
// Nothing is synced. A result is therefore believed if its checksum holds, but the lack of a
// mark only if no write can have been lost.
package journal

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/wire"
)

// A journal is a row of slots. The first has the header at leaseAt and lines of member ids at resultAt.
// Each other has a stage, then a lease and its result. All but the stage are frames: a CRC-32C
// and a length, both little-endian, and then that many bytes.
const (
	SlotBytes = 4096
	leaseAt   = 8
	resultAt  = 640

	frameHead = 4 + 2
	version   = 1
)

// The stages of a slot.
const (
	free = iota
	leased
	started
)

// Run is one run of a processor.
type Run struct {
	// Ledger names the ledger that its leases are in.
	Ledger string
	// Boot names the kernel's run, and is empty if that is not known. File names the journal's
	// file, which a copy does not share.
	Boot, File string
}

// Journal is not safe for concurrent use; only its entries are. A nil one notes nothing.
type Journal struct {
	header  []byte
	members []string
	free    [][]byte
	grow    func() []byte
}

// New returns a journal in the zeroed slots that grow gives, or nil if that gives none.
func New(run Run, grow func() []byte) *Journal {
	j := &Journal{grow: grow}
	if j.header = j.take(); j.header == nil {
		return nil
	}
	writeFrame(j.header[leaseAt:resultAt], func(b []byte) []byte {
		w := wire.Writer(append(b, version))
		for _, s := range []string{run.Ledger, run.Boot, run.File} {
			w.String(s)
		}
		return w
	})
	return j
}

// take gives the slot that was used last, so that few pages are ever dirty.
func (j *Journal) take() (slot []byte) {
	if j == nil {
		return nil
	}
	if len(j.free) == 0 {
		for more := j.grow(); len(more) > 0; more = more[:len(more)-SlotBytes] {
			j.free = append(j.free, more[len(more)-SlotBytes:])
		}
	}
	if n := len(j.free); n > 0 {
		slot, j.free = j.free[n-1], j.free[:n-1]
	}
	return slot
}

// maxMembers is how many ids are kept, since a run may be killed before it has removed the one before.
const maxMembers = 8

// NoteMember records an id under which the processor joins its group. It may run beside the other methods.
func (j *Journal) NoteMember(id string) {
	if j == nil || id == "" || slices.Contains(j.members, id) {
		return
	}
	j.members = append(j.members[max(len(j.members)+1-maxMembers, 0):], id)
	writeFrame(j.header[resultAt:], func(b []byte) []byte { return append(b, strings.Join(j.members, "\n")...) })
}

// ForgetMembers says that none of them is in the group any more.
func (j *Journal) ForgetMembers() {
	if j != nil {
		j.members = nil
		clear(j.header[resultAt:])
	}
}

// Entry is one lease's slot. One goroutine at a time may use it. The zero value notes nothing.
type Entry struct {
	slot  []byte
	shard int32
}

// Lease notes one before it is committed. e must have no result.
func (j *Journal) Lease(shard int32, e *delivery.Evidence) Entry {
	entry := Entry{j.take(), shard}
	if entry.slot != nil {
		entry.write(entry.slot[leaseAt:resultAt], e)
		entry.slot[0] = leased
	}
	return entry
}

// Start must come before the call's first byte.
func (e Entry) Start() {
	if e.slot != nil {
		e.slot[0] = started
	}
}

// Finish notes the lease's last word. No call may follow it.
func (e Entry) Finish(result *delivery.Evidence) {
	if e.slot != nil {
		e.write(e.slot[resultAt:], result)
	}
}

// Release frees an entry once the broker has its result, and empties it. No copy may be used again.
func (j *Journal) Release(e *Entry) {
	if e.slot == nil {
		return
	}
	e.slot[0] = free
	// A reply may echo the payload.
	eraseFrame(e.slot[leaseAt:resultAt])
	eraseFrame(e.slot[resultAt:])
	j.free, *e = append(j.free, e.slot), Entry{}
}

func (e Entry) write(room []byte, evidence *delivery.Evidence) {
	writeFrame(room, func(b []byte) []byte { return evidence.Append(binary.LittleEndian.AppendUint32(b, uint32(e.shard))) })
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// writeFrame leaves no valid frame if the content does not fit.
func writeFrame(room []byte, appendContent func([]byte) []byte) {
	size := len(appendContent(room[frameHead:frameHead:len(room)]))
	if frameHead+size > len(room) {
		clear(room)
		return
	}
	binary.LittleEndian.PutUint16(room[4:], uint16(size))
	binary.LittleEndian.PutUint32(room, crc32.Checksum(room[4:frameHead+size], castagnoli))
}

func frameEnd(room []byte) int {
	return min(frameHead+int(binary.LittleEndian.Uint16(room[4:])), len(room))
}

func eraseFrame(room []byte) { clear(room[:frameEnd(room)]) }

// readFrame returns nil unless the checksum holds.
func readFrame(room []byte) []byte {
	end := frameEnd(room)
	if binary.LittleEndian.Uint32(room) != crc32.Checksum(room[4:end], castagnoli) {
		return nil
	}
	return room[frameHead:end]
}
