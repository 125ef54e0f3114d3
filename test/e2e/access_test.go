package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/stack"
)

const (
	readerToken, operatorToken = "reader-3f9a", "operator-77c1"
	bothTokens                 = "tokens: {read: " + readerToken + ", operate: " + operatorToken + "}\n"
)

func TestListeningBeyondLoopbackNeedsBothTokens(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	for _, tokens := range []string{"", "tokens: {operate: " + operatorToken + "}"} {
		s.Configure("listen: \"0.0.0.0:0\"\n" + tokens)
		p := s.Start("processor", "a")
		if p.Fails(); !strings.Contains(p.Log(), "set both tokens.read and tokens.operate") || strings.Contains(p.Log(), operatorToken) {
			t.Errorf("with %q it said %s", tokens, p.Log())
		}
	}
}

func TestReadTokenReadsAndOnlyOperateTokenActs(t *testing.T) {
	t.Parallel()
	s := stack.New(t, bothTokens)
	c := newDescribedAPI(s, s.Processor("a").URL())
	for _, open := range []string{"/healthz", "/readyz", "/metrics"} {
		c.expect(200, "GET "+open, "")
	}
	requests := []string{"POST " + fleet.PeerRoute, "GET /v1/nothing"}
	for pattern := range c.unseen {
		requests = append(requests, strings.ReplaceAll(pattern, "{id}", "x"))
	}
	for _, request := range requests {
		for _, c.token = range []string{"", "wrong", operatorToken + "x"} {
			c.refused(401, "unauthorized", "bearer", request, "{}")
		}
		for _, c.token = range []string{readerToken, operatorToken} {
			acts := !strings.HasPrefix(request, "GET") && request != "POST /v1/previews" && request != "POST /v1/searches"
			if status, answer := c.try(request, "{}"); status == 401 || (status == 403) != (acts && c.token == readerToken) {
				t.Errorf("%s with %s answered %d %s", request, c.token, status, answer)
			}
		}
	}
	c.expect(200, "GET /v1/status", "", "Host", "duebell.test")
}

func TestProcessorsAskEachOtherOverTLSWithTheOperateToken(t *testing.T) {
	t.Parallel()
	// The test server lends its certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	secured := fmt.Sprintf("tls: {ca: %q, cert: %[1]q, key: %q}\n", cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	s := stack.New(t, bothTokens+secured)
	a := s.Start("processor", "a")
	s.Start("processor", "b")
	c := newDescribedAPI(s, strings.Replace(a.URL(), "http:", "https:", 1))
	c.token, c.transport.TLSClientConfig = readerToken, lender.Client().Transport.(*http.Transport).TLSClientConfig
	for _, p := range c.waitServing(2).Processors {
		if !strings.HasPrefix(p.URL, "https://") {
			t.Errorf("a processor is asked at %s", p.URL)
		}
	}

	s.Configure(strings.Replace(bothTokens, operatorToken, "another", 1) + secured)
	s.Start("processor", "stranger")
	s.Until("the status named the wrong token", func() bool {
		status := apiAnswer[query.Status](c, 200, "GET /v1/status", "")
		return status.Verdict == query.Incomplete && strings.Contains(fmt.Sprint(status.Findings), "same tokens")
	})
}

func TestPagesOfOtherSitesCanNeitherReadNorAct(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	c := newDescribedAPI(s, s.Processor("a").URL())
	for _, host := range []string{"other.test", "other.test:8080", "localhost.other.test", "127.0.0.1.other.test"} {
		for _, request := range []string{"GET /v1/reminders", "POST /v1/reminders", "POST " + fleet.PeerRoute} {
			c.refused(403, "forbidden", "localhost", request, `{"id":"rent"}`, "Host", host)
		}
	}
	for _, header := range [][]string{{"Origin", "https://other.test"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		for _, path := range []string{"/v1/reminders", "/v1/operations", "/v1/operations/x/stop", fleet.PeerRoute} {
			c.refused(403, "forbidden", "another site", "POST "+path, `{"id":"rent"}`, header...)
		}
	}
	c.expect(405, "OPTIONS /v1/reminders", "", "Origin", "https://other.test", "Access-Control-Request-Method", "POST")
	if n := len(s.Records(s.Names.Input)); n != 0 {
		t.Errorf("refused requests wrote %d records", n)
	}
	c.expect(200, "GET /v1/status", "", "Host", "localhost:8080")
	c.expect(200, "GET /metrics", "", "Host", "other.test")
	c.expect(202, "POST /v1/reminders", `{"id":"rent"}`, "Origin", c.base, "Sec-Fetch-Site", "same-origin")
	s.Expect("rent", 1, delivered)
}
