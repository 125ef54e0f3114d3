package sender

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/rule"
)

const crlf = "\r\n"

// managedHeaders decide how a message is framed or read, or change with each
// request. A configured one would contradict Duebell's own.
var managedHeaders = []string{
	"accept-encoding", "connection", "content-length", "expect", "keep-alive", "te", "trailer",
	"transfer-encoding", "upgrade", "traceparent", "duebell-attempt",
}

// plainHeaders hold no secret.
var plainHeaders = []string{"accept", "content-type", "user-agent"}

type header struct{ name, value string }

// headers renders the end of the request line and every header that is the same in all of a
// route's requests, and compiles the others.
func (b *builder) headers(r *route, spec routeSpec) {
	fixed, seen := b.ownHeaders(r, spec), map[string]bool{}
	place := func(name string) int {
		return slices.IndexFunc(fixed, func(h header) bool { return strings.EqualFold(h.name, name) })
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		key, value := spec.prefix+"headers."+name, strings.TrimSpace(spec.Headers[name])
		b.checkHeaderName(r, spec, key, name, seen)
		switch fitting := r.body.contradicts(value); {
		case strings.ContainsFunc(value, isControl):
			b.refuse(key, "the value has a line break or a control character; remove it")
		case spec.stranger != nil && (strings.EqualFold(name, "Host") || strings.HasPrefix(strings.ToLower(name), "proxy-")):
			b.refuse(key, "this header could take the call elsewhere than its url; remove it")
		case spec.stranger == nil && strings.Contains(value, "{{") && strings.Contains(value, "}}"):
			b.refuse(key, "{{…}} is allowed in a URL's path and query only; put a header that depends on the event under event_headers")
		case strings.EqualFold(name, "Content-Type") && fitting != "":
			b.warn(key, "contradicts encoding, which is %s, so the body is sent in that form; set encoding: %s", r.body.encoding, fitting)
		}
		if strings.EqualFold(name, "Authorization") || spec.stranger != nil && !slices.Contains(plainHeaders, strings.ToLower(name)) {
			r.secrets = append(r.secrets, value[strings.LastIndexByte(value, ' ')+1:])
		}
		if i := place(name); i >= 0 {
			fixed[i].value = value
		} else {
			fixed = append(fixed, header{name, value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.EventHeaders)) {
		key := spec.prefix + "event_headers." + name
		switch {
		case place(name) >= 0:
			b.refuse(key, "this header is fixed, by Duebell or under headers; keep it there, or choose another name")
		case spec.EventHeaders[name] == "":
			b.refuse(key, "is empty; give an expression such as payload.tenant")
		}
		b.checkHeaderName(r, spec, key, name, seen)
		r.eventHeaders = append(r.eventHeaders, eventHeader{name, b.content(r, key, spec.EventHeaders[name], spec.vars)})
	}
	out := []byte(" HTTP/1.1" + crlf)
	for _, h := range fixed {
		out = appendHeader(out, h.name, h.value)
	}
	r.headers, r.ownTracestate = string(out), seen["tracestate"]
}

// ownHeaders returns those that a route has without being told.
func (b *builder) ownHeaders(r *route, spec routeSpec) []header {
	headers := []header{{"Host", r.url.host}, {"User-Agent", "duebell"}, {"Accept-Encoding", "identity"}}
	if r.body != nil {
		headers = append(headers, header{"Content-Type", contentTypes[r.body.encoding]})
	}
	if r.peer.forwards() {
		// A proxy that answered from its cache would drop a call, or repeat an old lookup.
		headers = append(headers, header{"Cache-Control", "no-cache"})
	}
	if r.url.user != nil && (spec.Basic != nil || spec.Tokens != nil) {
		b.refuse(spec.prefix+"url", "has a user name, and auth is set too; keep one of them")
	}
	if user := cmp.Or(spec.Basic, r.url.user); user != nil {
		password, _ := user.Password()
		login := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		headers, r.secrets = append(headers, header{"Authorization", "Basic " + login}), []string{login, password}
	}
	if _, query, has := strings.Cut(r.url.start, "?"); has && spec.stranger != nil {
		for pair := range strings.SplitSeq(query, "&") {
			value := pair[strings.IndexByte(pair, '=')+1:]
			decoded, _ := url.QueryUnescape(value) // its escapes have been checked
			r.secrets = append(r.secrets, value, decoded)
		}
	}
	return headers
}

func (b *builder) checkHeaderName(r *route, spec routeSpec, key, name string, seen map[string]bool) {
	lower := strings.ToLower(name)
	switch {
	case !validHeaderName(name):
		b.refuse(key, "is not a valid header name; use letters, digits and hyphens")
	case slices.Contains(managedHeaders, lower) || spec.identity != nil && spec.identity.sets(lower):
		b.refuse(key, "Duebell manages this header; remove it")
	case lower == "authorization" && r.url.user != nil:
		b.refuse(key, "the url has a user name, which also sets this header; keep one of them")
	case lower == "authorization" && (spec.Basic != nil || spec.Tokens != nil):
		b.refuse(key, "auth also sets this header; keep one of them")
	case lower == "host" && r.peer.forwards():
		b.refuse(key, "the proxy would send the call to that host instead; remove it, or use an https:// url")
	case seen[lower]:
		b.refuse(key, "is given twice, in different case; keep one")
	}
	seen[lower] = true
}

// eventHeader is one whose value depends on the reminder.
type eventHeader struct {
	name  string
	value *rule.Expr
}

// append leaves out a header that has no value.
func (h eventHeader) append(out []byte, env map[string]any) ([]byte, error) {
	value, err := h.value.Eval(env)
	switch text, ok := rule.Text(value); {
	case err != nil:
	case value == nil:
		return out, nil
	case !ok:
		err = errors.New("the value is not text, a number or a boolean")
	case strings.ContainsFunc(text, isControl):
		err = errors.New("the value has a line break or a control character")
	case len(text) > maxTargetBytes:
		err = fmt.Errorf("the value is longer than %d bytes", maxTargetBytes)
	default:
		return appendHeader(out, h.name, strings.TrimSpace(text)), nil
	}
	return nil, fmt.Errorf("event_headers.%s: %w", h.name, err)
}

func appendHeader(out []byte, name, value string) []byte {
	out = append(append(out, name...), ": "...)
	return append(append(out, value...), crlf...)
}

var headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

func validHeaderName(name string) bool { return headerName.MatchString(name) }

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

var traceparentShape = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// validTraceparent reports whether text is version-trace-parent-flags as in W3C
// Trace Context. It comes from a producer, so nothing else may reach a header.
func validTraceparent(text string) bool {
	if !traceparentShape.MatchString(text) {
		return false
	}
	version, trace, parent := text[:2], text[3:35], text[36:52]
	return version != "ff" && strings.Trim(trace, "0") != "" && strings.Trim(parent, "0") != ""
}
