package managed

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// Calls is what one processor has seen of its calls to managed destinations since it started.
// It is safe for concurrent use.
type Calls struct {
	// Urgent has a value when disable_when has held.
	Urgent chan struct{}

	mu sync.Mutex
	// recent has each destination's latest, oldest first. extra counts all but the last of each.
	recent map[string][]call
	extra  int
	signs  map[string]*Sign
}

type call struct {
	id, detail string
	at         contract.Instant
	millis     int32
	status     int16
	class      delivery.Class
}

// maxExtra bounds the memory of calls beyond each destination's last.
const maxExtra = 50_000

// NewCalls returns one that has seen none.
func NewCalls() *Calls {
	return &Calls{Urgent: make(chan struct{}, 1), recent: map[string][]call{}, signs: map[string]*Sign{}}
}

// Observe notes the result of a call that was made to m.
func (c *Calls) Observe(m *destination.Managed, id string, r delivery.Result) {
	seen := call{id: id, at: contract.At(r.Start), millis: int32(r.Duration.Milliseconds()), status: int16(r.Status), class: r.Class}
	delivered := r.Class == delivery.ClassDelivered
	if !delivered {
		seen.detail = r.Detail
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keep(m.Name, seen)
	// A 429 comes from a receiver that is there.
	neutral := r.Reason == delivery.RateLimited
	sign := c.signs[m.Name]
	switch {
	case !r.Disables && (neutral || delivered && sign == nil && m.FailingSince == 0), sign != nil && sign.Edition > m.Edition:
		return
	case sign == nil || sign.Edition < m.Edition:
		sign = &Sign{Name: m.Name, Edition: m.Edition}
		c.signs[m.Name] = sign
	}
	if ended := contract.At(r.Start.Add(r.Duration)); delivered {
		sign.Delivered, sign.FirstFailure, sign.LastFailure = ended, 0, 0
	} else {
		// It counts from after the last success, even if both were within a millisecond.
		ended = max(ended, sign.Delivered+1)
		sign.FirstFailure, sign.LastFailure, sign.Detail = cmp.Or(sign.FirstFailure, ended), ended, r.Detail
	}
	if r.Disables {
		sign.Disables = r.Detail
		stream.Signal(c.Urgent)
	}
}

func (c *Calls) keep(name string, latest call) {
	calls := c.recent[name]
	switch {
	case len(calls) == 0:
	case len(calls) == query.RecentCalls || c.extra == maxExtra:
		calls = slices.Delete(calls, 0, 1)
	default:
		c.extra++
	}
	c.recent[name] = append(calls, latest)
}

// Recent returns up to so many of each destination's latest calls.
func (c *Calls) Recent(q query.CallsQuestion) map[string][]query.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := map[string][]query.Call{}
	for _, name := range q.Destinations {
		calls := c.recent[name]
		for _, seen := range calls[len(calls)-min(max(q.Each, 0), len(calls)):] {
			found[name] = append(found[name], query.Call{
				ID: seen.id, At: seen.at.Time(), Class: seen.class.String(), Status: int(seen.status), Detail: seen.detail,
				Duration: (time.Duration(seen.millis) * time.Millisecond).Seconds(),
			})
		}
	}
	return found
}

// Signs returns those that have not been settled.
func (c *Calls) Signs() (signs []Sign) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sign := range c.signs {
		signs = append(signs, *sign)
	}
	return signs
}

// Settle forgets a sign that has been acted on, unless a call has added to it since.
func (c *Calls) Settle(sign Sign) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.signs[sign.Name]; kept != nil && *kept == sign {
		delete(c.signs, sign.Name)
	}
}
