package credential

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/smithy-go"
)

// sessionName replaces the SDK's, which has the time in it. A broker refuses to renew a login under another name.
const sessionName = "duebell"

// AWS signs requests for a service by Signature Version 4, with the SDK's default chain.
// proxy is for the services that hand out credentials.
func AWS(service, region string, proxy func(*http.Request) (*url.URL, error)) *Source {
	signer := v4.NewSigner()
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DisableKeepAlives = true
		t.Proxy = func(request *http.Request) (*url.URL, error) {
			// The metadata of an instance or a container is only ever here.
			if ip, err := netip.ParseAddr(request.URL.Hostname()); err == nil && (ip.IsLinkLocalUnicast() || ip.IsLoopback() || ip.Is6() && ip.IsPrivate()) {
				return nil, nil
			}
			return proxy(request)
		}
	})
	// The SDK keeps credentials until they expire, so each fetch starts afresh.
	return &Source{signs: true, fetch: func(ctx context.Context) (*Token, error) {
		cfg, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region), config.WithHTTPClient(client), config.WithRetryMaxAttempts(1),
			config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName) }),
			config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName) }))
		var keys aws.Credentials
		if err == nil {
			keys, err = cfg.Credentials.Retrieve(ctx)
		}
		if refused, ok := errors.AsType[smithy.APIError](err); ok {
			return nil, fmt.Errorf("AWS answered %.64s", refused.ErrorCode())
		}
		if err != nil {
			return nil, fmt.Errorf("AWS's default chain has no credentials: %w", err)
		}
		t := &Token{Secret: cmp.Or(keys.SessionToken, keys.AccessKeyID), keys: keys}
		if keys.CanExpire {
			t.Expires = keys.Expires
		}
		t.Sign = func(request *http.Request, body []byte, now time.Time) (http.Header, error) {
			// A gateway may change the other headers.
			maps.DeleteFunc(request.Header, func(name string, _ []string) bool { return name != "Content-Type" && !strings.HasPrefix(name, "X-Amz") })
			before, sum := request.Header.Clone(), sha256.Sum256(body)
			err := signer.SignHTTP(context.Background(), keys, request, hex.EncodeToString(sum[:]), service, region, now)
			maps.DeleteFunc(request.Header, func(name string, _ []string) bool { return before[name] != nil })
			return request.Header, err
		}
		return t, nil
	}}
}
