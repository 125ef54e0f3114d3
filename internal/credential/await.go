package credential

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"
)

// Missing is why there is no token. It hides its cause's type, so that nobody takes a token endpoint
// that cannot be dialled for the server that wanted the token.
type Missing string

func (m Missing) Error() string { return "no token can be had: " + string(m) }

// Await returns a token, or a Missing as soon as a fetch has failed.
func (s *Source) Await(ctx context.Context) (*Token, error) {
	for began := time.Now(); ; {
		now := time.Now()
		ready, again := s.Ready(now)
		t, failure := s.Token(now), s.Failure(now)
		switch {
		// One that is near its end, or due to be read again, is used only for want of a better.
		case t != nil && (ready || failure != nil):
			return t, nil //nolint:nilerr // The token still works.
		// An old failure says nothing about the fetch that this has just begun.
		case failure != nil && (!s.isFetching() || now.Sub(began) > fetchTimeout):
			return nil, Missing(failure.Error())
		}
		select {
		case <-time.After(again.Sub(now)):
		case <-ctx.Done():
			return nil, Missing(fmt.Sprint("it did not come in time: ", context.Cause(ctx)))
		}
	}
}

func (s *Source) isFetching() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.fetchingSince.IsZero()
}

// Transport adds a token to requests that have no body.
func (s *Source) Transport(next http.RoundTripper) http.RoundTripper { return tokenTransport{s, next} }

type tokenTransport struct {
	source *Source
	next   http.RoundTripper
}

func (tt tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t, err := tt.source.Await(request.Context())
	if err != nil {
		return nil, err
	}
	proof := http.Header{"Authorization": {"Bearer " + t.Secret}}
	if t.Sign != nil {
		if proof, err = t.Sign(request.Clone(request.Context()), nil, time.Now()); err != nil {
			return nil, err
		}
	}
	request = request.Clone(request.Context())
	maps.Copy(request.Header, proof)
	reply, err := tt.next.RoundTrip(request)
	if err == nil && reply.StatusCode == http.StatusUnauthorized {
		tt.source.Refused(t, time.Now())
	}
	return reply, err
}
