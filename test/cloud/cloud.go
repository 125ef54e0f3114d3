// Package cloud gives tests static credentials for AWS and Google, and keeps the libraries of both
// from looking for any others.
package cloud

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// The AWS credentials, which no account has.
const (
	AccessKey    = "AKIATESTTESTTESTTEST"
	secretKey    = "test-secret-key"
	SessionToken = "test/session+token=="
)

// Main runs a package's tests in an environment that the programs which they start inherit. Google's
// library cannot be told not to ask for metadata, so it is told to ask a server here, which fails the tests.
func Main(run func() int) int {
	var requests atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") || strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_SESSION_TOKEN": SessionToken,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.URL,
		// The SDK gets credentials before it reads the endpoint that is for all services.
		"AWS_ENDPOINT_URL_STS":           metadata.URL,
		"GOOGLE_APPLICATION_CREDENTIALS": os.DevNull, "GCE_METADATA_HOST": metadata.Listener.Addr().String(),
	} {
		_ = os.Setenv(name, value)
	}
	defer metadata.Close()
	code := run()
	if requests.Load() > 0 {
		fmt.Println("FAIL: a cloud's library asked for metadata")
		return 1
	}
	return code
}

// GoogleKey is that of the service account.
var GoogleKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // it cannot fail
	return key
})

// ServiceAccount returns a key file whose tokens come from tokenURL.
func ServiceAccount(tokenURL string) string {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(GoogleKey())})
	text, _ := json.Marshal(map[string]string{"type": "service_account", "client_email": "duebell@example.com", "private_key": string(key), "token_uri": tokenURL})
	return string(text)
}

var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + AccessKey + `/(\S+), SignedHeaders=(\S+), Signature=(\S+)$`)

// SignedFor checks a request without a query as Signature Version 4 prescribes, and apart from the SDK.
func SignedFor(service, region string, r *http.Request, body []byte) bool {
	parts, date := signature.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Date")
	if parts == nil || len(date) < 8 || r.Header.Get("X-Amz-Security-Token") != SessionToken {
		return false
	}
	scope := []string{date[:8], region, service, "aws4_request"}
	canonical := r.Method + "\n" + r.URL.EscapedPath() + "\n\n"
	for name := range strings.SplitSeq(parts[2], ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		canonical += name + ":" + value + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", parts[2], sha256.Sum256(body))
	key := []byte("AWS4" + secretKey)
	for _, text := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, strings.Join(scope, "/"), sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return parts[1] == strings.Join(scope, "/") && parts[3] == hex.EncodeToString(key)
}
