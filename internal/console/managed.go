package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// managedPages are those of the managed destinations. A name stays in the address, as an order's target does.
type managedPages struct{ fleet *fleet.Fleet }

const managedSection = "/managed"

type managedListView struct {
	query.Destinations
	query.DestinationSearch
	States           []string
	Start, Following string
}

func (m managedPages) list(_ http.ResponseWriter, r *http.Request) (page, error) {
	d, err := m.fleet.Destinations()
	if err != nil {
		return page{}, err
	}
	v := managedListView{States: query.DestinationStates}
	v.DestinationSearch = query.DestinationSearch{State: r.Form.Get("state"), Text: r.Form.Get("search"), Cursor: r.Form.Get("cursor")}
	if v.Destinations, err = d.List(r.Context(), v.DestinationSearch); err != nil {
		return page{}, err
	}
	if v.Cursor != "" {
		v.Start = link(managedSection, "state", v.State, "search", v.Text)
	}
	if v.Next != "" {
		v.Following = link(managedSection, "state", v.State, "search", v.Text, "cursor", v.Next)
	}
	return page{template: "managed_list", Title: "Endpoints", Section: managedSection, Live: true, Data: v}, nil
}

func (m managedPages) find(r *http.Request) (query.DestinationFound, error) {
	d, err := m.fleet.Destinations()
	if err != nil {
		return query.DestinationFound{}, err
	}
	return d.Show(r.Context(), r.URL.Query().Get("name"))
}

type managedView struct {
	query.DestinationFound
	// Act and Problem are for the page that asks before a change.
	Act, Problem string
	Form         url.Values
}

// These select the reminders that are counted.
func (v managedView) WaitingFilter() query.Filter {
	return query.Scope{Destination: v.Name}.Filter(query.WaitingStates...)
}

func (v managedView) DeadFilter() query.Filter {
	return query.Scope{Destination: v.Name}.Filter(query.DeadStates...)
}

func (m managedPages) show(_ http.ResponseWriter, r *http.Request) (page, error) {
	found, err := m.find(r)
	return page{template: "managed_one", Title: found.Name, Section: managedSection, Live: true, Coverage: found.Coverage, Data: managedView{DestinationFound: found}}, err
}

var managedActs = []string{"test", "rotate", "disable", "enable", "delete"}

// confirm asks before a change. failure is why that was not made, if it has been asked for.
func (m managedPages) confirm(r *http.Request, failure error) (page, error) {
	v := managedView{Act: r.URL.Query().Get("act"), Form: formOf(r)}
	if !slices.Contains(managedActs, v.Act) {
		return page{}, query.Invalid("act: it is one of " + strings.Join(managedActs, ", "))
	}
	found, err := m.find(r)
	p := page{template: "managed_act", Title: capital(v.Act) + " " + found.Name, Section: managedSection, Coverage: found.Coverage}
	if v.DestinationFound = found; failure != nil {
		p.status, _ = api.Classify(failure)
		v.Problem = failure.Error()
	}
	p.Data = v
	return p, err
}

func (m managedPages) ask(_ http.ResponseWriter, r *http.Request) (page, error) {
	return m.confirm(r, nil)
}

// formOf returns what has been filled in, or what a new form starts with.
func formOf(r *http.Request) url.Values {
	if r.Method == http.MethodPost {
		return r.PostForm
	}
	return url.Values{"actor": {rememberedName(r)}}
}

func (m managedPages) changes(w http.ResponseWriter, r *http.Request) (fleet.Changes, error) {
	by := signatureOf(r)
	d, err := m.fleet.Destinations()
	if err = cmp.Or(err, by.Check(false)); err != nil {
		return fleet.Changes{}, err
	}
	rememberName(w, r, by.Actor)
	return d.By(by)
}

func (m managedPages) act(w http.ResponseWriter, r *http.Request) (page, error) {
	c, err := m.changes(w, r)
	if err != nil {
		return m.confirm(r, err)
	}
	var (
		ctx, name = r.Context(), r.URL.Query().Get("name")
		changed   query.DestinationChanged
		next      page
	)
	switch r.URL.Query().Get("act") {
	case "enable":
		changed, err = c.Enable(ctx, name)
	case "disable":
		changed, err = c.Disable(ctx, name)
	case "rotate":
		seen, _ := strconv.ParseInt(r.PostForm.Get("seen"), 10, 64) // without it nothing matches
		changed, err = c.Rotate(ctx, name, r.PostForm.Get("overlap"), time.UnixMilli(seen))
	case "test":
		next, err = m.test(r, c, name)
	case "delete":
		// Without a preview nothing would be checked.
		var deleted query.DestinationDeleted
		deleted, err = c.Delete(ctx, name, cmp.Or(r.PostForm.Get("preview"), "none"))
		next = page{template: "managed_deleted", Title: "Deleted", Section: managedSection, Data: deleted}
	default:
		return m.confirm(r, nil)
	}
	switch {
	case err != nil:
		return m.confirm(r, err)
	case changed.Name != "":
		return afterChange(changed), nil
	}
	return next, nil
}

// afterChange shows a secret in the answer to the form itself, so that no address leads to it again.
func afterChange(changed query.DestinationChanged) page {
	if changed.Secret == "" {
		return page{redirect: link(managedSection+"/one", "name", changed.Name)}
	}
	return page{template: "managed_secret", Title: "Signing secret", Section: managedSection, Data: changed}
}

// test leads to the reminder's own page, once the ledger has it.
func (m managedPages) test(r *http.Request, c fleet.Changes, name string) (page, error) {
	sent, err := c.Test(r.Context(), name, query.Test{Type: strings.TrimSpace(r.PostForm.Get("type")), Payload: []byte(strings.TrimSpace(r.PostForm.Get("payload")))})
	if err != nil {
		return page{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), settleWait)
	defer cancel()
	for stream.Sleep(ctx, settlePoll) {
		if found, _ := m.fleet.Show(ctx, sent.ID, false); len(found.Reminders) > 0 { // the id is in range
			return page{redirect: link("/reminder", "id", sent.ID)}, nil
		}
	}
	return page{redirect: link(managedSection+"/one", "name", name)}, nil
}
