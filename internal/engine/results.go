package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/journal"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// Results is what a processor knows of calls for shards that it does not have, and sends to
// their inboxes. That needs no fence, since a result is applied only under its lease's token.
type Results struct{ engine *Engine }

// Parcel is some results on their way. Its records are for a writer outside any transaction.
type Parcel struct {
	Records []*kgo.Record
	results []*journal.Result
}

// maxParcel bounds a parcel's results.
const maxParcel = 1024

// travel reports whether every processor can read a result in its inbox.
func (r Results) travel() bool { return r.engine.level >= wire.Level2 }

func (e *Engine) callsOf(number int32) *ledger.Calls {
	if e.calls[number] == nil {
		e.calls[number] = new(ledger.Calls)
	}
	return e.calls[number]
}

// Inherit takes what the last run's journal has shown. It must come before any shard is opened.
func (r Results) Inherit(results []journal.Result) {
	for i := range results {
		r.engine.callsOf(results[i].Shard).Settle(&results[i], time.Time{})
	}
}

// Pack returns the next parcel, or nil. Its results are kept until Sent, so it may be
// packed again. returning reports whether a shard is being restored, and so will take its own.
func (r Results) Pack(returning func(number int32) bool) (p *Parcel) {
	if !r.travel() || !r.waiting() {
		return nil
	}
	for _, number := range slices.Sorted(maps.Keys(r.engine.calls)) {
		if returning(number) {
			continue
		}
		for _, result := range r.engine.calls[number].Unsettled() {
			if p == nil {
				p = new(Parcel)
			} else if len(p.Records) == maxParcel {
				return p
			}
			p.results = append(p.results, result)
			p.Records = append(p.Records, stream.RecordOf(r.engine.cfg.Topics.Inbox(), number, contract.InboxMessage(contract.InboxResult, result.Append(nil))))
		}
	}
	return p
}

// Sent says that the broker has acknowledged a parcel.
func (r Results) Sent(p *Parcel) {
	sent := map[*journal.Result]bool{}
	for _, result := range p.results {
		sent[result] = true
		r.engine.shared.Journal.Release(&result.Entry)
	}
	for _, calls := range r.engine.calls {
		calls.Sent(sent)
	}
}

func (r Results) waiting() bool {
	for _, calls := range r.engine.calls {
		if len(calls.Unsettled()) > 0 {
			return true
		}
	}
	return false
}

// Owed reports whether a call is under way, or a result has yet to be sent, that a processor
// without shards should stay for.
func (r Results) Owed() bool {
	for _, calls := range r.engine.calls {
		if !calls.Ended() {
			return r.travel()
		}
	}
	return false
}
