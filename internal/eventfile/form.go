package eventfile

import (
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/contract"
)

// Form is what a file's rows are.
type Form struct {
	// noun is one of them, and id the field that names it.
	noun, id string
	fields   []string
	// objects take JSON, or a column for each of their members. lists take names with commas between.
	objects, lists []string
	// withoutID, if not empty, are fields that together can do without the id.
	withoutID []string
	// These end the errors for a missing id and for an unknown column.
	needsID, otherData string
}

const fieldKey, fieldPayload = "key", "payload"

// The forms.
var (
	events = &Form{
		noun: "event", id: "id", fields: contract.FieldNames(), objects: []string{fieldPayload}, lists: []string{"destinations"}, withoutID: []string{fieldKey, "action"},
		needsID: "every reminder needs an id, built from business identifiers", otherData: "other data belongs in columns named payload.NAME",
	}
	// Destinations are managed ones, each with its name.
	Destinations = &Form{
		noun: "destination", id: "name", fields: []string{"name", "url", "headers", "signing_secrets", "rate", "burst", "concurrency", "timeout", "window"},
		objects: []string{"headers", "window"}, lists: []string{"signing_secrets", "window.days"},
		needsID: "every destination needs one", otherData: "a column that is no setting must be removed",
	}
)

// columnNamed returns the field that a heading stands for, or "". For
// payload.a.b it also returns the path within the payload.
func (f *Form) columnNamed(heading string) (field string, path []string) {
	name, rest, dotted := strings.Cut(trimCell(heading), ".")
	name = contract.BareName(name)
	// Every row is tried as a header, so this must be quick for a cell that is none.
	if i := slices.IndexFunc(f.fields, func(field string) bool { return name != "" && name[0] == field[0] && contract.BareName(field) == name }); i >= 0 {
		field = f.fields[i]
	}
	switch {
	case !dotted:
		return field, nil
	case !slices.Contains(f.objects, field):
		return "", nil
	}
	if field == "window" {
		rest = strings.ToLower(rest) // its members are Duebell's own words
	}
	for part := range strings.SplitSeq(rest, ".") {
		path = append(path, strings.TrimSpace(part))
	}
	return field, path
}

func (f *Form) one() string {
	if f == events {
		return "an " + f.noun
	}
	return "a " + f.noun
}
