package engine

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/wire"
)

// Batch is one transaction's content. Only one may be uncommitted at a time. If
// its commit fails, every shard must be dropped and restored: what was staged
// since builds on it, and only the log knows whether it took effect.
type Batch struct {
	// Offsets is the input position of each shard that the batch touches.
	Offsets map[int32]int64
	// Rereading lists those that are behind where a ledger that was lost had read to.
	// Their offsets must not be taken, by a second restore, for how far any ledger has.
	Rereading []int32
	// Level is the format level that it is written at.
	Level wire.Level

	changelog string
	parts     []part
	records   []*kgo.Record
	sealedAt  time.Time
	// used is as the room counted it.
	used int
}

// part is one shard's share of a batch. last is its last changelog record.
type part struct {
	shard   *shard
	txn     *ledger.Txn
	letters []letter
	last    *kgo.Record
	tally   tally
}

// add takes a shard's sealed changes, and empties its outbox.
func (b *Batch) add(s *shard, txn *ledger.Txn) {
	b.Offsets[s.number] = txn.InputOffset
	if txn.Rereading {
		b.Rereading = append(b.Rereading, s.number)
	}
	b.parts = append(b.parts, part{shard: s, txn: txn, letters: s.outbox.letters, tally: s.outbox.tally})
	s.outbox.letters, s.outbox.tally = nil, tally{}
}

// Records returns what the transaction writes. The first call encodes it, which
// any goroutine may do, so that the engine's need not.
func (b *Batch) Records() []*kgo.Record {
	if b.records != nil {
		return b.records
	}
	for i := range b.parts {
		p := &b.parts[i]
		changes := p.txn.Changes()
		records := make([]kgo.Record, len(changes))
		b.records = slices.Grow(b.records, len(changes)+len(p.letters))
		for i, c := range changes {
			records[i] = kgo.Record{Topic: b.changelog, Partition: p.shard.number, Key: c.Key, Value: c.Value}
			b.records = append(b.records, &records[i])
		}
		p.last = &records[len(records)-1]
		for _, l := range p.letters {
			b.records = append(b.records, l.record())
		}
	}
	return b.records
}

// Rewound reports whether a committed batch was given offsets that the changelog had
// given before, so that it must have lost what stood there.
func (b *Batch) Rewound() bool {
	return slices.ContainsFunc(b.parts, func(p part) bool {
		return !p.shard.dropped && p.txn.Rewound(p.last.Offset)
	})
}

// resetRoom starts to count what the next transaction will hold.
func (e *Engine) resetRoom() (used int) {
	e.scheduler.Lead.Sealed()
	return e.shared.Room.Reset()
}

// observeCommit sizes the next transactions. From the fence on, a commit takes two round trips
// whatever its size, and so do those before it at most. The rest is what its size has cost.
func (e *Engine) observeCommit(b *Batch, fenced, now time.Time) {
	window, fixed := e.cfg.StartWindow, now.Sub(fenced)
	e.scheduler.Lead.ObserveCommit(now.Sub(b.sealedAt))
	e.shared.Room.Resize(b.used, fenced.Sub(b.sealedAt)-fixed, window/4)
	if fixed < window*9/10 {
		e.slowCommits = 0
		return
	}
	e.slowCommits, e.slowBy = e.slowCommits+1, fixed
	e.reporter.metrics.CommitTooSlow()
}

// TooSlow returns how much of start_window the last commit took, if commits keep leaving no time
// for a call however small they are. Otherwise it returns zero.
func (e *Engine) TooSlow() time.Duration {
	if e.slowCommits < 2 {
		return 0
	}
	return e.slowBy
}

// HasRoom reports whether the next transaction can take more input.
func (e *Engine) HasRoom() bool { return e.shared.Room.TakesInput() }

// CanWait reports whether the next transaction could start a little later and hold
// up neither intake nor a call.
func (e *Engine) CanWait() bool { return e.scheduler.Supplied() && e.HasRoom() }
