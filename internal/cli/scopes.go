package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

func (a *app) scopeCommand(o *order, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return a.prepare(cmd, o, nil) }
	cmd.RunE = a.withRemote(func(ctx context.Context, r remote, _ []string) error { return r.start(ctx, o) })
	cmd.Flags().StringVar(&o.Destination, "destination", "", "the destination's `NAME`")
	cmd.Flags().StringVar(&o.Region, "region", "", "the region's `NAME`")
	return cmd
}

func (a *app) pauseOrResume(kind, short, long string) *cobra.Command {
	return a.scopeCommand(newOrder(kind), &cobra.Command{
		Use:   kind + " --destination NAME | --region NAME",
		Short: short,
		Long:  long,
		Example: fmt.Sprintf(`  duebell %[1]s --destination sms --note "provider incident"
  duebell %[1]s --region eu
  duebell %[1]s --destination sms --region eu`, kind),
	})
}

func (a *app) pauseCommand() *cobra.Command {
	return a.pauseOrResume(query.KindPause, "Stop calling a destination or a region",
		"Hold the reminders of a destination, a region, or a destination in one region.\nCalls under way finish, and deadlines still pass. A pause survives restarts.")
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pauseOrResume(query.KindResume, "Lift a pause", "Lift a pause. Name it as it was made; status lists the pauses.")
}

func (a *app) limitCommand() *cobra.Command {
	o, length := newOrder(query.KindLimit), ""
	cmd := a.scopeCommand(o, &cobra.Command{
		Use:   "limit --destination NAME | --region NAME --rate RATE [--for DURATION]",
		Short: "Override a destination's or a region's rate for the whole fleet",
		Long: `Put a rate in place of a destination's or a region's, higher or lower, on every
processor. It survives restarts and reloads, until --for is over or it is cleared.
--clear alone clears every one.`,
		Example: `  duebell limit --destination sms --rate 9/s --for 2h --note "provider asked"
  duebell limit --region eu --rate 100/m
  duebell limit --clear --destination sms`,
	})
	prepare := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if length != "" {
			d, ok := units.Duration(length)
			if !ok || d <= 0 {
				return usage("--for %q: write a duration such as 30m, 2h or 1d", length)
			}
			o.Until = time.Now().Add(d).UTC().Truncate(time.Millisecond)
		}
		return prepare(cmd, args)
	}
	cmd.Flags().StringVar(&o.rate, "rate", "", "the `RATE`, such as 9/s or 100/m")
	cmd.Flags().StringVar(&length, "for", "", "go back to the configured rate after this `DURATION`")
	cmd.Flags().BoolVar(&o.Clear, "clear", false, "go back to the configured rate now")
	return cmd
}
