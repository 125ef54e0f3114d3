package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

// managedForm adds a destination, or with a Name edits one.
type managedForm struct {
	Name, Problem string
	url.Values
}

// textFields are those of the form that each hold one of the data's texts.
func textFields(d *destination.Data, w *destination.Window) map[string]*string {
	return map[string]*string{
		"url": &d.URL, "rate": (*string)(&d.Rate), "burst": (*string)(&d.Burst), "concurrency": (*string)(&d.Concurrency), "timeout": (*string)(&d.Timeout),
		"from": (*string)(&w.From), "until": (*string)(&w.Until), "timezone": &w.Timezone,
	}
}

func (f managedForm) fill(d destination.Data) {
	window := cmp.Or(d.Window, new(destination.Window))
	for name, text := range textFields(&d, window) {
		f.Set(name, *text)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		lines = append(lines, name+": "+d.Headers[name])
	}
	f.Set("headers", strings.Join(lines, "\n"))
	f.Set("days", strings.Join(window.Days, ", "))
}

func (f managedForm) data() (d destination.Data, _ error) {
	var window destination.Window
	for name, text := range textFields(&d, &window) {
		*text = strings.TrimSpace(f.Get(name))
	}
	if window.Days = strings.Fields(strings.ReplaceAll(f.Get("days"), ",", " ")); window.String() != "" {
		d.Window = &window
	}
	d.SigningSecrets, d.Headers = strings.Fields(f.Get("signing_secret")), map[string]string{}
	for i, line := range strings.Split(f.Get("headers"), "\n") {
		name, value, found := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if _, twice := d.Headers[name]; found && !twice {
			d.Headers[name] = strings.TrimSpace(value)
		} else if found || name != "" {
			return d, query.Invalid(fmt.Sprintf("headers: line %d is not NAME: VALUE with a name of its own", i+1))
		}
	}
	return d, nil
}

func (f managedForm) page() page {
	title := "Add an endpoint"
	if f.Name != "" {
		title = "Edit " + f.Name
	}
	return page{template: "managed_form", Title: title, Section: managedSection, Data: f}
}

func (m managedPages) edit(_ http.ResponseWriter, r *http.Request) (page, error) {
	f := managedForm{Values: formOf(r)}
	if !r.Form.Has("name") {
		_, err := m.fleet.Destinations()
		return f.page(), err
	}
	found, err := m.find(r)
	if f.Name = found.Name; found.Settings != nil {
		f.fill(*found.Settings)
	}
	return f.page(), err
}

func (m managedPages) save(w http.ResponseWriter, r *http.Request) (page, error) {
	f := managedForm{Name: r.URL.Query().Get("name"), Values: r.PostForm}
	c, err := m.changes(w, r)
	data, dataErr := f.data()
	if err = cmp.Or(err, dataErr); err == nil {
		var changed query.DestinationChanged
		want := fleet.OnlyExisting
		if f.Name == "" {
			want = fleet.OnlyNew
		}
		if changed, err = c.Put(r.Context(), cmp.Or(f.Name, strings.TrimSpace(f.Get("new_name"))), data, want); err == nil {
			return afterChange(changed), nil
		}
	}
	f.Problem = err.Error()
	p := f.page()
	p.status, _ = api.Classify(err)
	return p, nil
}
