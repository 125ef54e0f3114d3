package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// mishap is the chance of each: a request lost or delayed, an answer lost or delayed.
	mishap       = 0.05
	longestDelay = 3 * time.Second
)

// network stands between the processors, and loses and delays their messages.
type network struct {
	mu                  sync.Mutex
	dice                *rand.Rand
	sent, lost, delayed int
}

// fate is what happens to a request or an answer.
type fate struct {
	lost  bool
	delay time.Duration
}

func (n *network) draw() fate {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sent++
	switch draw := n.dice.Float64(); {
	case draw < mishap:
		n.lost++
		return fate{lost: true}
	case draw < 2*mishap:
		n.delayed++
		return fate{delay: time.Duration(n.dice.Int64N(int64(longestDelay)))}
	}
	return fate{}
}

// carry passes one message, or hangs up on its sender.
func (n *network) carry() {
	f := n.draw()
	if f.lost {
		panic(http.ErrAbortHandler)
	}
	time.Sleep(f.delay)
}

func (n *network) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return fmt.Sprintf("%d requests and answers, of which %d were lost and %d delayed", n.sent, n.lost, n.delayed)
}

// link is the address that one processor advertises.
type link struct {
	network  *network
	listener net.Listener
}

func (n *network) newLink() (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	return &link{n, listener}, err
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) close() { _ = l.listener.Close() }

// serve relays to a processor until it exits.
func (l *link) serve(p *process) {
	server := &http.Server{Handler: l.network.relayTo(strings.TrimPrefix(p.url, "http://"))}
	go func() { _ = server.Serve(l.listener) }() // ends with Close
	go func() {
		<-p.exited
		_ = server.Close()
	}()
}

// relayTo delivers a delayed request even if its sender has given up, as a network does.
func (n *network) relayTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		n.carry()
		onward := request.Clone(context.Background())
		onward.URL.Scheme, onward.URL.Host, onward.RequestURI = "http", address, ""
		onward.Body = io.NopCloser(bytes.NewReader(body))
		answer, err := prober.Do(onward)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer answer.Body.Close()
		n.carry()
		maps.Copy(w.Header(), answer.Header)
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, answer.Body) // the sender sees what is missing
	}
}
