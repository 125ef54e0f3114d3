package destination

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"golang.org/x/net/http/httpguts"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

// A registry and a broker's token endpoint are no destinations, but they are reached with the same
// settings and checks. A fault is an *Error.

// Registry is how to reach a Schema Registry.
type Registry struct {
	URL      string            `yaml:"url"`
	Username string            `yaml:"username"`
	Password string            `yaml:"password"`
	Auth     *Auth             `yaml:"auth"`
	Headers  map[string]string `yaml:"headers"`
	TLS      *setting.TLS      `yaml:"tls"`
	Proxy    string            `yaml:"proxy"`
	Keys     Scalar            `yaml:"keys"`
}

// Compile makes no request.
func (r Registry) Compile() (*registry.Registry, error) {
	c, cc := &check{}, NewCompiler(Options{})
	if strings.ContainsAny(r.URL, ",@") {
		c.at("url", "").Fail("has a login or several addresses; give one, and the login as username and password")
	}
	address := c.webAddress("url", c.required("url", r.URL, "https://registry.example.com"))
	login := sender.Request{Proxy: proxyOf(c.at("proxy", Scalar(r.Proxy)))}
	switch {
	case r.Auth != nil && r.Username+r.Password != "":
		c.at("auth", "").Fail("is given beside username or password; keep one login")
	case r.Auth != nil:
		cc.authorize(c, "auth", r.Auth, tokenKey{tls: *cmp.Or(r.TLS, &setting.TLS{})}, &login)
	case r.Username+r.Password != "":
		login.Basic = c.basic("username", Basic{r.Username, r.Password})
	}
	fixed := &http.Request{Header: http.Header{}}
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			c.at("headers."+name, "").Fail("is not a valid header; check for a space in its name, or a line break")
		}
		fixed.Header.Set(name, value)
	}
	if password, given := login.Basic.Password(); given {
		fixed.SetBasicAuth(login.Basic.Username(), password)
	}
	var transport http.RoundTripper = &http.Transport{Proxy: login.Proxy, TLSClientConfig: cc.clientTLS(c, r.TLS), DisableKeepAlives: true}
	keys := r.Keys == "" || setting.Bool(c.at("keys", r.Keys))
	if c.err != nil {
		return nil, c.err
	}
	if login.Tokens != nil {
		transport = login.Tokens.Transport(transport)
	}
	return registry.New(address.String(), withHeaders{fixed.Header, transport}, keys)
}

type withHeaders struct {
	headers http.Header
	next    http.RoundTripper
}

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, w.headers)
	return w.next.RoundTrip(request)
}

// BrokerTokens is how a login to the brokers gets credentials that expire.
type BrokerTokens struct {
	OAuth2     `yaml:",inline"`
	Extensions map[string]string `yaml:"extensions"`
	TokenFile  Path              `yaml:"token_file"`
	Proxy      string            `yaml:"proxy"`
}

// extension is a name and a value as RFC 7628 allows them.
var extension = regexp.MustCompile(`^[A-Za-z]+=[ -~]+$`)

// OAuthBearer takes the brokers' TLS settings, which a private token endpoint is likely to share.
func (b BrokerTokens) OAuthBearer(brokers setting.TLS) (sasl.Mechanism, error) {
	c := &check{}
	for _, name := range slices.Sorted(maps.Keys(b.Extensions)) {
		if name == "auth" || strings.Contains(name, "=") || !extension.MatchString(name+"="+b.Extensions[name]) {
			c.at("extensions."+name, "").Fail("cannot be sent; a name is letters and is not auth, and a value is one line of ASCII")
		}
	}
	source := credential.File(string(b.TokenFile))
	switch {
	case b.TokenFile == "" && b.TokenURL == "":
		c.at("token_url", "").Fail("missing; give it with client_id and client_secret, or else token_file")
	case b.TokenFile == "":
		source = c.oauth2("", &b.OAuth2, tokenTransport(brokers, proxyOf(c.at("proxy", Scalar(b.Proxy)))))
	case b.TokenURL+b.ClientID+b.ClientSecret != "" || len(b.Scopes)+len(b.Params) > 0:
		c.at("token_file", "").Fail("is given beside the settings of a token endpoint; keep one of the two")
	}
	return credential.OAuthBearer(source, b.Extensions), c.err
}

// MSK uses only Proxy.
func (b BrokerTokens) MSK() (sasl.Mechanism, error) {
	c := &check{}
	return credential.MSK(tokenTransport(setting.TLS{}, proxyOf(c.at("proxy", Scalar(b.Proxy)))).Proxy), c.err
}
