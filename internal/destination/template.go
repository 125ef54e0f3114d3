package destination

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

// Management is the part of managed_destinations that a reload can change.
type Management struct {
	// Guard is nil for allow_private: true.
	Guard       *sender.Guard
	DisableWhen string
	// DisableAfter is zero for never, and Notify empty for nobody.
	DisableAfter time.Duration
	Notify       string
	// InheritHeaders names those of destination_defaults that are no credentials.
	InheritHeaders []string
}

// Template is what all managed destinations have in common: destination_defaults without its
// credentials, compiled once. It is safe for concurrent use.
type Template struct {
	Management
	// LongestTimeout is the most that one of them may set.
	LongestTimeout time.Duration

	compiler *Compiler
	spec     Spec
	settings sender.Settings

	// tuned has what has been asked for lately. Most destinations share a few.
	mu    sync.RWMutex
	tuned map[tunedKey]tuned
}

type tunedKey struct {
	tuning string
	at     delivery.Switch
	since  contract.Instant
}

// tuned has no Endpoint. After an error its parts are whatever could be read.
type tuned struct {
	*Destination
	err error
}

// shortestWindow bounds the work of finding when a reminder's max_age ends, which goes opening by opening.
const shortestWindow = 15 * time.Minute

var thousands = regexp.MustCompile(`^\s*[1-9]\d{0,2}\.\d{3}\b`)

// maxTuned only bounds the memory of tunings that nothing has any more.
const maxTuned = 20_000

// standInURL is for checking the defaults, and for a trial. No such host can exist.
const standInURL = "https://customer.invalid/"

// Template checks the defaults as a managed destination's. A fault is an *Error.
func (cc *Compiler) Template(defaults Spec, m Management) (*Template, error) {
	s := defaults
	s.URL, s.Auth, s.SigningSecrets, s.Headers = standInURL, nil, nil, maps.Clone(s.Headers)
	maps.DeleteFunc(s.Headers, func(name, _ string) bool { return !m.Inherits(name) })
	s.EventHeaders = maps.Clone(s.EventHeaders)
	maps.DeleteFunc(s.EventHeaders, m.WithholdsEventHeader)
	if s.TLS != nil {
		s.TLS = &setting.TLS{CA: s.TLS.CA}
	}
	c := &check{}
	t := &Template{Management: m, compiler: NewCompiler(cc.options), spec: s, settings: cc.settings(c, "", s), tuned: map[tunedKey]tuned{}}
	t.settings.Stranger = &sender.Stranger{Guard: m.Guard, DisableWhen: m.DisableWhen}
	t.LongestTimeout = max(t.settings.Timeout, time.Minute)
	if c.err != nil {
		return nil, c.err
	}
	_, err := t.StandIn("NAME")
	return t, err
}

func (t *Template) withShared(shared delivery.Policy) *Template {
	options := t.compiler.options
	options.Shared = shared
	return &Template{
		Management: t.Management, LongestTimeout: t.LongestTimeout,
		compiler: NewCompiler(options), spec: t.spec, settings: t.settings, tuned: map[tunedKey]tuned{},
	}
}

// Inherits reports whether managed destinations get a header of the defaults.
func (m Management) Inherits(header string) bool { return hasHeader(m.InheritHeaders, header) }

// WithholdsEventHeader reports whether they do not get one of its event_headers, since a text in its expression may be a credential.
func (m Management) WithholdsEventHeader(header, expression string) bool {
	return strings.ContainsAny(expression, "\"'`") && !m.Inherits(header)
}

func hasHeader(names []string, header string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, header) })
}

// StandIn returns a destination that sets nothing but its URL and a secret, both made up.
func (t *Template) StandIn(name string) (*Destination, error) {
	return t.Compile(name, Settings{URL: standInURL, Secrets: lasting([]string{newSecret()})})
}

// Compile returns a managed destination that is on, or its first fault as an *Error. It compiles no
// expression, so it is quick enough to do whenever a destination has work.
func (t *Template) Compile(name string, s Settings) (*Destination, error) {
	tuned := t.tune(tunedKey{tuning: s.key()})
	if tuned.err != nil {
		return nil, tuned.err
	}
	if s.URL == "" {
		return nil, &Error{Key: "url", Problem: "missing; give the address to call, such as https://example.com/hook"}
	}
	d, settings := *tuned.Destination, t.settings
	settings.Name, settings.URL, settings.SigningSecrets, settings.Timeout = name, s.URL, s.Secrets, d.Policy.Timeout
	if len(s.Headers) > 0 {
		settings.Headers = maps.Clone(s.Headers)
		own := slices.Collect(maps.Keys(s.Headers))
		for name, value := range t.settings.Headers {
			if !hasHeader(own, name) {
				settings.Headers[name] = value
			}
		}
	}
	return &d, d.connect(settings)
}

func (t *Template) tune(key tunedKey) tuned {
	t.mu.RLock()
	found, known := t.tuned[key]
	t.mu.RUnlock()
	if known {
		return found
	}
	var tuning Tuning
	_ = json.Unmarshal([]byte(key.tuning), &tuning) // one that could not be opened has none
	found = t.compileTuning(tuning)
	found.Policy.Switch, found.Policy.Since = key.at, key.since
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.tuned) == maxTuned {
		clear(t.tuned)
	}
	t.tuned[key] = found
	return found
}

func (t *Template) compileTuning(own Tuning) tuned {
	c, s := &check{}, t.spec
	s.Rate, s.Burst = cmp.Or(own.Rate, s.Rate), cmp.Or(own.Burst, s.Burst)
	s.Concurrency, s.Timeout = cmp.Or(own.Concurrency, s.Concurrency), cmp.Or(own.Timeout, s.Timeout)
	for key, text := range map[string]Scalar{"rate": own.Rate, "burst": own.Burst, "concurrency": own.Concurrency} {
		if thousands.MatchString(string(text)) {
			c.at(key, "").Fail("may have a point between its thousands, as a spreadsheet writes them; write the number without one")
		}
	}
	if w := own.Window; w != nil {
		if _, known := setting.Zone(strings.TrimSpace(w.Timezone)); !known && w.Timezone != "" {
			c.at("window.timezone", "").Fail("is not a time zone; write its IANA name, such as Europe/Berlin")
			w.Timezone = ""
		}
		base := cmp.Or(s.Window, new(Window))
		w.From, w.Until, w.Timezone = cmp.Or(w.From, base.From), cmp.Or(w.Until, base.Until), cmp.Or(w.Timezone, base.Timezone)
		if len(w.Days) == 0 {
			w.Days = base.Days
		}
		s.Window = w
	}
	d := t.compiler.pace(c, "NAME", s)
	if w := d.Policy.Window; own.Window != nil && (w.Until-w.From+24*time.Hour-1)%(24*time.Hour) < shortestWindow-1 {
		c.at("window", "").Fail("is too short; leave at least %.0f minutes between from and until", shortestWindow.Minutes())
	}
	if d.Policy.Timeout > t.LongestTimeout {
		c.at("timeout", "").Fail("is too long, since each call keeps a slot from other destinations; write at most %v", t.LongestTimeout)
	}
	return tuned{d, c.err}
}
