// Package sender makes one HTTP call and reports what is known about it.
//
// It speaks HTTP/1.1 over its own connections. net/http's transport may resend
// a request by itself, and cannot say whether a byte left or be stopped between
// the handshake and the first write; Duebell's promises rest on all three.
package sender

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/contract"
)

// Settings is a destination's HTTP settings with defaults applied.
type Settings struct {
	Name, URL, Method string
	Headers           map[string]string
	Timeout           time.Duration
	// TLS holds a custom CA or a client certificate, and may be nil. The
	// precheck and the lookup use it too. It must not be changed afterwards.
	TLS *tls.Config

	// Body is an expression, and Encoding is "json" or "form".
	Body, Encoding string

	SuccessWhen, RejectWhen, RetryWhen, UnknownWhen string
	ProviderMessageID, ErrorCode                    string
	Record                                          map[string]string

	IdempotencyHeader string
	IdempotencyQuoted bool
	SigningSecrets    []string
	KeepResponse      bool

	Precheck *PrecheckSettings
	Lookup   *LookupSettings
}

// PrecheckSettings describes the request that may suppress a reminder.
type PrecheckSettings struct {
	URL, Method  string
	Headers      map[string]string
	Timeout      time.Duration
	SuppressWhen string
}

// LookupSettings describes the request that settles an unknown outcome.
type LookupSettings struct {
	URL, Method                                   string
	Headers                                       map[string]string
	Timeout                                       time.Duration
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

func badSetting(key, format string, args ...any) error {
	return &SettingError{Key: key, Err: fmt.Errorf(format, args...)}
}

// Reminder is what a request is built from. A call does not change or keep it.
type Reminder struct {
	ID, Key, Type, Destination, Region string
	SchemaVersion                      int
	NotBefore, Deadline                contract.Instant
	// Payload is valid JSON, or nil for null.
	Payload     []byte
	Traceparent string
	Attempt     int
	// AfterUnknown makes a 409 unknown: the conflict may be with an earlier call.
	AfterUnknown bool
	// Details is the precheck's parsed reply.
	Details any
}
