package fleet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/query"
)

const (
	previewLife = time.Hour
	// maxPreviews bounds the memory and the open files that readers can cause.
	maxPreviews = 200
	// previewIDs is how many of its reminders a preview names.
	previewIDs = 20
)

// Preview says what a request would do now, and keeps which reminders that is. It changes none.
func (f *Fleet) Preview(ctx context.Context, request query.Request) (query.Preview, error) {
	request.Preview = ""
	if err := f.check(ctx, &request, true); err != nil {
		return query.Preview{}, err
	}
	if request.Scoped() {
		return query.Preview{}, query.Invalid("a pause, a resume or a limit has no preview")
	}
	c := newCohort(f, request)
	preview, err := c.preview(ctx)
	if err != nil || !preview.Complete() || preview.Count == 0 {
		c.close()
	} else {
		preview.Token, preview.Expires = f.previews.keep(f.url, c)
	}
	if request.Kind == query.KindErase {
		preview.Copies = f.copies(ctx)
	}
	return preview, err
}

// previews are the cohorts that this processor has shown, oldest first.
type previews struct {
	mu   sync.Mutex
	kept []*kept
}

type kept struct {
	token   string
	expires time.Time
	// what is the part of the request that the operation must share.
	what [sha256.Size]byte
	// cohort is nil once run has taken it.
	cohort *cohort
	run    *run
}

func whatOf(r query.Request) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s %q %d %t %s", r.Kind, r.ID, r.Limit, r.Rejected, r.Filter.Values().Encode()))
}

// holderOf starts the tokens of a processor's previews, so that any other can pass an operation on to it.
func holderOf(url string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(url))) }

func (p *previews) keep(url string, c *cohort) (token string, expires time.Time) {
	now := time.Now()
	k := &kept{token: holderOf(url) + strings.ToLower(rand.Text()[:16]), expires: now.Add(previewLife), what: whatOf(c.request), cohort: c}
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.kept) == maxPreviews || len(p.kept) > 0 && p.kept[0].expires.Before(now) {
		p.dropFirst()
	}
	p.kept = append(p.kept, k)
	return k.token, k.expires.UTC().Truncate(time.Second)
}

func (p *previews) dropFirst() {
	if c := p.kept[0].cohort; c != nil {
		c.close()
	}
	p.kept = slices.Delete(p.kept, 0, 1)
}

func (p *previews) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.kept) > 0 {
		p.dropFirst()
	}
}

const errPreviewGone = NotFoundError("preview: it is over an hour old, or its processor has restarted or has had too many since, so nothing was done; preview again")

// start begins a preview's operation. A preview has only one, so a request that comes twice gets that again.
func (p *previews) start(f *Fleet, request query.Request) (query.Operation, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.kept, func(k *kept) bool { return k.token == request.Preview && time.Now().Before(k.expires) })
	if i < 0 {
		return query.Operation{}, errPreviewGone
	}
	k := p.kept[i]
	switch {
	case k.what != whatOf(request):
		return query.Operation{}, query.Invalid("preview: it was of another kind, selection or limit, so nothing was done; preview this request")
	case k.run != nil && k.run.Request.As != request.As:
		return query.Operation{}, query.Invalid(fmt.Sprintf("preview: operation %s has used it, so nothing more was done; preview again", k.run.ID))
	case k.run != nil:
		return k.run.current(), nil
	}
	r := newRun(f, request, k.cohort)
	op, err := f.operations.start(r, k.cohort.recall)
	if err == nil {
		k.cohort, k.run = nil, r
	} else {
		r.cancel(err)
	}
	return op, err
}

// startPreviewed passes a request on to the processor that has its preview.
func (f *Fleet) startPreviewed(ctx context.Context, request query.Request) (query.Operation, error) {
	if strings.HasPrefix(request.Preview, holderOf(f.url)) {
		return f.previews.start(f, request)
	}
	urls, err := f.findMembers(ctx, membersMaxAge)
	i := slices.IndexFunc(urls, func(url string) bool { return strings.HasPrefix(request.Preview, holderOf(url)) })
	if i < 0 {
		return query.Operation{}, errors.Join(errPreviewGone, err)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch reply, err := f.askOne(ctx, urls[i], query.Question{Start: &request}); {
	case err != nil:
		return query.Operation{}, fmt.Errorf("the processor at %s has the preview and did not answer; sending this again is safe: %w", urls[i], err)
	case reply.Refusal == string(errPreviewGone):
		return query.Operation{}, errPreviewGone
	case len(reply.Operations) == 0:
		return query.Operation{}, query.Invalid(reply.Refusal)
	default:
		return reply.Operations[0], nil
	}
}
