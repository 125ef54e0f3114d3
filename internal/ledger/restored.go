package ledger

import (
	"errors"
	"fmt"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// Restored is what a shard keeps in memory, as read from a store that has caught up
// with the changelog.
type Restored struct {
	Number int32
	Store  *statestore.Shard
	// Position is where reading goes on. HasPosition is false if the shard has never been served.
	Position    Position
	HasPosition bool

	level    wire.Level
	unsure   *query.Unsure
	cancels  keyCancels
	orders   Orders
	refusals Refusals
	erasure  erasure
	leases   []*delivery.Record
	holds    []query.Hold
	reserves admission.Reserves
}

// Load may be called from any goroutine. skip is as in Shared.
func Load(number int32, store *statestore.Shard, skip func(error)) (r *Restored, err error) {
	r = &Restored{Number: number, Store: store, orders: newOrders()}
	if r.Position, r.HasPosition, err = StoredPosition(store); err != nil {
		return nil, err
	}
	if !r.HasPosition {
		r.reserves = admission.Reserves{} // nobody has spent any
	}
	if r.level, err = store.Level(); err != nil {
		return nil, err
	}
	notes := func(kind byte, load func([]byte) error) error {
		return store.Notes(kind, func(name string, value []byte) error {
			err := load(value)
			if err == nil {
				return nil
			}
			err = fmt.Errorf("changelog key %q: %w", statestore.Key(kind, name), err)
			if skip == nil {
				return err
			}
			skip(err)
			return nil
		})
	}
	return r, errors.Join(
		notes(statestore.KindUnsure, r.loadUnsure), notes(statestore.KindKeyCancel, r.cancels.load),
		notes(statestore.KindPause, r.orders.loadPause), notes(statestore.KindOverride, r.orders.loadOverride),
		notes(statestore.KindHold, r.loadHold), notes(statestore.KindReserves, r.loadReserves),
		notes(statestore.KindRefusals, r.refusals.load), notes(statestore.KindErasure, r.erasure.load), r.loadLeases(),
	)
}

func (r *Restored) loadUnsure(value []byte) error {
	unsure, err := query.Decode[query.Unsure](value)
	if err == nil {
		r.unsure = &unsure
	}
	return err
}

func (r *Restored) loadHold(value []byte) error {
	hold, err := query.Decode[query.Hold](value)
	if err == nil {
		r.holds = append(r.holds, hold)
	}
	return err
}

func (r *Restored) loadReserves(value []byte) error {
	reserves, err := query.Decode[query.Reserves](value)
	if err == nil {
		r.reserves = admission.Reserves(reserves)
	}
	return err
}

func (r *Restored) loadLeases() error {
	reader := r.Store.Reader()
	defer reader.Release()
	for _, g := range r.Store.Groups() {
		if g.State != delivery.Leased {
			continue
		}
		err := r.Store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
			record, err := reader.RecordAt(l.Seq)
			if record != nil {
				r.leases = append(r.leases, record)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
