package sender

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"reflect"
	"slices"
	"syscall"
	"time"
)

// peer is who a connection is to. Equal peers share connections, so the TLS
// configuration, and with it the client certificate, is part of it.
type peer struct {
	address string
	// serverName and config matter only if secure is set.
	serverName string
	config     *tls.Config
	secure     bool
}

func newPeer(u *urlTemplate, config *tls.Config) peer {
	p := peer{address: net.JoinHostPort(u.hostname, u.port), secure: u.secure}
	if p.secure {
		p.config, p.serverName = config, u.hostname
		if config != nil {
			p.serverName = cmp.Or(config.ServerName, u.hostname)
		}
	}
	return p
}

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

// conn is one connection. It belongs to one call or to the pool, never both,
// and has no goroutine.
type conn struct {
	peer   peer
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
	expires  time.Time
	// watched interrupts the connection when it closes, unless unwatch is in time.
	watched <-chan struct{}
	unwatch func() bool
}

// longAgo is a deadline that has passed, which ends any read or write at once.
var longAgo = time.Unix(1, 0)

func dial(ctx context.Context, p peer, deadline time.Time) (*conn, error) {
	dialing, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(dialing, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	c := &conn{peer: p, socket: socket{Conn: tcp}}
	c.stream, c.reader = &c.socket, bufio.NewReader(c)
	c.raw, err = tcp.(*net.TCPConn).SyscallConn()
	if err == nil && p.secure {
		err = c.handshake(dialing)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	c.watch(ctx)
	return c, nil
}

func (c *conn) handshake(ctx context.Context) error {
	config := new(tls.Config)
	if c.peer.config != nil {
		config = c.peer.config.Clone()
	}
	config.ServerName, config.NextProtos = c.peer.serverName, []string{"http/1.1"}
	client := tls.Client(&c.socket, config)
	c.stream = client
	return client.HandshakeContext(ctx)
}

var errReplyTooLarge = errors.New("the reply is too large")

// Read feeds c.reader.
func (c *conn) Read(p []byte) (int, error) {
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
func (c *conn) close() {
	c.watch(context.Background())
	_ = c.socket.Close()
}

// watch has the end of ctx interrupt the connection. That stays so between calls,
// since most have the same context. It returns false if the context watched before
// has ended, as that interrupt could land on the next call.
func (c *conn) watch(ctx context.Context) bool {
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
func (c *conn) drained() bool {
	if c.reader.Buffered() > 0 || c.readErr != nil {
		return false
	}
	return !c.peer.secure || c.silentUntil(longAgo)
}

// silentUntil reports whether a read finds neither a byte nor the end. With a
// deadline that has passed, it sees only what TLS has buffered.
func (c *conn) silentUntil(deadline time.Time) bool {
	if c.socket.SetReadDeadline(deadline) != nil {
		return false
	}
	var one [1]byte
	n, err := c.stream.Read(one[:])
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
}

// certificateAlerts are the TLS alerts that refuse a certificate (RFC 8446,
// section 6.2): bad, unsupported, revoked, expired, unknown, unknown CA, required.
var certificateAlerts = []uint64{42, 43, 44, 45, 46, 48, 116}

// refusedCertificate reports whether the peer ended the handshake over our
// certificate. Under TLS 1.3 the client learns that only after it has written,
// but a server that has not finished its handshake reads no request.
func (c *conn) refusedCertificate() bool {
	op, ok := errors.AsType[*net.OpError](c.readErr)
	if c.answered || !ok || op.Op != "remote error" {
		return false
	}
	// crypto/tls does not export the type of a received alert.
	alert := reflect.ValueOf(op.Err)
	return alert.Kind() == reflect.Uint8 && slices.Contains(certificateAlerts, alert.Uint())
}
