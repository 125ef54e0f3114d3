package sender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/delivery"
)

// buffers is one exchange's memory. body holds the request's body until that
// is rendered, and then the reply's.
type buffers struct{ request, body []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

func newBuffers() *buffers { return bufferPool.Get().(*buffers) }

func (b *buffers) release() {
	if cap(b.request) <= maxPooledBuffer && cap(b.body) <= maxPooledBuffer {
		bufferPool.Put(b)
	}
}

// failure is an exchange that brought no reply.
type failure struct {
	kind failureKind
	// cause is safe to store. It is nil where kind says it all.
	cause error
}

type failureKind uint8

const (
	// The receiver has seen nothing after these.
	unbuildable failureKind = iota
	withdrawn
	unsent
	// The request may have taken effect after these.
	timedOut
	abandoned
	connectionLost
	unreadable
)

// verdict classes a request to name that brought no reply. Its note says what happened.
func (f *failure) verdict(name string, timeout time.Duration) verdict {
	say := func(class delivery.Class, reason delivery.Reason, format string, args ...any) verdict {
		return verdict{class, reason, oneLine(fmt.Sprintf(format, args...))}
	}
	switch f.kind {
	case unbuildable:
		return say(delivery.ClassInvalid, delivery.RequestInvalid, "the request to %s cannot be built: %v", name, f.cause)
	case withdrawn:
		return say(delivery.ClassUnstarted, delivery.NoReason, "the request to %s was not started", name)
	case unsent:
		return say(delivery.ClassTemporary, delivery.ConnectBeforeSend, "%s was not reached: %v", name, f.cause)
	case timedOut:
		return say(delivery.ClassUnknown, delivery.RequestTimeout, "%s did not answer within %v", name, timeout)
	case abandoned:
		return say(delivery.ClassUnknown, delivery.ConnectionLostAfterSend, "the request to %s was stopped before it was answered", name)
	case unreadable:
		return say(delivery.ClassUnknown, delivery.UnconfirmedResponse,
			"%s answered with something other than HTTP, or with over %d KiB of headers", name, maxHeaderBytes>>10)
	}
	return say(delivery.ClassUnknown, delivery.ConnectionLostAfterSend, "%s closed the connection without answering", name)
}

// exchange puts at most one request on the wire. The reply's body is valid
// until b is released.
func (c *Client) exchange(ctx context.Context, to *route, r *Reminder, b *buffers, start time.Time, gate func() bool) (reply, *failure) {
	if err := to.render(b, r, start); err != nil {
		return reply{}, &failure{unbuildable, err}
	}
	if ctx.Err() != nil {
		return reply{}, &failure{kind: withdrawn}
	}
	deadline := start.Add(to.timeout)
	conn := c.pool.take(ctx, to.peer, start)
	if conn == nil {
		var err error
		conn, err = dial(ctx, to.peer, deadline)
		if err != nil {
			return reply{}, notSent(ctx, err)
		}
		conn.expires = time.Now().Add(maxIdleTime)
	}
	if err := conn.socket.SetDeadline(deadline); err != nil {
		conn.close()
		return reply{}, notSent(ctx, err)
	}

	rep, fail := conn.roundTrip(ctx, to, b, gate)
	reusable := rep.reusable || fail != nil && fail.kind == withdrawn && fail.cause == nil
	if reusable && conn.drained() {
		c.pool.put(conn)
	} else {
		conn.close()
	}
	return rep, fail
}

func (c *conn) roundTrip(ctx context.Context, to *route, b *buffers, gate func() bool) (reply, *failure) {
	before := c.socket.written
	// The interrupt runs on another goroutine, so the write could overtake it.
	if gate != nil && !gate() || ctx.Err() != nil {
		return reply{}, &failure{kind: withdrawn}
	}
	_, writeErr := c.stream.Write(b.request)
	if writeErr != nil {
		// A receiver may answer, and stop reading, before the request is whole.
		_ = c.socket.SetReadDeadline(time.Now().Add(earlyReplyGrace))
		if c.socket.written == before {
			return reply{}, notSent(ctx, writeErr)
		}
	}
	rep, err := c.readReply(to, b)
	if err == nil {
		rep.reusable = rep.reusable && writeErr == nil
		return rep, nil
	}

	cause := c.readErr
	if writeErr != nil {
		cause = writeErr
	}
	switch {
	case c.refusedCertificate():
		return reply{}, &failure{unsent, c.readErr}
	case errors.Is(ctx.Err(), context.Canceled):
		return reply{}, &failure{kind: abandoned}
	case errors.Is(cause, os.ErrDeadlineExceeded):
		return reply{}, &failure{kind: timedOut}
	case errors.Is(cause, errReplyTooLarge), cause == nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return reply{}, &failure{kind: unreadable}
	}
	return reply{}, &failure{kind: connectionLost}
}

// notSent is a failure before the first byte. One that the caller brought
// about is not the receiver's fault, and must not cost an attempt.
func notSent(ctx context.Context, err error) *failure {
	if errors.Is(ctx.Err(), context.Canceled) {
		return &failure{withdrawn, err}
	}
	return &failure{unsent, err}
}
