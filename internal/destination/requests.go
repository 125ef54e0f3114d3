package destination

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

// settings leaves the checks of URLs, headers and expressions to sender.
func (cc *Compiler) settings(c *check, name string, s Spec) sender.Settings {
	keep := c.at("keep_response", s.KeepResponse)
	settings := sender.Settings{
		Name: name, TLS: cc.clientTLS(c, s.TLS), Request: cc.request(c, "", s.Request, s.TLS), Strict: cc.options.Strict,
		IdleTimeout: c.duration("idle_timeout", s.IdleTimeout), MaxConnectionAge: c.duration("max_connection_age", s.MaxConnectionAge),

		SuccessWhen: s.SuccessWhen, ThrottleWhen: s.ThrottleWhen, RejectWhen: s.RejectWhen, RetryWhen: s.RetryWhen, UnknownWhen: s.UnknownWhen,
		RetryAfter: s.RetryAfter, ProviderMessageID: s.ProviderMessageID, ErrorCode: s.ErrorCode,
		Record: s.Record,

		IdempotencyHeader: cmp.Or(s.IdempotencyHeader.Name, defaults["idempotency_header.name"]),
		IdempotencyQuoted: setting.Bool(c.at("idempotency_header.quoted", s.IdempotencyHeader.Quoted)),
		SigningSecrets:    lasting(s.SigningSecrets),
		// A provider echoes the recipient that a precheck has fetched.
		KeepResponse: setting.Bool(keep) && (keep.Given() || s.Precheck == nil),
	}
	if p := s.Precheck; p != nil {
		settings.Precheck = &sender.PrecheckSettings{
			Request: cc.request(c, "precheck.", p.beside(s.Request, defaults["precheck.method"]), s.TLS), SuppressWhen: p.SuppressWhen, SuppressOn: c.suppressOn(p.SuppressOn),
		}
	}
	if l := s.Lookup; l != nil {
		settings.Lookup = &sender.LookupSettings{
			Request:       cc.request(c, "lookup.", l.beside(s.Request, defaults["lookup.method"]), s.TLS),
			DeliveredWhen: l.DeliveredWhen, NotSentWhen: l.NotSentWhen, ProviderMessageID: l.ProviderMessageID,
		}
	}
	return settings
}

// beside returns a precheck's or a lookup's request with the defaults that depend on other settings.
func (r Request) beside(call Request, method string) Request {
	if r.Body != "" {
		method = http.MethodPost
	}
	r.Method, r.Proxy = cmp.Or(r.Method, method), cmp.Or(r.Proxy, call.Proxy)
	if originOf(r.URL) == originOf(call.URL) {
		r.HTTP2 = cmp.Or(r.HTTP2, call.HTTP2)
	}
	return r
}

var origin = regexp.MustCompile(`^[^/]*//[^/?#]*`)

func originOf(address string) string {
	return origin.FindString(strings.ToLower(strings.TrimSpace(address)))
}

func (cc *Compiler) request(c *check, prefix string, r Request, t *setting.TLS) sender.Request {
	if r.URL == "" {
		c.at(prefix+"url", "").Fail("missing; give the address to call, such as https://example.com/hook")
	}
	encodings := []string{"json", "form", "text"}
	request := sender.Request{
		URL: strings.TrimSpace(r.URL), Method: cmp.Or(r.Method, defaults["method"]), Headers: r.Headers, EventHeaders: r.EventHeaders,
		Timeout: c.duration(prefix+"timeout", r.Timeout),
		Body:    r.Body, Encoding: encodings[setting.Choice(c.at(prefix+"encoding", r.Encoding), encodings...)],
		Proxy: proxyOf(c.at(prefix+"proxy", Scalar(r.Proxy))), HTTP2: setting.Bool(c.at(prefix+"http2", r.HTTP2)),
	}
	if r.Auth != nil {
		cc.authorize(c, prefix+"auth", r.Auth, tokenKey{proxy: r.Proxy, tls: *cmp.Or(t, &setting.TLS{})}, &request)
	}
	return request
}

// proxyOf never quotes the setting, which may hold a password.
func proxyOf(f field) func(*http.Request) (*url.URL, error) {
	switch {
	case !f.Given() || setting.Is(f, "none"):
		return nil
	case setting.Is(f, "environment"):
		return http.ProxyFromEnvironment
	}
	proxy, err := url.Parse(strings.TrimSpace(f.text))
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		f.Fail("is not a proxy; write it as http://host:port and percent-encode any password, or write environment or none")
	}
	return http.ProxyURL(proxy)
}

func (c *check) suppressOn(list []Scalar) (statuses []int) {
	aboutTheRequest := []int{http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests}
	for _, text := range list {
		status, _ := strconv.Atoi(strings.TrimSpace(string(text))) // zero is refused
		if status < 200 || status > 499 || slices.Contains(aboutTheRequest, status) {
			c.at("precheck.suppress_on", "").Fail("has one that is not a status about the reminder, so a fault would suppress them all; list such as 404 and 410")
		}
		statuses = append(statuses, status)
	}
	return statuses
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

func lasting(texts []string) (secrets []sender.Secret) {
	for _, text := range texts {
		secrets = append(secrets, sender.Secret{Text: text})
	}
	return secrets
}
