package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/contract"
)

// tailRun is one run of tail, with its flags.
type tailRun struct {
	*app
	brokerFlags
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
	f.addTo(cmd)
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
	cluster, names, err := f.broker(f.brokerFlags)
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
