package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/duebell/duebell/internal/contract"
)

func TestSubstitution(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "secret.txt", "\uFEFFfrom file\r\n")
	t.Setenv("A", "a")
	t.Setenv("TRICKY", "x\ntopic: other # ${A}")
	for text, want := range map[string]string{
		"${A}-${A}":          "a-a",
		"$A $ {A} $$":        "$A $ {A} $$",
		"$${A} ${A}":         "${A} a",
		"${file:secret.txt}": "from file",
		"${TRICKY}":          "x\ntopic: other # ${A}",
	} {
		c, err := Load(writeFile(t, dir, "duebell.yaml", "# ${UNSET_FOR_TEST}\nkafka:\n  group: '"+text+"'\n"+oneDestination))
		if err != nil || c.Group != want || c.Topics.Input != "reminders" {
			t.Errorf("%s: got %+v, %v", text, c, err)
		}
	}
}

func writeKeyPair(t *testing.T, dir, name string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	writeFile(t, dir, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestTLS(t *testing.T) {
	dir := t.TempDir()
	writeKeyPair(t, dir, "a")
	writeKeyPair(t, dir, "b")
	writeFile(t, dir, "der.crt", "\x30\x82")
	load := func(more string) (*Config, error) {
		return Load(writeFile(t, dir, "duebell.yaml", oneDestination+more))
	}

	const everywhere = `    tls: {ca: a.crt}
kafka: {tls: {ca: b.crt, cert: a.crt, key: "${file:a.key}"}}
tls: {cert: b.crt, key: b.key}
`
	c, err := load(everywhere)
	if err != nil {
		t.Fatal(err)
	}
	if c.Cluster.TLS.RootCAs == nil || len(c.Cluster.TLS.Certificates) != 1 || len(c.ListenTLS.Certificates) != 1 {
		t.Errorf("got %+v and %+v", c.Cluster.TLS, c.ListenTLS)
	}
	writeKeyPair(t, dir, "b")
	renewed, err := load(everywhere)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "keys after a renewal", c.needsRestart(renewed), []string{"kafka.tls", "tls"})

	for text, on := range map[string]bool{"true": true, "{}": true, "false": false, "null": false} {
		equal(t, "kafka.tls: "+text, mustParse(t, oneDestination+"kafka: {tls: "+text+"}").Cluster.TLS != nil, on)
	}
	_, err = load("tls: {cert: a.crt, key: b.key}")
	wantError(t, err, 4, "tls.cert", "cannot be used with key")
	_, err = load("    tls: {ca: a.key}")
	wantError(t, err, 4, "destinations.sms.tls.ca", "no certificate")
	_, err = load("kafka: {tls: {ca: der.crt}}")
	wantError(t, err, 4, "kafka.tls.ca", "not PEM")
}

func TestLoopbackNeedsNoTokens(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "127.0.0.2:80", "localhost:8080", "[::1]:8080"} {
		mustParse(t, oneDestination+"listen: '"+address+"'\nrouter_listen: 0.0.0.0:8081")
	}
}

func TestLoadWithoutSecrets(t *testing.T) {
	const text = `listen: 0.0.0.0:8080
tokens: {read: "${UNSET_R}", operate: "${file:absent}"}
tls: {cert: absent.crt, key: absent.key}
regions: {eu: {}}
destination_defaults: {headers: {Authorization: "${UNSET_A}"}}
destinations:
  sms:
    url: ${UNSET_URL}
    timeout: ${UNSET_TIMEOUT}
    rate: ${UNSET_RATE}
    burst: 2
    encoding: form
    body: '{key: "${UNSET_KEY}"}'
    signing_secrets: ["${UNSET_S}"]
    tls: {ca: absent.crt}
    lookup: {url: "${UNSET_URL}", delivered_when: "${UNSET_RULE}"}
`
	dir := t.TempDir()
	path := writeFile(t, dir, "duebell.yaml", text)
	if _, err := Load(path); err == nil {
		t.Error("Load did without the secrets")
	}
	c, err := LoadWithoutSecrets(path)
	if err != nil {
		t.Fatal(err)
	}
	e, refusal := c.Parser.ParseToSend(contract.Message{Value: []byte(`{"id":"a","region":"eu"}`)}, 1, nil)
	if refusal != nil || e.Destination != "sms" || c.Destinations.Get("sms").Endpoint != nil {
		t.Errorf("got %+v, %v", e, refusal)
	}

	for more, key := range map[string]string{
		"    success_when: status ==": "destinations.sms.success_when",
		"    ordred: true":            "destinations.sms.ordred",
		"    method: ${not a name}":   "destinations.sms.method",
		"topic: ${UNSET_TOPIC}":       "topic",
		"kafka: {tls: {ca: absent}}":  "kafka.tls.ca",
	} {
		_, err := LoadWithoutSecrets(writeFile(t, dir, "duebell.yaml", text+more))
		wantError(t, err, 17, key, "")
	}
}

func TestWithheldSettingsHideNoOtherFault(t *testing.T) {
	dir := t.TempDir()
	writeKeyPair(t, dir, "a")
	for _, withheld := range []string{
		"tls: {cert: a.crt, key: absent.key}",
		"rate: ${UNSET}\n    burst: 2",
		"ordered: ${UNSET}\n    on_exhausted: block\n    on_unknown: ${UNSET}",
		"retry: {initial: 1h, max: '${UNSET}'}",
		"body: ${UNSET}\n    encoding: form",
	} {
		t.Run(withheld, func(t *testing.T) {
			_, err := LoadWithoutSecrets(writeFile(t, dir, "duebell.yaml", oneDestination+"    success_when: status ==\n    "+withheld))
			wantError(t, err, 4, "destinations.sms.success_when", "")
		})
	}
}
