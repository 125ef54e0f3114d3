package sender

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// standard is a link through one of net/http's single connections, for a proxy or HTTP/2. It has
// one stream at a time under HTTP/2 too, so that no call waits behind another after its gate.
type standard struct {
	conn   *http.ClientConn
	socket net.Conn
	// answered says that it has had a reply.
	answered bool
}

// patientSocket holds a write's error back for a moment. What the peer said before it closed, such
// as a GOAWAY or an early reply, is then read first, and tells more.
type patientSocket struct{ net.Conn }

func (s patientSocket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		time.Sleep(earlyReplyGrace)
	}
	return n, err
}

func dialStandard(ctx context.Context, p peer) (link, error) {
	s, dialer := new(standard), p.guard.dialer()
	if p.proxy != "" {
		if err := p.guard.checkBehindProxy(ctx, p.address); err != nil {
			return nil, err
		}
		dialer = new(net.Dialer)
	}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (socket net.Conn, err error) {
			s.socket, err = dialer.DialContext(ctx, network, address)
			return patientSocket{s.socket}, err
		},
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("the proxy answered CONNECT with %d", response.StatusCode)
			}
			return nil
		},
		TLSClientConfig: p.tlsConfig(), Protocols: new(http.Protocols), DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if p.proxy != "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(p.proxy) }
	}
	transport.Protocols.SetHTTP1(p.secure || !p.http2)
	transport.Protocols.SetHTTP2(p.secure && p.http2)
	transport.Protocols.SetUnencryptedHTTP2(!p.secure && p.http2)
	var err error
	s.conn, err = transport.NewClientConn(ctx, scheme(p.secure), p.address)
	return s, err
}

func (s *standard) usable(context.Context) bool { return s.conn.Err() == nil && s.conn.Available() > 0 }

// close sends no TLS close_notify, because writing one can block.
func (s *standard) close() {
	_ = s.socket.Close()
	_ = s.conn.Close()
}

func (s *standard) roundTrip(ctx context.Context, x *exchange) (reusable bool, _ *failure) {
	request, err := x.to.parse(x.request)
	if err != nil {
		return true, &failure{unbuildable, err}
	}
	// The transport may still be reading the request after it has returned.
	x.request = nil
	timed, cancel := context.WithDeadline(ctx, x.deadline())
	defer cancel()
	// Under both protocols this runs before the header is handed to the socket.
	var begun atomic.Bool
	timed = httptrace.WithClientTrace(timed, &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { begun.Store(true) }})
	if !x.mayStart(ctx) {
		return true, &failure{kind: withdrawn}
	}
	response, err := s.conn.RoundTrip(request.WithContext(timed))
	if err == nil {
		defer response.Body.Close()
		s.answered = true
		return x.readReply(response), nil
	}
	s.close() // so that nothing can leave after begun has been read
	switch unread := !begun.Load() || refusedUnread(err); {
	case unread && s.answered && timed.Err() == nil:
		// A connection in good use has ended. That costs no attempt, and the next one is new.
		return false, &failure{withdrawn, err}
	case unread, !s.answered && refusesCertificate(err):
		return false, notSent(ctx, err)
	}
	return false, lost(ctx, err)
}

// streamError has the fields of net/http's, which lets itself be converted to such a type.
type streamError struct {
	StreamID, Code uint32
	Cause          error
}

func (streamError) Error() string { return "a stream was reset" }

// refusedUnread reports whether an HTTP/2 server has promised that it did nothing with a request:
// by REFUSED_STREAM, or a GOAWAY that leaves its stream out (RFC 9113, section 8.7). net/http
// does not export the second, so a test holds its wording.
func refusedUnread(err error) bool {
	const refusedStream = 7
	var reset streamError
	if errors.As(err, &reset) {
		return reset.Code == refusedStream
	}
	return strings.HasSuffix(err.Error(), "Transport received Server's graceful shutdown GOAWAY")
}
