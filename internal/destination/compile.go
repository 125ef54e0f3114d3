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
	"github.com/duebell/duebell/internal/credential"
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
	options Options
	// These let destinations with equal settings share one tls.Config, and their tokens.
	tls    map[setting.TLS]*tls.Config
	tokens map[tokenKey]*credential.Source
}

// Options are the settings that no destination can override.
type Options struct {
	// Shared has Tiers, RouterGrace and AnswerRepeats.
	Shared delivery.Policy
	Strict bool
	// Zones are the regions' time zones.
	Zones map[string]*time.Location
}

// NewCompiler returns one that has compiled nothing.
func NewCompiler(o Options) *Compiler {
	return &Compiler{options: o, tls: map[setting.TLS]*tls.Config{}, tokens: map[tokenKey]*credential.Source{}}
}

// Compile returns the first fault as an *Error. After a fault the Destination
// has no Endpoint, and the rest is whatever could be read.
func (cc *Compiler) Compile(name string, s Spec) (*Destination, error) {
	c := &check{}
	if err := CheckName(name); err != nil {
		c.fail(&Error{Key: "name", Problem: err.Error()})
	}
	d, settings := cc.pace(c, name, s), cc.settings(c, name, s)
	if c.err != nil {
		return d, c.err
	}
	if err := d.connect(settings); err != nil {
		return d, err
	}
	for _, w := range d.Endpoint.Warnings {
		d.Warnings = append(d.Warnings, &Error{Key: w.Key, Problem: w.Err.Error()})
	}
	if s.Lookup != nil && d.Policy.OnUnknown != delivery.UnknownLookup {
		d.Warnings = append(d.Warnings, &Error{Key: "lookup", Problem: "is never made; set on_unknown: lookup"})
	}
	return d, nil
}

// connect gives a destination its Endpoint.
func (d *Destination) connect(settings sender.Settings) (err error) {
	d.Endpoint, err = sender.NewEndpoint(settings)
	if bad, ok := errors.AsType[*sender.SettingError](err); ok {
		return &Error{Key: bad.Key, Problem: bad.Err.Error()}
	}
	return err
}

// pace returns all of a destination but its Endpoint. It does not change the compiler.
func (cc *Compiler) pace(c *check, name string, s Spec) *Destination {
	d := &Destination{Policy: withShared(c.policy(name, s), cc.options.Shared)}
	d.Limits = c.limits(s, d.Policy)
	d.Policy.Window = cc.window(c, s.Window)
	return d
}

// Fallback returns the policy of a destination that sets only retry. A fault is an *Error.
func (cc *Compiler) Fallback(retry Retry) (delivery.Policy, error) {
	var c check
	p := c.policy("", Spec{Retry: retry})
	return withShared(p, cc.options.Shared), c.err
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

func (c *check) duration(key string, text Scalar) time.Duration {
	return setting.Duration(c.at(key, text), time.Millisecond)
}
