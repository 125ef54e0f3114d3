package credential

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
)

// A connection logs in when it is made, and again before the session that the broker has given it ends.

// The mechanisms' names.
const OAuthBearerName, MSKName = "OAUTHBEARER", "AWS_MSK_IAM"

// brokerRecheck is for a token that does not say when it expires. Not every broker says that it has refused one.
const brokerRecheck = 30 * time.Second

// OAuthBearer logs in to a broker with the source's tokens. The source must have no other use.
func OAuthBearer(source *Source, extensions map[string]string) sasl.Mechanism {
	if source.recheck == 0 {
		source.recheck = brokerRecheck
	}
	return bearerLogin{source, extensions}
}

type bearerLogin struct {
	source     *Source
	extensions map[string]string
}

func (bearerLogin) Name() string { return OAuthBearerName }

func (l bearerLogin) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	t, err := l.source.Await(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, first, err := oauth.Auth{Token: t.Secret, Extensions: l.extensions}.AsMechanism().Authenticate(ctx, host)
	return bearerSession{session, l.source, t}, first, err
}

type bearerSession struct {
	sasl.Session
	source *Source
	token  *Token
}

// Challenge gets anything at all only if the token is refused.
func (s bearerSession) Challenge(reply []byte) (done bool, next []byte, err error) {
	if len(reply) > 0 {
		s.source.Refused(s.token, time.Now())
	}
	return s.Session.Challenge(reply)
}

// MSK logs in to a broker with the AWS SDK's default chain. proxy is as for AWS.
func MSK(proxy func(*http.Request) (*url.URL, error)) sasl.Mechanism {
	// The region is only where a role is assumed, if nothing else says.
	source := AWS("kafka-cluster", "aws-global", proxy)
	source.recheck = brokerRecheck
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		t, err := source.Await(ctx)
		if err != nil {
			return aws.Auth{}, err
		}
		return aws.Auth{AccessKey: t.keys.AccessKeyID, SecretKey: t.keys.SecretAccessKey, SessionToken: t.keys.SessionToken, UserAgent: "duebell"}, nil
	})
}
