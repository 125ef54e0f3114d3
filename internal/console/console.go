// Package console is the web console: pages rendered on the server from the same
// questions that the API asks of the fleet. They need no script; live.js only
// keeps them fresh.
package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

//go:embed templates/*.html assets
var files embed.FS

// Bounds on a request. The longest honest form has a managed destination.
const (
	maxQueryBytes = 16 << 10
	maxFormBytes  = 16 << 10
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type console struct {
	fleet     *fleet.Fleet
	access    api.Access
	templates map[string]*template.Template
}

// page is what a handler answers with: a template and its Data, or a redirect.
type page struct {
	redirect string
	template string
	status   int

	Title string
	// Section is the path of the navigation entry that the page is under.
	Section string
	// Live pages are fetched again by the script, so they must be cheap.
	Live bool
	// Coverage is shown by the layout, so that no page can forget it.
	query.Coverage
	Data any

	// The rest is filled in by render.
	Topic                     string
	Now                       time.Time
	CanRead, CanAct, SignedIn bool
	DryRun, HasManaged        bool
	Here, Name                string
}

type handler func(http.ResponseWriter, *http.Request) (page, error)

// Register adds the console to mux.
func Register(mux *http.ServeMux, f *fleet.Fleet, access api.Access) {
	c := &console{fleet: f, access: access, templates: parseTemplates()}
	managed := managedPages{f}
	for _, route := range []struct {
		pattern string
		need    api.Role
		handle  handler
	}{
		{"GET /{$}", api.Reader, c.overview},
		{"GET /reminders", api.Reader, c.list},
		{"GET /reminder", api.Reader, c.reminder},
		{"GET /search", api.Reader, c.search},
		{"GET /rejected", api.Reader, c.rejected},
		{"GET /dead-letters", api.Reader, c.deadLetters},
		{"GET /review", api.Reader, c.review},
		{"GET /destinations", api.Reader, c.destinations},
		{"GET /managed", api.Reader, managed.list},
		{"GET /managed/one", api.Reader, managed.show},
		{"GET /managed/edit", api.Reader, managed.edit},
		{"POST /managed/edit", api.Operator, managed.save},
		{"GET /managed/act", api.Reader, managed.ask},
		{"POST /managed/act", api.Operator, managed.act},
		{"GET /activity", api.Reader, c.activity},
		{"GET /operation", api.Reader, c.operation},
		{"GET /choose", api.Reader, c.choose},
		{"GET /preview", api.Reader, c.preview},
		{"POST /preview", api.Reader, c.preview},
		{"POST /start", api.Operator, c.start},
		{"POST /stop", api.Operator, c.stop},
		{"POST /reload", api.Operator, c.reload},
		{"GET /", api.Nobody, notFound},
		{"GET /sign-in", api.Nobody, c.signInForm},
		{"POST /sign-in", api.Nobody, c.signIn},
		{"POST /sign-out", api.Nobody, c.signOut},
	} {
		mux.Handle(route.pattern, access.Guard(c.serve(route.need, route.handle)))
	}
	mux.Handle("GET /assets/{file}", access.Guard(withPolicy(http.FileServerFS(files))))
	// Browsers ask for this on pages that name no icon, such as the API's.
	mux.Handle("GET /favicon.ico", access.Guard(http.RedirectHandler("/assets/bell.svg", http.StatusFound)))
}

func parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/_*.html"))
	names, _ := fs.Glob(files, "templates/[a-z]*.html") // the pattern is valid
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		next.ServeHTTP(w, r)
	})
}

func (c *console) serve(need api.Role, handle handler) http.Handler {
	return withPolicy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := c.admit(w, r, need, handle)
		if err != nil {
			status, _ := api.Classify(err)
			p = problem(status, err.Error())
		}
		if p.redirect != "" {
			http.Redirect(w, r, p.redirect, http.StatusSeeOther)
			return
		}
		c.render(w, r, p)
	}))
}

// admit checks a request's role and size and parses its form, before it is handled.
func (c *console) admit(w http.ResponseWriter, r *http.Request, need api.Role, handle handler) (page, error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	switch role, _ := c.role(r); {
	case len(r.URL.RawQuery) > maxQueryBytes:
		return problem(http.StatusRequestURITooLong, fmt.Sprintf("an address may have %d bytes", maxQueryBytes)), nil
	case role == api.Nobody && need > role:
		return page{redirect: link("/sign-in", "next", here(r))}, nil
	case need > role:
		return problem(http.StatusForbidden, "this needs tokens.operate; sign in with it"), nil
	case r.ParseForm() != nil:
		return problem(http.StatusBadRequest, fmt.Sprintf("the address or the form is malformed, or over %d bytes", maxFormBytes)), nil //nolint:nilerr // the page says so
	}
	return handle(w, r)
}

// here is an address that shows this page again, or the nearest one.
func here(r *http.Request) string {
	switch {
	case r.Method != http.MethodPost:
		return r.URL.RequestURI()
	case r.URL.Path == "/start" || r.URL.Path == "/preview":
		return "/preview?" + r.URL.RawQuery
	case strings.HasPrefix(r.URL.Path, managedSection):
		return r.URL.RequestURI()
	}
	return "/"
}

func notFound(http.ResponseWriter, *http.Request) (page, error) {
	return page{}, fleet.NotFoundError("there is no page at this address")
}

func problem(status int, detail string) page {
	title := map[int]string{
		http.StatusForbidden:          "You can read, but not act",
		http.StatusNotFound:           "Not found",
		http.StatusServiceUnavailable: "The fleet could not answer",
	}[status]
	return page{template: "problem", status: status, Title: cmp.Or(title, "That request cannot be used"), Data: detail}
}

func (c *console) render(w http.ResponseWriter, r *http.Request, p page) {
	role, signedIn := c.role(r)
	p.CanRead, p.CanAct, p.SignedIn = role >= api.Reader, role >= api.Operator, signedIn
	p.DryRun, p.HasManaged = c.fleet.Config().DryRun, c.fleet.Config().Destinations.Table != nil
	p.Topic, p.Now, p.Here, p.Name = c.fleet.Config().Topics.Input, time.Now(), here(r), rememberedName(r)
	var body bytes.Buffer
	if err := c.templates[p.template].ExecuteTemplate(&body, "layout", p); err != nil {
		http.Error(w, "rendering the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = body.WriteTo(w) // a browser that has left needs no answer
}

// link returns an address with parameters given as name, value. Empty ones are left out.
func link(path string, pairs ...string) string { return filtered(path, query.Filter{}, pairs...) }

// filtered is link with a filter's parameters too.
func filtered(path string, f query.Filter, pairs ...string) string {
	v := f.Values()
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			v.Add(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{Path: path, RawQuery: v.Encode()}).String()
}
