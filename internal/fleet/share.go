package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
)

// ShareRoute is where processors lend each other rate, and tell of holds and breakers. One of
// the first release does not have it, and so neither lends nor borrows.
const ShareRoute = "/internal/v1/share"

// unreachedFor is how long a peer may fail to answer before that is logged.
const unreachedFor = 10 * time.Second

// Share answers a peer.
func (f *Fleet) Share(ctx context.Context, q dispatch.Question) (admission.Loans, error) {
	return f.local.Share(ctx, q)
}

// peer is one that is being asked. It has one question at a time.
type peer struct {
	busy         sync.Mutex
	failingSince time.Time
	logged       bool
}

// keepSharing puts the processor's question to the others, for as long as it has one. The
// list of them is renewed beside that, so that a slow broker ends no loan.
func (f *Fleet) keepSharing(ctx context.Context) {
	var (
		asking  sync.WaitGroup
		listing sync.Mutex
		peers   = map[string]*peer{}
	)
	defer asking.Wait()
	ticker := time.NewTicker(admission.AskEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		urls := f.knownMembers()
		q, has := f.local.Question(ctx, len(urls)-1)
		if !has {
			continue
		}
		if listing.TryLock() {
			asking.Go(func() {
				defer listing.Unlock()
				_, _ = f.findMembers(ctx, sharersMaxAge) // status shows the error
			})
		}
		for url := range peers {
			if !slices.Contains(urls, url) {
				delete(peers, url)
			}
		}
		for _, url := range urls {
			if peers[url] == nil {
				peers[url] = new(peer)
			}
			if p := peers[url]; url != f.url && p.busy.TryLock() {
				asking.Go(func() { f.shareWith(ctx, url, p, q) })
			}
		}
	}
}

func (f *Fleet) shareWith(ctx context.Context, url string, p *peer, q dispatch.Question) {
	defer p.busy.Unlock()
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, admission.LoanTerm)
	defer cancel()
	var loans admission.Loans
	switch _, err := f.post(ctx, url, ShareRoute, q, &loans); {
	case err == nil:
		f.local.Borrow(ctx, loans, asked)
		p.failingSince, p.logged = time.Time{}, false
	case p.failingSince.IsZero():
		p.failingSince = asked
	case !p.logged && time.Since(p.failingSince) > unreachedFor:
		p.logged = true
		f.log.Warn("cannot share rates and holds with a processor, so each keeps to its own share", "url", url, "error", err)
	}
}
