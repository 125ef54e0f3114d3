package service

import (
	"context"
	"net/http"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/console"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/processor"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/tracing"
)

// Processor runs a processor and its HTTP routes until ctx ends and it has
// stopped cleanly.
func Processor(ctx context.Context, cfg *config.Config, opts Options) error {
	l, err := opts.listen("listen", cfg.Listen, cfg.ListenTLS)
	if err != nil {
		return err
	}
	defer l.close()
	registry := telemetry.NewRegistry()
	url := cfg.URL(l.socket.Addr().String())
	tracer, err := tracing.FromEnvironment(ctx, cfg.Topics.Name, telemetry.Version(), opts.logger())
	if err != nil {
		opts.logger().Warn("tracing is off", "error", err)
	}
	defer tracer.Close()
	p, err := processor.New(ctx, cfg, processor.Options{
		Log: opts.logger(), Registry: registry, Tracer: tracer, URL: url, Load: opts.Load, TransactionalSuffix: opts.TransactionalSuffix,
		MaxLevel: opts.MaxFormatLevel, AcceptLostLedger: opts.AcceptLostLedger, SkipUnreadable: opts.SkipUnreadable,
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if destinations, _ := p.Managed(); destinations != nil {
		// Requests under way end first: a sign-up that is cut off may be made, and its secret never told.
		defer destinations.Close()
		defer l.close()
	}
	f, err := fleet.New(p, url, opts.logger())
	if err != nil {
		return err
	}
	defer f.Close()
	mux, access := http.NewServeMux(), api.NewAccess(cfg.Tokens, url)
	telemetry.Probes(mux, registry, p.Healthy, p.Ready)
	api.Register(mux, f, access)
	console.Register(mux, f, access)
	l.serve(mux, opts)

	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	for {
		select {
		case <-opts.Reload:
			p.Reload()
		case err := <-ended:
			return err
		}
	}
}

// unlessStopped drops the error of a start that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}
