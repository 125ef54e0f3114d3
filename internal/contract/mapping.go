package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/rule"
)

// Mapping builds events from records in a producer's own form. It is safe for
// concurrent use.
type Mapping struct {
	exprs [fieldCount]*rule.Expr
	// when is nil if every record is wanted.
	when   *rule.Expr
	strict bool
	// A record whose value is not JSON, or is null, schedules nothing unless the mapping is written for one.
	takesText, takesNull bool
}

// MappingError is a fault in one field's expression.
type MappingError struct {
	Field string
	Err   error
}

func (e *MappingError) Error() string { return e.Field + ": " + e.Err.Error() }

// dialects marks the fields in which a missing value does harm unseen. Without
// its id a cancel covers the whole key, and without not_before a call is early.
var dialects = [fieldCount]rule.Dialect{
	fieldID:        {Identity: true, Required: true},
	fieldKey:       {Identity: true},
	fieldNotBefore: {Required: true},
}

// The variables of a mapping.
const (
	valueVariable   = "value"
	rawVariable     = "raw"
	keyVariable     = "key"
	headersVariable = "headers"
	schemaVariable  = "schema"
)

const whenKey = "when"

// NewMapping compiles `when`, and an expression for each named field. The payload defaults to
// the whole value. With strict, a path that it lacks refuses the record.
func NewMapping(sources map[string]string, strict bool) (*Mapping, *MappingError) {
	all := map[string]string{fieldPayload.String(): valueVariable}
	maps.Copy(all, sources)
	m := &Mapping{strict: strict}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		into, dialect := &m.when, rule.Dialect{}
		if which := slices.Index(fieldNames[:], name); which >= 0 {
			into, dialect = &m.exprs[which], dialects[which]
			dialect.Strict = strict && field(which) == fieldPayload
		} else if name != whenKey {
			return nil, &MappingError{name, fmt.Errorf("unknown field; use one of: %s", strings.Join(fieldNames[:], ", "))}
		}
		dialect.Exact, dialect.ReadTime = true, Expressions.ReadTime
		e, err := dialect.Compile(all[name], valueVariable, keyVariable, headersVariable, rawVariable, schemaVariable)
		if err != nil {
			return nil, &MappingError{name, err}
		}
		*into, m.takesText = e, m.takesText || name != whenKey && e.Uses(rawVariable)
	}
	payload := m.exprs[fieldPayload]
	m.takesNull = payload.ExpectsNil(valueVariable) || payload.ExpectsNil(rawVariable)
	return m, nil
}

// ReadsSchema returns the name of an expression that needs a schema registry, or "".
func (m *Mapping) ReadsSchema() string {
	if m.when != nil && m.when.Uses(schemaVariable) {
		return whenKey
	}
	if which := slices.IndexFunc(m.exprs[:], func(e *rule.Expr) bool { return e != nil && e.Uses(schemaVariable) }); which >= 0 {
		return fieldNames[which]
	}
	return ""
}
