package destination

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

const (
	// maxMultiplier is far past any useful schedule.
	maxMultiplier = 1000
	// maxAttempts keeps the ledger's counts small; to retry for ever is block.
	maxAttempts = 65_535
)

// Compiler checks Specs and turns them into the Destinations of one Catalogue.
type Compiler struct {
	shared delivery.Policy
	// tls lets destinations with equal settings share one tls.Config.
	tls map[setting.TLS]*tls.Config
}

// NewCompiler takes from shared the settings that no destination can override:
// Tiers, RouterGrace and AnswerRepeats.
func NewCompiler(shared delivery.Policy) *Compiler {
	return &Compiler{shared: shared, tls: map[setting.TLS]*tls.Config{}}
}

// Compile returns the first fault as an *Error. After a fault the Destination
// has no Endpoint, and the rest is whatever could be read.
func (cc *Compiler) Compile(name string, s Spec) (*Destination, error) {
	c := &check{}
	if err := CheckName(name); err != nil {
		c.fail(&Error{Key: "name", Problem: err.Error()})
	}
	d := &Destination{Policy: withShared(c.policy(name, s), cc.shared)}
	d.Limits = c.limits(s, d.Policy)
	settings := c.settings(name, s)
	settings.TLS = cc.clientTLS(c, s.TLS)
	if c.err != nil {
		return d, c.err
	}
	var err error
	d.Endpoint, err = sender.NewEndpoint(settings)
	if bad, ok := errors.AsType[*sender.SettingError](err); ok {
		return d, &Error{Key: bad.Key, Problem: bad.Err.Error()}
	}
	return d, err
}

// Fallback returns the policy of a destination that sets only retry. A fault is an *Error.
func (cc *Compiler) Fallback(retry Retry) (delivery.Policy, error) {
	var c check
	p := c.policy("", Spec{Retry: retry})
	return withShared(p, cc.shared), c.err
}

// CheckName refuses a name that an event could not give.
func CheckName(name string) error {
	if name == "" || len(name) > contract.MaxKeyBytes || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("is not a usable name; use 1 to %d bytes with no control character and no space at either end", contract.MaxKeyBytes)
	}
	return nil
}

func (c *check) policy(name string, s Spec) delivery.Policy {
	lookup := cmp.Or(s.Lookup, &Lookup{})
	onUnknown, onExhausted := c.at("on_unknown", s.OnUnknown), c.at("on_exhausted", s.OnExhausted)
	ordered, maxAge := c.at("ordered", s.Ordered), c.at("retry.max_age", s.Retry.MaxAge)
	answers := [...]delivery.OnUnknown{delivery.UnknownReview, delivery.UnknownLookup, delivery.UnknownResend}
	p := delivery.Policy{
		MaxAttempts:  setting.Int(c.at("retry.max_attempts", s.Retry.MaxAttempts), 1, maxAttempts),
		Backoff:      c.backoff(s.Retry),
		Timeout:      c.duration("timeout", s.Timeout),
		OnUnknown:    answers[setting.Choice(onUnknown, "review", "lookup", "resend")],
		LookupSettle: setting.Duration(c.at("lookup.settle", lookup.Settle), 0),
		MaxLookups:   setting.Int(c.at("lookup.max_attempts", lookup.MaxAttempts), 1, maxAttempts),
		Block:        setting.Choice(onExhausted, "dead_letter", "block") == 1,
		Probe:        c.duration("breaker.probe", s.Breaker.Probe),
		Ordered:      setting.Bool(ordered),
	}
	if !setting.Is(maxAge, "none") && (maxAge.Given() || !p.Block) {
		p.MaxAge = setting.Duration(maxAge, time.Millisecond)
	}
	if p.OnUnknown == delivery.UnknownLookup && s.Lookup == nil {
		onUnknown.Fail("is lookup, but destinations.%s has no lookup; add one with its url, or use review", name)
	}
	if p.Block {
		if ordered.Given() && !p.Ordered {
			ordered.Fail("is false, but on_exhausted: block delivers in order; remove it or set it to true")
		}
		if !onUnknown.Given() {
			onExhausted.Fail("block needs an explicit on_unknown, since a reminder in review holds up its key; set it to review, lookup or resend")
		}
		p.Ordered = true
	}
	return p
}

func (c *check) backoff(r Retry) delay.Backoff {
	b := delay.Backoff{
		Initial:    c.duration("retry.initial", r.Initial),
		Multiplier: setting.Number(c.at("retry.multiplier", r.Multiplier), 1, maxMultiplier),
		Max:        c.duration("retry.max", r.Max),
		Jitter:     setting.Number(c.at("retry.jitter", r.Jitter), 0, 1),
	}
	if r.Max == "" && b.Initial > b.Max {
		c.at("retry.initial", r.Initial).Refuse("is longer than the default max, which would cut it short; set max too")
	}
	return b
}

func (c *check) limits(s Spec, p delivery.Policy) admission.Limits {
	scopes := [...]admission.Scope{admission.ScopeRegion, admission.ScopeDestination, admission.ScopeReminder}
	return admission.Limits{
		Rate:            setting.Rate(c.at("rate", s.Rate), c.at("burst", s.Burst)),
		Concurrency:     setting.Int(c.at("concurrency", s.Concurrency), 1, setting.MaxConcurrency),
		ThrottleScope:   scopes[setting.Choice(c.at("throttle_scope", s.ThrottleScope), "region", "destination", "reminder")],
		MaxHold:         p.Backoff.Max,
		BreakerFailures: setting.Int(c.at("breaker.failures", s.Breaker.Failures), 0, setting.MaxCount),
		BreakerProbe:    p.Probe,
	}
}

// settings leaves the checks of URLs, headers and expressions to sender.
func (c *check) settings(name string, s Spec) sender.Settings {
	encodings := []string{"json", "form"}
	keep := c.at("keep_response", s.KeepResponse)
	settings := sender.Settings{
		Name:    name,
		URL:     c.url("url", s.URL),
		Method:  cmp.Or(s.Method, defaults["method"]),
		Headers: s.Headers,
		Timeout: c.duration("timeout", s.Timeout),

		Body:     s.Body,
		Encoding: encodings[setting.Choice(c.at("encoding", s.Encoding), encodings...)],

		SuccessWhen: s.SuccessWhen, RejectWhen: s.RejectWhen, RetryWhen: s.RetryWhen, UnknownWhen: s.UnknownWhen,
		ProviderMessageID: s.ProviderMessageID, ErrorCode: s.ErrorCode,
		Record: s.Record,

		IdempotencyHeader: cmp.Or(s.IdempotencyHeader.Name, defaults["idempotency_header.name"]),
		IdempotencyQuoted: setting.Bool(c.at("idempotency_header.quoted", s.IdempotencyHeader.Quoted)),
		SigningSecrets:    s.SigningSecrets,
		// A provider echoes the recipient that a precheck has fetched.
		KeepResponse: setting.Bool(keep) && (keep.Given() || s.Precheck == nil),
	}
	if p := s.Precheck; p != nil {
		settings.Precheck = &sender.PrecheckSettings{
			URL:          c.url("precheck.url", p.URL),
			Method:       cmp.Or(p.Method, defaults["precheck.method"]),
			Headers:      p.Headers,
			Timeout:      c.duration("precheck.timeout", p.Timeout),
			SuppressWhen: p.SuppressWhen,
		}
	}
	if l := s.Lookup; l != nil {
		settings.Lookup = &sender.LookupSettings{
			URL:               c.url("lookup.url", l.URL),
			Method:            cmp.Or(l.Method, defaults["lookup.method"]),
			Headers:           l.Headers,
			Timeout:           c.duration("lookup.timeout", l.Timeout),
			DeliveredWhen:     l.DeliveredWhen,
			NotSentWhen:       l.NotSentWhen,
			ProviderMessageID: l.ProviderMessageID,
		}
	}
	return settings
}

func (c *check) duration(key string, text Scalar) time.Duration {
	return setting.Duration(c.at(key, text), time.Millisecond)
}

func (c *check) url(key, text string) string {
	if text == "" {
		c.fail(&Error{Key: key, Problem: "missing; give the address to call, such as https://example.com/hook"})
	}
	return strings.TrimSpace(text)
}

func (cc *Compiler) clientTLS(c *check, t *setting.TLS) *tls.Config {
	if t == nil {
		return nil
	}
	if known := cc.tls[*t]; known != nil {
		return known
	}
	cert := c.at("tls.cert", Scalar(t.Cert))
	setting.CheckPair(cert, c.at("tls.key", Scalar(t.Key)))
	config := t.Config(c.at("tls.ca", Scalar(t.CA)), cert)
	if c.err == nil {
		cc.tls[*t] = config
	}
	return config
}
