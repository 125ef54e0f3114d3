package destination

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

// Auth is how a request proves who makes it. Exactly one field is set.
type Auth struct {
	OAuth2     *OAuth2 `json:"oauth2,omitempty" yaml:"oauth2"`
	Google     *Google `json:"google,omitempty" yaml:"google"`
	AWS        *AWS    `json:"aws,omitempty" yaml:"aws"`
	Basic      *Basic  `json:"basic,omitempty" yaml:"basic"`
	BearerFile Path    `json:"bearer_file,omitempty" yaml:"bearer_file"`
}

// OAuth2 is the client credentials grant.
type OAuth2 struct {
	TokenURL     string            `json:"token_url,omitempty" yaml:"token_url"`
	ClientID     string            `json:"client_id,omitempty" yaml:"client_id"`
	ClientSecret string            `json:"client_secret,omitempty" yaml:"client_secret"`
	Scopes       []string          `json:"scopes,omitempty" yaml:"scopes"`
	Params       map[string]string `json:"params,omitempty" yaml:"params"`
}

// Google is a service account, or the default chain.
type Google struct {
	Credentials FileText `json:"credentials,omitempty" yaml:"credentials"`
	Scopes      []string `json:"scopes,omitempty" yaml:"scopes"`
}

// AWS is Signature Version 4.
type AWS struct {
	Service string `json:"service,omitempty" yaml:"service"`
	Region  string `json:"region,omitempty" yaml:"region"`
}

// Basic is a user name and a password.
type Basic struct {
	Username string `json:"username,omitempty" yaml:"username"`
	Password string `json:"password,omitempty" yaml:"password"`
}

// Path names a file that is read while the processor runs. It is absolute.
type Path string

// FileText is the contents of a JSON file, which a configuration may give by its path.
type FileText string

// tokenKey is equal for requests that can share their tokens.
type tokenKey struct {
	auth, proxy string
	tls         setting.TLS
}

// authorize sets how a request proves itself. key is that of auth.
func (cc *Compiler) authorize(c *check, key string, auth *Auth, shared tokenKey, into *sender.Request) {
	kinds := 0
	for _, set := range []bool{auth.OAuth2 != nil, auth.Google != nil, auth.AWS != nil, auth.Basic != nil, auth.BearerFile != ""} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		c.at(key, "").Fail("names %d ways; give exactly one of oauth2, google, aws, basic and bearer_file", kinds)
		return
	}
	if auth.Basic != nil {
		into.Basic = c.basic(key+".basic.username", *auth.Basic)
		return
	}
	text, _ := json.Marshal(auth) // it is all strings
	shared.auth = string(text)
	into.Tokens = cc.tokens[shared]
	if into.Tokens == nil {
		into.Tokens = c.tokenSource(key, auth, tokenTransport(shared.tls, into.Proxy))
	}
	if c.err == nil {
		cc.tokens[shared] = into.Tokens
	}
}

func (c *check) basic(usernameKey string, b Basic) *url.Userinfo {
	if b.Username == "" || strings.Contains(b.Username, ":") {
		c.at(usernameKey, "").Fail("is missing, or has a colon; give the name alone")
	}
	return url.UserPassword(b.Username, b.Password)
}

func (c *check) tokenSource(key string, auth *Auth, transport *http.Transport) *credential.Source {
	switch {
	case auth.OAuth2 != nil:
		return c.oauth2(key+".oauth2.", auth.OAuth2, transport)
	case auth.Google != nil:
		scopes := auth.Google.Scopes
		if len(scopes) == 0 {
			scopes = []string{"https://www.googleapis.com/auth/cloud-platform"}
		}
		source, err := credential.Google(string(auth.Google.Credentials), scopes, transport)
		if err != nil {
			c.at(key+".google.credentials", "").Fail("%v", err)
		}
		return source
	case auth.AWS != nil:
		return credential.AWS(c.required(key+".aws.service", auth.AWS.Service, "ses"), c.required(key+".aws.region", auth.AWS.Region, "eu-west-1"), transport.Proxy)
	}
	return credential.File(string(auth.BearerFile))
}

func (c *check) oauth2(prefix string, o *OAuth2, transport *http.Transport) *credential.Source {
	config := &clientcredentials.Config{
		TokenURL: c.required(prefix+"token_url", o.TokenURL, "https://login.example.com/oauth/token"),
		ClientID: c.required(prefix+"client_id", o.ClientID, "duebell"), ClientSecret: strings.TrimSpace(o.ClientSecret),
		Scopes: o.Scopes, EndpointParams: url.Values{},
	}
	c.webAddress(prefix+"token_url", config.TokenURL)
	for name, value := range o.Params {
		config.EndpointParams.Set(name, value)
	}
	if len(o.Scopes) > 0 && config.EndpointParams.Has("scope") {
		c.at(prefix+"params.scope", "").Fail("scopes sets this too; keep one of them")
	}
	return credential.OAuth2(config, transport)
}

func (c *check) required(key, text, example string) string {
	if text == "" {
		c.at(key, "").Fail("missing; give it, such as %s", example)
	}
	return strings.TrimSpace(text)
}

func (c *check) webAddress(key, address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.at(key, "").Fail("is not a URL; write it as https://host/path")
		return new(url.URL)
	}
	return u
}

// tokenTransport trusts the system's authorities beside the destination's, since a private receiver often has a public login.
func tokenTransport(t setting.TLS, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	config := new(tls.Config)
	if t.CA != "" {
		system, _ := x509.SystemCertPool() // nil if there is none
		config.RootCAs = cmp.Or(system, x509.NewCertPool())
		config.RootCAs.AppendCertsFromPEM([]byte(t.CA))
	}
	if pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key)); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	if proxy == nil {
		proxy = http.ProxyURL(nil)
	}
	return &http.Transport{Proxy: proxy, TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}
}
