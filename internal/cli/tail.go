package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// tailRun is one run of tail, with its flags.
type tailRun struct {
	*app
	// brokers and topic let it run without a settings file.
	brokers             []string
	topic               string
	fromStart, noFollow bool
	outcomes            []string
}

func (a *app) tailCommand() *cobra.Command {
	f := &tailRun{app: a}
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Follow outcomes",
		Long: `Follow outcomes as they are committed. This needs only the broker.

Delivered reminders are shown only if the deployment has success_topic: true.`,
		Example: `  duebell tail
  duebell tail --no-follow --outcome dead_lettered,review
  duebell tail --brokers localhost:9092 --topic reminders --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.tail(cmd.Context()) },
	}
	cmd.Flags().StringSliceVar(&f.brokers, "brokers", nil, "use the brokers at `HOST:PORT`, comma-separated, in place of a settings file")
	cmd.Flags().StringVar(&f.topic, "topic", "", "the input topic's `NAME` (default: from the settings, or reminders)")
	cmd.Flags().BoolVar(&f.fromStart, "from-start", false, "begin with the outcomes that the topics already hold")
	cmd.Flags().BoolVar(&f.noFollow, "no-follow", false, "print what the topics hold now, oldest first, and end")
	cmd.Flags().StringSliceVar(&f.outcomes, "outcome", nil, "show only these `KINDS`: "+strings.Join(outcomeKinds, ", "))
	complete(cmd, "outcome", outcomeKinds...)
	return cmd
}

var outcomeKinds = slices.Sorted(maps.Keys(outcomeStyles))

func (f *tailRun) tail(ctx context.Context) error {
	for i, given := range f.outcomes {
		at := slices.IndexFunc(outcomeKinds, func(kind string) bool { return contract.BareName(kind) == contract.BareName(given) })
		if at < 0 {
			return usage("--outcome %q is unknown; use %s", given, strings.Join(outcomeKinds, ", "))
		}
		f.outcomes[i] = outcomeKinds[at]
	}
	cluster, names, err := f.broker()
	if err != nil {
		return err
	}
	feed, err := openFeed(ctx, cluster, names, f.notes)
	if err != nil {
		return err
	}
	defer feed.close()
	if !slices.Contains(feed.topics, names.Success()) {
		f.notes.spans(faint.of("Deliveries are not shown: there is no %s to read. success_topic: true creates it.", names.Success()))
	}

	show := f.showOutcomes(f.outcomes)
	if f.noFollow {
		return feed.history(ctx, show)
	}
	if err := feed.begin(ctx, f.fromStart); err != nil {
		return err
	}
	f.notes.spans(faint.of("Following %s. Ctrl-C stops.", strings.Join(feed.topics, " and ")))
	return feed.follow(ctx, show)
}

// broker applies the flags over the settings. --brokers takes nothing from a
// file that was merely found, so that its credentials go to no other cluster.
func (f *tailRun) broker() (stream.Cluster, topics.Names, error) {
	cluster, names := stream.Cluster{}, topics.Names{Input: "reminders", Name: "reminders"}
	if f.configPath != "" || len(f.brokers) == 0 {
		cfg, err := f.config()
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
