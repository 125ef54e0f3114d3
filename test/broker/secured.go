package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// Listener is a way to reach a secured broker.
type Listener string

// All three are encrypted.
const (
	// TLS lets anybody in, as a super user.
	TLS Listener = "TLS"
	// MutualTLS requires a client certificate.
	MutualTLS Listener = "MUTUAL"
	// SASL takes PLAIN, and for Admin also SCRAM-SHA-256 and SCRAM-SHA-512. On Kafka it takes
	// OAUTHBEARER too, with a JWT that has no signature, and ends the session when that expires.
	SASL Listener = "SASL"
)

// Admin is a super user. Restricted may do only what a test grants it, on
// resources of that test's own. Both have the same Password.
const (
	Admin      = "admin"
	Restricted = "restricted"
	Password   = "test-password"
)

// Secured is a broker that checks credentials and permissions.
type Secured struct {
	Broker
	Certificates
	// TLS and SASL connect as a super user. SASL may be nil.
	TLS  *tls.Config
	SASL sasl.Mechanism
}

// Secure returns a broker with the given listener: the suite's second Kafka if
// it runs on Kafka, and otherwise an embedded one.
func Secure(t testing.TB, listener Listener) *Secured {
	t.Helper()
	certs := certificates()
	b := &Secured{Certificates: certs, TLS: &tls.Config{RootCAs: certs.pool()}}
	server := &tls.Config{Certificates: []tls.Certificate{certs.Server.parsed}}
	opts := []kfake.Opt{kfake.TLS(server)}
	switch listener {
	case MutualTLS:
		server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, certs.pool()
		b.TLS.Certificates = []tls.Certificate{certs.Client.parsed}
	case SASL:
		b.SASL = plain.Auth{User: Admin, Pass: Password}.AsMechanism()
		opts = append(opts, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", Restricted, Password))
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			opts = append(opts, kfake.Superuser(mechanism, Admin, Password))
		}
	}
	if k := secondKafka(t); k != nil {
		b.Broker = Broker{Addrs: k.listenerAddrs(string(listener)), Kind: KindKafka}
	} else {
		b.Broker = *Embedded(t, opts...)
	}
	return b
}

// idExpiry is how long the second Kafka remembers an idle transactional id.
const idExpiry = 5 * time.Second

// Forgetful returns a plaintext broker on which idle transactional ids expire
// within seconds. It is chosen as by [Secure].
func Forgetful(t testing.TB) *Broker {
	t.Helper()
	if k := secondKafka(t); k != nil {
		return &Broker{Addrs: k.Addrs(), Kind: KindKafka}
	}
	return Embedded(t, kfake.BrokerConfigs(map[string]string{"transactional.id.expiration.ms": millis(idExpiry)}))
}

// second has the settings that would disturb the other tests. The first test
// that needs it starts it, and Main stops it.
var second struct {
	once  sync.Once
	kafka *Kafka
	err   error
}

// secondKafka returns nil unless the suite runs on Kafka.
func secondKafka(t testing.TB) *Kafka {
	t.Helper()
	if kind, _ := chosenKind(); kind != KindKafka { // Main has refused an unknown kind
		return nil
	}
	second.once.Do(func() { second.kafka, second.err = StartKafka(context.Background(), secondOptions(certificates())) })
	if second.err != nil {
		t.Fatal(second.err)
	}
	return second.kafka
}

func secondOptions(certs Certificates) KafkaOptions {
	const (
		plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required"
		scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
		oauthModule = `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";`
	)
	scram := fmt.Sprintf("=[name=%s,password=%s]", Admin, Password)
	return KafkaOptions{
		ShortTimers: true,
		Listeners:   map[string]string{string(TLS): "SSL", string(MutualTLS): "SSL", string(SASL): "SASL_SSL"},
		FormatArgs:  []string{"--add-scram", "SCRAM-SHA-256" + scram, "--add-scram", "SCRAM-SHA-512" + scram},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           fmt.Sprintf("User:ANONYMOUS;User:%s;User:CN=%[1]s", Admin),

			"ssl.keystore.type":                    "PEM",
			"ssl.keystore.key":                     certs.Server.Key,
			"ssl.keystore.certificate.chain":       certs.Server.Cert,
			"ssl.truststore.type":                  "PEM",
			"ssl.truststore.certificates":          certs.Authority.Cert,
			"listener.name.mutual.ssl.client.auth": "required",

			"sasl.enabled.mechanisms":                                  "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":                fmt.Sprintf("%s user_%s=%q user_%s=%q;", plainModule, Admin, Password, Restricted, Password),
			"listener.name.sasl.scram-sha-256.sasl.jaas.config":        scramModule,
			"listener.name.sasl.scram-sha-512.sasl.jaas.config":        scramModule,
			"listener.name.sasl.oauthbearer.sasl.jaas.config":          oauthModule,
			"listener.name.sasl.oauthbearer.connections.max.reauth.ms": millis(time.Hour),

			"transactional.id.expiration.ms":                             millis(idExpiry),
			"transaction.remove.expired.transaction.cleanup.interval.ms": millis(time.Second),
		},
	}
}
