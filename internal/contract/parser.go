package contract

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// ParserOptions is the part of the configuration that events are checked
// against.
type ParserOptions struct {
	Destinations []string
	// Regions maps each region to its time zone, or to nil. With no regions,
	// an event's region is optional and is kept as written.
	Regions map[string]*time.Location
	// MaxEventBytes bounds a record's value. Zero means DefaultMaxEventBytes.
	MaxEventBytes int
	// UNSContract turns Unified Namespace mode on for that contract.
	UNSContract string
	// Mapping is nil if producers write Duebell's own event form.
	Mapping *Mapping
	// Schemas holds each type's payload schemas by schema_version.
	Schemas map[string]map[int]*Schema
}

// Parser turns records into events. It is safe for concurrent use.
type Parser struct {
	destinations, regions nameSet
	// defaultDestination is empty when an event has to name one.
	defaultDestination string
	zones              map[string]*time.Location
	maxEventBytes      int
	unsContract        string
	mapping            *Mapping
	// schemas is keyed by the folded type.
	schemas map[string]map[int]*Schema
}

// NewParser fails if two names differ only by case, since an event could not
// tell them apart.
func NewParser(o ParserOptions) (*Parser, error) {
	p := &Parser{zones: maps.Clone(o.Regions), maxEventBytes: o.MaxEventBytes, unsContract: o.UNSContract, mapping: o.Mapping}
	if p.maxEventBytes < 0 {
		return nil, fmt.Errorf("the limit on an event's size is negative: %d", p.maxEventBytes)
	}
	if p.maxEventBytes == 0 {
		p.maxEventBytes = DefaultMaxEventBytes
	}
	if o.UNSContract != "" && !IsUNSContract(o.UNSContract) {
		return nil, fmt.Errorf("%q is not a contract: one starts with _ and has no dot", o.UNSContract)
	}
	var err error
	if p.destinations, err = newNameSet("destination", o.Destinations); err != nil {
		return nil, err
	}
	if p.regions, err = newNameSet("region", slices.Collect(maps.Keys(o.Regions))); err != nil {
		return nil, err
	}
	if _, err = newNameSet("type", slices.Collect(maps.Keys(o.Schemas))); err != nil {
		return nil, err
	}
	p.schemas = make(map[string]map[int]*Schema, len(o.Schemas))
	for name, versions := range o.Schemas {
		p.schemas[FoldName(name)] = versions
	}
	p.defaultDestination = p.destinations.find([]byte("default"))
	if len(o.Destinations) == 1 {
		p.defaultDestination = o.Destinations[0]
	}
	return p, nil
}

// Parse checks one record against the contract. The event's Payload may alias
// m.Value; nothing else in the result does, and m is never written to. now
// only bounds not_before.
func (p *Parser) Parse(m Message, now Instant) (Event, *Refusal) {
	s := acquireScanner()
	defer s.release()
	var (
		f fields
		e Event
	)
	mapped := p.mapping != nil && m.Header(HeaderFormat) != FormatEvent
	r := p.checkSizes(m)
	switch {
	case r != nil:
	case mapped:
		f, r = p.mapping.apply(s, m, p.maxEventBytes)
	default:
		r = s.readFields(m.Value, &f)
	}
	if r == nil {
		r = p.check(s, &f, m.Key, now, &e)
	}
	switch {
	case r == nil:
		return e, nil
	case mapped:
		r.ID, _ = f.id()
	default:
		r.ID = s.findID(m.Value)
	}
	return Event{}, r
}

func (p *Parser) check(s *scanner, f *fields, recordKey []byte, now Instant, e *Event) (r *Refusal) {
	if r := readIdentity(f, recordKey, e); r != nil {
		return r
	}
	if e.Action == Cancel {
		// A refused cancel lets a call go out, so the fields that a cancel does
		// not use are not checked.
		e.SchemaVersion, e.Hash = 1, nullHash
		return readReason(f, e)
	}
	if e.SchemaVersion, r = f.schemaVersion(); r != nil {
		return r
	}
	if r := p.readRoute(f, e); r != nil {
		return r
	}
	if r := p.readTimes(f, now, e); r != nil {
		return r
	}
	e.Hash = nullHash
	if e.Payload = f.value(fieldPayload); e.Payload != nil {
		e.Hash = f.payloadHash
	}
	return p.checkPayload(s, e)
}

func (p *Parser) checkSizes(m Message) *Refusal {
	if len(m.Value) > p.maxEventBytes {
		return tooLarge("value: %d bytes is over max_event_bytes, %d", len(m.Value), p.maxEventBytes)
	}
	if len(m.Key) > MaxKeyBytes {
		return tooLarge("record key: %d bytes is over the limit of %d", len(m.Key), MaxKeyBytes)
	}
	size := 0
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value)
	}
	if size > MaxHeaderBytes {
		return tooLarge("headers: %d bytes is over the limit of %d", size, MaxHeaderBytes)
	}
	return nil
}

func readIdentity(f *fields, recordKey []byte, e *Event) (r *Refusal) {
	if e.Action, r = f.action(); r != nil {
		return r
	}
	if e.ID, r = f.id(); r != nil {
		return r
	}
	if e.Key, r = f.string(fieldKey); r != nil {
		return r
	}
	if e.Type, r = f.string(fieldType); r != nil {
		return r
	}
	if e.Key == "" {
		e.Key = string(recordKey)
	}
	switch {
	case e.Action == Cancel && e.ID == "" && e.Key == "":
		return violation("id: missing; a cancel needs an id, or a key to cancel everything under")
	case e.Action == Cancel:
		return nil
	case e.ID == "":
		return violation("id: missing or empty; every reminder needs one, built from business identifiers")
	case f.value(fieldAction) == nil && f.value(fieldReason) != nil:
		return violation(`reason: given without an action; add "action": "cancel", or move it into payload`)
	case e.Key == "":
		e.Key = e.ID
	}
	return nil
}

func readReason(f *fields, e *Event) *Refusal {
	reason, r := f.unboundedText(fieldReason)
	e.Reason = clip(string(reason), MaxKeyBytes)
	return r
}

func (p *Parser) readRoute(f *fields, e *Event) (r *Refusal) {
	if e.Destination, r = p.destinations.read(f, fieldDestination); r != nil {
		return r
	}
	if e.Destination == "" {
		e.Destination = p.defaultDestination
	}
	if p.regions.empty() {
		e.Region, r = f.string(fieldRegion)
	} else {
		e.Region, r = p.regions.read(f, fieldRegion)
	}
	switch {
	case r != nil, e.Action == Reschedule:
		// A reschedule's route is the one that the ledger already holds.
		return r
	case e.Destination == "":
		return violation("destination: missing, and none is named default; %s", p.destinations.choices())
	case e.Region == "" && !p.regions.empty():
		return violation("region: missing; %s", p.regions.choices())
	}
	return nil
}

func (p *Parser) readTimes(f *fields, now Instant, e *Event) *Refusal {
	zone := p.zones[e.Region]
	start, hasStart, r := f.time(fieldNotBefore, zone)
	if r != nil {
		return r
	}
	end, hasEnd, r := f.time(fieldDeadline, zone)
	if r != nil {
		return r
	}
	notBefore, deadline := start.roundedUp(), end.roundedDown()
	if hasStart && hasEnd && deadline < notBefore {
		return violation("business_deadline: %s is before not_before, %s", formatMillis(deadline), formatMillis(notBefore))
	}
	// A time at or before the epoch is long past, which is not the same as none.
	if hasStart {
		e.NotBefore = Instant(max(notBefore, 1))
	}
	if hasEnd {
		e.Deadline = Instant(max(deadline, 1))
	}
	if e.NotBefore > now && notBefore > time.UnixMilli(int64(now)).UTC().AddDate(MaxYearsAhead, 0, 0).UnixMilli() {
		return violation("not_before: %s is more than %d years ahead", e.NotBefore, MaxYearsAhead)
	}
	return nil
}

func formatMillis(ms int64) string { return string(appendMillis(nil, time.UnixMilli(ms).UTC())) }
