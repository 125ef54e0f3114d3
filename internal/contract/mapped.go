package contract

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/rule"
)

var (
	identityFields = []field{fieldID, fieldAction, fieldKey, fieldType}
	cancelFields   = []field{fieldReason}
	reminderFields = []field{fieldSchemaVersion, fieldDestination, fieldDestinations, fieldRegion, fieldNotBefore, fieldDeadline}
	payloadFields  = []field{fieldPayload}
)

// mappedRecord is a record on its way through a mapping. It prepares each view of the record
// only when an expression needs it.
type mappedRecord struct {
	*record
	mapping *Mapping
	scanner *scanner
	// fields has those that were built before any refusal.
	fields fields

	// body is the value's JSON, once it has been checked.
	body []byte
	hash Hash
	env  map[string]any
	// unavailable has why each variable of env that is rule.Unavailable is so.
	unavailable map[string]*Refusal
}

// wanted evaluates `when`. Only false skips: a result that is merely missing may be a misspelt path.
func (rec *mappedRecord) wanted() (bool, *Refusal) {
	if rec.mapping.when == nil {
		return true, nil
	}
	value, r := rec.eval(whenKey, rec.mapping.when)
	wanted, isBool := value.(bool)
	if r == nil && !isBool {
		r = cannotMap(whenKey, "the result is neither true nor false; compare it, as in value.active == true")
	}
	return wanted, r
}

// buildAll evaluates only the fields that the action uses, so a cancel is not refused for lacking a due date.
func (rec *mappedRecord) buildAll() *Refusal {
	if r := rec.build(identityFields); r != nil {
		return r
	}
	switch action := rec.fields.action(); {
	case rec.fields.refusal != nil:
		return rec.fields.refusal
	case action == Cancel:
		return rec.build(cancelFields)
	}
	if r := rec.checkSchedulable(); r != nil {
		return r
	}
	if r := rec.build(reminderFields); r != nil {
		return r
	}
	return rec.buildPayload()
}

// checkSchedulable looks at the value even if no expression does.
func (rec *mappedRecord) checkSchedulable() *Refusal {
	switch r := rec.checkValue(); {
	case r != nil && !rec.mapping.takesText:
		return r
	case string(rec.body) == "null" && !rec.mapping.takesNull:
		return violation("value: null (a tombstone), which schedules nothing; map it to a cancel, skip it with when, or write payload as value ?? nil")
	}
	return nil
}

func (rec *mappedRecord) build(list []field) *Refusal {
	for _, which := range list {
		e := rec.mapping.exprs[which]
		if e == nil {
			continue
		}
		raw, r := rec.result(which, e)
		switch {
		case r != nil:
			return r
		case which.isScalar() && raw != nil && (raw[0] == '{' || raw[0] == '['):
			return violation("%s: the mapping gives an object or an array; it must be %s", which, which.expects())
		case len(raw) > rec.limit:
			return tooLarge("%s: the mapping's result is over max_event_bytes, %d", which, rec.limit)
		}
		rec.fields.raw[which] = raw
	}
	return nil
}

func (rec *mappedRecord) result(which field, e *rule.Expr) ([]byte, *Refusal) {
	path := e.Path()
	if len(path.Steps) == 0 || path.Steps[0] != valueVariable {
		return rec.evaluate(which, e)
	}
	if r := rec.checkValue(); r != nil {
		return nil, r
	}
	if len(path.Steps) > 1 && rec.body[0] != '{' {
		return rec.evaluate(which, e) // it fails, unless it has a ?.
	}
	return rec.take(which, path)
}

func (rec *mappedRecord) open() ([]byte, *Refusal) {
	text, r := rec.text()
	if r != nil {
		return nil, r
	}
	return rec.scanner.open(text, unwrapAny)
}

func (rec *mappedRecord) checkValue() *Refusal {
	if rec.body != nil {
		return nil
	}
	body, r := rec.open()
	if r != nil {
		return r
	}
	s := rec.scanner
	s.canonicalize()
	if r := s.finish(body); r != nil {
		if cause, found := strings.CutPrefix(r.Detail, "payload:"); found {
			r.Detail = "value:" + cause
		}
		return r
	}
	rec.body, rec.hash = slices.Clip(bytes.TrimRight(body, jsonSpace)), hashOf(s.canonical)
	return nil
}

// take returns the producer's own bytes, which then meet the same checks as in a
// plain event.
func (rec *mappedRecord) take(which field, path rule.Path) ([]byte, *Refusal) {
	raw := rec.body
	if len(path.Steps) > 1 {
		raw = rec.scanner.find(rec.body, path.Steps[1:])
	}
	// A not_before that is there but null shows that the path is spelt right.
	missing := raw == nil || which == fieldID && (string(raw) == "null" || string(raw) == `""`)
	required := dialects[which].Required || which == fieldPayload && rec.mapping.strict
	if missing && required && !path.Optional {
		return nil, cannotMap(which.String(), strings.Join(path.Steps, ".")+" is missing")
	}
	return raw, nil
}

func cannotMap(name, cause string) *Refusal {
	if name == fieldNotBefore.String() && strings.HasSuffix(cause, " is missing") {
		cause += "; to send such records at once, end the expression with ?? nil"
	}
	if name == fieldPayload.String() && strings.HasSuffix(cause, " is missing") {
		cause += "; if it may be, end it with ?? nil"
	}
	return violation("%s: the mapping fails: %s", name, cause)
}

func (rec *mappedRecord) evaluate(which field, e *rule.Expr) ([]byte, *Refusal) {
	value, r := rec.eval(which.String(), e)
	switch {
	case r != nil || value == nil:
		return nil, r
	case which == fieldID && value == "":
		return nil, cannotMap(which.String(), "the result is empty")
	case dialects[which].Identity && rule.MayHaveLostDigits(value):
		return nil, cannotMap(which.String(), "the number is in floating-point form and may have lost digits; send it as a string")
	}
	if text, isText := value.(string); isText && which != fieldPayload {
		return []byte(`"` + quoteEscaper.Replace(text) + `"`), nil
	}
	raw, ok := appendValue(nil, value, rec.limit)
	if !ok {
		return nil, cannotMap(which.String(), "the result has no JSON form, or holds text that is not valid Unicode")
	}
	return raw, nil
}

// quoteEscaper escapes only what fields.unboundedText needs. Bytes that are not
// UTF-8 stay to be refused there: replacing them would make two ids one.
var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// eval fails for a variable that cannot be had only if the expression gets as far as reading it.
func (rec *mappedRecord) eval(name string, e *rule.Expr) (any, *Refusal) {
	var unavailable *Refusal
	for _, variable := range [...]string{valueVariable, keyVariable, headersVariable, rawVariable, schemaVariable} {
		if e.Uses(variable) {
			unavailable = cmp.Or(unavailable, rec.prepare(variable))
		}
	}
	value, err := e.Eval(rec.env)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, rule.ErrUnavailable):
		return nil, unavailable
	case !e.Uses(valueVariable):
		return nil, cannotMap(name, err.Error())
	}
	return nil, cannotMap(name, err.Error()+hintAt(rec.env[valueVariable]))
}

// hintAt is for a value that a path cannot go into.
func hintAt(value any) string {
	switch text, _ := value.(string); {
	case value == nil:
		return "; the value is null (a tombstone), so test for value == nil first"
	case strings.HasPrefix(text, "{"):
		return "; the value is a string, whose JSON fromJSON(value) reads"
	}
	return ""
}

// prepare puts a variable in env, and returns why if it is unavailable.
func (rec *mappedRecord) prepare(variable string) *Refusal {
	if _, done := rec.env[variable]; done {
		return rec.unavailable[variable]
	}
	if rec.env == nil {
		rec.env = map[string]any{}
	}
	value, r := rec.variable(variable)
	if r != nil {
		if rec.unavailable == nil {
			rec.unavailable = map[string]*Refusal{}
		}
		value, rec.unavailable[variable] = rule.Unavailable{}, r
	}
	rec.env[variable] = value
	return r
}

func (rec *mappedRecord) variable(name string) (any, *Refusal) {
	switch name {
	case valueVariable:
		return rec.valueTree()
	case keyVariable:
		return rec.keyValue(rec.scanner)
	case headersVariable:
		return headersByName(rec.Headers), nil
	case rawVariable:
		if rec.Value != nil {
			return string(rec.Value), nil
		}
	case schemaVariable:
		if _, r := rec.text(); r != nil || rec.value.Schema != "" {
			return rec.value.Schema, r
		}
	}
	return nil, nil
}

// valueTree leaves the full check to a record that needs it. One that is skipped does not.
func (rec *mappedRecord) valueTree() (any, *Refusal) {
	body, r := rec.open()
	if r != nil {
		return nil, r
	}
	value, err := rec.scanner.tree(body, rule.Number)
	if err != nil {
		return nil, cmp.Or(rec.checkValue(), violation("value: %v", err))
	}
	return value, nil
}

func headersByName(headers []Header) map[string]any {
	byName := make(map[string]any, len(headers))
	for _, h := range headers {
		if name := strings.ToLower(h.Key); h.Value == nil {
			delete(byName, name)
		} else {
			byName[name] = string(h.Value)
		}
	}
	return byName
}

func (rec *mappedRecord) buildPayload() *Refusal {
	if r := rec.build(payloadFields); r != nil {
		return r
	}
	payload := rec.fields.raw[fieldPayload]
	switch {
	case payload == nil:
	case bytes.Equal(payload, rec.body):
		rec.fields.payloadHash = rec.hash
	default:
		rec.scanner.start(payload)
		rec.scanner.canonicalize()
		rec.fields.payloadHash = hashOf(rec.scanner.canonical)
		return rec.scanner.refusal
	}
	return nil
}
