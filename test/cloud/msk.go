package cloud

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const mskRegion = "eu-west-1"

// MSK stands in for STS, and has the embedded broker check logins by the keys that it gave out.
type MSK struct {
	// Env has a program assume a role there, as a pod does with its service account.
	Env []string

	mu   sync.Mutex
	keys map[string]aws.Credentials
	seen MSKLogins
}

// MSKLogins is what has happened so far.
type MSKLogins struct {
	// Keys counts the logins with each access key, and Sessions the roles assumed under each name.
	Keys, Sessions map[string]int
	Refused        int
}

// StartMSK gives out keys that last for life, and ends each session with its key.
func StartMSK(t testing.TB, cluster *kfake.Cluster, life time.Duration) *MSK {
	m := &MSK{keys: map[string]aws.Credentials{}, seen: MSKLogins{Keys: map[string]int{}, Sessions: map[string]int{}}}
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys := aws.Credentials{AccessKeyID: "ASIA" + rand.Text(), SecretAccessKey: rand.Text(), SessionToken: SessionToken, Expires: time.Now().Add(life)}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.keys[keys.AccessKeyID] = keys
		m.seen.Sessions[r.PostFormValue("RoleSessionName")]++
		fmt.Fprintf(w, "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>"+
			"<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>"+
			"</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>", keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, keys.Expires.UTC().Format(time.RFC3339Nano))
	}))
	t.Cleanup(sts.Close)
	identity := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(identity, []byte("web-identity"), 0o600); err != nil {
		t.Fatal(err)
	}
	m.Env = []string{
		"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN=", "AWS_REGION=" + mskRegion, "AWS_ENDPOINT_URL_STS=" + sts.URL,
		"AWS_ROLE_ARN=arn:aws:iam::000000000000:role/duebell", "AWS_WEB_IDENTITY_TOKEN_FILE=" + identity,
	}
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		reply := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if reply.SupportedMechanisms = []string{"AWS_MSK_IAM"}; request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
			reply.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return reply, nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		reply.SASLAuthBytes = []byte(`{"version": "2020_10_22"}`)
		if reply.SessionLifetimeMillis = m.login(t, request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes).Milliseconds(); reply.SessionLifetimeMillis <= 0 {
			reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return reply, nil, true
	})
	return m
}

// login has the SDK sign the same request, and returns how long the key has left if the two agree.
func (m *MSK) login(t testing.TB, message []byte) time.Duration {
	var given map[string]string
	_ = json.Unmarshal(message, &given) // nothing then matches
	at, _ := time.Parse("20060102T150405Z", given["x-amz-date"])
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, keys := range m.keys {
		request, _ := http.NewRequest(http.MethodGet, "https://"+given["host"]+"/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
		signed, _, _ := v4.NewSigner().PresignHTTP(t.Context(), keys, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", mskRegion, at)
		address, err := url.Parse(signed)
		if err == nil && address.Query().Get("X-Amz-Signature") == given["x-amz-signature"] && time.Until(keys.Expires) > time.Millisecond {
			m.seen.Keys[id]++
			return time.Until(keys.Expires)
		}
	}
	m.seen.Refused++
	return 0
}

// Logins returns a copy.
func (m *MSK) Logins() MSKLogins {
	m.mu.Lock()
	defer m.mu.Unlock()
	return MSKLogins{maps.Clone(m.seen.Keys), maps.Clone(m.seen.Sessions), m.seen.Refused}
}
