// Package dev runs all of Duebell in one process, on an embedded broker and
// with a sample receiver. It is for development only.
package dev

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// Options says where a stack lives. A port of 0 takes a free one.
type Options struct {
	Dir string
	// Config is the user's own settings file, or "" for the sample.
	Config                                         string
	BrokerPort, HTTPPort, RouterPort, ReceiverPort int
	Log                                            *slog.Logger
}

// Stack is a broker that has Duebell's topics, and a receiver. Run adds the
// processor and the router.
type Stack struct {
	// Config has the addresses of the broker, the processor and the router.
	Config      *config.Config
	ReceiverURL string

	log      *slog.Logger
	receiver *receiver
	// reload reads the user's file again.
	reload func() (*config.Config, error)
	// The programs are handed these sockets. A port that was closed for them to
	// bind could be taken by anyone in between.
	processorSocket, routerSocket net.Listener
	// suffix is new for each start of the broker: kfake loses commits made under
	// a transactional id that was in a transaction when it was killed.
	suffix  string
	closers []func()
}

// cleanerBackoff turns the cleaner off: under an open transaction kfake's can
// drop a committed value.
const cleanerBackoff = 100 * 365 * 24 * time.Hour

// Open starts the broker and the receiver, on the data of any earlier stack in
// the same folder. The caller must call Close.
func Open(ctx context.Context, opts Options) (*Stack, error) {
	s := &Stack{log: opts.Log, receiver: newReceiver(), suffix: "-" + rand.Text()[:8]}
	if err := s.open(ctx, opts); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stack) open(ctx context.Context, opts Options) error {
	file, err := readSettings(opts.Config, opts.Dir)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	lock, err := claimDir(opts.Dir)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { lock.Close() })

	var broker, processor, router, receiver net.Listener
	for _, want := range []struct {
		socket *net.Listener
		flag   string
		port   int
	}{
		{&broker, "--broker-port", opts.BrokerPort},
		{&processor, "--http-port", opts.HTTPPort},
		{&router, "--router-port", opts.RouterPort},
		{&receiver, "--receiver-port", opts.ReceiverPort},
	} {
		*want.socket, err = s.bind(want.flag, want.port)
		if err != nil {
			return err
		}
	}
	s.processorSocket, s.routerSocket = processor, router
	s.ReceiverURL = "http://" + receiver.Addr().String()
	at := place{
		broker:      broker.Addr().String(),
		processor:   processor.Addr().String(),
		router:      router.Addr().String(),
		receiverURL: s.ReceiverURL,
		stateDir:    filepath.Join(dir, "state"),
	}
	s.Config, err = file.load(at)
	if err != nil {
		return err
	}
	s.reload = func() (*config.Config, error) {
		file, err := readSettings(opts.Config, opts.Dir)
		if err != nil {
			return nil, err
		}
		cfg, err := file.load(at)
		if err != nil {
			return nil, err
		}
		return cfg, file.publish(at, dir)
	}

	s.startReceiver(receiver)
	if err := s.startBroker(broker, filepath.Join(dir, "broker")); err != nil {
		return fmt.Errorf("cannot start the embedded broker: %w; delete %s to start afresh", err, opts.Dir)
	}
	if err := s.ensureTopics(ctx); err != nil {
		return err
	}
	return file.publish(at, dir)
}

// bind listens on loopback only: nothing in a stack asks who is calling.
func (s *Stack) bind(flag string, port int) (net.Listener, error) {
	socket, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is already in use; stop what holds it, or choose another with %s (0 takes a free one)", port, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with %s", err, flag)
	}
	s.closers = append(s.closers, func() { socket.Close() })
	return socket, nil
}

func (s *Stack) startReceiver(socket net.Listener) {
	server := &http.Server{Handler: s.receiver, ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(socket) //nolint:errcheck // it ends only by Close
	s.closers = append(s.closers, func() { server.Close() })
}

func (s *Stack) startBroker(socket net.Listener, dataDir string) error {
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return socket, nil }),
		kfake.DataDir(dataDir),
		kfake.SyncWrites(),
		kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": strconv.FormatInt(cleanerBackoff.Milliseconds(), 10)}),
	)
	if err == nil {
		s.closers = append(s.closers, cluster.Close)
	}
	return err
}

func (s *Stack) ensureTopics(ctx context.Context) error {
	client, err := s.Config.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	plan := s.Config.TopicPlan()
	plan.Level = wire.NewestLevel
	_, err = topics.Ensure(ctx, client, plan)
	return err
}

// Close stops the broker and the receiver, and keeps the data.
func (s *Stack) Close() {
	for _, closeOne := range slices.Backward(s.closers) {
		closeOne()
	}
	s.closers = nil
}
