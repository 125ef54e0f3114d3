package sender

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/rule"
)

// The variables of expressions over a reminder and over a reply.
var (
	eventVars = []string{
		"id", "key", "type", "schema_version", "destination", "region",
		"not_before", "business_deadline", "payload",
	}
	eventVarsWithDetails = append(slices.Clone(eventVars), "details")
	replyVars            = []string{"status", "headers", "body"}
)

// Endpoint is a destination's checked and compiled settings. It never changes,
// and holds no connection, timer or goroutine.
type Endpoint struct {
	name string
	call *route

	successWhen, rejectWhen, retryWhen, unknownWhen *rule.Expr
	providerMessageID, errorCode                    *rule.Expr
	record                                          []recordField
	keepResponse                                    bool

	precheck *precheck
	lookup   *lookup
}

type recordField struct {
	name  string
	value *rule.Expr
}

type precheck struct {
	route        *route
	suppressWhen *rule.Expr
}

type lookup struct {
	route                                         *route
	deliveredWhen, notSentWhen, providerMessageID *rule.Expr
}

// NewEndpoint checks and compiles s. The error is a *SettingError.
func NewEndpoint(s Settings) (*Endpoint, error) {
	var b builder
	spec := routeSpec{
		url: s.URL, method: cmp.Or(s.Method, http.MethodPost), headers: s.Headers, timeout: s.Timeout, tls: s.TLS,
		body: s.Body, encoding: s.Encoding, vars: eventVars, identity: b.identity(s),
	}
	if s.Precheck != nil {
		spec.vars = eventVarsWithDetails
	}
	call := b.route(spec)
	e := &Endpoint{
		name: s.Name, call: call, keepResponse: s.KeepResponse,
		successWhen:       b.replyRule(call, "success_when", s.SuccessWhen),
		rejectWhen:        b.replyRule(call, "reject_when", s.RejectWhen),
		retryWhen:         b.replyRule(call, "retry_when", s.RetryWhen),
		unknownWhen:       b.replyRule(call, "unknown_when", s.UnknownWhen),
		providerMessageID: b.replyRule(call, "provider_message_id", s.ProviderMessageID),
		errorCode:         b.replyRule(call, "error_code", s.ErrorCode),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Record)) {
		if s.Record[name] == "" {
			b.refuse("record."+name, "is empty; give an expression such as body.usage.total")
		}
		e.record = append(e.record, recordField{name, b.replyRule(call, "record."+name, s.Record[name])})
	}
	if p := s.Precheck; p != nil {
		to := b.sideRoute(call, routeSpec{prefix: "precheck.", url: p.URL, method: p.Method, headers: p.Headers, timeout: p.Timeout, tls: s.TLS})
		to.readsBody = true
		e.precheck = &precheck{to, b.replyRule(to, "precheck.suppress_when", p.SuppressWhen)}
	}
	if l := s.Lookup; l != nil {
		to := b.sideRoute(call, routeSpec{prefix: "lookup.", url: l.URL, method: l.Method, headers: l.Headers, timeout: l.Timeout, tls: s.TLS})
		if l.DeliveredWhen == "" {
			b.refuse("lookup.delivered_when", "is missing; say which reply means delivered, such as status == 200")
		}
		e.lookup = &lookup{
			route:             to,
			deliveredWhen:     b.replyRule(to, "lookup.delivered_when", l.DeliveredWhen),
			notSentWhen:       b.replyRule(to, "lookup.not_sent_when", l.NotSentWhen),
			providerMessageID: b.replyRule(to, "lookup.provider_message_id", l.ProviderMessageID),
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return e, nil
}

// HasPrecheck reports whether the destination has a precheck.
func (e *Endpoint) HasPrecheck() bool { return e.precheck != nil }

// HasLookup reports whether the destination has a lookup.
func (e *Endpoint) HasLookup() bool { return e.lookup != nil }

// builder compiles the parts of an endpoint, and keeps the first setting that it
// refuses. It goes on after that, and what it then returns must not be used.
type builder struct{ err error }

func (b *builder) refuse(key, format string, args ...any) {
	b.err = cmp.Or(b.err, badSetting(key, format, args...))
}

// sideRoute builds a precheck's or a lookup's route. A TLS server name that
// was set for the destination's host is not expected of another host.
func (b *builder) sideRoute(call *route, spec routeSpec) *route {
	spec.method, spec.vars = cmp.Or(spec.method, http.MethodGet), eventVars
	r := b.route(spec)
	if b.err == nil && !strings.EqualFold(r.url.hostname, call.url.hostname) {
		r.peer.serverName = r.url.hostname
	}
	return r
}

// expression returns nil for a setting that is not set.
func (b *builder) expression(key, source string, vars []string) *rule.Expr {
	if source == "" {
		return nil
	}
	compiled, err := rule.Compile(source, vars...)
	if err != nil {
		b.refuse(key, "%w", err)
	}
	return compiled
}

// replyRule compiles an expression over a route's replies, and tells the route what it reads.
func (b *builder) replyRule(r *route, key, source string) *rule.Expr {
	compiled := b.expression(key, source, replyVars)
	if compiled != nil {
		r.hasRules = true
		r.readsBody = r.readsBody || compiled.Uses("body")
		r.readsHeaders = r.readsHeaders || compiled.Uses("headers")
	}
	return compiled
}
