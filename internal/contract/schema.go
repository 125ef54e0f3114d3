package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	// maxSchemaFaults is how many of a payload's faults a refusal spells out.
	maxSchemaFaults = 3
	// maxFaultPartBytes bounds a fault's path, its cause and its rule, each.
	maxFaultPartBytes = 100
	// maxCheckedDigits bounds a number's length and exponent. The validator expands
	// numbers in full, and panics on one that math/big will not expand.
	maxCheckedDigits = 1000
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// SchemaReader returns the text of the schema at an absolute URL.
type SchemaReader func(url string) (string, error)

// Load is for the compiler, which then has no other way to reach a document.
func (read SchemaReader) Load(url string) (any, error) {
	text, err := read(url)
	if err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
		return nil, fmt.Errorf("%s is not JSON at line %d: %w; correct it", path.Base(url), line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not one whole JSON value; check its braces", path.Base(url))
	}
	return doc, nil
}

// CompileSchema compiles the schema at url, and those that it refers to. The
// error is one line, with the fix after a semicolon.
func CompileSchema(url string, read SchemaReader) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(read)
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiled, err := compiler.Compile(url)
	if err == nil {
		return &Schema{compiled}, nil
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, load.Err
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if faults, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			file, _, _ := strings.Cut(invalid.URL, "#")
			return nil, fmt.Errorf("not a valid JSON Schema: %s; correct it", describeFaults(path.Base(file)+"#", faults))
		}
	}
	return nil, fmt.Errorf("not a valid JSON Schema: %s; correct it", oneLine(err.Error(), maxDetailBytes))
}

// checkPayload holds a payload against its type's schema, if there is one.
func (p *Parser) checkPayload(s *scanner, e *Event) *Refusal {
	switch {
	case len(p.schemas) == 0, e.Action == ImportDelivered, e.Action != Schedule && e.Payload == nil:
		// No payload of this event will be sent.
		return nil
	case e.Action == Reschedule && e.Type == "":
		return violation("type: missing; a reschedule with a payload needs its type, so that the payload meets its schema")
	}
	versions, listed := p.schemas[FoldName(e.Type)]
	if !listed {
		return nil
	}
	schema := versions[e.SchemaVersion]
	if schema == nil {
		return violation("schema_version: %s has no schema for version %d; use one of %v", quote(e.Type), e.SchemaVersion, slices.Sorted(maps.Keys(versions)))
	}
	var payload any
	var huge string
	if e.Payload != nil {
		payload, _ = s.tree(e.Payload, func(number string) any { // it has been checked
			power, ok := splitDecimal([]byte(number)).power()
			if !ok || len(number) > maxCheckedDigits || max(power, -power) > maxCheckedDigits {
				huge = number
			}
			return json.Number(number)
		})
	}
	if huge != "" {
		return tooLarge("payload: the number %s has over %d digits, too many to check against its schema", quote(huge), maxCheckedDigits)
	}
	err := schema.compiled.Validate(payload)
	if faults, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return violation("%s", describeFaults("payload", faults))
	}
	if err != nil {
		return violation("payload: %s", oneLine(err.Error(), maxFaultPartBytes))
	}
	return nil
}

// describeFaults spells out the innermost faults, in an order that does not depend
// on the validator's, which follows Go's maps.
func describeFaults(root string, top *jsonschema.ValidationError) string {
	faults := appendLeaves(nil, top)
	slices.SortStableFunc(faults, func(a, b *jsonschema.ValidationError) int {
		if order := slices.Compare(a.InstanceLocation, b.InstanceLocation); order != 0 {
			return order
		}
		return strings.Compare(a.SchemaURL, b.SchemaURL)
	})
	var parts []string
	for _, f := range faults[:min(len(faults), maxSchemaFaults)] {
		file, pointer, _ := strings.Cut(f.SchemaURL, "#")
		parts = append(parts, fmt.Sprintf("%s: %s (rule %s)",
			oneLine(root+jsonPointer(f.InstanceLocation), maxFaultPartBytes),
			oneLine(describeCause(f.ErrorKind), maxFaultPartBytes),
			oneLine(path.Base(file)+"#"+pointer+jsonPointer(f.ErrorKind.KeywordPath()), maxFaultPartBytes)))
	}
	if more := len(faults) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

func appendLeaves(leaves []*jsonschema.ValidationError, e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(e.Causes) == 0 {
		return append(leaves, e)
	}
	for _, cause := range e.Causes {
		leaves = appendLeaves(leaves, cause)
	}
	return leaves
}

// describeCause leaves out a string that failed, which would crowd out the rule.
func describeCause(cause jsonschema.ErrorKind) string {
	switch k := cause.(type) {
	case *kind.Pattern:
		return "does not match " + k.Want
	case *kind.Format:
		return "is not a valid " + k.Want
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	}
	return cause.LocalizedString(message.NewPrinter(language.English))
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func jsonPointer(steps []string) string {
	var pointer strings.Builder
	for _, step := range steps {
		pointer.WriteString("/" + pointerEscaper.Replace(step))
	}
	return pointer.String()
}

func oneLine(text string, limit int) string {
	return strings.Join(strings.FieldsFunc(clip(text, limit), unicode.IsControl), " ")
}
