package cloud

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// ClientSecret is what an Issuer expects of the client duebell. TokenPrefix begins each of its tokens.
const ClientSecret, TokenPrefix = "client-secret", "issued/token+"

// Issuer is an OAuth 2 token endpoint. It takes client credentials, and the assertions of ServiceAccount.
type Issuer struct {
	URL string

	mu       sync.Mutex
	valid    map[string]time.Time
	down     bool
	requests []url.Values
}

// StartIssuer returns one whose tokens last for life.
func StartIssuer(t testing.TB, life time.Duration) *Issuer {
	return startIssuer(t, life, func(string) string { return TokenPrefix + rand.Text() })
}

// StartJWTIssuer returns one whose tokens are as JWT makes them, for the scope that is asked for.
func StartJWTIssuer(t testing.TB, life time.Duration, subject string) *Issuer {
	return startIssuer(t, life, func(scope string) string { return JWT(subject, scope, life) })
}

// JWT returns a token without a signature. Each begins with JWTPrefix.
func JWT(subject, scope string, life time.Duration) string {
	claims := fmt.Appendf(nil, `{"sub": %q, "scope": %q, "jti": %q, "exp": %.3f}`, subject, scope, rand.Text(), float64(time.Now().Add(life).UnixMilli())/1000)
	return JWTPrefix + base64.RawURLEncoding.EncodeToString(claims) + "."
}

// JWTPrefix is {"alg":"none"}.
const JWTPrefix = "eyJhbGciOiJub25lIn0."

func startIssuer(t testing.TB, life time.Duration, issue func(scope string) string) *Issuer {
	i := &Issuer{valid: map[string]time.Time{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		known := knows(r)
		i.mu.Lock()
		defer i.mu.Unlock()
		i.requests = append(i.requests, r.PostForm)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case i.down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case !known:
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, "not "+r.PostForm.Encode())
		default:
			token := issue(r.PostFormValue("scope"))
			i.valid[token] = time.Now().Add(life)
			fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": %d}`, token, life/time.Second)
		}
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL + "/token"
	return i
}

func knows(r *http.Request) bool {
	if r.PostFormValue("grant_type") == "client_credentials" {
		id, secret, _ := r.BasicAuth()
		return id == "duebell" && secret == ClientSecret
	}
	assertion := r.PostFormValue("assertion")
	at := strings.LastIndex(assertion, ".")
	signed, _ := base64.RawURLEncoding.DecodeString(assertion[at+1:])
	sum := sha256.Sum256([]byte(assertion[:max(at, 0)]))
	return rsa.VerifyPKCS1v15(&GoogleKey().PublicKey, crypto.SHA256, sum[:], signed) == nil
}

// Accepts reports whether a request has a token that is good now.
func (i *Issuer) Accepts(header http.Header) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	token, isBearer := strings.CutPrefix(header.Get("Authorization"), "Bearer ")
	return isBearer && time.Now().Before(i.valid[token])
}

// Revoke ends every token so far.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.valid)
}

// SetDown has it answer 503, or work again.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Requests returns the form of each so far.
func (i *Issuer) Requests() []url.Values {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.requests)
}
