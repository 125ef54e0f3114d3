package contract

import (
	"cmp"
	"slices"
)

func (p *Parser) readRoute(s *scanner, f *fields, e *Event) {
	e.Destination = p.destinations.read(f, fieldDestination)
	if f.value(fieldDestinations) != nil {
		p.readDestinations(s, f, e)
	}
	e.Destination = cmp.Or(e.Destination, p.defaultDestination)
	if p.regions.empty() {
		e.Region = f.string(fieldRegion)
	} else {
		e.Region = p.regions.read(f, fieldRegion)
	}
	switch {
	case e.Action == Reschedule:
		// A reschedule's route is the one that the ledger already holds.
	case e.Destination == "":
		f.refuse(violation("destination: missing, and none is named default; %s", p.destinations.choices()))
	case e.Region == "" && !p.regions.empty():
		f.refuse(violation("region: missing; %s", p.regions.choices()))
	}
}

// readDestinations takes an empty list for none only where that cannot send to the default, since
// Protobuf has no other way to leave a list out.
func (p *Parser) readDestinations(s *scanner, f *fields, e *Event) {
	value, _ := s.tree(f.raw[fieldDestinations], func(digits string) any { return digits }) // it is then no list
	list, isList := value.([]any)
	var names []string
	for i := 0; i < len(list) && isList && f.refusal == nil && len(names) <= MaxDestinations; i++ {
		var given string
		given, isList = list[i].(string)
		if !isList {
			break
		}
		if name := p.destinations.resolve(f, fieldDestinations, []byte(given)); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch {
	case !isList:
		f.refuse(violation("destinations: it must be %s", fieldDestinations.expects()))
	case len(names) > MaxDestinations:
		f.refuse(tooLarge("destinations: the list is over the limit of %d", MaxDestinations))
	case len(names) == 0 && e.Destination == "" && e.Action != Reschedule:
		f.refuse(violation("destinations: is empty; name at least one, or skip such records with mapping.when"))
	case len(names) == 0:
	case e.Destination != "":
		f.refuse(violation("destinations: given together with destination; keep one of them"))
	case len(names) == 1:
		e.Destination = names[0]
	default:
		e.Destination, e.Others = names[0], names[1:]
	}
}
