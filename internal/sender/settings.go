// Package sender makes one HTTP call and reports what is known about it.
//
// It keeps its own connections, with one request at a time on each. net/http's transport may
// resend a request by itself, and cannot be stopped between the handshake and the first write;
// Duebell's promises rest on both.
package sender

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/credential"
)

// Settings is a destination's HTTP settings with defaults applied.
type Settings struct {
	Name string
	Request
	// TLS holds a custom CA or a client certificate, and may be nil. It must not be changed
	// afterwards. The precheck and the lookup use it too, and the next three.
	TLS *tls.Config
	// A connection is given up after IdleTimeout without a request, and at MaxConnectionAge. Zero is the default.
	IdleTimeout, MaxConnectionAge time.Duration
	Strict                        bool

	SuccessWhen, ThrottleWhen, RejectWhen, RetryWhen, UnknownWhen string
	RetryAfter, ProviderMessageID, ErrorCode                      string
	Record                                                        map[string]string

	IdempotencyHeader string
	IdempotencyQuoted bool
	SigningSecrets    []Secret
	KeepResponse      bool

	Precheck *PrecheckSettings
	Lookup   *LookupSettings
	// Stranger is nil unless the call's URL and Headers are data from outside.
	Stranger *Stranger
}

// Secret signs calls, until a time unless that is zero.
type Secret struct {
	Text  string    `json:"secret"`
	Until time.Time `json:"until,omitzero"`
}

// Stranger is what all destinations that are data share. It makes their URLs and headers plain text.
type Stranger struct {
	Guard *Guard
	// DisableWhen is a rule over the reply.
	DisableWhen string

	// compiled has the expressions by their keys. Those are the same for all such destinations.
	compiled sync.Map
}

// Request describes a call, a precheck or a lookup.
type Request struct {
	URL, Method string
	// The values of EventHeaders are expressions.
	Headers, EventHeaders map[string]string
	Timeout               time.Duration
	// Body is an expression, and Encoding is "json", "form" or "text".
	Body, Encoding string

	// At most one of these is set.
	Tokens *credential.Source
	Basic  *url.Userinfo
	// Proxy is nil for none. It is asked once, and returns nil to go direct.
	Proxy func(*http.Request) (*url.URL, error)
	HTTP2 bool
}

// PrecheckSettings describes the request that may suppress a reminder.
type PrecheckSettings struct {
	Request
	SuppressWhen string
	SuppressOn   []int
}

// LookupSettings describes the request that settles an unknown outcome.
type LookupSettings struct {
	Request
	DeliveredWhen, NotSentWhen, ProviderMessageID string
}

// SettingError is a setting that cannot be used.
type SettingError struct {
	// Key is the YAML path under the destination, such as "lookup.url".
	Key string
	// Err gives the cause and the fix, and never a secret.
	Err error
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Err.Error() }

func (e *SettingError) Unwrap() error { return e.Err }
