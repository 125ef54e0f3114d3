package eventfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/contract"
)

// column has no field if it has no heading.
type column struct {
	form  *Form
	field string
	path  []string
}

func (c column) String() string { return strings.Join(append([]string{c.field}, c.path...), ".") }

// overlaps reports whether two columns would fill the same place in an event.
func (c column) overlaps(other column) bool {
	n := min(len(c.path), len(other.path))
	return c.field == other.field && slices.Equal(c.path[:n], other.path[:n])
}

type header struct {
	form    *Form
	columns []column
	// named counts the columns that have a heading.
	named int
}

func (f *Form) newHeader(headings []string) (header, error) {
	h := header{form: f}
	for _, heading := range headings {
		c, err := f.newColumn(heading)
		if err != nil {
			return h, fmt.Errorf("column %s: %w", quote(heading), err)
		}
		if c.field != "" {
			if i := slices.IndexFunc(h.columns, c.overlaps); i >= 0 {
				return h, fmt.Errorf("columns %s and %s fill the same field; keep one", quote(headings[i]), quote(heading))
			}
			h.named++
		}
		h.columns = append(h.columns, c)
	}
	lacks := func(field string) bool { return !h.has(field) }
	if lacks(f.id) && (f.withoutID == nil || slices.ContainsFunc(f.withoutID, lacks)) {
		return h, fmt.Errorf("the header has no %s column; %s", f.id, f.needsID)
	}
	return h, nil
}

func (f *Form) newColumn(heading string) (column, error) {
	field, path := f.columnNamed(heading)
	prefix, name, _ := strings.Cut(heading, ".")
	switch {
	case heading == "":
	case field == "":
		return column{}, fmt.Errorf("unknown; %s%s", contract.Hint("the nearest known field is %s, and ", prefix, f.fields), f.otherData)
	case slices.Contains(path, ""):
		return column{}, fmt.Errorf("a name is missing; write it like %s.NAME", field)
	case field == fieldPayload && path != nil && prefix != strings.ToLower(prefix) && name != strings.ToLower(name):
		// The receiver tells account from Account, and only the user knows which it wants.
		return column{}, fmt.Errorf("its letter case seems to have been changed, and the receiver gets the name as written; "+
			"write payload.%s, or payload.%s to keep the capitals", strings.ToLower(name), name)
	}
	return column{f, field, path}, nil
}

func (h header) has(field string) bool {
	return slices.ContainsFunc(h.columns, func(c column) bool { return c.field == field })
}

func (h header) repeatedBy(cells []string) bool {
	return slices.EqualFunc(h.columns, cells, func(c column, cell string) bool {
		field, path := h.form.columnNamed(cell)
		return field == c.field && slices.Equal(path, c.path) && (field != "" || cell == "")
	})
}

// event writes a row as JSON, leaving out its empty cells. The row must be as
// wide as the header: a short one may have lost its not_before, and in a long
// one a stray separator has moved cells to the wrong columns.
func (h header) event(cells []string) ([]byte, error) {
	if len(cells) != len(h.columns) {
		return nil, fmt.Errorf("the header has %d columns, and this row %d; give it a cell for each, and quote any that holds the separator",
			len(h.columns), len(cells))
	}
	if err := h.checkIsData(cells); err != nil {
		return nil, err
	}
	event := map[string]any{}
	var payload string
	for i, c := range h.columns {
		text := unwrapFormula(cells[i])
		if text == "" {
			continue
		}
		if c.field == "" {
			return nil, fmt.Errorf("column %d holds %s but has no heading; name it, or clear it", i+1, quote(text))
		}
		if err := c.check(text); err != nil {
			return nil, fmt.Errorf("%s: %s %w", c, quote(text), err)
		}
		switch {
		case c.isJSON() && c.field == fieldPayload:
			payload = text
		case c.isJSON():
			event[c.field] = json.RawMessage(text)
		case slices.Contains(h.form.lists, c.String()):
			put(event, c.field, c.path, SplitNames(text))
		default:
			put(event, c.field, c.path, text)
		}
	}
	return encode(event, payload)
}

// SplitNames reads a list as a person types it, or as an export writes it in JSON.
func SplitNames(text string) (names []string) {
	if json.Unmarshal([]byte(text), &names) == nil && names != nil {
		return names
	}
	names = []string{}
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
		if name = trimCell(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c column) isJSON() bool { return c.path == nil && slices.Contains(c.form.objects, c.field) }

func put(object map[string]any, name string, path []string, value any) {
	for _, next := range path {
		inner, exists := object[name].(map[string]any)
		if !exists {
			inner = map[string]any{}
			object[name] = inner
		}
		object, name = inner, next
	}
	object[name] = value
}

// encode appends payload, which must be one JSON value or "", byte for byte.
func encode(event map[string]any, payload string) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(event); err != nil {
		return nil, err
	}
	open := bytes.TrimSuffix(b.Bytes(), []byte("}\n"))
	if payload != "" {
		if len(event) > 0 {
			open = append(open, ',')
		}
		open = append(append(open, `"payload":`...), payload...)
	}
	return append(open, '}'), nil
}
