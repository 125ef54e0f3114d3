package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"os"
	"strings"
)

// PeerTLS is for calling a processor's HTTP routes. It is nil for the defaults.
func (c *Config) PeerTLS() *tls.Config {
	if c.ListenTLS == nil {
		return nil
	}
	return &tls.Config{RootCAs: c.ListenTLS.RootCAs, MinVersion: tls.VersionTLS12}
}

// URL is where others reach a processor that listens on the given address.
func (c *Config) URL(listening string) string {
	address := cmp.Or(c.Advertise, listening)
	if strings.Contains(address, "://") {
		return strings.TrimSuffix(address, "/")
	}
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		name, _ := os.Hostname() // without one, only this machine can be meant
		address = net.JoinHostPort(cmp.Or(name, "localhost"), port)
	}
	if c.ListenTLS != nil {
		return "https://" + address
	}
	return "http://" + address
}
