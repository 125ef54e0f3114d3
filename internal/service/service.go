// Package service assembles the two long-running programs from a
// configuration, so that their own binaries and `duebell dev` run the same code.
package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/wire"
)

// Options is what a program needs beside its configuration. Every field may be
// left out.
type Options struct {
	Log *slog.Logger
	// Load reads the configuration again, when Reload says so or an operator asks.
	Load   func() (*config.Config, error)
	Reload <-chan struct{}
	// TransactionalSuffix is added to the processor's transactional id.
	TransactionalSuffix string
	// MaxFormatLevel, AcceptLostLedger and SkipUnreadable are the processor's flags of those names.
	MaxFormatLevel                   wire.Level
	AcceptLostLedger, SkipUnreadable bool
	// Socket is the configured address, if the caller has bound it already. The
	// program closes it.
	Socket net.Listener
	// Listening is called with the bound HTTP address.
	Listening func(addr string)
}

func (o Options) logger() *slog.Logger {
	if o.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Log
}

// Limits on an HTTP client, so that a slow one cannot hold a connection for ever.
const (
	headerTimeout = 5 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	// shutdownGrace is how long a stop waits for requests under way.
	shutdownGrace = 3 * time.Second
)

// listener is a bound address. Binding is apart from serving so that a taken
// port stops a program before it touches the broker or logs anything.
type listener struct {
	socket net.Listener
	server *http.Server
	done   chan struct{}
}

// listen binds addr, the value of the named setting, unless o has it bound. Port 0
// takes a free port. tlsConfig is nil for plain HTTP. The caller must call close.
func (o Options) listen(setting, addr string, tlsConfig *tls.Config) (*listener, error) {
	socket := o.Socket
	var err error
	if socket == nil {
		socket, err = net.Listen("tcp", addr)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop what holds it, or set %s to another address", addr, setting)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set %s to an address of this machine, such as 127.0.0.1:8080", err, setting)
	}
	if tlsConfig != nil {
		socket = tls.NewListener(socket, tlsConfig)
	}
	return &listener{socket: socket}, nil
}

// serve answers requests in the background until close. Call it at most once.
func (l *listener) serve(handler http.Handler, opts Options) {
	log, addr := opts.logger(), l.socket.Addr().String()
	l.server = &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	l.done = make(chan struct{})
	go func() {
		defer close(l.done)
		if err := l.server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped answering HTTP", "address", addr, "error", err)
		}
	}()
	log.Info("listening", "address", addr)
	if opts.Listening != nil {
		opts.Listening(addr)
	}
}

// close frees the address, after requests under way have had shutdownGrace. It may be called again.
func (l *listener) close() {
	if l.server == nil {
		l.socket.Close()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		l.server.Close()
	}
	<-l.done
}
