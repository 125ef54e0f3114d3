package service

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/router"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/topics"
)

// Router runs the retry router until ctx ends, and then returns nil.
func Router(ctx context.Context, cfg *config.Config, opts Options) error {
	// The probes hold no secrets, and the listener's key is one the router is
	// not given, so they are plain HTTP.
	probes, err := opts.listen("router_listen", cfg.RouterListen, nil)
	if err != nil {
		return err
	}
	defer probes.close()

	layout, err := routerTopics(ctx, cfg)
	if err != nil {
		return unlessStopped(ctx, err)
	}

	for _, warning := range layout.Warnings {
		opts.logger().Warn(warning)
	}

	reg := telemetry.NewRegistry()
	r := router.New(router.Settings{
		Cluster:        cfg.Cluster,
		Group:          cfg.Group + "_router",
		SessionTimeout: cfg.SessionTimeout,
		Topics:         cfg.Topics,
		Tiers:          cfg.Tiers,
		Shards:         layout.Shards,
	}, opts.logger(), reg)

	mux := http.NewServeMux()
	telemetry.Probes(mux, reg, func() error { return nil }, r.Ready)
	probes.serve(mux, opts)
	return r.Run(ctx)
}

func routerTopics(ctx context.Context, cfg *config.Config) (topics.Layout, error) {
	client, err := cfg.Cluster.Connect(ctx)
	if err != nil {
		return topics.Layout{}, err
	}
	defer client.Close()
	// A router that may not see the processors' group may not begin a ledger either.
	progress, err := stream.Committed(ctx, client, cfg.Group, cfg.Topics.Input)
	if err != nil && !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return topics.Layout{}, err
	}
	plan := cfg.TopicPlan()
	plan.WithDestinations = false // the router needs no right on that topic
	plan.Earlier = progress.Earlier(cfg.Group)
	return topics.Ensure(ctx, client, plan)
}
