package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duebell/duebell/internal/processor"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// PeerRoute is where processors put a query.Question to each other.
const PeerRoute = "/internal/v1/ask"

const (
	// membersMaxAge spares the broker a request for each one that the fleet gets.
	membersMaxAge = 500 * time.Millisecond
	sharersMaxAge = time.Second
	// quickTimeout is for questions that read counts or single rows, so that a
	// frozen processor does not freeze status. scanTimeout is for the others.
	quickTimeout = 3 * time.Second
	scanTimeout  = 50 * time.Second
	// maxReplyBytes allows a full page from each of many shards.
	maxReplyBytes = 256 << 20
)

// asker finds the processors of a deployment, and puts questions to them.
type asker struct {
	local  *processor.Processor
	url    string
	client *http.Client
	// own answers for the local one.
	own func(context.Context, query.Question) (query.Reply, error)

	membersMu sync.Mutex
	members   atomic.Pointer[[]string]
	membersAt time.Time
}

// answers is every processor's reply to one question.
type answers struct {
	query.Coverage
	replies []query.Reply
	// shards has one reply for each partition that was reported, in order.
	shards []query.ShardReply
	silent []silence
}

// silence is why a processor did not answer, or without a URL why the group's members are not known.
type silence struct {
	url string
	err error
}

func (s silence) String() string {
	if s.url == "" {
		return s.err.Error()
	}
	return fmt.Sprintf("the processor at %s did not answer: %v", s.url, s.err)
}

// ask puts a question to every processor at once.
func (a *asker) ask(ctx context.Context, q query.Question) answers {
	timeout := quickTimeout
	if q.Slow() {
		timeout = scanTimeout
	}
	urls, err := a.findMembers(ctx, membersMaxAge)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var (
		all     answers
		asking  sync.WaitGroup
		replies = make([]query.Reply, len(urls))
		errs    = make([]error, len(urls))
	)
	if err != nil {
		all.silent = append(all.silent, silence{err: err})
	}
	for i, url := range urls {
		asking.Go(func() {
			ctx, cancel := context.WithCancelCause(ctx)
			defer cancel(nil)
			// Nobody waits for the selection of a cohort, so that can sit a freeze out.
			if timeout > quickTimeout && url != a.url && (q.Select == nil || q.Select.Order == nil) {
				go func() { cancel(a.awaitSilence(ctx, url)) }()
			}
			replies[i], errs[i] = a.askOne(ctx, url, q)
		})
	}
	asking.Wait()

	best := map[int32]query.ShardReply{}
	for i, reply := range replies {
		if errs[i] != nil {
			all.silent = append(all.silent, silence{urls[i], errs[i]})
			continue
		}
		// Two members with one address reach the same processor.
		if slices.ContainsFunc(all.replies, func(r query.Reply) bool {
			return r.Processor.Instance == reply.Processor.Instance && r.Processor.URL == reply.Processor.URL
		}) {
			continue
		}
		all.replies = append(all.replies, reply)
		for _, s := range reply.Shards {
			if other, seen := best[s.Number]; !seen || s.Restored && (!other.Restored || s.Phase == query.Serving) {
				best[s.Number] = s
			}
		}
	}
	all.Missing = []int32{}
	for number := range a.local.Layout().Shards {
		if _, reported := best[number]; !reported {
			best[number] = query.ShardReply{Shard: query.Shard{Number: number, Phase: query.Unowned}}
		}
		if !best[number].Restored {
			all.Missing = append(all.Missing, number)
		}
	}
	all.shards = slices.SortedFunc(maps.Values(best), func(a, b query.ShardReply) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

// awaitSilence returns once a processor has twice left an empty question unanswered, so
// that a frozen one is not given the time of a scan.
func (a *asker) awaitSilence(ctx context.Context, url string) error {
	for misses := 0; misses < 2 && stream.Sleep(ctx, membersMaxAge); misses++ {
		probing, cancel := context.WithTimeout(ctx, quickTimeout)
		if _, err := a.askOne(probing, url, query.Question{}); err == nil {
			misses = -1
		}
		cancel()
	}
	return errors.New("it has stopped answering")
}

// findMembers returns the URLs of the group's members. While the broker cannot be
// asked, it returns the last ones known with the error.
func (a *asker) findMembers(ctx context.Context, maxAge time.Duration) ([]string, error) {
	a.membersMu.Lock()
	defer a.membersMu.Unlock()
	if time.Since(a.membersAt) < maxAge {
		return a.knownMembers(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	members, err := stream.Members(ctx, a.local.Client(), a.local.Config().Group)
	var urls []string
	for _, m := range members {
		urls = append(urls, m.URL)
	}
	if err != nil {
		urls = a.knownMembers()
	} else {
		a.membersAt = time.Now()
	}
	a.members.Store(new(slices.Compact(slices.Sorted(slices.Values(append([]string{a.url}, urls...))))))
	return a.knownMembers(), err
}

func (a *asker) knownMembers() []string { return *a.members.Load() }

func (a *asker) askOne(ctx context.Context, url string, q query.Question) (reply query.Reply, err error) {
	if url == a.url {
		return a.own(ctx, q)
	}
	arrived, err := a.post(ctx, url, PeerRoute, q, &reply)
	reply.Processor.ClockOffset = reply.Clock.Sub(arrived).Seconds()
	return reply, err
}

// post puts a question to another processor, and returns when the reply began to arrive.
func (a *asker) post(ctx context.Context, url, route string, question, reply any) (arrived time.Time, err error) {
	token := a.local.Config().Tokens.Operate
	// Below the second level, a member may be of a build that cannot prove itself.
	if token != "" && a.local.Level() >= wire.Level2 {
		if err := Prove(ctx, a.client, url, token); err != nil {
			return arrived, err
		}
	}
	resp, err := Send(ctx, a.client, http.MethodPost, url+route, token, question)
	if err != nil {
		return arrived, err
	}
	defer resp.Body.Close()
	arrived = time.Now()
	if resp.StatusCode == http.StatusBadRequest {
		return arrived, fmt.Errorf("%s; if it is of an older build, it does not know this question until it is upgraded", resp.Status)
	}
	if resp.StatusCode != http.StatusOK {
		return arrived, fmt.Errorf("%s; check that all processors have the same tokens, and their advertise settings", resp.Status)
	}
	return arrived, json.NewDecoder(io.LimitReader(resp.Body, maxReplyBytes)).Decode(reply)
}

// NewClient returns a client for processors. It follows no redirect, which could take a token elsewhere.
func NewClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: changesAtOnce},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Send makes one request of a processor, with a bearer token unless it is empty, and
// a JSON body unless it is nil.
func Send(ctx context.Context, client *http.Client, method, url, token string, body any) (*http.Response, error) {
	var encoded bytes.Buffer
	header := http.Header{}
	if body != nil {
		header.Set("Content-Type", "application/json")
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &encoded)
	if err != nil {
		return nil, err
	}
	req.Header = header
	resp, err := client.Do(req)
	return resp, errors.Unwrap(err) // the wrapper only repeats the URL
}
