package config

import (
	"net"
	"net/netip"
	"net/url"
	"strings"
)

func (c *Config) readListeners(top section) {
	c.Listen = readListenAddress(top.get("listen"))
	c.RouterListen = readListenAddress(top.get("router_listen"))
	c.Advertise = readAdvertise(top.get("advertise"))

	if s := top.holdingSecrets().section("tls", serverTLSKeys); s.present() {
		if cert := s.get("cert"); !cert.Given() {
			cert.Fail("missing; give the listener's certificate and key, or remove tls")
		}
		if config, sum := tlsOf(s, readPEMFiles(s)); len(config.Certificates) > 0 {
			c.ListenTLS, c.digests["tls"] = config, sum
		}
	}

	tokens := top.holdingSecrets().section("tokens", tokenKeys)
	read, operate := tokens.get("read"), tokens.get("operate")
	c.Tokens = Tokens{Read: readToken(read), Operate: readToken(operate)}
	switch {
	case !isLoopback(c.Listen) && (!read.Given() || !operate.Given()):
		top.get("listen").Fail("is beyond loopback, where the API needs tokens; set both tokens.read and tokens.operate, or listen on 127.0.0.1")
	case read.Given() && !operate.Given():
		operate.Fail("missing, so changes would be guarded less than reads; set it too")
	case c.Tokens.Read != "" && c.Tokens.Read == c.Tokens.Operate:
		operate.Fail("is the same as tokens.read, so every reader could make changes; use two different tokens")
	}
}

func readListenAddress(v value) string {
	text, _ := v.Text()
	address := strings.TrimSpace(text)
	if _, _, ok := splitAddress(address); !ok {
		v.Refuse("is not HOST:PORT; write one such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface")
	}
	return address
}

// isLoopback looks up no name: what one resolves to can change.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func readAdvertise(v value) string {
	address := strings.TrimSuffix(strings.TrimSpace(v.filled()), "/")
	if address == "" {
		return ""
	}
	host, port, ok := splitAddress(address)
	ok = ok && port != 0
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		host, ok = u.Hostname(), address == u.Scheme+"://"+u.Host
	}
	if ip, err := netip.ParseAddr(host); !ok || host == "" || err == nil && ip.IsUnspecified() {
		v.Fail("is not an address that other processors can reach; write HOST:PORT or https://HOST:PORT")
	}
	return address
}

func readToken(v value) string {
	token := strings.TrimSpace(v.filled())
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		v.Fail("holds a character that a header cannot carry; use visible ASCII, as from: openssl rand -hex 32")
	}
	return token
}
