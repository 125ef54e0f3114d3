package console

import (
	"net/http"
	"slices"

	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

type searchView struct {
	fleet.Matches
	// Rejections are of records with that id or key. Unread says why they are not known.
	Rejections []query.Rejection
	Unread     string
}

func (c *console) search(_ http.ResponseWriter, r *http.Request) (page, error) {
	return c.find(r, r.Form.Get("q"))
}

// find opens the reminder if a text stands for just one, and otherwise lists what it does stand for.
func (c *console) find(r *http.Request, text string) (page, error) {
	m, err := c.fleet.Search(r.Context(), text)
	if err != nil {
		return page{}, err
	}
	if id, only := onlyID(m); only && m.Complete() {
		return page{redirect: link("/reminder", "id", id)}, nil
	}
	v := searchView{Matches: m}
	p := page{template: "search", Title: "Search", Section: "/reminders", Coverage: m.Coverage}
	if !m.Any() {
		p.status = http.StatusNotFound
		if !m.Complete() {
			p.status = http.StatusServiceUnavailable
		}
		found, err := c.fleet.Rejections(r.Context(), query.Filter{IDs: []string{m.Text}}, 0)
		if err == nil && found.Count == 0 {
			found, err = c.fleet.Rejections(r.Context(), query.Filter{Key: m.Text}, 0)
		}
		if v.Rejections = found.Rejections; err != nil {
			v.Unread = err.Error()
		}
	}
	p.Data = v
	return p, nil
}

// onlyID is false for a key, unless that is its only event's id too.
func onlyID(m fleet.Matches) (id string, only bool) {
	isOther := func(r query.Row) bool { return r.ID != m.Text }
	switch ownKey := m.ByKey.Count == int64(len(m.ByKey.Reminders)) && !slices.ContainsFunc(m.ByKey.Reminders, isOther); {
	case m.ByKey.Count > 0 && !ownKey:
		return "", false
	case len(m.Reminders) > 0 || m.CancelledAhead:
		return m.Text, m.ByProvider.Count == 0
	case len(m.ByProvider.Reminders) == 1:
		return m.ByProvider.Reminders[0].ID, true
	}
	return "", false
}
