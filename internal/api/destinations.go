package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

func (s server) destinationRoutes() []route {
	const one = "/v1/destinations/{name}"
	return []route{
		{"GET /v1/destinations", Reader, http.StatusOK, s.listDestinations},
		{"GET " + one, Reader, http.StatusOK, s.showDestination},
		{"PUT " + one, Operator, http.StatusOK, s.putDestination},
		{"DELETE " + one, Operator, http.StatusOK, s.deleteDestination},
		{"POST " + one + "/enable", Operator, http.StatusOK, changing(s, func(ctx context.Context, c fleet.Changes, name string, _ query.Signature) (any, error) {
			return c.Enable(ctx, name)
		})},
		{"POST " + one + "/disable", Operator, http.StatusOK, changing(s, func(ctx context.Context, c fleet.Changes, name string, _ query.Signature) (any, error) {
			return c.Disable(ctx, name)
		})},
		{"POST " + one + "/rotate", Operator, http.StatusOK, changing(s, func(ctx context.Context, c fleet.Changes, name string, in query.Rotation) (any, error) {
			return c.Rotate(ctx, name, in.Overlap, time.Time{})
		})},
		{"POST " + one + "/test", Operator, http.StatusAccepted, changing(s, func(ctx context.Context, c fleet.Changes, name string, in query.Test) (any, error) {
			return c.Test(ctx, name, in)
		})},
		{"POST /v1/reseal", Operator, http.StatusOK, changing(s, func(ctx context.Context, c fleet.Changes, _ string, _ query.Signature) (any, error) {
			return c.Reseal(ctx)
		})},
	}
}

// onlyParameters refuses any other, since a misspelt one would widen a list or a deletion.
func onlyParameters(r *http.Request, known ...string) (_ url.Values, limit int, _ error) {
	v, limit, err := parameters(r)
	for name, values := range v {
		if len(values) > 1 {
			return nil, 0, query.Invalid(fmt.Sprintf("%.64q is given twice; this route takes it once", name))
		}
		if !slices.Contains(known, name) {
			return nil, 0, query.Invalid(fmt.Sprintf("%.64q is not a parameter; this route takes %s", name, strings.Join(known, ", ")))
		}
	}
	return v, limit, err
}

func (s server) listDestinations(r *http.Request) (any, error) {
	d, err := s.fleet.Destinations()
	if err != nil {
		return nil, err
	}
	v, limit, err := onlyParameters(r, "state", "search", "cursor", "limit")
	if err != nil {
		return nil, err
	}
	return d.List(r.Context(), query.DestinationSearch{State: v.Get("state"), Text: v.Get("search"), Cursor: v.Get("cursor"), Limit: limit})
}

func (s server) showDestination(r *http.Request) (any, error) {
	d, err := s.fleet.Destinations()
	if err != nil {
		return nil, err
	}
	return d.Show(r.Context(), r.PathValue("name"))
}

// changes takes who makes them from the query, unless the body has said.
func (s server) changes(r *http.Request, by query.Signature, further ...string) (fleet.Changes, error) {
	d, err := s.fleet.Destinations()
	if err != nil {
		return fleet.Changes{}, err
	}
	v, _, err := onlyParameters(r, append([]string{"actor", "note"}, further...)...)
	if err != nil {
		return fleet.Changes{}, err
	}
	return d.By(query.Signature{Actor: cmp.Or(by.Actor, v.Get("actor")), Note: cmp.Or(by.Note, v.Get("note"))})
}

// changing adapts a change whose body may be left out.
func changing[In interface{ Signed() query.Signature }](s server, change func(_ context.Context, _ fleet.Changes, name string, _ In) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		body, err := readBody(r, maxRequestBytes)
		if err != nil {
			return nil, err
		}
		var in In
		if len(bytes.TrimSpace(body)) > 0 {
			if in, err = decodeBody[In](body); err != nil {
				return nil, err
			}
		}
		c, err := s.changes(r, in.Signed())
		if err != nil {
			return nil, err
		}
		return change(r.Context(), c, r.PathValue("name"), in)
	}
}

func (s server) putDestination(r *http.Request) (any, error) {
	c, err := s.changes(r, query.Signature{})
	if err != nil {
		return nil, err
	}
	body, err := readBody(r, destination.MaxDataBytes)
	if err != nil {
		return nil, err
	}
	data, err := destination.ParseData(body)
	if err != nil {
		return nil, query.Invalid(err.Error())
	}
	when := fleet.Always
	switch match, noneMatch := r.Header.Get("If-Match"), r.Header.Get("If-None-Match"); {
	case match+noneMatch == "":
	case match+noneMatch != "*":
		return nil, query.Invalid("a destination has no entity tag; give If-None-Match: * to only create one, or If-Match: * to only replace one")
	case match == "*":
		when = fleet.OnlyExisting
	default:
		when = fleet.OnlyNew
	}
	changed, err := c.Put(r.Context(), r.PathValue("name"), data, when)
	if changed.Result == query.Created {
		return created{changed}, err
	}
	return changed, err
}

func (s server) deleteDestination(r *http.Request) (any, error) {
	c, err := s.changes(r, query.Signature{}, "preview")
	if err != nil {
		return nil, err
	}
	// An unset variable must not turn a checked deletion into an unchecked one.
	if v := r.URL.Query(); v.Has("preview") && v.Get("preview") == "" {
		return nil, query.Invalid("preview: it is empty; give one, or leave it out")
	}
	return c.Delete(r.Context(), r.PathValue("name"), r.URL.Query().Get("preview"))
}
