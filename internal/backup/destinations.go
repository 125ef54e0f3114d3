package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

func openDestinations(ctx context.Context, cfg *config.Config) (*managed.Log, error) {
	return managed.Open(ctx, managed.Options{Cluster: cfg.Cluster, Topic: cfg.Topics.Destinations(), Table: destination.NewTable(), Log: slog.New(slog.DiscardHandler)})
}

// readDestinations comes after the ledger is read, so that it has the destination of every reminder.
func (c *Copy) readDestinations(ctx context.Context, cfg *config.Config) error {
	if cfg.Destinations.Table == nil {
		return nil
	}
	log, err := openDestinations(ctx, cfg)
	if err != nil {
		return err
	}
	defer log.Close()
	c.Destinations, err = log.Export()
	return err
}

// RestoreDestinations returns how many of the copy's managed destinations their topic lacks, and with write puts them there.
// One that it has stays as it is, so this is safe whatever the processors do meanwhile.
func (c *Copy) RestoreDestinations(ctx context.Context, client *kgo.Client, cfg *config.Config, write bool) (int, error) {
	if len(c.Destinations) == 0 {
		return 0, nil
	}
	if c.Changelog != cfg.Topics.Changelog() || cfg.Destinations.Table == nil {
		return 0, fmt.Errorf("the backup has managed destinations, so %s needs managed_destinations, and the name of the deployment whose ledger was in %s", cfg.Path, c.Changelog)
	}
	if _, err := stream.FindLog(ctx, client, cfg.Topics.Destinations()); errors.Is(err, stream.ErrNoTopic) && !write {
		return len(c.Destinations), nil
	}
	if err := topics.EnsureDestinations(ctx, client, cfg.TopicPlan()); err != nil {
		return 0, err
	}
	log, err := openDestinations(ctx, cfg)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	missing := log.Missing(c.Destinations)
	if write {
		err = log.Import(ctx, missing)
	}
	return len(missing), err
}
