package sender

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/rule"
)

// routeSpec is the settings of one kind of request: a call, a precheck or a
// lookup.
type routeSpec struct {
	// prefix starts the keys of its errors.
	prefix         string
	url, method    string
	headers        map[string]string
	timeout        time.Duration
	tls            *tls.Config
	body, encoding string
	vars           []string
	// identity is nil for a precheck and a lookup.
	identity *identity
}

// route renders one kind of request, and knows where to send it.
type route struct {
	method  string
	url     *urlTemplate
	peer    peer
	timeout time.Duration
	// headers runs from the end of the target through the last fixed header.
	headers  string
	identity *identity
	// body is nil for a request without one.
	body *bodyTemplate

	// What expressions read, so that nothing else is prepared for them.
	readsEvent, readsPayload          bool
	hasRules, readsBody, readsHeaders bool
}

var (
	methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	otherMethods    = []string{http.MethodGet, http.MethodHead, http.MethodDelete}
)

func (b *builder) route(spec routeSpec) *route {
	target, err := parseURL(spec.url, spec.vars)
	if err != nil {
		b.refuse(spec.prefix+"url", "%w", err)
		return new(route)
	}
	r := &route{method: strings.ToUpper(spec.method), url: target, peer: newPeer(target, spec.tls), timeout: spec.timeout, identity: spec.identity}
	hasBody := slices.Contains(methodsWithBody, r.method)
	switch {
	case r.timeout <= 0:
		b.refuse(spec.prefix+"timeout", "must be above zero, such as 15s")
	case !hasBody && !slices.Contains(otherMethods, r.method):
		b.refuse(spec.prefix+"method", "must be POST, PUT, PATCH, GET, HEAD or DELETE")
	case !hasBody && spec.body != "" && r.method != http.MethodDelete:
		b.refuse("body", "a %s request has no body; remove body or change method", r.method)
	}
	body := b.body(spec)
	if hasBody || spec.body != "" {
		r.body = body
	}
	r.headers = b.fixedHeaders(spec, r.url, r.body)
	for _, p := range r.url.placeholders {
		r.noteReads(p.value)
	}
	if r.body != nil && r.body.value != nil {
		r.noteReads(r.body.value)
	}
	return r
}

func (r *route) noteReads(e *rule.Expr) {
	r.readsEvent = true
	r.readsPayload = r.readsPayload || e.Uses("payload")
}

// render writes the whole request to b.request. The error is safe to store.
func (r *route) render(b *buffers, rem *Reminder, now time.Time) error {
	env, err := r.eventEnv(rem)
	if err != nil {
		return err
	}
	b.body, err = r.body.append(b.body[:0], rem, env)
	if err != nil {
		return err
	}
	out, err := r.url.appendTarget(append(append(b.request[:0], r.method...), ' '), env)
	if err != nil {
		return err
	}
	out = append(out, r.headers...)
	if r.identity != nil {
		out = r.identity.appendHeaders(out, rem, b.body, now)
	}
	if validTraceparent(rem.Traceparent) {
		out = appendHeader(out, "traceparent", rem.Traceparent)
	}
	if r.body != nil {
		out = append(out, "Content-Length: "...)
		out = append(strconv.AppendInt(out, int64(len(b.body)), 10), crlf...)
	}
	b.request = append(append(out, crlf...), b.body...)
	return nil
}
