package sender

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

// socket counts the bytes that the kernel accepted, below any TLS. That count
// is the only evidence for "nothing was sent".
type socket struct {
	net.Conn
	written int64
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.written += int64(n)
	return n, err
}

// direct is a link of our own, for HTTP/1.1 without a proxy. It has no goroutine.
type direct struct {
	secure bool
	socket socket
	raw    syscall.RawConn
	// stream is the socket, or TLS over it.
	stream net.Conn
	reader *bufio.Reader
	// allowance is how many more bytes Read will give, and readErr is why it
	// last failed.
	allowance int64
	readErr   error
	// answered is set once the peer has sent a byte above TLS.
	answered bool
	// watched interrupts the connection when it closes, unless unwatch is in time.
	watched <-chan struct{}
	unwatch func() bool
}

// longAgo is a deadline that has passed, which ends any read or write at once.
var longAgo = time.Unix(1, 0)

func dialDirect(ctx context.Context, p peer) (link, error) {
	tcp, err := p.guard.dialer().DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	c := &direct{secure: p.secure, socket: socket{Conn: tcp}}
	c.stream, c.reader = &c.socket, bufio.NewReader(c)
	c.raw, err = tcp.(*net.TCPConn).SyscallConn()
	if err == nil && p.secure {
		config := p.tlsConfig()
		config.ServerName, config.NextProtos = p.serverName, []string{"http/1.1"}
		client := tls.Client(&c.socket, config)
		c.stream, err = client, client.HandshakeContext(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *direct) roundTrip(ctx context.Context, x *exchange) (reusable bool, _ *failure) {
	c.watch(ctx)
	if err := c.socket.SetDeadline(x.deadline()); err != nil {
		return false, notSent(ctx, err)
	}
	// The interrupt runs on another goroutine, so the write could overtake it.
	if !x.mayStart(ctx) {
		return c.drained(), &failure{kind: withdrawn}
	}
	before := c.socket.written
	_, writeErr := c.stream.Write(x.request)
	if writeErr != nil {
		// A receiver may answer, and stop reading, before the request is whole.
		_ = c.socket.SetReadDeadline(time.Now().Add(earlyReplyGrace))
		if c.socket.written == before {
			return false, notSent(ctx, writeErr)
		}
	}
	response, err := c.readHead(x.to.method) //nolint:bodyclose // Close would drain a body that may never end.
	if err == nil {
		return x.readReply(response) && writeErr == nil && c.drained(), nil
	}
	cause := cmp.Or(writeErr, c.readErr)
	switch {
	case !c.answered && refusesCertificate(c.readErr):
		return false, &failure{unsent, c.readErr}
	case errors.Is(cause, errReplyTooLarge), cause == nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return false, &failure{kind: unreadable}
	}
	return false, lost(ctx, cause)
}

var headRequest = &http.Request{Method: http.MethodHead}

// readHead returns the final status and headers. Its error may quote the reply.
func (c *direct) readHead(method string) (*http.Response, error) {
	var request *http.Request
	if method == http.MethodHead {
		request = headRequest
	}
	c.allowance = maxHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			c.allowance = math.MaxInt64
			return response, err
		}
	}
}

func (c *direct) usable(ctx context.Context) bool { return c.quiet() && c.watch(ctx) }

var errReplyTooLarge = errors.New("the reply is too large")

// Read feeds c.reader.
func (c *direct) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		c.readErr = errReplyTooLarge
		return 0, c.readErr
	}
	n, err := c.stream.Read(p[:min(int64(len(p)), c.allowance)])
	c.allowance -= int64(n)
	c.answered = c.answered || n > 0
	c.readErr = err
	return n, err
}

// close sends no TLS close_notify, because writing one can block.
func (c *direct) close() {
	c.watch(context.Background())
	_ = c.socket.Close()
}

// watch has the end of ctx interrupt the connection. That stays so between calls,
// since most have the same context. It returns false if the context watched before
// has ended, as that interrupt could land on the next call.
func (c *direct) watch(ctx context.Context) bool {
	if ctx.Done() == c.watched {
		return true
	}
	if c.watched != nil && !c.unwatch() {
		return false
	}
	c.watched = ctx.Done()
	if c.watched != nil {
		c.unwatch = context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(longAgo) })
	}
	return true
}

// drained reports whether nothing beyond the last reply has been taken from
// the socket. Such bytes would be read as the next request's reply.
func (c *direct) drained() bool {
	if c.reader.Buffered() > 0 || c.readErr != nil {
		return false
	}
	return !c.secure || c.silentUntil(longAgo)
}

// silentUntil reports whether a read finds neither a byte nor the end. With a
// deadline that has passed, it sees only what TLS has buffered.
func (c *direct) silentUntil(deadline time.Time) bool {
	if c.socket.SetReadDeadline(deadline) != nil {
		return false
	}
	var one [1]byte
	n, err := c.stream.Read(one[:])
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
}
