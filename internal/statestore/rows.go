package statestore

import "slices"

// Reminders visits every reminder in order of arrival, with its record and its body
// as the changelog has them. body is nil if none is kept apart.
func (s *Shard) Reminders(visit func(id string, record, body []byte) error) error {
	var (
		seq      uint64
		id       string
		record   []byte
		withBody = func(body []byte) error {
			waiting := record
			record = nil
			if waiting == nil {
				return nil
			}
			return visit(id, waiting, body)
		}
	)
	err := s.store.scan(s.table(nil, tableData), nil, func(key, value []byte) error {
		if key[8] == bodyRow && order.Uint64(key) == seq {
			return withBody(slices.Clone(value))
		}
		if err := withBody(nil); err != nil || key[8] == bodyRow {
			return err
		}
		seq = order.Uint64(key)
		id, record = splitRecordRow(slices.Clone(value))
		return nil
	})
	if err != nil {
		return err
	}
	return withBody(nil)
}

// AllNotes visits every note, with its changelog key.
func (s *Shard) AllNotes(visit func(key, value []byte) error) error {
	return s.store.scan(s.table(nil, tableNotes), nil, func(key, value []byte) error {
		return visit(slices.Clone(key), slices.Clone(value))
	})
}

func splitRecordRow(value []byte) (id string, record []byte) {
	idEnd := 2 + int(order.Uint16(value))
	return string(value[2:idEnd]), value[idEnd:]
}
