package main

import (
	"context"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/duebell/duebell/test/drill/check"
)

// The receiver throttles in spells, since one 429 holds a whole region.
const (
	throttleEvery = 23 * time.Second
	throttleFor   = time.Second
)

// receiver is an unreliable provider on loopback that drops no repeat. Unlike
// the suites' receiver, it takes its times from the kernel.
type receiver struct {
	url    string
	seed   uint64
	began  time.Time
	server *http.Server
	// release ends the wait of every reply, now and later.
	release context.CancelFunc

	mu       sync.Mutex
	requests []check.Request
	seen     map[reminder]int
	accepted map[reminder]bool
	// script, if set, gives each request its status in place of the dice.
	script func(check.Request) (status int)
}

type connKey struct{}

func startReceiver(seed uint64) (*receiver, error) {
	listener, err := listenStamped("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &receiver{
		url: "http://" + listener.Addr().String(), seed: seed, began: time.Now(),
		seen: map[reminder]int{}, accepted: map[reminder]bool{},
	}
	r.server = &http.Server{Handler: r, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}}
	patient, release := context.WithCancel(context.Background())
	r.release, r.server.BaseContext = release, func(net.Listener) context.Context { return patient }
	go func() { _ = r.server.Serve(listener) }() // ends with close
	return r, nil
}

func (r *receiver) close() { _ = r.server.Close() }

// follow replaces the receiver's chance failures. A status of zero is never given,
// however long the caller waits.
func (r *receiver) follow(script func(check.Request) (status int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = script
}

func (r *receiver) log() []check.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// idle reports whether the last quarter of a second had no request.
func (r *receiver) idle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.requests) == 0 || time.Since(r.requests[len(r.requests)-1].At) > time.Second/4
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	q := check.Request{At: arrivalOn(request.Context().Value(connKey{}).(net.Conn)), Lookup: request.URL.Path == "/lookup"}
	q.Destination = request.URL.Query().Get("to")
	if q.Lookup {
		q.ID = request.URL.Query().Get("id")
	} else {
		q.ID, _ = url.PathUnescape(request.Header.Get("Idempotency-Key")) // an empty id fails a check
		q.Sender = request.Header.Get(senderHeader)
		if second, err := strconv.ParseInt(request.Header.Get("Webhook-Timestamp"), 10, 64); err == nil {
			q.Signed = time.Unix(second, 0)
		}
	}
	if _, err := io.Copy(io.Discard, request.Body); err != nil {
		panic(http.ErrAbortHandler) // part of a request has no effect
	}
	_ = sleep(request.Context(), r.decide(&q)) // cut short by the caller, or by release
	switch q.Status {
	case 0:
		panic(http.ErrAbortHandler) // hangs up
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(q.Status)
}

// decide logs a request with its fate, and returns how long the reply takes.
func (r *receiver) decide(q *check.Request) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	which := reminder{q.ID, q.Destination}
	r.seen[which]++
	hash := fnv.New64a()
	hash.Write([]byte(q.ID + q.Destination))
	doomed := rand.New(rand.NewPCG(r.seed, hash.Sum64())).Float64() < 0.002
	dice := rand.New(rand.NewPCG(r.seed+uint64(r.seen[which]), hash.Sum64()))
	draw, takes := dice.Float64(), time.Duration(2+dice.IntN(30))*time.Millisecond

	switch {
	case r.script != nil:
		q.Status = r.script(*q)
		q.Accepted = q.Status == http.StatusOK
		if q.Status == 0 {
			takes = longestTrace
		}
	case q.Lookup && draw < 0.05:
		q.Status = http.StatusServiceUnavailable
	case q.Lookup && r.accepted[which]:
		q.Status = http.StatusOK
	case q.Lookup:
		q.Status = http.StatusNotFound
	case q.At.Sub(r.began)%throttleEvery > throttleEvery-throttleFor:
		q.Status = http.StatusTooManyRequests
	case doomed || draw < 0.02:
		q.Status = http.StatusServiceUnavailable
	case draw < 0.023:
		q.Status = http.StatusBadRequest
	case draw < 0.025: // hangs up, to no effect
	case draw < 0.028: // accepts and hangs up
		q.Accepted = true
	case draw < 0.029: // accepts and outlasts the caller
		q.Accepted, takes = true, callTimeout+time.Second
	default:
		q.Accepted, q.Status = true, http.StatusOK
	}
	r.accepted[which] = r.accepted[which] || q.Accepted
	q.Took = takes
	r.requests = append(r.requests, *q)
	return takes
}
