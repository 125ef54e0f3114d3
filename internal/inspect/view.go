// Package inspect answers operators' questions from one processor's shards. It
// reads the store beside the engine's loop, so no question delays a reminder.
package inspect

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// View is a processor at one moment. Its stores go on changing.
type View struct {
	Now    time.Time
	Config *config.Config
	Shards []Shard
	// Homes is how many shards the deployment has, or zero if any may have any key.
	Homes      int32
	Lanes      map[admission.Lane]dispatch.LaneState
	RuleFaults []query.RuleFault
	Skipped    int64
}

// Shard is one that the processor has been assigned.
type Shard struct {
	query.Shard
	// Store is nil until the shard is restored.
	Store *statestore.Shard
	// Held reports whether the shard is still the processor's.
	Held func() bool
	// ServingSince is zero until it does.
	ServingSince time.Time
	Refusals     query.Refusals
	// Turn returns how long each call under an ordered key takes, or zero.
	Turn func(key, destination string) time.Duration
}

// Answer gives each shard's part of an answer.
func (v *View) Answer(ctx context.Context, q query.Question) ([]query.ShardReply, error) {
	risks, err := v.findRisks(ctx, q.Risks)
	if err != nil {
		return nil, err
	}
	replies, errs := make([]query.ShardReply, len(v.Shards)), make([]error, len(v.Shards))
	var reads sync.WaitGroup
	for i, s := range v.Shards {
		read := func() { replies[i], errs[i] = reading{v, s, ctx, risks}.reply(q) }
		// Any shard may have a provider's id, and in a large ledger each must read blocks to tell.
		if q.Select != nil && q.Select.Filter.ProviderMessageID != "" && s.Store != nil && s.Store.Findable() {
			reads.Go(read)
		} else if read(); errs[i] != nil {
			break
		}
	}
	reads.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return replies, nil
}

// reading is one question being put to one shard.
type reading struct {
	*View
	shard Shard
	ctx   context.Context
	risks risks
}

func (r reading) reply(q query.Question) (query.ShardReply, error) {
	reply := query.ShardReply{Shard: r.shard.Shard, Restored: true}
	if r.shard.Store == nil {
		return query.ShardReply{Shard: r.shard.Shard}, nil
	}
	err := r.answer(q, &reply)
	// A shard that was let go meanwhile may have been emptied for a rebuild.
	if !r.shard.Held() {
		reply = query.ShardReply{Shard: r.shard.Shard}
	}
	return reply, err
}

func (r reading) answer(q query.Question, reply *query.ShardReply) (err error) {
	number := r.shard.Number
	switch {
	case q.Status:
		err = r.status(reply)
	case q.Select != nil:
		reply.Rows, reply.Count, err = r.selection(*q.Select)
	case q.Causes != nil:
		reply.Causes, reply.OtherCauses, err = r.causes(*q.Causes)
	case q.Preview != nil:
		reply.Preview, reply.FurtherCopies, err = r.preview(*q.Preview)
	case q.Show != "":
		err = r.show(q.Show, q.Payload, reply)
	case len(q.Receipts[number]) > 0:
		reply.Receipts, err = r.receipts(q.Receipts[number])
	case len(q.Watch[number]) > 0:
		reply.Watched, err = r.watch(q.Watch[number])
	case q.Actions > 0:
		reply.Receipts, err = r.latestReceipts(q.Actions)
	case !q.ErasedSince.IsZero():
		reply.Receipts, err = r.erasures(q.ErasedSince)
	}
	return err
}

func (r reading) status(reply *query.ShardReply) (err error) {
	if reply.Groups, err = r.groups(); err != nil {
		return err
	}
	reply.Refusals = r.shard.Refusals
	if reply.TicketLate, err = r.ticketLate(); err != nil {
		return err
	}
	if reply.Pauses, err = storedNotes[query.Pause](r.shard, statestore.KindPause); err == nil {
		reply.Overrides, err = storedNotes[query.Override](r.shard, statestore.KindOverride)
	}
	return err
}

func storedNotes[T query.Stored](s Shard, kind byte) (notes []T, err error) {
	err = s.Store.Notes(kind, func(_ string, value []byte) error {
		note, err := query.Decode[T](value)
		notes = append(notes, note)
		return err
	})
	return notes, err
}

func (r reading) receipts(names []string) (receipts []query.Receipt, err error) {
	for _, name := range names {
		receipt, found, err := r.receipt(name)
		if !found && err == nil {
			receipt, _, err = r.receipt(query.SumName(name))
			receipt, found = receipt.Of(name)
		}
		if err != nil {
			return nil, err
		}
		if found {
			receipts = append(receipts, receipt)
		}
	}
	return receipts, nil
}

func (r reading) receipt(name string) (_ query.Receipt, found bool, _ error) {
	value, err := r.shard.Store.Note(statestore.KindAction, name)
	if value == nil {
		return query.Receipt{}, false, err
	}
	receipt, err := query.Decode[query.Receipt](value)
	return receipt, true, err
}

func (r reading) latestReceipts(operations int) (receipts []query.Receipt, err error) {
	err = r.shard.Store.Notes(statestore.KindAction, func(_ string, value []byte) error {
		receipt, err := query.Decode[query.Receipt](value)
		if n := len(receipts); n == 0 || receipts[n-1].Operation != receipt.Operation {
			if operations == 0 {
				return io.EOF
			}
			operations--
		}
		receipts = append(receipts, query.Receipt{Action: receipt.Action})
		return err
	})
	return receipts, err
}

func (r reading) erasures(since time.Time) (receipts []query.Receipt, err error) {
	err = r.shard.Store.Notes(statestore.KindAction, func(_ string, value []byte) error {
		receipt, err := query.Decode[query.Receipt](value)
		switch {
		case err == nil && receipt.At.Before(since):
			return io.EOF
		case receipt.Kind == query.KindErase:
			receipts = append(receipts, query.Receipt{Action: receipt.Action})
		}
		return err
	})
	return receipts, err
}
