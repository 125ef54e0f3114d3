package contract

// OnlySchedules reports whether a record is sure to be a plain reminder or to be refused,
// at a small part of the cost of Parse. False says nothing.
func (p *Parser) OnlySchedules(m Message) bool {
	s := acquireScanner()
	defer s.release()
	if p.mapping == nil || m.Header(HeaderFormat) == FormatEvent {
		return !s.mayName(m.Value, fieldAction)
	}
	rec := mappedRecord{mapping: p.mapping, scanner: s, message: m, limit: p.maxEventBytes}
	return rec.build([]field{fieldAction}) != nil || rec.fields.action() == Schedule
}

// mayName reports whether a value may be an object with a field, however that is spelt.
func (s *scanner) mayName(value []byte, wanted field) bool {
	if _, r := s.open(value); r != nil {
		return false
	}
	return s.seek(func(name []byte) bool {
		which, known := fieldNamed(name)
		return known && which == wanted
	})
}
