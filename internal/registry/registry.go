// Package registry gets schemas from a Schema Registry, and keeps them compiled.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/transcode"
)

// Ref names a schema as a record does: by its id, or else by its GUID.
type Ref struct {
	ID   int
	GUID string
}

func (r Ref) String() string {
	if r.GUID != "" {
		return "schema " + r.GUID
	}
	return fmt.Sprint("schema ", r.ID)
}

// Schema is a compiled one. Transcoder is nil for JSON Schema, whose data is JSON already.
type Schema struct {
	Transcoder transcode.Schema
	// Format is Avro, Protobuf or JSON.
	Format string
	// bytes is the size of its text, with that of its references.
	bytes int
}

// Protobuf is the Format whose records have message indexes.
const Protobuf = "Protobuf"

// Later says that a schema cannot be had yet. Any other error is for good.
type Later struct {
	// Ref and Written are what was asked for.
	Ref     Ref
	Written time.Time
	// Cause is nil while the first request is under way. Since is when the first of the failures in a row began.
	Cause error
	Since time.Time
}

// OfOneSchema reports whether the registry serves others.
func (l *Later) OfOneSchema() bool { return errors.Is(l.Cause, errForbidden) }

func (l *Later) Error() string {
	if l.Cause == nil {
		return fmt.Sprintf("the registry has not answered for %v yet", l.Ref)
	}
	return fmt.Sprintf("%v cannot be had: %v", l.Ref, l.Cause)
}

const (
	// fetchTimeout is for each request.
	fetchTimeout = 5 * time.Second
	// retryPause lies between two tries for one schema.
	retryPause = time.Second
	// A failure is taken for the present state for failureLasts, which spans the next try.
	failureLasts = 2 * fetchTimeout
	// refusalLasts is short, so that a replay finds a schema that has been put back.
	refusalLasts = 5 * time.Second
	// replicaLag is how long after a record was written a replica of the registry may still lack its schema.
	replicaLag = time.Second
	// maxFetches bounds those that are remembered, and so those under way.
	maxFetches = 256
)

// Registry is safe for concurrent use. It asks only when it is asked.
type Registry struct {
	// Keys says that a key which starts like a framed one is framed.
	Keys bool

	client          *sr.Client
	refuseForbidden atomic.Bool

	mu      sync.Mutex
	cache   cache
	fetches map[Ref]*fetch
	// outage is the latest failure that was not about one schema, unless an answer has come since.
	outage failure
}

type failure struct {
	err error
	// The try began and ended at these times. since is when the first in a row began.
	began, at, since time.Time
}

func (f failure) isRecent(now time.Time) bool { return f.err != nil && now.Sub(f.at) <= failureLasts }

// after returns f as the next in a row.
func (f failure) after(before failure) failure {
	if f.since = f.began; before.isRecent(f.began) {
		f.since = before.since
	}
	return f
}

// fetch is the latest try for a schema that is not in the cache.
type fetch struct {
	// done is nil once it has ended.
	done chan struct{}
	// last is this try's failure, or that of the one before.
	last failure
}

// New takes a transport that logs in. It makes no request.
func New(url string, transport http.RoundTripper, keys bool) (*Registry, error) {
	// A redirect would take the login elsewhere.
	web := &http.Client{Transport: bounded{transport}, Timeout: fetchTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	client, err := sr.NewClient(sr.URLs(url), sr.HTTPClient(web), sr.UserAgent("duebell"))
	return &Registry{Keys: keys, client: client, cache: cache{byRef: map[Ref]*cached{}}, fetches: map[Ref]*fetch{}}, err
}

// RefuseForbidden makes a 403 final. A registry with permissions may give that for an id that does not exist.
func (r *Registry) RefuseForbidden() { r.refuseForbidden.Store(true) }

// Schema returns that of a record, which was written at a time if that is not zero. It waits for the
// registry until ctx ends, unless that is known to be failing. Either way the request goes on, so
// after a *Later it is worth asking again.
func (r *Registry) Schema(ctx context.Context, ref Ref, written time.Time) (*Schema, error) {
	for {
		schema, wait, err := r.look(ref, written)
		if wait == nil {
			return schema, err
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, &Later{Ref: ref, Written: written}
		}
	}
}

// look starts a fetch if one is due, and returns either an answer or what to wait for.
func (r *Registry) look(ref Ref, written time.Time) (_ *Schema, wait <-chan struct{}, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if schema := r.cache.get(ref); schema != nil {
		return schema, nil, nil
	}
	now, f := time.Now(), r.fetches[ref]
	if f == nil {
		if f = r.track(ref); f == nil {
			return nil, nil, &Later{ref, written, errors.New("too many requests to it are under way"), now}
		}
	}
	var delay time.Duration
	if isRefusal(f.last.err) {
		// A refusal counts only if it was asked for well after the record was written. A time in the future says nothing.
		settled := written.Add(replicaLag)
		if now.Sub(f.last.at) < refusalLasts && (!f.last.began.Before(settled) || written.After(now.Add(replicaLag))) {
			return nil, nil, f.last.err
		}
		f.last, delay = failure{}, min(settled.Sub(now), 2*replicaLag)
	}
	if f.done == nil && now.Sub(f.last.at) >= retryPause {
		f.done = make(chan struct{})
		time.AfterFunc(delay, func() { r.fetch(ref, f) })
	}
	for _, known := range [...]failure{r.outage, f.last} {
		if known.isRecent(now) {
			return nil, nil, &Later{ref, written, known.err, known.since}
		}
	}
	return nil, f.done, nil
}

// track makes room by forgetting the oldest fetch that has ended. It returns nil if none has.
func (r *Registry) track(ref Ref) *fetch {
	if len(r.fetches) >= maxFetches {
		var oldest Ref
		var ended *fetch
		for other, f := range r.fetches {
			if f.done == nil && (ended == nil || f.last.at.Before(ended.last.at)) {
				oldest, ended = other, f
			}
		}
		if ended == nil {
			return nil
		}
		delete(r.fetches, oldest)
	}
	r.fetches[ref] = new(fetch)
	return r.fetches[ref]
}

func (r *Registry) fetch(ref Ref, f *fetch) {
	began := time.Now()
	schema, err := r.loadSurely(context.Background(), ref)
	if errors.Is(err, errForbidden) && r.refuseForbidden.Load() {
		err = refusal(fmt.Sprintf("the registry answers 403 for %v, and --skip-unreadable is given", ref))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	close(f.done)
	this, outage := failure{err: err, began: began, at: time.Now()}, r.outage
	f.done, f.last, r.outage = nil, this.after(f.last), failure{}
	switch {
	case err == nil:
		r.cache.put(ref, schema)
		delete(r.fetches, ref)
	case !isRefusal(err) && !errors.Is(err, errForbidden):
		r.outage = this.after(outage)
	}
}
