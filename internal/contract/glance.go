package contract

// OnlySchedules reports whether a record is sure to be a plain reminder, or to be skipped or refused,
// at a small part of the cost of Read. False says nothing.
func (p *Parser) OnlySchedules(m Message, decoder Decoder) bool {
	s := acquireScanner()
	defer s.release()
	rec, mapping := p.recordOf(m, decoder)
	if mapping == nil {
		value, r := rec.text()
		return r != nil || !s.mayName(value, fieldAction)
	}
	mapped := mappedRecord{record: &rec, mapping: mapping, scanner: s}
	return mapped.build([]field{fieldAction}) != nil || mapped.fields.action() == Schedule
}

// mayName reports whether a value may be an object with a field, however that is spelt.
func (s *scanner) mayName(value []byte, wanted field) bool {
	if _, r := s.open(value, unwrapObject); r != nil {
		return false
	}
	return s.seek(func(name []byte) bool {
		which, known := fieldNamed(name)
		return known && which == wanted
	})
}
