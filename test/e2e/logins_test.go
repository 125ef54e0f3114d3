package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/cloud"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const tokenLife = 5 * time.Second

// retriedThroughout sends, for that long, reminders that each need the processor and the router.
func retriedThroughout(s *stack.Stack, prefix string, d time.Duration) (all []event) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second / 5) {
		e := event{"id": fmt.Sprint(prefix, len(all))}
		s.Receiver.Script(e["id"].(string), receiver.Status(503), receiver.OK())
		s.Send(e)
		all = append(all, e)
	}
	return all
}

func oauthStack(t *testing.T, login string) *stack.Stack {
	s := stack.Secured(t, broker.SASL, oauthSettings(login))
	if s.Broker.Kind != broker.KindKafka {
		t.Skip("the embedded broker has no OAUTHBEARER")
	}
	return s
}

func oauthSettings(login string) string {
	return securedSettings(fmt.Sprintf("%s, sasl: {mechanism: OAUTHBEARER, %s}", withAuthority, login)) + "\ndestination_defaults: {breaker: {failures: 0}}"
}

func tokenEndpoint(issuer *cloud.Issuer, secret, scope string) string {
	return fmt.Sprintf("token_url: %q, client_id: duebell, client_secret: %s, scopes: [%s], extensions: {logicalCluster: lkc-1}", issuer.URL, secret, scope)
}

func TestOAuthBearerOutlastsItsTokensAndTheirEndpoint(t *testing.T) {
	t.Parallel()
	issuer := cloud.StartJWTIssuer(t, tokenLife, broker.Admin)
	s := oauthStack(t, tokenEndpoint(issuer, cloud.ClientSecret, "kafka"))
	p, router := s.Processor("a"), s.Router()
	s.ExpectAll(retriedThroughout(s, "before", 2*tokenLife+time.Second), 2, delivered)
	assert.GreaterOrEqual(t, len(issuer.Requests()), 2*3)
	assert.Zero(t, p.Metric("duebell_commit_failures_total"))
	expectSendWorks(s)

	issuer.SetDown(true)
	during := retriedThroughout(s, "during", tokenLife+2*time.Second)
	operatorOf(s, p).sees(anyExit, "status", "no token can be had", "answered 503")
	issuer.SetDown(false)
	s.ExpectAll(during, 2, delivered)
	for _, secret := range []string{cloud.ClientSecret, cloud.JWTPrefix} {
		assert.NotContains(t, p.Log()+router.Log(), secret)
	}
}

func TestOAuthBearerFollowsATokenFile(t *testing.T) {
	t.Parallel()
	s := oauthStack(t, "token_file: token")
	rotate := func() {
		putFile(s, "next", cloud.JWT(broker.Admin, "kafka", 3*tokenLife)+"\n")
		s.Must(os.Rename(filepath.Join(s.Dir, "next"), filepath.Join(s.Dir, "token")))
	}
	rotate()
	p := s.Processor("a")
	s.Router()
	for round := range 4 {
		rotate()
		s.ExpectAll(retriedThroughout(s, fmt.Sprint(round, "-"), tokenLife-time.Second), 2, delivered)
	}
	assert.Zero(t, p.Metric("duebell_commit_failures_total"))
}

func TestARefusedTokenNamesItsCause(t *testing.T) {
	t.Parallel()
	issuer := cloud.StartJWTIssuer(t, time.Hour, broker.Admin)
	for login, want := range map[string]string{
		tokenEndpoint(issuer, "mistyped", "kafka"):         "answered 401 invalid_client; check kafka.sasl",
		tokenEndpoint(issuer, cloud.ClientSecret, "other"): "audience and scopes",
		"token_file: gone": "no such file",
	} {
		said := oauthStack(t, login).Start("processor", "a").Fails()
		assert.Contains(t, said, want)
		assert.NotContains(t, said, "mistyped")
	}
}

func TestMSKLoginsAreSignedAndRenewed(t *testing.T) {
	t.Parallel()
	s := stack.On(t, broker.Embedded(t), securedSettings("sasl: {mechanism: AWS_MSK_IAM}")+"\ndestination_defaults: {breaker: {failures: 0}}")
	msk := cloud.StartMSK(t, s.Broker.Fake, tokenLife)
	s.Env = msk.Env
	s.Processor("a")
	s.Router()
	s.ExpectAll(retriedThroughout(s, "a", tokenLife+time.Second), 2, delivered)
	expectSendWorks(s)
	logins := msk.Logins()
	assert.Zero(t, logins.Refused)
	assert.GreaterOrEqual(t, len(logins.Keys), 2+2+1, "two keys for each server, and the command's")
	assert.Equal(t, []string{"duebell"}, slices.Collect(maps.Keys(logins.Sessions)))

	s.Env = []string{"AWS_REGION=eu-west-1"} // the suite's own keys are not the role's
	assert.Contains(t, s.Start("processor", "b").Fails(), "kafka-cluster:Connect")
}
