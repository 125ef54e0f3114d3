package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
)

// peer is who a connection is to, and how. Equal peers share connections, so the TLS
// configuration, and with it the client certificate, is part of it.
type peer struct {
	address string
	// serverName and config matter only where TLS is spoken.
	serverName    string
	config        *tls.Config
	secure, http2 bool
	// proxy is a URL, which may hold a password. It is empty for none.
	proxy        string
	idle, maxAge time.Duration
	// guard may be nil. A connection that was made without one serves no call that has one.
	guard *Guard
}

func (b *builder) peer(spec routeSpec, u *urlTemplate) peer {
	s := b.settings
	p := peer{
		address: net.JoinHostPort(u.hostname, u.port), secure: u.secure, http2: spec.HTTP2,
		idle: cmp.Or(s.IdleTimeout, defaultIdleTime), maxAge: cmp.Or(s.MaxConnectionAge, defaultConnectionAge),
	}
	if spec.stranger != nil {
		p.guard = spec.stranger.Guard
	}
	if spec.Proxy != nil {
		switch proxy, err := spec.Proxy(&http.Request{URL: &url.URL{Scheme: scheme(u.secure), Host: u.host}}); {
		case err != nil:
			b.refuse(spec.prefix+"proxy", "the environment names one that is not a URL; correct HTTPS_PROXY or HTTP_PROXY")
		case proxy != nil:
			p.proxy = proxy.String()
		}
	}
	if p.secure || p.proxy != "" {
		p.config, p.serverName = s.TLS, u.hostname
		if s.TLS != nil {
			p.serverName = cmp.Or(s.TLS.ServerName, u.hostname)
		}
	}
	if p.http2 && p.forwards() {
		b.refuse(spec.prefix+"http2", "cannot pass an HTTP proxy without TLS; use an https:// url, or proxy: none")
	}
	return p
}

// forwards reports whether a proxy reads each request and makes one of its own, instead of opening a tunnel.
func (p peer) forwards() bool { return !p.secure && strings.HasPrefix(p.proxy, "http") }

// tlsConfig returns a copy.
func (p peer) tlsConfig() *tls.Config {
	if p.config == nil {
		return new(tls.Config)
	}
	config := p.config.Clone()
	if len(config.Certificates) > 0 {
		// IIS and Apache ask for the certificate only once they have seen the path.
		config.Renegotiation = tls.RenegotiateFreelyAsClient
	}
	return config
}

// link carries one request at a time, and never repeats one.
type link interface {
	// roundTrip asks x.mayStart just before its first write, and passes the reply to x.readReply.
	roundTrip(ctx context.Context, x *exchange) (reusable bool, _ *failure)
	// usable reports whether an idle link is still open and silent.
	usable(ctx context.Context) bool
	close()
}

// conn is one connection. It belongs to one call or to the pool, never both.
type conn struct {
	link
	peer peer
	// It starts no request from expires on, which is never after retires.
	expires, retires time.Time
}

func dial(ctx context.Context, p peer, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	open := dialDirect
	if p.http2 || p.proxy != "" {
		open = dialStandard
	}
	l, err := open(ctx, p)
	if err != nil {
		return nil, err
	}
	return &conn{link: l, peer: p, retires: time.Now().Add(p.maxAge)}, nil
}

// certificateAlerts are the TLS alerts that refuse a certificate (RFC 8446,
// section 6.2): bad, unsupported, revoked, expired, unknown, unknown CA, required.
var certificateAlerts = []uint64{42, 43, 44, 45, 46, 48, 116}

// refusesCertificate reports whether err is the peer ending a handshake over our
// certificate. Under TLS 1.3 the client learns that only after it has written,
// but a server that has not finished its handshake reads no request.
func refusesCertificate(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "remote error" {
		return false
	}
	// crypto/tls does not export the type of a received alert.
	alert := reflect.ValueOf(op.Err)
	return alert.Kind() == reflect.Uint8 && slices.Contains(certificateAlerts, alert.Uint())
}
