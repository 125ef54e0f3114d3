package console

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// filterForm shows the filter as it was typed, so that a mistake can be mended.
type filterForm struct{ url.Values }

// Each returns a field's values, of which a link can give several, or one empty one.
func (f filterForm) Each(name string) []string {
	if values := f.Values[name]; len(values) > 0 {
		return values
	}
	return []string{""}
}

func (f filterForm) Chosen(name, value string) bool { return slices.Contains(f.Values[name], value) }
func (f filterForm) Timed() bool {
	return f.Get("deadline_before")+f.Get("since")+f.Get("until")+f.Get("late")+f.Get("at_risk") != ""
}

// Kept returns the parameters that have no field, so that applying the filter again does not widen it.
func (f filterForm) Kept() url.Values {
	return url.Values{"ids": f.Values["ids"], "no_region": f.Values["no_region"], "in_window": f.Values["in_window"]}
}

func (filterForm) States() []string     { return delivery.StateNames() }
func (filterForm) Reasons() []string    { return slices.Sorted(slices.Values(delivery.ReasonNames())) }
func (filterForm) TimeFields() []string { return query.TimeFields }

type listView struct {
	query.Page
	Form    filterForm
	Filter  query.Filter
	Problem string
	// Start and Following are the addresses of other pages of the list, if any.
	Start, Following string
}

func (c *console) fetch(r *http.Request, filter query.Filter) (v listView, err error) {
	cursor := r.Form.Get("cursor")
	v.Filter = filter
	v.Page, err = c.fleet.List(r.Context(), query.Search{Filter: filter, Cursor: cursor})
	if v.Next != "" {
		v.Following = filtered(r.URL.Path, filter, "cursor", v.Next)
	}
	if cursor != "" {
		v.Start = filtered(r.URL.Path, filter)
	}
	return v, err
}

func (c *console) list(_ http.ResponseWriter, r *http.Request) (page, error) {
	p := page{template: "list", Title: "Reminders", Section: "/reminders"}
	filter, err := query.ParseFilter(r.Form, "cursor")
	var v listView
	if err == nil {
		v, err = c.fetch(r, filter)
	}
	if err != nil {
		p.status, v.Problem = http.StatusBadRequest, err.Error()
	}
	v.Form = filterForm{r.Form}
	p.Coverage, p.Data = v.Coverage, v
	return p, nil
}

type reminderView struct {
	ID        string
	Keys      int
	Reminders []detail
}

func (v reminderView) Open() bool { return slices.ContainsFunc(v.Reminders, detail.Open) }

type detail struct{ query.Reminder }

func (d detail) Open() bool {
	return slices.Contains([]string{"scheduled", "review"}, d.State) || slices.Contains(query.PendingStates, d.State) || slices.Contains(query.DeadStates, d.State)
}

func (d detail) Replayable() bool {
	return slices.Contains([]string{"deferred", "retryable"}, d.State) || slices.Contains(query.DeadStates, d.State)
}

// Indented returns the payload for reading.
func (d detail) Indented() string {
	var b bytes.Buffer
	if json.Indent(&b, d.Payload, "", "  ") != nil {
		return string(d.Payload)
	}
	return b.String()
}

func (c *console) reminder(_ http.ResponseWriter, r *http.Request) (page, error) {
	id, withPayload := r.Form.Get("id"), r.Form.Get("payload") == "true"
	found, err := c.fleet.Show(r.Context(), id, withPayload)
	if err == nil && len(found.Reminders) == 0 && !found.CancelledAhead {
		return c.find(r, id)
	}
	v := reminderView{ID: id, Keys: found.Keys()}
	for _, reminder := range found.Reminders {
		v.Reminders = append(v.Reminders, detail{reminder})
	}
	return page{template: "reminder", Title: "Reminder", Section: "/reminders", Live: !withPayload, Coverage: found.Coverage, Data: v}, err
}
