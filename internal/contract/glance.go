package contract

import "hash/maphash"

// Glance is what shows of a record at a small part of the cost of Read.
type Glance struct {
	// OnlySchedules says that it is sure to be a plain reminder, or to be skipped or refused.
	// False says nothing, and neither do the other fields then.
	OnlySchedules bool
	// Route is the same for records that spell their destinations and their region alike.
	Route uint64
	// Deadline is zero if there is none, and long past if only Read can tell it.
	Deadline Instant
}

var (
	actionField   = []field{fieldAction}
	routeFields   = []field{fieldDestination, fieldDestinations, fieldRegion}
	urgencyFields = append([]field{fieldDeadline}, routeFields...)
	routeSeed     = maphash.MakeSeed()
)

// Glance may leave out the Route and the Deadline unless they are wanted, since a mapping makes them dear.
func (p *Parser) Glance(m Message, decoder Decoder, wantsUrgency bool) Glance {
	s := acquireScanner()
	defer s.release()
	rec, mapping := p.recordOf(m, decoder)
	if mapping != nil {
		return s.glanceMapped(rec, mapping, wantsUrgency)
	}
	var f fields
	if value, r := rec.text(); r == nil && s.skim(value, &f) {
		return Glance{}
	}
	return f.urgency()
}

func (s *scanner) glanceMapped(rec record, mapping *Mapping, wantsUrgency bool) Glance {
	mapped := mappedRecord{record: &rec, mapping: mapping, scanner: s}
	r := mapped.build(actionField)
	if r == nil && mapped.fields.action() != Schedule {
		return Glance{}
	}
	if r == nil && wantsUrgency {
		_ = mapped.build(urgencyFields) // a record that is refused has none
	}
	return mapped.fields.urgency()
}

// skim takes an object's fields unchecked, however they are spelt. It reports whether one is an
// action other than schedule.
func (s *scanner) skim(value []byte, f *fields) (acts bool) {
	if _, r := s.open(value, unwrapObject); r != nil {
		return false
	}
	s.skipToken()
	for s.more('}') {
		which, known := fieldNamed(s.readName())
		if raw := s.readValue(); known {
			f.raw[which] = raw
		}
		if known && which == fieldAction && f.action() != Schedule {
			return true
		}
	}
	return false
}

func (f *fields) urgency() Glance {
	g := Glance{OnlySchedules: true}
	for _, which := range routeFields {
		g.Route = 31*g.Route + maphash.Bytes(routeSeed, f.value(which))
	}
	if f.value(fieldDeadline) == nil {
		return g
	}
	// A time without a zone is refused here, although its region may give it one.
	if end, given := f.time(fieldDeadline, nil); given || f.refusal != nil {
		g.Deadline = Instant(max(end.roundedDown(), 1))
	}
	return g
}
