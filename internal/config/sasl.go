package config

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/setting"
)

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", credential.OAuthBearerName, credential.MSKName}

func readSASL(s section, brokers setting.TLS) (sasl.Mechanism, digest) {
	if !s.present() {
		return nil, digest{}
	}
	v := s.get("mechanism")
	v.required("use one of: " + strings.Join(mechanisms, ", "))
	name := mechanisms[setting.Choice(v, mechanisms...)]
	for _, k := range saslKeys {
		if v := s.get(k.name); v.Given() && !takesKey(name, k.name) {
			v.Fail("is not used by %s; remove it, or change the mechanism", name)
		}
	}
	if name != credential.OAuthBearerName && name != credential.MSKName {
		return readPasswordLogin(s, name)
	}
	var spec destination.BrokerTokens
	r := readSpec(s, &spec)
	compile := spec.MSK
	if name == credential.OAuthBearerName {
		compile = func() (sasl.Mechanism, error) { return spec.OAuthBearer(brokers) }
	}
	mechanism, err := compile()
	r.report(s, err)
	return mechanism, digestOfSpec([]any{name, spec})
}

func takesKey(mechanism, key string) bool {
	ofPassword := slices.Contains([]string{"username", "password"}, key)
	switch {
	case key == "mechanism":
		return true
	case mechanism == credential.OAuthBearerName:
		return !ofPassword
	case mechanism == credential.MSKName:
		return key == "proxy"
	}
	return ofPassword
}

func readPasswordLogin(s section, mechanism string) (sasl.Mechanism, digest) {
	user := s.get("username").required("give the broker's user name")
	password := s.get("password").required(`give it as "${NAME}" or "${file:PATH}"`)
	sum := digestOf(mechanism, user, password)
	switch mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), sum
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), sum
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism(), sum
}
