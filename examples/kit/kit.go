// Package kit plays an example on the embedded stack, prints what happens, and
// fails unless it is what the example expects.
package kit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/dev"
	"github.com/duebell/duebell/internal/service"
)

// patience bounds a whole story. It is only reached by a failure.
const patience = 2 * time.Minute

// Run is a story under way. After its first failure, its methods do nothing.
type Run struct {
	ctx    context.Context
	err    error
	checks int

	log    *slog.Logger
	config *config.Config
	client *kgo.Client
	// seen holds the outcomes that have been read and not yet expected.
	seen []outcome

	processors     sync.WaitGroup
	processorsLive context.Context
}

// Main plays a story in a throwaway folder that holds files, and exits. The
// settings may use ${KAFKA_BROKERS} and ${RECEIVER_URL}.
func Main(files fs.FS, receiver http.Handler, story func(*Run)) {
	keep := flag.Bool("keep", false, "leave the stack and its console running until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := play(ctx, files, receiver, story, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe example failed:", err)
		os.Exit(1)
	}
}

func play(ctx context.Context, files fs.FS, receiver http.Handler, story func(*Run), keep bool) error {
	dir, err := os.MkdirTemp("", "duebell-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server := httptest.NewServer(receiver)
	defer server.Close()
	if err := errors.Join(os.CopyFS(dir, files), os.Chdir(dir), os.Setenv("RECEIVER_URL", server.URL)); err != nil {
		return err
	}

	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	stack, err := dev.Open(ctx, dev.Options{Dir: dev.DefaultDir, Config: "duebell.yaml", Log: log})
	if err != nil {
		return err
	}
	defer stack.Close()
	if err := os.Setenv("KAFKA_BROKERS", stack.Config.Cluster.Brokers[0]); err != nil {
		return err
	}
	r := &Run{log: log, config: stack.Config}
	if r.client, err = outcomeReader(stack.Config); err != nil {
		return err
	}
	defer r.client.Close()

	return stack.Run(ctx, func(ctx context.Context) error {
		var stopProcessors, endStory context.CancelFunc
		r.processorsLive, stopProcessors = context.WithCancel(ctx)
		defer r.processors.Wait()
		defer stopProcessors()
		r.ctx, endStory = context.WithTimeout(ctx, patience)
		defer endStory()

		story(r)
		if len(r.seen) > 0 {
			r.fail(fmt.Errorf("an outcome came that was not expected: %+v", r.seen[0]))
		}
		if r.err != nil {
			return r.err
		}
		fmt.Printf("\nAll %d checks passed.\n", r.checks)
		if keep {
			fmt.Printf("The console is at http://%s until Ctrl-C.\n", stack.Config.Listen)
			<-ctx.Done()
		}
		return nil
	})
}

// StartProcessor adds a processor with a disk and a port of its own.
func (r *Run) StartProcessor(file string) {
	if r.err != nil {
		return
	}
	fmt.Println("$ processor --config", file)
	cfg, err := config.Load(file)
	if err == nil {
		cfg.Listen, cfg.SessionTimeout = "127.0.0.1:0", r.config.SessionTimeout
		cfg.StateDir, err = os.MkdirTemp(".", "state")
	}
	if r.fail(err) {
		return
	}
	listening, ended := make(chan struct{}), make(chan error, 1)
	r.processors.Go(func() {
		ended <- service.Processor(r.processorsLive, cfg, service.Options{Log: r.log, Listening: func(string) { close(listening) }})
	})
	select {
	case <-listening:
	case err := <-ended:
		r.fail(errors.Join(errors.New("the processor did not start"), err))
	}
}

// API returns the processor's address.
func (r *Run) API() string { return "http://" + r.config.Listen }

// Must fails the story on an error.
func (r *Run) Must(err error) { r.fail(err) }

// fail keeps the first error, and reports whether the story has one.
func (r *Run) fail(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err != nil
}
