package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

type place struct {
	topic     string
	partition int32
}

type entry struct {
	record kgo.Record
	// txn is nil for a record outside any transaction.
	txn *transaction
}

type transaction struct {
	ended, committed bool
	records          []*kgo.Record
	offsets          map[int32]int64
}

// log is the broker: partitions with transactions, and the group's offsets.
type log struct {
	*world
	partitions map[place][]entry
	offsets    [shards]int64
}

func (l *log) append(r *kgo.Record, txn *transaction) {
	at := place{r.Topic, max(r.Partition, 0)}
	r.Offset, r.Timestamp = l.end(at), l.now
	if l.level == wire.FirstLevel && stream.MessageOf(r).Header(contract.HeaderInboxKind) == contract.InboxResult {
		l.breach(neverLost, "a result is in an inbox that a processor of the first level may read")
	}
	l.note("write %s %d %q %q", r.Topic, r.Partition, r.Key, r.Value)
	l.partitions[at] = append(l.partitions[at], entry{*r, txn})
	if txn == nil {
		l.notify()
	}
}

func (l *log) end(at place) int64 { return int64(len(l.partitions[at])) }

// read returns the committed records from an offset up to the first open
// transaction, and the offset reached.
func (l *log) read(at place, from int64) (records []*kgo.Record, next int64) {
	for next = from; next < l.end(at); next++ {
		switch e := &l.partitions[at][next]; {
		case e.txn != nil && !e.txn.ended:
			return records, next
		case e.txn == nil || e.txn.committed:
			records = append(records, &e.record)
		}
	}
	return records, next
}

// finish ends a transaction, unless its timeout or a new producer already has.
func (l *log) finish(txn *transaction, commit bool) {
	if txn == nil || txn.ended {
		return
	}
	txn.ended, txn.committed = true, commit
	l.notify()
	if !commit {
		return
	}
	for shard, offset := range txn.offsets {
		l.offsets[shard] = offset
	}
	for _, r := range txn.records {
		if r.Topic == l.cfg.Topics.Changelog() {
			l.watchLedger(r)
		}
		for _, tier := range l.cfg.Tiers {
			if r.Topic == l.cfg.Topics.Retry(tier) {
				l.route(r.Value, tier)
			}
		}
	}
}

// route is a router that sometimes loses a ticket and sometimes repeats one.
func (l *log) route(value []byte, tier time.Duration) {
	ticket, err := contract.DecodeTicket(value)
	l.must(err)
	for range []int{0, 1, 1, 1, 1, 2}[l.rand.IntN(6)] {
		l.after(tier+l.upTo(time.Second), func() {
			l.append(stream.RecordOf(l.cfg.Topics.Inbox(), ticket.Shard, contract.InboxMessage(contract.InboxTicket, value)), nil)
		})
	}
}

func (l *log) notify() {
	for _, n := range l.nodes {
		n.poll()
	}
}
