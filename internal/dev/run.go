package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/service"
	"github.com/duebell/duebell/internal/stream"
)

const (
	probeEvery = 25 * time.Millisecond
	// slowStart is when a start is long enough to be worth explaining.
	slowStart = 2 * time.Second
)

// Run starts the processor and the router, and calls use once both are ready.
// It stops them, cleanly, when use returns, ctx ends or one of them fails. An
// ended ctx is not an error. Call it once.
func (s *Stack) Run(ctx context.Context, use func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		running sync.WaitGroup
		errs    [3]error
	)
	start := func(result *error, name string, socket net.Listener, program func(context.Context, *config.Config, service.Options) error) {
		running.Go(func() {
			defer stop()
			opts := service.Options{Log: s.log.With("program", name), Socket: socket, TransactionalSuffix: s.suffix}
			opts.Load = s.reload
			// The embedded broker can lose records when it is killed, and nothing here is precious.
			opts.AcceptLostLedger = true
			if err := program(ctx, s.Config, opts); err != nil {
				*result = fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	start(&errs[0], "processor", s.processorSocket, service.Processor)
	start(&errs[1], "retry-router", s.routerSocket, service.Router)

	if s.awaitReady(ctx, s.Config.Listen) && s.awaitReady(ctx, s.Config.RouterListen) {
		errs[2] = use(ctx)
	}
	stop()
	running.Wait()
	return errors.Join(errs[:]...)
}

// awaitReady reports false if ctx ended first. After a kill, the broker keeps
// the old group members until their sessions run out.
func (s *Stack) awaitReady(ctx context.Context, addr string) bool {
	start, explained := time.Now(), false
	for {
		cause, ready := get(ctx, addr, "/readyz")
		if ready {
			return true
		}
		if !explained && time.Since(start) > slowStart {
			explained = true
			s.log.Warn("still starting", "cause", strings.TrimSpace(cause))
		}
		if !stream.Sleep(ctx, probeEvery) {
			return false
		}
	}
}

// get returns a page of one of the stack's programs and whether it is a 200, or
// else why there is none.
func get(ctx context.Context, addr, path string) (text string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, slowStart)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return err.Error(), false
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error(), false
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err == nil && resp.StatusCode == http.StatusOK
}
