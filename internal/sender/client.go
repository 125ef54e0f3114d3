package sender

import (
	"context"
	"strconv"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/rule"
)

// Client holds a process's idle connections. It is safe for concurrent use. It
// follows no redirect, uses no proxy, and never repeats a request.
type Client struct {
	pool pool
}

// NewClient returns a client with no connections.
func NewClient() *Client { return new(Client) }

// Close closes the idle connections. Requests under way finish, and then close
// their own.
func (c *Client) Close() { c.pool.close() }

// Call makes at most one request, and returns within the endpoint's timeout.
//
// gate, if not nil, is called at most once, on the caller's goroutine, after
// dial and TLS and immediately before the first write. If it returns false, or
// ctx is cancelled by then, nothing is written and the class is ClassUnstarted.
// Cancelling ctx after that makes the outcome unknown.
func (c *Client) Call(ctx context.Context, e *Endpoint, r *Reminder, gate func() bool) delivery.Result {
	b := newBuffers()
	defer b.release()
	result := delivery.Result{Start: time.Now()}
	rep, fail := c.exchange(ctx, e.call, r, b, result.Start, gate)
	result.Duration = time.Since(result.Start)
	if fail != nil {
		v := fail.verdict(e.name, e.call.timeout)
		result.Class, result.Reason, result.Detail = v.class, v.reason, v.note
		return result
	}

	env := rep.env(e.call)
	v := e.judge(&rep, env, r.AfterUnknown)
	result.Class, result.Reason = v.class, v.reason
	result.Status, result.Detail = rep.status, answered(e.name, rep.status, v.note)
	result.ProviderMessageID = messageID(e.providerMessageID, env)
	result.Recorded = recorded(e.record, env)
	if v.class != delivery.ClassDelivered && v.class != delivery.ClassPermanent {
		result.RetryAfter = rep.retryAfter()
	}
	if v.class != delivery.ClassDelivered {
		if code := messageID(e.errorCode, env); code != "" && len(code) <= maxCodeBytes {
			result.Detail = delivery.WithCode(result.Detail, code)
		}
	}
	if e.keepResponse {
		result.Body = rep.excerpt()
	}
	return result
}

// Lookup asks whether an earlier call took effect. It finds something only if
// exactly one of the two rules holds and the other is known not to.
func (c *Client) Lookup(ctx context.Context, e *Endpoint, r *Reminder) delivery.Answer {
	if e.lookup == nil {
		return delivery.Answer{Detail: oneLine(e.name + " has no lookup")}
	}
	b := newBuffers()
	defer b.release()
	name, l := e.name+"'s lookup", e.lookup
	rep, fail := c.exchange(ctx, l.route, r, b, time.Now(), nil)
	if fail != nil {
		return delivery.Answer{Detail: fail.verdict(name, l.route.timeout).note}
	}

	env := rep.env(l.route)
	switch found, notSent := try(l.deliveredWhen, env), try(l.notSentWhen, env); {
	case found == undecided || notSent == undecided:
		return rep.answer(delivery.NoAnswer, name, noteBodyMissing)
	case found == holds && notSent == holds:
		return rep.answer(delivery.NoAnswer, name, ", and both delivered_when and not_sent_when hold")
	case found == holds:
		answer := rep.answer(delivery.FoundDelivered, name, ", and delivered_when holds")
		answer.ProviderMessageID = messageID(l.providerMessageID, env)
		return answer
	case notSent == holds:
		return rep.answer(delivery.FoundNotSent, name, ", and not_sent_when holds")
	}
	return rep.answer(delivery.NoAnswer, name, ", and neither delivered_when nor not_sent_when holds")
}

// Precheck asks whether the reminder should still be sent. It passes only on a
// whole 2xx reply for which suppress_when is false: consent may be at stake, so
// any doubt is NoAnswer. details is set only if it passes, and must be neither
// stored nor logged. An endpoint without a precheck passes.
func (c *Client) Precheck(ctx context.Context, e *Endpoint, r *Reminder) (answer delivery.Answer, details any) {
	if e.precheck == nil {
		return delivery.Answer{Finding: delivery.PrecheckPassed}, nil
	}
	b := newBuffers()
	defer b.release()
	name, p := e.name+"'s precheck", e.precheck
	rep, fail := c.exchange(ctx, p.route, r, b, time.Now(), nil)
	if fail != nil {
		return delivery.Answer{Detail: fail.verdict(name, p.route.timeout).note}, nil
	}
	if !rep.succeeded() {
		return rep.answer(delivery.NoAnswer, name, ""), nil
	}
	env := rep.env(p.route)
	if _, missing := env["body"].(rule.Unavailable); missing {
		return rep.answer(delivery.NoAnswer, name, ", but its body did not arrive whole"), nil
	}
	if p.suppressWhen != nil {
		value, err := p.suppressWhen.Eval(env)
		switch suppress, isBool := value.(bool); {
		case err != nil:
			return rep.answer(delivery.NoAnswer, name, "; suppress_when: "+err.Error()), nil
		case !isBool:
			return rep.answer(delivery.NoAnswer, name, ", but suppress_when is neither true nor false"), nil
		case suppress:
			return rep.answer(delivery.PrecheckSuppresses, name, ", and suppress_when holds"), nil
		}
	}
	return rep.answer(delivery.PrecheckPassed, name, ""), env["body"]
}

func (r *reply) answer(finding delivery.Finding, name, note string) delivery.Answer {
	answer := delivery.Answer{Finding: finding, Status: r.status, Detail: answered(name, r.status, note)}
	if finding == delivery.NoAnswer {
		answer.RetryAfter = r.retryAfter()
	}
	return answer
}

func answered(name string, status int, note string) string {
	return oneLine(name + " answered " + strconv.Itoa(status) + note)
}
