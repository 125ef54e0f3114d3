package statestore

import (
	"github.com/duebell/duebell/internal/delivery"
)

// places is where a record stands in each index. The zero value is nowhere.
type places struct {
	group   groupKey
	listed  Listed
	queue   queueKey
	entry   Entry
	keyed   keyedPlace
	expires expiryPlace
}

func (s *Shard) placesOf(r *delivery.Record) (p places) {
	if r == nil {
		return p
	}
	names := s.store.names
	lane := laneKey{names.number(destinationName, r.Destination), names.number(regionName, r.Region)}
	p.group = groupKey{r.State, r.Reason, lane, names.number(typeName, r.Type)}
	p.listed = ListedOf(r)
	p.queue.kind, p.entry = EntryOf(r)
	if p.queue.kind != NoQueue && p.queue.kind != Timers {
		p.queue.lane = lane
	}
	// A reminder that is its own key is found by its id.
	if r.HasBody() && r.Key != r.ID {
		p.keyed = keyedPlace{r.Key, lane.destination, r.Turn(), r.Seq}
	}
	if r.State.WaitsForCall() && !r.WaitsForWindow() && r.Expires != 0 {
		p.expires = expiryPlaceOf(lane, r)
	}
	return p
}

func (w *writer) reindex(before, after *delivery.Record) {
	s := w.shard
	old, now := s.placesOf(before), s.placesOf(after)

	if old.group != now.group || old.listed != now.listed {
		if before != nil {
			w.unindex(s.listKey(w.key[:0], old.group, old.listed.Cursor))
			w.count(old.group, -1, old.listed.Cursor)
		}
		if after != nil {
			w.value = now.listed.appendValue(w.value[:0])
			w.put(s.listKey(w.key[:0], now.group, now.listed.Cursor), w.value)
			w.count(now.group, 1, now.listed.Cursor)
		}
	}
	if old.queue != now.queue || old.entry != now.entry {
		if old.queue.kind != NoQueue {
			w.unindex(old.entry.append(s.queuePrefix(w.key[:0], old.queue)))
		}
		if now.queue.kind != NoQueue {
			w.value = now.entry.appendValue(w.value[:0])
			w.put(now.entry.append(s.queuePrefix(w.key[:0], now.queue)), w.value)
		}
	}
	if old.keyed != now.keyed {
		if old.keyed.key != "" {
			w.unindex(s.keyedKey(w.key[:0], old.keyed))
		}
		if now.keyed.key != "" {
			w.value = append(w.value[:0], after.ID...)
			w.put(s.keyedKey(w.key[:0], now.keyed), w.value)
			if now.keyed.turn != delivery.TurnNone {
				w.claims = append(w.claims, now.keyed)
			}
		}
	}
	if old.expires != now.expires {
		w.countExpiry(old.expires, -1)
		w.countExpiry(now.expires, 1)
	}
	w.refind(before, after)
}
