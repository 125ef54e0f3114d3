// Package stream is Duebell's use of Kafka: clients, group membership, fenced
// transactions, and bounded reads of a partition.
package stream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/duebell/duebell/internal/credential"
)

// Cluster says how to reach the brokers. TLS and SASL may be nil.
type Cluster struct {
	Brokers []string
	TLS     *tls.Config
	SASL    sasl.Mechanism
	// Compression is for all that is written. The zero value is none.
	Compression kgo.CompressionCodec
}

// Client returns a client for the cluster, without contacting it.
func (c Cluster) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	base := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("duebell"),
		kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(c.Compression),
		kgo.DialTimeout(5 * time.Second),
		// The default of 5 s would be added to every leader change.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration {
			return min(20*time.Millisecond<<min(tries, 6), time.Second)
		}),
	}
	if c.TLS != nil {
		base = append(base, kgo.DialTLSConfig(c.TLS))
	}
	if c.SASL != nil {
		base = append(base, kgo.SASL(c.SASL))
	}
	return kgo.NewClient(append(base, opts...)...)
}

// connectPatience lets a broker that was started at the same moment come up.
const connectPatience = 5 * time.Second

// Connect returns a client that has reached a broker, or an error that names
// the setting to check.
func (c Cluster) Connect(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	client, err := c.Client(opts...)
	if err != nil {
		return nil, err
	}
	giveUp := time.Now().Add(connectPatience)
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*connectPatience)
		err = client.Ping(attempt)
		cancel()
		if err == nil {
			return client, nil
		}
		if !isDialError(err) || time.Now().After(giveUp) || !Sleep(ctx, 250*time.Millisecond) {
			client.Close()
			return nil, fmt.Errorf("cannot use the broker at %s: %w; %s", strings.Join(c.Brokers, ", "), err, c.fix(err))
		}
	}
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func (c Cluster) fix(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	op, _ := errors.AsType[*net.OpError](err)
	_, noToken := errors.AsType[credential.Missing](err)
	switch {
	case noToken:
		return "check kafka.sasl, and whatever gives out its credentials"
	case isDialError(err):
		return "start it or correct kafka.brokers (`duebell dev` runs an embedded one)"
	case misnamed:
		return "use a name from the broker's certificate in kafka.brokers"
	case op != nil && op.Op == "remote error": // a TLS alert
		return "if the listener requires a client certificate, set kafka.tls.cert and kafka.tls.key to one that it trusts"
	case untrusted:
		return "set kafka.tls.ca to the authority that signed the broker's certificate"
	case errors.Is(err, kerr.SaslAuthenticationFailed) && c.SASL.Name() == credential.OAuthBearerName:
		return "check the token's issuer, audience and scopes against the listener's, and kafka.sasl.extensions"
	case errors.Is(err, kerr.SaslAuthenticationFailed) && c.SASL.Name() == credential.MSKName:
		return "check that the AWS identity is allowed kafka-cluster:Connect on this cluster"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "check kafka.sasl.username and kafka.sasl.password"
	case strings.Contains(err.Error(), "cannot determine the region"):
		return "set AWS_REGION, since that name is not one of AWS's"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "check kafka.sasl.mechanism against the listener's"
	}
	return "check that this is a Kafka listener, and that kafka.tls and kafka.sasl match it"
}

// Signal leaves a value in a channel with room for one, unless it has one already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep waits for d and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
