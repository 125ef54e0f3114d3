package setting

import (
	"crypto/tls"
	"crypto/x509"
)

// TLS is an authority, a certificate and its key, each as PEM text or empty.
type TLS struct {
	CA   string `json:"ca,omitempty" yaml:"ca"`
	Cert string `json:"cert,omitempty" yaml:"cert"`
	Key  string `json:"key,omitempty" yaml:"key"`
}

// CheckPair refuses a certificate without its key, and the reverse.
func CheckPair(cert, key Value) {
	switch {
	case cert.Given() && !key.Given():
		key.Fail("missing; give the private key that belongs to cert")
	case key.Given() && !cert.Given():
		cert.Fail("missing; give the certificate that belongs to key")
	}
}

// Config reports its faults to ca and cert.
func (t TLS) Config(ca, cert Value) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			ca.Fail("holds no certificate; give the authority's certificate in PEM form")
		}
	}
	if t.Cert != "" && t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			cert.Fail("cannot be used with key: %v; give a PEM certificate and its unencrypted private key", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
