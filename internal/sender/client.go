package sender

import (
	"cmp"
	"context"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// Client holds a process's idle connections. It is safe for concurrent use. It
// follows no redirect, and never repeats a request. The zero value is ready.
type Client struct {
	// DryRun makes no call and no lookup. It must be set before the first use.
	DryRun bool

	pool    pool
	standIn StandIn
}

// Close closes the idle connections. Requests under way finish, and then close
// their own.
func (c *Client) Close() { c.pool.close() }

// Call makes at most one request, and returns within the endpoint's timeout.
//
// gate, if not nil, is called at most once, on the caller's goroutine, after
// dial and TLS and immediately before the first write. If it returns false, or
// ctx is cancelled by then, nothing is written and the class is ClassUnstarted.
// Cancelling ctx after that makes the outcome unknown. The class is ClassUnstarted too
// without a token, and if a connection in use ends with the request known to be unread.
func (c *Client) Call(ctx context.Context, e *Endpoint, r *Reminder, gate func() bool) delivery.Result {
	x := newExchange(e.call, gate)
	defer x.release()
	var fail *failure
	if c.DryRun {
		fail = c.prepare(x, r)
		if fail == nil && !x.mayStart(ctx) {
			fail = &failure{kind: withdrawn}
		}
	} else {
		fail = c.perform(ctx, x, r)
	}
	result := delivery.Result{Start: x.start, Duration: time.Since(x.start)}
	switch {
	case fail != nil:
		if e.ofStranger {
			fail.cause = withoutAddresses(fail.cause)
		}
		v := fail.verdict(e.name, e.call.timeout)
		result.Class, result.Reason, result.Detail = v.class, v.reason, v.note
	case c.DryRun:
		result.Class, result.Reason, result.Detail = delivery.ClassDelivered, delivery.DryRun, "dry_run is on, so no call was made"
	default:
		e.readResult(x, r, &result)
		if c.standIn != nil && result.Class == delivery.ClassDelivered && e.providerMessageID.Expr != nil && result.ProviderMessageID == "" {
			result.Detail += "; provider_message_id gives nothing"
		}
	}
	return result
}

// maxCodeBytes keeps an error_code that is really a message out of the log and the outcome.
const maxCodeBytes = 64

func (e *Endpoint) readResult(x *exchange, r *Reminder, result *delivery.Result) {
	read := x.read()
	v := e.judge(&read, r)
	if v.class != delivery.ClassDelivered && v.class != delivery.ClassPermanent {
		result.RetryAfter = cmp.Or(waitOf(read.value(e.retryAfter), time.Now()), x.reply.retryAfter())
	}
	if result.RetryAfter == 0 && v.reason == delivery.RateLimited && e.retryAfter.Expr != nil {
		v.note += "; retry_after gives no wait"
	}
	result.Disables = read.try(e.disableWhen) == holds
	result.Class, result.Reason, result.Faults = v.class, v.reason, read.faults
	result.Status, result.Detail = x.reply.status, read.detail(e.name, v.note)
	result.ProviderMessageID, result.Recorded = read.name(e.providerMessageID), read.recorded(e.record)
	if e.keepResponse {
		result.Body = x.excerpt()
	}
	if v.class == delivery.ClassDelivered {
		return
	}
	if code := read.name(e.errorCode); code != "" && len(code) <= maxCodeBytes {
		result.Detail = delivery.WithCode(result.Detail, code)
	}
	if !x.refused() {
		return
	}
	if wait, renews := x.renew(); renews && !r.AfterRefusal {
		result.RetryAfter, result.Renewed = max(result.RetryAfter, wait, time.Millisecond), wait == 0
	}
}
