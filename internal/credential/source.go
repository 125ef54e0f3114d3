// Package credential gets the tokens that receivers, brokers and a registry ask for, and keeps them fresh.
package credential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Token is one credential. It never changes, and no part of it may be stored or logged.
type Token struct {
	// Secret is the text that a receiver could echo. It also tells one token from the next.
	Secret string
	// Sign returns the headers that prove a request. If it is nil, Secret is a bearer token.
	Sign func(request *http.Request, body []byte, now time.Time) (http.Header, error)
	// keys are those behind Sign, for a login that is no HTTP request.
	keys aws.Credentials
	// Expires is zero for one that lasts until it is refused.
	Expires time.Time
}

const (
	fetchTimeout = 10 * time.Second
	// Fetches are at least leastPause apart. After failures that doubles, up to longestPause.
	leastPause, longestPause = 250 * time.Millisecond, 10 * time.Second
	// longestRetryAfter bounds the pause that a token endpoint can ask for.
	longestRetryAfter = time.Minute
	// Renewals that refusals ask for are leastPatience apart. While they go on that doubles, up to
	// longestPatience, since a receiver may refuse some calls whatever the token.
	leastPatience, longestPatience = time.Second, 30 * time.Second
	// manyRefusals in a row, of a token that has been accepted, mean that it is revoked.
	manyRefusals = 10
	// After fewRefusals, such a token is not used even if no other can be had.
	fewRefusals = 3
)

// Source shares one token among all who ask. It renews that in the background, and only while it is
// asked, so only Await waits and an idle one costs nothing. It is safe for concurrent use.
type Source struct {
	// fetch's error must be safe to show.
	fetch func(context.Context) (*Token, error)
	// recheck is how often a token without an expiry is fetched again; zero is never.
	recheck time.Duration
	signs   bool

	mu   sync.Mutex
	held held
	// fetchingSince is zero unless a fetch is under way. None starts before nextFetch.
	fetchingSince, nextFetch time.Time
	failure                  error
	pause                    time.Duration
	// renewedAt is when a refusal last had a token replaced.
	renewedAt time.Time
	patience  time.Duration
}

// held is the present token. Each of its times is zero for never.
type held struct {
	*Token
	// It is renewed from renewAt. No work is begun for it after readyUntil, nor sent after usableUntil.
	renewAt, readyUntil, usableUntil time.Time
	// staleAt ends all three, after a refusal.
	staleAt  time.Time
	accepted bool
	refusals int
}

func (h *held) goodUntil(end, now time.Time) bool {
	before := func(t time.Time) bool { return t.IsZero() || now.Before(t) }
	return h.Token != nil && before(end) && before(h.staleAt)
}

// Signs reports whether its tokens have Sign.
func (s *Source) Signs() bool { return s.signs }

// believed reports whether the token's refusals may be about single reminders.
func (h *held) believed() bool { return h.accepted && h.refusals < fewRefusals }

// Ready reports whether work that needs a token may be begun, and if not, when to ask again.
func (s *Source) Ready(now time.Time) (ready bool, again time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewIfDue(now)
	switch {
	case s.held.goodUntil(s.held.readyUntil, now):
		return true, time.Time{}
	case s.fetchingSince.IsZero():
		return false, s.nextFetch
	}
	return false, now.Add(min(max(now.Sub(s.fetchingSince)/4, 2*time.Millisecond), leastPause))
}

// Token returns the one to send now, or nil.
func (s *Source) Token(now time.Time) *Token {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewIfDue(now)
	if s.held.goodUntil(s.held.usableUntil, now) {
		return s.held.Token
	}
	return nil
}

// Failure says why there is no token. It is nil if there is one, or if the first try is still in time.
func (s *Source) Failure(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.held.goodUntil(s.held.readyUntil, now):
		return nil
	case s.failure == nil && !s.fetchingSince.IsZero() && now.Sub(s.fetchingSince) > fetchTimeout:
		return fmt.Errorf("getting one has taken over %v", fetchTimeout)
	}
	return s.failure
}

// Accepted notes that a receiver has taken a token.
func (s *Source) Accepted(t *Token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Secret == s.held.Secret {
		s.held.accepted, s.held.refusals = true, 0
	}
}

// Refused has a token replaced, and returns how long it goes on being used until then.
func (s *Source) Refused(t *Token, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.held
	if t.Secret != h.Secret || !h.goodUntil(time.Time{}, now) {
		return 0
	}
	h.refusals++
	if s.failure != nil && h.believed() {
		h.renewAt = now
		return max(s.nextFetch.Sub(now), leastPause)
	}
	if h.accepted && h.refusals >= manyRefusals || now.Sub(s.renewedAt) > 4*longestPatience {
		s.patience = leastPatience
	}
	wait := max(s.renewedAt.Add(s.patience).Sub(now), 0)
	h.staleAt = now.Add(wait)
	s.renewIfDue(now)
	return wait
}

func (s *Source) renewIfDue(now time.Time) {
	if s.held.goodUntil(s.held.renewAt, now) || !s.fetchingSince.IsZero() || now.Before(s.nextFetch) {
		return
	}
	s.fetchingSince = now
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		t, err := s.fetch(ctx)
		s.fetched(t, err, time.Now())
	}()
}

// refusal is a token endpoint's answer.
type refusal struct {
	text       string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return r.text }

func (s *Source) fetched(t *Token, err error, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = t.check(now)
	}
	began := s.fetchingSince
	s.fetchingSince, s.failure = time.Time{}, err
	h := &s.held
	if err != nil {
		if !h.staleAt.IsZero() && h.believed() {
			h.staleAt, h.renewAt = time.Time{}, now
		}
		s.pause = min(max(2*s.pause, leastPause), longestPause)
		s.nextFetch = now.Add(s.pause)
		if r, ok := errors.AsType[*refusal](err); ok {
			s.nextFetch = now.Add(max(s.pause, min(r.retryAfter, longestRetryAfter)))
		}
		return
	}
	s.pause, s.nextFetch = 0, now.Add(leastPause)
	switch {
	case !h.staleAt.IsZero() && !began.Before(h.staleAt):
		*h = held{}
		if s.renewedAt.IsZero() || began.Sub(s.renewedAt) > 4*longestPatience {
			s.patience = leastPatience
		} else {
			s.patience = min(2*s.patience, longestPatience)
		}
		s.renewedAt = now
	case h.Token == nil || h.Secret != t.Secret:
		*h = held{}
	}
	h.Token, h.renewAt, h.readyUntil, h.usableUntil = t, time.Time{}, time.Time{}, time.Time{}
	if life := t.Expires.Sub(now); !t.Expires.IsZero() {
		h.renewAt = t.Expires.Add(-life / 4)
		h.readyUntil, h.usableUntil = t.Expires.Add(-min(life/5, 20*time.Second)), t.Expires.Add(-min(life/10, 10*time.Second))
	} else if s.recheck > 0 {
		h.renewAt, h.readyUntil = now.Add(s.recheck), now.Add(2*s.recheck)
	}
}

func (t *Token) check(now time.Time) error {
	switch {
	case t.Secret == "":
		return errors.New("the token is empty")
	case strings.ContainsFunc(t.Secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the token has a space, a second line or a character outside ASCII; give the token alone")
	case !t.Expires.IsZero() && !now.Before(t.Expires):
		return errors.New("the token has expired already; check this machine's clock")
	}
	return nil
}
