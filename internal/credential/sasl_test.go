package credential

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/duebell/duebell/test/cloud"
)

func TestLoginsShareATokenUntilABrokerRefusesIt(t *testing.T) {
	issuer := cloud.StartIssuer(t, time.Hour)
	source := OAuth2(&clientcredentials.Config{TokenURL: issuer.URL, ClientID: "duebell", ClientSecret: cloud.ClientSecret}, &http.Transport{DisableKeepAlives: true})
	mechanism := OAuthBearer(source, map[string]string{"pool": "p-1"})
	login := func(reply string) (string, error) {
		session, first, err := mechanism.Authenticate(t.Context(), "broker:9092")
		if err == nil {
			_, _, err = session.Challenge([]byte(reply))
		}
		return string(first), err
	}
	first, err := login("")
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(first, "n,,\x01auth=Bearer "+cloud.TokenPrefix) && strings.HasSuffix(first, "\x01pool=p-1\x01\x01"), first)
	refused, _ := login(`{"status":"invalid_token"}`)
	assert.Equal(t, first, refused)
	next, err := login("")
	require.NoError(t, err)
	assert.NotEqual(t, first, next)
}

func TestAwaitSaysWhyThereIsNoTokenAndRecovers(t *testing.T) {
	issuer := cloud.StartIssuer(t, time.Hour)
	issuer.SetDown(true)
	source := OAuth2(&clientcredentials.Config{TokenURL: issuer.URL, ClientID: "duebell", ClientSecret: cloud.ClientSecret}, &http.Transport{DisableKeepAlives: true})
	_, err := source.Await(t.Context())
	assert.ErrorAs(t, err, new(Missing))
	assert.ErrorContains(t, err, "answered 503")

	issuer.SetDown(false)
	time.Sleep(leastPause)
	_, err = source.Await(t.Context())
	assert.NoError(t, err, "the failure before is not this try's")
}
