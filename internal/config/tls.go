package config

import (
	"crypto/tls"
	"strings"

	"github.com/duebell/duebell/internal/setting"
)

func tlsOf(s section, pem setting.TLS) (*tls.Config, digest) {
	return pem.Config(s.get("ca"), s.get("cert")), digestOf(pem.CA, pem.Cert, pem.Key)
}

func readPEMFiles(s section) setting.TLS {
	cert, key := s.get("cert"), s.get("key")
	setting.CheckPair(cert, key)
	pem := setting.TLS{CA: readPEM(s.get("ca")), Cert: readPEM(cert), Key: readPEM(key)}
	if cert.withheld() || key.withheld() {
		pem.Cert, pem.Key = "", ""
	}
	return pem
}

// readPEM takes a file's path, or the PEM text itself.
func readPEM(v value) string {
	text := v.filled()
	if text == "" || strings.Contains(text, "-----BEGIN ") {
		return text
	}
	contents, ok := v.keyFile(text)
	if ok && !strings.Contains(contents, "-----BEGIN ") {
		v.Fail("the file is not PEM; convert it, so that it has a line that starts -----BEGIN")
	}
	return contents
}
