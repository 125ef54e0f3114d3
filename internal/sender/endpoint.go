package sender

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/credential"
)

// EventVariables are those of every expression over a reminder.
var EventVariables = []string{"id", "key", "type", "schema_version", "destination", "region", "not_before", "business_deadline", "payload"}

// The rules do not see details, since what they make of it would be stored.
var (
	eventVarsWithDetails = slices.Concat(EventVariables, []string{"details"})
	replyVars            = slices.Concat([]string{"status", "headers", "body", "text"}, EventVariables)
)

// Endpoint is a destination's checked and compiled settings. It never changes,
// and holds no connection, timer or goroutine.
type Endpoint struct {
	// Warnings are about settings that work, but hardly as they were meant to.
	Warnings []*SettingError

	name               string
	call               *route
	strict, ofStranger bool

	successWhen, throttleWhen, rejectWhen, retryWhen, unknownWhen replyRule
	retryAfter, providerMessageID, errorCode, disableWhen         replyRule
	record                                                        []replyRule
	keepResponse                                                  bool

	precheck *precheck
	lookup   *lookup
}

type precheck struct {
	route        *route
	suppressWhen replyRule
	suppressOn   []int
}

type lookup struct {
	route                                         *route
	deliveredWhen, notSentWhen, providerMessageID replyRule
}

// NewEndpoint checks and compiles s. The error is a *SettingError.
func NewEndpoint(s Settings) (*Endpoint, error) {
	b := builder{settings: s}
	spec := routeSpec{Request: s.Request, vars: EventVariables, identity: b.identity(s), stranger: s.Stranger}
	spec.Method = cmp.Or(s.Method, http.MethodPost)
	if s.Precheck != nil {
		spec.vars = eventVarsWithDetails
	}
	call := b.route(spec)
	e := &Endpoint{
		name: s.Name, call: call, strict: s.Strict, ofStranger: s.Stranger != nil, keepResponse: s.KeepResponse,
		successWhen:       b.replyRule(call, "success_when", s.SuccessWhen),
		throttleWhen:      b.replyRule(call, "throttle_when", s.ThrottleWhen),
		rejectWhen:        b.replyRule(call, "reject_when", s.RejectWhen),
		retryWhen:         b.replyRule(call, "retry_when", s.RetryWhen),
		unknownWhen:       b.replyRule(call, "unknown_when", s.UnknownWhen),
		retryAfter:        b.replyRule(call, "retry_after", s.RetryAfter),
		providerMessageID: b.replyRule(call, "provider_message_id", s.ProviderMessageID),
		errorCode:         b.replyRule(call, "error_code", s.ErrorCode),
	}
	if s.Stranger != nil {
		e.disableWhen = b.replyRule(call, "disable_when", s.Stranger.DisableWhen)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Record)) {
		if s.Record[name] == "" {
			b.refuse("record."+name, "is empty; give an expression such as body.usage.total")
		}
		e.record = append(e.record, replyRule{name, b.replyRule(call, "record."+name, s.Record[name]).Expr})
	}
	if s.Precheck != nil {
		e.precheck = b.precheck(call, s.Precheck)
	}
	if s.Lookup != nil {
		e.lookup = b.lookup(call, s.Lookup)
	}
	if b.err != nil {
		return nil, b.err
	}
	e.Warnings = b.warnings
	return e, nil
}

func (b *builder) precheck(call *route, s *PrecheckSettings) *precheck {
	to := b.sideRoute(call, "precheck.", s.Request)
	to.readsBody = true
	p := &precheck{to, b.replyRule(to, "precheck.suppress_when", s.SuppressWhen), s.SuppressOn}
	if p.suppressWhen.Expr != nil && p.suppressWhen.Uses("status") && len(s.SuppressOn) == 0 {
		b.warn(p.suppressWhen.key, "is tried on a 2xx only; for a status such as 404, use suppress_on")
	}
	return p
}

func (b *builder) lookup(call *route, s *LookupSettings) *lookup {
	to := b.sideRoute(call, "lookup.", s.Request)
	if s.DeliveredWhen == "" {
		b.refuse("lookup.delivered_when", "is missing; say which reply means delivered, such as status == 200")
	}
	l := &lookup{
		route:             to,
		deliveredWhen:     b.replyRule(to, "lookup.delivered_when", s.DeliveredWhen),
		notSentWhen:       b.replyRule(to, "lookup.not_sent_when", s.NotSentWhen),
		providerMessageID: b.replyRule(to, "lookup.provider_message_id", s.ProviderMessageID),
	}
	if b.err == nil && to.url.onlyFilters() && !readsEvent(l.deliveredWhen.Expr) {
		b.warn(l.deliveredWhen.key, "would take any message for ours if the provider ignored the filter in the query; compare a field of the reply with id")
	}
	return l
}

// sideRoute builds a precheck's or a lookup's route. A TLS server name that
// was set for the destination's host is not expected of another host.
func (b *builder) sideRoute(call *route, prefix string, s Request) *route {
	s.Method = cmp.Or(s.Method, http.MethodGet)
	r := b.route(routeSpec{Request: s, prefix: prefix, vars: EventVariables})
	if b.err == nil && !strings.EqualFold(r.url.hostname, call.url.hostname) {
		r.peer.serverName = r.url.hostname
	}
	return r
}

// HasPrecheck reports whether the destination has a precheck.
func (e *Endpoint) HasPrecheck() bool { return e.precheck != nil }

// HasLookup reports whether the destination has a lookup.
func (e *Endpoint) HasLookup() bool { return e.lookup != nil }

// Tokens returns what each kind of request needs one from, or nil.
func (e *Endpoint) Tokens() (call, precheck, lookup *credential.Source) {
	if e.precheck != nil {
		precheck = e.precheck.route.tokens
	}
	if e.lookup != nil {
		lookup = e.lookup.route.tokens
	}
	return e.call.tokens, precheck, lookup
}
