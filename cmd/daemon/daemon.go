// Package daemon is the flags, signals and exit codes that processor and
// retry-router share.
package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/service"
	"github.com/duebell/duebell/internal/telemetry"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// Program is one long-running program.
type Program struct {
	Name, Summary string
	Load          func(path string) (*config.Config, error)
	// Run blocks until ctx ends, and returns nil on a clean stop.
	Run func(ctx context.Context, cfg *config.Config, opts service.Options) error
	// Reloads says that Run reads Options.Reload. Otherwise SIGHUP does nothing.
	Reloads bool
	// Flags, if set, defines the program's own flags, and FlagsHelp lists them.
	Flags     func(*flag.FlagSet, *service.Options)
	FlagsHelp string
}

// Main runs the program as this process, and exits.
func (p Program) Main() {
	// There is room for one of each, so none is lost while the file is loading.
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	os.Exit(p.run(os.Args[1:], signals, os.Stdout, os.Stderr))
}

const usage = `%[1]s %[2]s

Usage:
  %[1]s --config FILE

Flags:
  --config FILE         the settings (default duebell.yaml)
  --log-format FORMAT   json or text (default json)
  --log-level LEVEL     debug, info, warn or error (default info)
  --version             print the version
%[3]s`

func (p Program) run(args []string, signals <-chan os.Signal, stdout, stderr io.Writer) int {
	fail := func(code int, err error) int {
		fmt.Fprintf(stderr, "%s: %s\n", p.Name, oneLine(err))
		return code
	}
	flags := flag.NewFlagSet(p.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	path := flags.String("config", "duebell.yaml", "")
	format := flags.String("log-format", "", "")
	level := flags.String("log-level", "", "")
	version := flags.Bool("version", false, "")
	var opts service.Options
	if p.Flags != nil {
		p.Flags(flags, &opts)
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(stdout, usage, p.Name, p.Summary, p.FlagsHelp)
		return 0
	case err != nil:
		return fail(exitUsage, fmt.Errorf("%w; see %s --help", err, p.Name))
	case flags.NArg() > 0:
		return fail(exitUsage, fmt.Errorf("unexpected argument %q; name the settings with --config FILE", flags.Arg(0)))
	case *version:
		fmt.Fprintln(stdout, p.Name, telemetry.Version())
		return 0
	}

	log, err := telemetry.NewLogger(stderr, *format, *level)
	if err != nil {
		return fail(exitUsage, err)
	}
	if err := p.serve(*path, log, opts, signals); err != nil {
		return fail(exitFailed, err)
	}
	return 0
}

// serve logs nothing until the program is up, so that a failure to start is the
// only line on stderr.
func (p Program) serve(path string, log *slog.Logger, opts service.Options, signals <-chan os.Signal) error {
	cfg, err := p.Load(path)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	reload, ended := make(chan struct{}, 1), make(chan error, 1)
	opts.Log, opts.Reload, opts.Load = log, reload, func() (*config.Config, error) { return p.Load(path) }
	opts.Listening = func(string) {
		log.Info("started", "program", p.Name, "version", telemetry.Version(), "config", path)
		if opts.AcceptLostLedger {
			log.Warn("--accept-lost-ledger is set; take it out, or the next start would accept a loss without asking")
		}
	}
	go func() { ended <- p.Run(ctx, cfg, opts) }()

	for {
		select {
		case err := <-ended:
			if err == nil {
				log.Info("stopped")
			}
			return err
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP:
				p.reload(log, reload)
			case ctx.Err() != nil:
				return errors.New("stopped at once by a second signal, without finishing the work under way")
			default:
				log.Info("stopping; a second signal stops at once", "signal", sig.String())
				stop()
			}
		}
	}
}

// reload never blocks. One that has not begun yet will read the file as it is then.
func (p Program) reload(log *slog.Logger, reload chan<- struct{}) {
	if !p.Reloads {
		log.Info("SIGHUP ignored; this program's settings change only with a restart")
		return
	}
	select {
	case reload <- struct{}{}:
	default:
	}
}

func oneLine(err error) string {
	return strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")
}
