package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// mapped is a journal's file. A kill leaves segments as they are. A power cut leaves, sector by
// sector, any of the states that the kernel has had a chance to write.
type mapped struct {
	segments [][]byte
	written  [][]byte
	boots    int
}

const sector = 512

func (m *mapped) bytes() []byte { return slices.Concat(m.segments...) }

func (m *mapped) run(file string) journal.Run {
	return journal.Run{Ledger: "sim", Boot: fmt.Sprint(m.boots), File: file}
}

// openJournal does what a processor's start does.
func (n *node) openJournal() (*journal.Journal, journal.Remains) {
	m := &n.mapped
	remains := journal.Read(m.bytes(), m.run("original"))
	m.segments, m.written = nil, nil
	j := journal.New(m.run("original"), func() []byte {
		m.segments = append(m.segments, make([]byte, 8*journal.SlotBytes))
		return m.segments[len(m.segments)-1]
	})
	j.Inherit(&remains)
	return j, remains
}

func (n *node) writeBack() {
	if m := &n.mapped; n.lasting == nil && n.chance(0.5) {
		m.written = append(m.written[max(len(m.written)-2, 0):], m.bytes())
	}
}

func (n *node) cutPower() {
	m := &n.mapped
	left := m.bytes()
	for at := 0; at < len(left); at += sector {
		if i := n.rand.IntN(len(m.written) + 1); i < len(m.written) && at < len(m.written[i]) {
			copy(left[at:at+sector], m.written[i][at:])
		}
		if n.chance(0.05) {
			left[at+n.rand.IntN(200)] ^= 1 << n.rand.IntN(3)
		}
	}
	m.segments, n.forgotAt = [][]byte{left}, n.now
	if n.sabotage != noBootID {
		m.boots++
	}
}

// copyDisk starts another processor on a copy of this one's state directory, for long enough to pass on what it finds.
func (n *node) copyDisk() {
	file := "copy"
	if n.sabotage == noFileID {
		file = "original"
	}
	for _, result := range journal.Read(n.mapped.bytes(), n.mapped.run(file)).Results {
		if n.level >= wire.Level2 {
			n.log.append(stream.RecordOf(n.cfg.Topics.Inbox(), result.Shard, contract.InboxMessage(contract.InboxResult, result.Append(nil))), nil)
		}
	}
}

// sendResults is a writer that is sometimes slow, and sometimes not told that it has succeeded.
func (n *node) sendResults() {
	if n.sending {
		return
	}
	parcel := n.engine.Results.Pack(n.machine.Returns)
	if parcel == nil {
		return
	}
	n.sending = true
	delay := n.upTo(50 * time.Millisecond)
	if !n.gentle && n.lasting == nil && n.chance(0.2) {
		delay = n.upTo(15 * time.Second)
	}
	n.later(delay, func() {
		for _, r := range parcel.Records {
			if n.sabotage != noLateResults {
				n.log.append(r, nil)
			}
		}
		n.later(n.upTo(50*time.Millisecond), func() {
			if n.sending = false; n.chance(0.8) {
				n.engine.Results.Sent(parcel)
			}
		})
	})
}

// auditEvidence requires that a lease stays unknown only if no processor could know better.
func (w *world) auditEvidence(r *reminder) {
	stillUnknown := r.record.Unknown == delivery.LeaseExpired && r.destination != "resent"
	if stillUnknown && w.level >= wire.Level2 && !r.unanswered && r.leasedBy.forgotAt.Before(r.leasedAt) {
		w.breach(knownStaysKnown, "%s is %s, although its last call was not on the wire and the journal was kept", r.id, r.record.State)
	}
}
