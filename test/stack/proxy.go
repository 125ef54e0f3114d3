package stack

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Interceptor answers a request in the broker's place. forward asks the broker,
// and returns nil if the connection is gone. A nil answer hangs up. While it
// runs, it holds up only the connection that the request came on.
type Interceptor func(req kmsg.Request, forward func() kmsg.Response) kmsg.Response

// Proxy stands on loopback between one program and the test's broker, so that
// its requests can be delayed or answered wrongly on any kind of broker.
type Proxy struct {
	stack *Stack
	// life ends with the test, and closes every listener and connection.
	life context.Context

	mu           sync.Mutex
	interceptors map[kmsg.Key]Interceptor
	// fronts has the listener for each broker address.
	fronts map[string]*net.TCPAddr
}

// Proxy returns a proxy that passes everything on until told otherwise.
func (s *Stack) Proxy() *Proxy {
	life, end := context.WithCancel(context.Background())
	// Clean-ups run last to first, and the programs need the proxy to stop cleanly.
	s.T.Cleanup(func() {
		defer end()
		for _, p := range s.processes {
			if !s.T.Failed() {
				p.Stop()
			}
		}
	})
	return &Proxy{stack: s, life: life, interceptors: map[kmsg.Key]Interceptor{}, fronts: map[string]*net.TCPAddr{}}
}

// Processor is Stack.Processor for one that reaches the broker through the proxy.
func (x *Proxy) Processor(name string) *Process {
	x.stack.T.Helper()
	return x.Start(name).Ready()
}

// Start starts a processor behind the proxy without waiting for it.
func (x *Proxy) Start(name string) *Process {
	s := x.stack
	s.T.Helper()
	direct := s.settings["kafka"].(map[string]any)
	defer func() { s.settings["kafka"] = direct }()
	proxied := maps.Clone(direct)
	proxied["brokers"] = []string{x.front(s.Broker.Addrs[0]).String()}
	s.settings["kafka"] = proxied
	return s.Start("processor", name)
}

// Intercept gives one kind of request to f, or back to the broker if f is nil.
func (x *Proxy) Intercept(key kmsg.Key, f Interceptor) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.interceptors[key] = f
}

// Hold keeps these kinds of request from the broker until release is called.
func (x *Proxy) Hold(keys ...kmsg.Key) (release func()) {
	released := make(chan struct{})
	for _, key := range keys {
		x.Intercept(key, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
			<-released
			return forward()
		})
	}
	release = sync.OnceFunc(func() { close(released) })
	x.stack.T.Cleanup(release)
	return release
}

func (x *Proxy) closeAtEnd(c io.Closer) { context.AfterFunc(x.life, func() { c.Close() }) }

func (x *Proxy) front(broker string) *net.TCPAddr {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.fronts[broker] != nil {
		return x.fronts[broker]
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	x.closeAtEnd(listener)
	x.fronts[broker] = listener.Addr().(*net.TCPAddr)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go x.serve(client, broker)
		}
	}()
	return x.fronts[broker]
}

// serve takes one request at a time, as a broker does.
func (x *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	x.closeAtEnd(client)
	x.closeAtEnd(broker)
	for {
		request := readFrame(client)
		if request == nil || !writeFrame(client, x.answer(request, broker)) {
			return
		}
	}
}

func (x *Proxy) answer(request []byte, broker net.Conn) []byte {
	ask := func() []byte {
		if !writeFrame(broker, request) {
			return nil
		}
		return readFrame(broker)
	}
	in := kbin.Reader{Src: request}
	key, version, correlation := kmsg.Key(in.Int16()), in.Int16(), in.Int32()
	x.mu.Lock()
	intercept := x.interceptors[key]
	x.mu.Unlock()
	if key == kmsg.Metadata || key == kmsg.FindCoordinator {
		intercept = x.readdress
	}
	if intercept == nil {
		return ask()
	}

	req := key.Request()
	req.SetVersion(version)
	in.NullableString() // the client id
	header := kbin.AppendInt32(nil, correlation)
	if req.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if req.IsFlexible() && key != kmsg.ApiVersions {
		header = append(header, 0) // no tags
	}
	if req.ReadFrom(in.Src) != nil {
		return nil
	}
	resp := intercept(req, func() kmsg.Response {
		frame, resp := ask(), req.ResponseKind()
		// A broker that lacks the version of ApiVersions that it was asked in says so in the first.
		if key == kmsg.ApiVersions && bytes.HasPrefix(frame, kbin.AppendInt16(slices.Clone(header), kerr.UnsupportedVersion.Code)) {
			resp.SetVersion(0)
		}
		if len(frame) < len(header) || resp.ReadFrom(frame[len(header):]) != nil {
			return nil
		}
		return resp
	})
	if resp == nil {
		return nil
	}
	return resp.AppendTo(header)
}

// readdress keeps the client behind the proxy, whatever the brokers advertise.
func (x *Proxy) readdress(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
	move := func(host *string, port *int32) {
		if *port > 0 {
			front := x.front(net.JoinHostPort(*host, strconv.Itoa(int(*port))))
			*host, *port = front.IP.String(), int32(front.Port)
		}
	}
	resp := forward()
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			move(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		move(&r.Host, &r.Port)
		for i := range r.Coordinators {
			move(&r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	}
	return resp
}

// readFrame returns nil once the connection is gone.
func readFrame(conn net.Conn) []byte {
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(conn net.Conn, frame []byte) bool {
	if frame == nil {
		return false
	}
	_, err := conn.Write(kbin.AppendBytes(nil, frame))
	return err == nil
}
