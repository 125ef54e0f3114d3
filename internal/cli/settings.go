package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/dev"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

const localConfig = "duebell.yaml"

var errNoConfig = errors.New("there is no duebell.yaml here; pass --config FILE, or start `duebell dev` in this folder")

// findConfig returns the file that commands use without --config, or "".
func findConfig() string {
	for _, path := range []string{localConfig, dev.ConfigPath(dev.DefaultDir)} {
		// A file that cannot be read is an error to show, not one to pass over.
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

func (a *app) config() (*config.Config, error) {
	path := cmp.Or(a.configPath, findConfig())
	if path == "" {
		return nil, errNoConfig
	}
	return config.LoadWithoutSecrets(path)
}

// withBroker runs work that needs the processors' own settings and their broker.
func (a *app) withBroker(ctx context.Context, do func(*config.Config, *kgo.Client) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	client, err := cfg.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return cmp.Or(do(cfg, client), a.out.failed())
}

// brokerFlags let a command that needs only the broker run without a file.
type brokerFlags struct {
	brokers []string
	topic   string
}

func (f *brokerFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.brokers, "brokers", nil, "use the brokers at `HOST:PORT`, comma-separated, in place of a settings file")
	cmd.Flags().StringVar(&f.topic, "topic", "", "the input topic's `NAME` (default: from the settings, or reminders)")
}

// broker applies the flags over the settings. --brokers takes nothing from a
// file that was merely found, so that its credentials go to no other cluster.
func (a *app) broker(f brokerFlags) (stream.Cluster, topics.Names, error) {
	cluster, names := stream.Cluster{}, topics.Names{Input: "reminders", Name: "reminders"}
	if a.configPath != "" || len(f.brokers) == 0 {
		cfg, err := a.config()
		if errors.Is(err, errNoConfig) {
			err = fmt.Errorf("%w, or pass --brokers HOST:PORT", err)
		}
		if err != nil {
			return cluster, names, err
		}
		cluster, names = cfg.Cluster, cfg.Topics
	}
	if len(f.brokers) > 0 {
		cluster.Brokers = f.brokers
	}
	if f.topic != "" {
		names = topics.Names{Input: f.topic, Name: f.topic}
	}
	return cluster, names, nil
}
