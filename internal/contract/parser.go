package contract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// ParserOptions is the part of the configuration that events are checked
// against.
type ParserOptions struct {
	Destinations []string
	// Managed, if set, finds further destinations. None of those is ever the default.
	Managed NameFinder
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
	// Strict refuses a reschedule that lacks not_before or a key.
	Strict bool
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
	strict             bool
	// schemas is keyed by the folded type.
	schemas map[string]map[int]*Schema
}

// NewParser fails if two names differ only by case, since an event could not
// tell them apart.
func NewParser(o ParserOptions) (*Parser, error) {
	if o.MaxEventBytes < 0 {
		return nil, fmt.Errorf("the limit on an event's size is negative: %d", o.MaxEventBytes)
	}
	if o.UNSContract != "" && !IsUNSContract(o.UNSContract) {
		return nil, fmt.Errorf("%q is not a contract: one starts with _ and has no dot", o.UNSContract)
	}
	destinations, destinationsErr := newNameSet("destination", o.Destinations)
	regions, regionsErr := newNameSet("region", slices.Collect(maps.Keys(o.Regions)))
	_, typesErr := newNameSet("type", slices.Collect(maps.Keys(o.Schemas)))
	if err := cmp.Or(destinationsErr, regionsErr, typesErr); err != nil {
		return nil, err
	}
	p := &Parser{
		destinations: destinations, regions: regions, zones: maps.Clone(o.Regions), schemas: map[string]map[int]*Schema{},
		maxEventBytes: cmp.Or(o.MaxEventBytes, DefaultMaxEventBytes), unsContract: o.UNSContract, mapping: o.Mapping, strict: o.Strict,
	}
	for name, versions := range o.Schemas {
		p.schemas[FoldName(name)] = versions
	}
	p.defaultDestination = p.destinations.find([]byte("default"))
	if len(o.Destinations) == 1 {
		p.defaultDestination = o.Destinations[0]
	}
	return p.WithManaged(o.Managed), nil
}

// WithManaged returns a parser that finds managed destinations in another way.
func (p *Parser) WithManaged(find NameFinder) *Parser {
	other := *p
	other.destinations.others = find
	return &other
}

// Reading is what a record turns out to be: an event, unless another field is set.
type Reading struct {
	Event
	Refusal *Refusal
	// Skipped says that the mapping's `when` is false.
	Skipped bool
}

// Read checks one record against the contract. The event's Payload may alias m.Value; nothing
// else in the result does, and m is never written to. decoder may be nil. now only bounds not_before.
func (p *Parser) Read(m Message, decoder Decoder, now Instant) Reading {
	return p.read(m, decoder, now, nil)
}

// KeyFinder returns the key under which the ledger has an id, or "" if it has no such id.
type KeyFinder func(id string) (string, error)

// ParseToSend is Read for a plain event that is yet to be written, under the Key of the event that
// this returns. A reschedule without a key takes its reminder's: any other would make a second one.
func (p *Parser) ParseToSend(m Message, now Instant, keyOf KeyFinder) (Event, *Refusal) {
	reading := p.read(m, nil, now, keyOf)
	return reading.Event, reading.Refusal
}

// recordOf also returns the mapping that applies, if any.
func (p *Parser) recordOf(m Message, decoder Decoder) (record, *Mapping) {
	rec := record{Message: m, decoder: decoder, limit: p.maxEventBytes, decodedLimit: p.maxEventBytes}
	if p.mapping == nil || m.Header(HeaderFormat) == FormatEvent {
		return rec, nil
	}
	rec.decodedLimit = expansion * max(p.maxEventBytes, readableBytes)
	return rec, p.mapping
}

func (p *Parser) read(m Message, decoder Decoder, now Instant, keyOf KeyFinder) Reading {
	s := acquireScanner()
	defer s.release()
	var (
		e Event
		f fields
	)
	rec, mapping := p.recordOf(m, decoder)
	r := p.checkSizes(m, mapping)
	if mapping != nil {
		mapped := mappedRecord{record: &rec, mapping: mapping, scanner: s}
		wanted, whenRefusal := mapped.wanted()
		if !wanted && whenRefusal == nil {
			return Reading{Skipped: true}
		}
		if r = cmp.Or(r, whenRefusal); r == nil {
			r = mapped.buildAll()
		}
		f = mapped.fields
	} else if r == nil {
		r = s.readRecord(&rec, &f)
	}
	if r == nil {
		r = p.check(s, &f, &rec, now, &e)
	}
	if r == nil && e.Action == Reschedule {
		r = p.checkReschedule(&e, len(m.Key) > 0 || f.value(fieldKey) != nil, keyOf)
	}
	switch {
	case r == nil:
		if e.Payload != nil && rec.value.HasDefaults {
			e.BareHash = bareHash(s, rec.bare(), mapping, e.Hash)
		}
		return Reading{Event: e}
	case mapping != nil:
		r.ID = f.id()
	case rec.value.JSON != nil:
		r.ID = s.findID(rec.value.JSON)
	default:
		r.ID = s.findID(m.Value)
	}
	return Reading{Refusal: r}
}

// bareHash returns zero if it is the whole payload's, or if the mapping needs a field that is left out.
func bareHash(s *scanner, bare *record, mapping *Mapping, whole Hash) Hash {
	mapped := mappedRecord{record: bare, mapping: mapping, scanner: s}
	var r *Refusal
	if mapping == nil {
		r = s.readRecord(bare, &mapped.fields)
	} else {
		r = mapped.buildPayload()
	}
	if r != nil || mapped.fields.payloadHash == whole {
		return Hash{}
	}
	return mapped.fields.payloadHash
}

func (p *Parser) check(s *scanner, f *fields, rec *record, now Instant, e *Event) *Refusal {
	readIdentity(s, f, rec, e)
	e.SchemaVersion, e.Hash = 1, nullHash
	if e.Action == Cancel {
		// A refused cancel lets a call go out, so the fields that a cancel does
		// not use are not checked.
		e.Reason = clip(string(f.unboundedText(fieldReason)), MaxKeyBytes)
		return f.refusal
	}
	e.SchemaVersion = f.schemaVersion()
	p.readRoute(s, f, e)
	p.readTimes(f, now, e)
	if f.refusal != nil {
		return f.refusal
	}
	if payload := f.value(fieldPayload); payload != nil {
		e.Payload, e.Hash = payload, f.payloadHash
	} else if e.Action == Schedule && string(f.raw[fieldPayload]) == `""` {
		// It keeps the hash of null, under which the first release stored it.
		e.Payload = f.raw[fieldPayload]
	}
	return p.checkPayload(s, e)
}

func (p *Parser) checkReschedule(e *Event, hasKey bool, keyOf KeyFinder) *Refusal {
	if p.strict && e.NotBefore == 0 {
		return violation("not_before: missing; a reschedule without it would send at once, which strict refuses")
	}
	if !hasKey && keyOf != nil {
		key, err := keyOf(e.ID)
		if err != nil {
			return violation("key: missing, and %v; give the key that the reminder was scheduled under", err)
		}
		e.Key, hasKey = cmp.Or(key, e.Key), key != ""
	}
	if p.strict && !hasKey {
		return violation("key: missing; under another key than its reminder's a reschedule makes a second one, so strict needs it")
	}
	return nil
}

func (p *Parser) checkSizes(m Message, mapping *Mapping) *Refusal {
	if len(m.Value) > p.maxEventBytes {
		return valueTooLarge(m.Value, p.maxEventBytes)
	}
	keyLimit := MaxKeyBytes
	if mapping != nil && mapping.exprs[fieldKey] != nil {
		keyLimit = maxMappedKeyBytes
	}
	if len(m.Key) > keyLimit {
		return tooLarge("record key: %d bytes is over the limit of %d", len(m.Key), keyLimit)
	}
	if size := (Message{Headers: m.Headers}).Size(); size > MaxHeaderBytes {
		return tooLarge("headers: %d bytes is over the limit of %d", size, MaxHeaderBytes)
	}
	return nil
}

func readIdentity(s *scanner, f *fields, rec *record, e *Event) {
	e.Action, e.ID, e.Key, e.Type = f.action(), f.id(), f.string(fieldKey), f.string(fieldType)
	if e.Key == "" {
		var r *Refusal
		e.Key, r = rec.keyText(s)
		// A cancel by id can do without, and a refused one would let its call go out.
		if e.Action != Cancel || e.ID == "" {
			f.refuse(r)
		}
	}
	switch {
	case e.Action == Cancel && e.ID == "" && e.Key == "":
		f.refuse(violation("id: missing; a cancel needs an id, or a key to cancel everything under"))
	case e.Action == Cancel:
	case e.ID == "":
		f.refuse(violation("id: missing or empty; every reminder needs one, built from business identifiers"))
	case f.value(fieldAction) == nil && f.value(fieldReason) != nil:
		f.refuse(violation(`reason: given without an action; add "action": "cancel", or move it into payload`))
	case e.Key == "":
		e.Key = e.ID
	}
}

func (p *Parser) readTimes(f *fields, now Instant, e *Event) {
	zone := p.zones[e.Region]
	start, hasStart := f.time(fieldNotBefore, zone)
	end, hasEnd := f.time(fieldDeadline, zone)
	notBefore, deadline := start.roundedUp(), end.roundedDown()
	if hasStart && hasEnd && deadline < notBefore {
		f.refuse(violation("business_deadline: %s is before not_before, %s", formatMillis(deadline), formatMillis(notBefore)))
	}
	// A time at or before the epoch is long past, which is not the same as none.
	if hasStart {
		e.NotBefore = Instant(max(notBefore, 1))
	}
	if hasEnd {
		e.Deadline = Instant(max(deadline, 1))
	}
	if e.NotBefore > now && notBefore > time.UnixMilli(int64(now)).UTC().AddDate(MaxYearsAhead, 0, 0).UnixMilli() {
		f.refuse(violation("not_before: %s is more than %d years ahead", e.NotBefore, MaxYearsAhead))
	}
}

func formatMillis(ms int64) string { return string(appendMillis(nil, time.UnixMilli(ms).UTC())) }
