package contract

// Glance is what shows of a record at a small part of the cost of Read.
type Glance struct {
	// OnlySchedules says that it is sure to be a plain reminder, or to be skipped or refused.
	// False says nothing, and neither do the other fields then.
	OnlySchedules bool
	// These are as in the Event, unless that is refused.
	Destination, Region string
	Others              []string
	Deadline            Instant
}

var (
	actionField   = []field{fieldAction}
	urgencyFields = []field{fieldDestination, fieldDestinations, fieldRegion, fieldDeadline}
)

// Glance may leave out the route and the deadline unless they are wanted, since a mapping makes them dear.
func (p *Parser) Glance(m Message, decoder Decoder, wantsUrgency bool) Glance {
	s := acquireScanner()
	defer s.release()
	rec, mapping := p.recordOf(m, decoder)
	if mapping != nil {
		return p.glanceMapped(s, rec, mapping, wantsUrgency)
	}
	var f fields
	if value, r := rec.text(); r == nil && s.skim(value, &f) {
		return Glance{}
	}
	return p.urgency(s, &f)
}

func (p *Parser) glanceMapped(s *scanner, rec record, mapping *Mapping, wantsUrgency bool) Glance {
	mapped := mappedRecord{record: &rec, mapping: mapping, scanner: s}
	r := mapped.build(actionField)
	if r == nil && mapped.fields.action() != Schedule {
		return Glance{}
	}
	if r != nil || !wantsUrgency || mapped.build(urgencyFields) != nil {
		return Glance{OnlySchedules: true}
	}
	return p.urgency(s, &mapped.fields)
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

func (p *Parser) urgency(s *scanner, f *fields) Glance {
	var e Event
	p.readRoute(s, f, &e)
	g := Glance{OnlySchedules: true, Destination: e.Destination, Region: e.Region, Others: e.Others}
	if end, given := f.time(fieldDeadline, p.zones[e.Region]); given {
		g.Deadline = Instant(max(end.roundedDown(), 1))
	}
	return g
}
