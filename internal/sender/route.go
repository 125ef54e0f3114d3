package sender

import (
	"bufio"
	"bytes"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/rule"
)

// routeSpec is the settings of one kind of request: a call, a precheck or a
// lookup.
type routeSpec struct {
	Request
	// prefix starts the keys of its errors.
	prefix string
	vars   []string
	// identity is nil for a precheck and a lookup.
	identity *identity
	// stranger is nil for those too.
	stranger *Stranger
}

// route renders one kind of request, and knows where to send it.
type route struct {
	method  string
	url     *urlTemplate
	peer    peer
	timeout time.Duration
	// headers runs from the end of the target through the last fixed header.
	headers      string
	eventHeaders []eventHeader
	// ownTracestate says that one of those has that name.
	ownTracestate bool
	identity      *identity
	// body is nil for a request without one.
	body *bodyTemplate
	// tokens may be nil. secrets are those in a fixed Authorization header, or in a stranger's headers and query.
	tokens  *credential.Source
	secrets []string

	// What expressions read, so that nothing else is prepared for them.
	readsEvent, readsPayload          bool
	hasRules, readsBody, readsHeaders bool
}

var (
	methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	otherMethods    = []string{http.MethodGet, http.MethodHead, http.MethodDelete}
)

func (b *builder) route(spec routeSpec) *route {
	target, err := parseURL(spec)
	if err != nil {
		b.refuse(spec.prefix+"url", "%w", err)
		return new(route)
	}
	r := &route{method: strings.ToUpper(spec.Method), url: target, peer: b.peer(spec, target), timeout: spec.Timeout, identity: spec.identity, tokens: spec.Tokens}
	hasBody := slices.Contains(methodsWithBody, r.method)
	switch {
	case r.timeout <= 0:
		b.refuse(spec.prefix+"timeout", "must be above zero, such as 15s")
	case !hasBody && !slices.Contains(otherMethods, r.method):
		b.refuse(spec.prefix+"method", "must be POST, PUT, PATCH, GET, HEAD or DELETE")
	case !hasBody && spec.Body != "" && r.method != http.MethodDelete:
		b.refuse(spec.prefix+"body", "a %s request has no body; remove body or change method", r.method)
	}
	body := b.body(r, spec)
	if hasBody || spec.Body != "" {
		r.body = body
	}
	b.headers(r, spec)
	for _, p := range r.url.placeholders {
		r.noteReads(p.value)
	}
	return r
}

func readsEvent(e *rule.Expr) bool { return slices.ContainsFunc(eventVarsWithDetails, e.Uses) }

// noteReads takes nil for an expression that is not set.
func (r *route) noteReads(e *rule.Expr) {
	if e != nil && readsEvent(e) {
		r.readsEvent = true
		r.readsPayload = r.readsPayload || e.Uses("payload")
	}
}

// render writes the whole request to x.request, in HTTP/1.1's form whatever will carry it.
// The error is safe to store.
func (r *route) render(x *exchange, rem *Reminder) (err error) {
	if r.readsEvent {
		x.env, err = rem.Variables(r.readsPayload)
		if err != nil {
			return err
		}
	}
	x.body, err = r.body.append(x.body[:0], rem, x.env)
	if err != nil {
		return err
	}
	out, err := r.url.appendTarget(append(append(x.request[:0], r.method...), ' '), x.env)
	if err != nil {
		return err
	}
	out = append(out, r.headers...)
	for _, h := range r.eventHeaders {
		out, err = h.append(out, x.env)
		if err != nil {
			return err
		}
	}
	if r.identity != nil {
		out = r.identity.appendHeaders(out, rem, x.body, x.start)
	}
	if validTraceparent(rem.Traceparent) {
		out = appendHeader(out, "traceparent", rem.Traceparent)
		if rem.Tracestate != "" && !r.ownTracestate {
			out = appendHeader(out, "tracestate", rem.Tracestate)
		}
	}
	if r.body != nil {
		out = append(out, "Content-Length: "...)
		out = append(strconv.AppendInt(out, int64(len(x.body)), 10), crlf...)
	}
	if x.token != nil {
		out, err = r.appendProof(out, x)
	}
	x.request = append(append(out, crlf...), x.body...)
	return err
}

// appendProof takes all of the request's other headers.
func (r *route) appendProof(out []byte, x *exchange) ([]byte, error) {
	if x.token.Sign == nil {
		return appendHeader(out, "Authorization", "Bearer "+x.token.Secret), nil
	}
	request, err := r.parse(append(out, crlf...))
	if err != nil {
		return nil, err
	}
	proof, err := x.token.Sign(request, x.body, x.start)
	for _, name := range slices.Sorted(maps.Keys(proof)) {
		out = appendHeader(out, name, proof.Get(name))
	}
	return out, err
}

// parse turns what render wrote into net/http's form.
func (r *route) parse(rendered []byte) (*http.Request, error) {
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(rendered)))
	if err != nil {
		return nil, errors.New("it is not valid HTTP") // err may quote it
	}
	request.RequestURI, request.URL.Scheme, request.URL.Host = "", scheme(r.url.secure), request.Host
	return request, nil
}
