// Package api is the HTTP API under /v1, which openapi.yaml describes.
package api

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	strictjson "github.com/go-json-experiment/json"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

// Bounds on a request. A filter can list ids, and a peer's question can have that filter.
const (
	maxQueryBytes    = 16 << 10
	maxRequestBytes  = 64 << 10
	maxChosenBytes   = 8 << 20
	maxQuestionBytes = 64 << 20
	maxShareBytes    = 16 << 20
)

// document is an answer that is sent as it is, as YAML.
type document []byte

// created is an answer with the status 201.
type created struct{ value any }

//go:embed openapi.yaml
var openAPI document

type server struct{ fleet *fleet.Fleet }

// route is one operation of the API. Its handler returns the value to send.
type route struct {
	pattern string
	need    Role
	status  int
	handle  func(*http.Request) (any, error)
}

func (s server) routes() []route {
	f := s.fleet
	return append(s.destinationRoutes(), []route{
		{"GET /v1/status", Reader, http.StatusOK, func(r *http.Request) (any, error) { return f.Status(r.Context()), nil }},
		{"GET /v1/history", Reader, http.StatusOK, func(r *http.Request) (any, error) { return f.History(r.Context()), nil }},
		{"GET /v1/reminders", Reader, http.StatusOK, s.list},
		{"POST /v1/reminders", Operator, http.StatusAccepted, s.submit},
		// A plain {id} would not match the id "/".
		{"GET /v1/reminders/{id...}", Reader, http.StatusOK, s.show},
		{"POST /v1/searches", Reader, http.StatusOK, withFilter(f.List)},
		{"GET /v1/causes", Reader, http.StatusOK, s.causes},
		{"GET /v1/rejections", Reader, http.StatusOK, s.rejections},
		{"POST /v1/previews", Reader, http.StatusOK, withFilter(f.Preview)},
		{"POST /v1/operations", Operator, http.StatusAccepted, withFilter(f.Start)},
		{"GET /v1/operations", Reader, http.StatusOK, func(r *http.Request) (any, error) { return f.Operations(r.Context()), nil }},
		{"GET /v1/operations/{id}", Reader, http.StatusOK, func(r *http.Request) (any, error) { return f.Operation(r.Context(), r.PathValue("id")) }},
		{"POST /v1/operations/{id}/stop", Operator, http.StatusAccepted, s.stop},
		{"GET /v1/actions", Reader, http.StatusOK, s.actions},
		{"POST /v1/reload", Operator, http.StatusOK, func(r *http.Request) (any, error) { return f.Reload(r.Context()), nil }},
		{"GET /v1/openapi.yaml", Reader, http.StatusOK, func(*http.Request) (any, error) { return openAPI, nil }},
		{"POST " + fleet.PeerRoute, Operator, http.StatusOK, withBody(maxQuestionBytes, f.Answer)},
		{"POST " + fleet.ShareRoute, Operator, http.StatusOK, s.share},
	}...)
}

// Register adds the API to mux.
func Register(mux *http.ServeMux, f *fleet.Fleet, access Access) {
	known := http.NewServeMux()
	for _, route := range (server{f}).routes() {
		handler := access.require(route.need, route.serve)
		mux.Handle(route.pattern, handler)
		known.Handle(route.pattern, handler)
	}
	mux.Handle("POST "+fleet.ProofRoute, access.Guard(http.HandlerFunc(access.prove)))
	// A pattern without a method would conflict with a "GET /" beside it.
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, http.MethodTrace} {
		mux.Handle(method+" /v1/", access.require(Reader, refuseUnrouted(known)))
	}
}

func (route route) serve(w http.ResponseWriter, r *http.Request) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		writeProblem(w, http.StatusRequestURITooLong, contract.ReasonTooLarge, fmt.Sprintf("a query may have %d bytes", maxQueryBytes))
		return
	}
	value, err := route.handle(r)
	if err != nil {
		status, code := Classify(err)
		writeProblem(w, status, code, err.Error())
	} else if text, ok := value.(document); ok {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(text) // a caller that has left needs no answer
	} else if made, ok := value.(created); ok {
		writeJSON(w, http.StatusCreated, made.value)
	} else {
		writeJSON(w, route.status, value)
	}
}

// refuseUnrouted answers what no route took, as a Problem rather than in the mux's plain text.
func refuseUnrouted(known *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if _, pattern := known.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "" {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			writeProblem(w, http.StatusNotFound, "not_found", "there is no such route; /v1/openapi.yaml lists them")
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		writeProblem(w, http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+w.Header().Get("Allow"))
	}
}

// Problem is the body of every answer that is not a success.
type Problem struct {
	Error  string `json:"error"`
	Detail string `json:"detail"`
}

// Classify returns the HTTP status and the code for an error of the fleet.
func Classify(err error) (status int, code string) {
	if refusal, ok := errors.AsType[*contract.Refusal](err); ok {
		if refusal.Reason == contract.ReasonTooLarge {
			return http.StatusRequestEntityTooLarge, refusal.Reason
		}
		return http.StatusBadRequest, refusal.Reason
	}
	if _, ok := errors.AsType[query.Invalid](err); ok {
		return http.StatusBadRequest, "invalid"
	}
	if _, ok := errors.AsType[fleet.NotFoundError](err); ok {
		return http.StatusNotFound, "not_found"
	}
	if _, ok := errors.AsType[fleet.ConflictError](err); ok {
		return http.StatusConflict, "conflict"
	}
	if _, ok := errors.AsType[fleet.IncompleteError](err); ok {
		return http.StatusServiceUnavailable, "incomplete"
	}
	return http.StatusServiceUnavailable, "unavailable"
}

func writeProblem(w http.ResponseWriter, status int, code, detail string) {
	writeJSON(w, status, Problem{code, detail})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		writeProblem(w, http.StatusInternalServerError, "internal", err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a caller that has left needs no answer
}

func readBody(r *http.Request, limit int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, query.Invalid("reading the body: " + err.Error())
	case len(body) > limit:
		return nil, &contract.Refusal{Reason: contract.ReasonTooLarge, Detail: fmt.Sprintf("the body may have %d bytes", limit)}
	}
	return body, nil
}

// withBody adapts a method that takes a JSON body.
func withBody[In, Out any](limit int, call func(context.Context, In) (Out, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		body, err := readBody(r, limit)
		if err != nil {
			return nil, err
		}
		in, err := decodeBody[In](body)
		if err != nil {
			return nil, err
		}
		return call(r.Context(), in)
	}
}

// decodeBody refuses an unknown field, since a misspelt filter or limit would widen an operation.
func decodeBody[In any](body []byte) (in In, _ error) {
	if err := strictjson.Unmarshal(body, &in, strictjson.RejectUnknownMembers(true)); err != nil {
		return in, query.Invalid("body: " + err.Error())
	}
	return in, nil
}

// withFilter is withBody for a request that may be large, but only by its ids.
func withFilter[In, Out any](call func(context.Context, In) (Out, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		body, err := readBody(r, maxChosenBytes)
		if err != nil {
			return nil, err
		}
		limit := maxRequestBytes
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"ids"`)) {
			limit = maxChosenBytes
		}
		return withBody(limit, call)(r)
	}
}

// share ignores what it does not know, so that a newer processor can say more.
func (s server) share(r *http.Request) (any, error) {
	body, err := readBody(r, maxShareBytes)
	if err != nil {
		return nil, err
	}
	var q dispatch.Question
	if err := json.Unmarshal(body, &q); err != nil {
		return nil, query.Invalid("body: " + err.Error())
	}
	return s.fleet.Share(r.Context(), q)
}

func parameters(r *http.Request) (_ url.Values, limit int, _ error) {
	v, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, 0, query.Invalid("query: " + err.Error())
	}
	limit, err = strconv.Atoi(cmp.Or(v.Get("limit"), "0"))
	if err != nil {
		return nil, 0, query.Invalid("limit: it is not a whole number")
	}
	return v, limit, nil
}

func (s server) list(r *http.Request) (any, error) {
	v, limit, err := parameters(r)
	if err != nil {
		return nil, err
	}
	// An unset variable must not turn one customer's reminders into everybody's.
	for _, name := range []string{"key", "provider_message_id", "ids"} {
		if v.Has(name) && v.Get(name) == "" {
			return nil, query.Invalid(name + ": it is empty; give one, or leave it out")
		}
	}
	filter, err := query.ParseFilter(v, "limit", "cursor")
	if err != nil {
		return nil, err
	}
	return s.fleet.List(r.Context(), query.Search{Filter: filter, Cursor: v.Get("cursor"), Limit: limit})
}

func (s server) causes(r *http.Request) (any, error) {
	v, _, err := parameters(r)
	if err != nil {
		return nil, err
	}
	filter, err := query.ParseFilter(v, "state") // which may be rejected here
	if err != nil {
		return nil, err
	}
	filter.State = v["state"]
	return s.fleet.Causes(r.Context(), filter)
}

func (s server) rejections(r *http.Request) (any, error) {
	v, limit, err := parameters(r)
	if err != nil {
		return nil, err
	}
	filter, err := query.ParseFilter(v, "limit")
	if err != nil {
		return nil, err
	}
	return s.fleet.Rejections(r.Context(), filter, limit)
}

func (s server) actions(r *http.Request) (any, error) {
	_, limit, err := parameters(r)
	if err != nil {
		return nil, err
	}
	return s.fleet.Actions(r.Context(), limit)
}

func (s server) stop(r *http.Request) (any, error) {
	return withBody(maxRequestBytes, func(ctx context.Context, by query.Signature) (query.Operation, error) {
		return s.fleet.Stop(ctx, r.PathValue("id"), by)
	})(r)
}

// show answers 404 only if every shard says so.
func (s server) show(r *http.Request) (any, error) {
	// The mux tidies a path with bare slashes, so a//b would show a/b.
	if strings.Contains(strings.TrimPrefix(r.URL.EscapedPath(), "/v1/reminders/"), "/") {
		return nil, query.Invalid("id: write a slash in it as %2F")
	}
	id := r.PathValue("id")
	found, err := s.fleet.Show(r.Context(), id, r.URL.Query().Get("payload") == "true")
	if err != nil || len(found.Reminders) > 0 || found.CancelledAhead && found.Complete() {
		return found, err
	}
	return nil, s.fleet.NoSuchID(r.Context(), id, found.Coverage)
}

func (s server) submit(r *http.Request) (any, error) {
	body, err := readBody(r, s.fleet.Config().MaxEventBytes)
	if err != nil {
		return nil, err
	}
	var headers []contract.Header
	for _, name := range []string{contract.HeaderTraceparent, contract.HeaderTracestate, contract.HeaderCorrelationID} {
		if value := r.Header.Get(name); value != "" {
			headers = append(headers, contract.Header{Key: name, Value: []byte(value)})
		}
	}
	id := r.Header.Get("Idempotency-Key")
	// The header's standard form is a quoted string.
	if unquoted, err := strconv.Unquote(id); err == nil && id[0] == '"' {
		id = unquoted
	}
	return s.fleet.Submit(r.Context(), body, id, headers)
}
