package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTheNetworkLosesRequestsAndAnswersAndChangesNone(t *testing.T) {
	const sent = 200
	var arrived, answered atomic.Int64
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, r.Method+" "+r.URL.Path+" "+string(body))
	}))
	defer peer.Close()
	n := &network{dice: rand.New(rand.NewPCG(1, 3))}
	front := httptest.NewServer(n.relayTo(peer.Listener.Addr().String()))
	defer front.Close()

	var senders sync.WaitGroup
	for range sent {
		senders.Go(func() {
			reply, err := front.Client().Post(front.URL+"/share", "text/plain", strings.NewReader("a loan"))
			if err != nil {
				return
			}
			defer reply.Body.Close()
			answered.Add(1)
			if body, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusAccepted || string(body) != "POST /share a loan" {
				t.Errorf("the answer is %d %q", reply.StatusCode, body)
			}
		})
	}
	senders.Wait()
	if arrived.Load() == sent || answered.Load() == arrived.Load() || answered.Load() < sent/2 {
		t.Errorf("of %d requests, %d arrived and %d were answered; the network counts %s", sent, arrived.Load(), answered.Load(), n)
	}
}
