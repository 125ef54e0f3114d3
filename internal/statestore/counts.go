package statestore

import "github.com/duebell/duebell/internal/delivery"

// count notes that a group gained or lost the member at c.
func (w *writer) count(g groupKey, by int64, c Cursor) {
	d := w.groups[g]
	d.count += by
	if by > 0 {
		if d.added == 0 || c.Compare(d.floor) < 0 {
			d.floor = c
		}
		d.added++
	}
	w.groups[g] = d
}

// addCounts adds the batch's differences to the shard's counts, and the new
// counts to the batch. The shard must be locked.
func (w *writer) addCounts() {
	s := w.shard
	for key, d := range w.groups {
		tally := s.groups[key]
		if tally == nil {
			tally = &groupTally{}
			s.groups[key] = tally
		}
		if d.added > 0 && (tally.count == 0 || d.floor.Compare(tally.floor) < 0) {
			tally.floor = d.floor
		}
		tally.added += d.added
		tally.count += d.count
		w.putCount(key.append(s.table(w.key[:0], tableCounts)), tally.count)
		if tally.count == 0 {
			delete(s.groups, key)
		}
	}
}

func (w *writer) putCount(key []byte, count int64) {
	if count == 0 {
		w.put(key, nil)
	} else {
		w.put(key, order.AppendUint64(w.value[:0], uint64(count)))
	}
}

func (s *Shard) loadCounts() error {
	return s.store.scan(s.table(nil, tableCounts), nil, func(key, value []byte) error {
		group := groupKey{delivery.State(key[0]), delivery.Reason(key[1]), readLane(key[2:]), order.Uint32(key[10:])}
		s.groups[group] = &groupTally{count: int64(order.Uint64(value))}
		return nil
	})
}
