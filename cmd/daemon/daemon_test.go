package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/service"
)

func loadAny(path string) (*config.Config, error) { return &config.Config{Path: path}, nil }

func TestFailureToStartIsOneLine(t *testing.T) {
	p := Program{Name: "prog", Load: loadAny, Run: func(context.Context, *config.Config, service.Options) error {
		return errors.Join(errors.New("first"), errors.New("second"))
	}}
	for args, want := range map[string]int{"": exitFailed, "--nope": exitUsage, "a.yaml": exitUsage, "--log-level loud": exitUsage} {
		var stderr strings.Builder
		code := p.run(strings.Fields(args), nil, io.Discard, &stderr)
		if got := stderr.String(); code != want || !strings.HasPrefix(got, "prog: ") || strings.Count(got, "\n") != 1 {
			t.Errorf("%q exited %d with %q, want %d and one line", args, code, got, want)
		}
	}
}

func TestHangupsAskForOneReloadOfTheSameFile(t *testing.T) {
	signals := make(chan os.Signal)
	var (
		paths []string
		asked int
	)
	p := Program{
		Reloads: true,
		Load: func(path string) (*config.Config, error) {
			paths = append(paths, path)
			return &config.Config{}, nil
		},
		Run: func(ctx context.Context, _ *config.Config, opts service.Options) error {
			for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGHUP, syscall.SIGHUP, syscall.SIGTERM} {
				signals <- sig
			}
			<-ctx.Done()
			asked = len(opts.Reload)
			_, err := opts.Load()
			return err
		},
	}
	if code := p.run([]string{"--config", "a.yaml"}, signals, io.Discard, io.Discard); code != 0 || asked != 1 || strings.Join(paths, " ") != "a.yaml a.yaml" {
		t.Errorf("exited %d, asked for %d reloads and read %q", code, asked, paths)
	}
}

func TestSecondSignalDoesNotWait(t *testing.T) {
	signals := make(chan os.Signal, 3)
	signals <- syscall.SIGHUP
	signals <- syscall.SIGTERM
	signals <- syscall.SIGINT
	p := Program{Load: loadAny, Run: func(context.Context, *config.Config, service.Options) error {
		<-t.Context().Done()
		return nil
	}}
	if code := p.run(nil, signals, io.Discard, io.Discard); code != exitFailed || len(signals) != 0 {
		t.Errorf("exited %d with %d signals unread, want %d after all three", code, len(signals), exitFailed)
	}
}
