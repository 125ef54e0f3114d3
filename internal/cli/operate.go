package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// order is a request as its command line gives it.
type order struct {
	query.Request
	filter                         filterFlags
	rate, stopOn429, stopOnFailure string
	yes, detach                    bool
}

func newOrder(kind string) *order {
	return &order{Request: query.Request{Order: query.Order{Kind: kind}}}
}

func (a *app) replayCommand() *cobra.Command {
	o := newOrder(query.KindReplay)
	cmd := a.cohortCommand(o, &cobra.Command{
		Use:   "replay [ID]",
		Short: "Send failed reminders again, or move waiting ones to the front",
		Long: `Send dead-lettered and expired reminders again, and move deferred and retryable
ones to the front. Delivered, suppressed, ambiguous and review ones are never
taken. Without --yes this only previews.

A replay starts with ten, doubles from there, obeys the rate limits, and stops
by itself when 429s rise or most of a wave fails. Ctrl-C stops it, and so does
the end of its processor.

` + timeHelp,
		Example: `  duebell replay --state deferred --reason rate_budget_unavailable --region eu --limit 100
  duebell replay --state dead_lettered --since 2h --rate 10/s --note "template fixed" --yes
  duebell replay --state expired --new-deadline +1h --yes --detach
  duebell replay --rejected --since 1d`,
	})
	flags := cmd.Flags()
	flags.StringVar(&o.rate, "rate", "", "take at most `RATE`, such as 10/s or 100/m")
	flags.StringVar(&o.stopOn429, "stop-on-429", fmt.Sprintf("%g%%", 100*query.DefaultStopOn429), "stop when over this `PERCENT` of a wave's calls are throttled")
	flags.StringVar(&o.stopOnFailure, "stop-on-failure", "", fmt.Sprintf("stop when over this `PERCENT` of a wave's calls fail (default %g%%)", 100*query.DefaultStopOnFailure))
	flags.Var(timeFlag{&o.NewDeadline}, "new-deadline", "move their deadline on to `TIME`, such as +1h; a later one stays")
	flags.BoolVar(&o.Rejected, "rejected", false, "put rejected records from the error topic through the contract again")
	return cmd
}

func (a *app) resolveCommand() *cobra.Command {
	o := newOrder(query.KindResolve)
	cmd := a.cohortCommand(o, &cobra.Command{
		Use:   "resolve [ID] --as delivered|resend|suppressed --note TEXT",
		Short: "Settle reminders in review",
		Long: `Settle a reminder whose call may or may not have taken effect. With an ID this
acts at once; with filters it previews until --yes. If several copies of an event
are in review, --destination says which.

` + timeHelp,
		Example: `  duebell resolve pay_81:overdue --as delivered --note "in the provider's log"
  duebell resolve order_7:shipped --destination crm --as resend --note "not in the CRM"
  duebell resolve --state review --destination sms --since 1h --as resend --note "provider lost them"`,
	})
	cmd.Flags().StringVar(&o.As, "as", "", "the `FINDING`: delivered, resend or suppressed")
	cmd.Flags().Var(timeFlag{&o.NewDeadline}, "new-deadline", "with --as resend, move the deadline on to `TIME`")
	complete(cmd, "as", "delivered", "resend", "suppressed")
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	return a.cohortCommand(newOrder(query.KindCancel), &cobra.Command{
		Use:   "cancel [ID]",
		Short: "Suppress reminders",
		Long: `Suppress reminders, so that neither a retry nor a replay sends them. With an ID
this acts at once; with filters it previews until --yes.

` + timeHelp,
		Example: `  duebell cancel pay_81:overdue --note "paid by phone"
  duebell cancel --state scheduled --type spring_campaign`,
	})
}

func (a *app) cohortCommand(o *order, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	o.filter.add(cmd)
	cmd.Flags().Int64Var(&o.Limit, "limit", 0, "take only the oldest `N`")
	return a.previewingCommand(o, cmd)
}

func (a *app) previewingCommand(o *order, cmd *cobra.Command) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { return a.prepare(cmd, o, args) }
	cmd.RunE = a.withRemote(func(ctx context.Context, r remote, args []string) error {
		if o.previews() {
			return r.preview(ctx, o.Request, func(more ...string) string { return again(cmd, args, more...) })
		}
		return r.start(ctx, o)
	})
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do it, rather than preview")
	cmd.Flags().StringVar(&o.Preview, "preview", "", "take exactly the reminders of the preview with this `TOKEN`")
	cmd.Flags().BoolVar(&o.detach, "detach", false, "print the operation's id and leave it running")
	return cmd
}

func (o *order) previews() bool { return !o.yes && (o.ID == "" || o.Kind == query.KindReplay) }

// prepare completes the request and checks it as if it were to be carried out, so
// that the command which a preview prints will be taken.
func (a *app) prepare(cmd *cobra.Command, o *order, args []string) error {
	o.Actor, o.Note = a.who(), a.note
	if err := o.filter.complete(a.stdin, a.notes); err != nil {
		return err
	}
	if o.Filter = o.filter.Filter; len(args) > 0 {
		o.ID = args[0]
	}
	if cmd.Flags().Changed("limit") && o.Limit < 1 {
		return usage("--limit: give at least 1, or leave it out to take all")
	}
	if o.rate != "" {
		rate, ok := units.Rate(o.rate)
		if !ok {
			return usage("--rate %q: write one such as 10/s or 100/m", o.rate)
		}
		o.Rate = rate
	}
	for _, stop := range []struct {
		flag, text string
		fraction   **float64
	}{{"stop-on-429", o.stopOn429, &o.StopOn429}, {"stop-on-failure", o.stopOnFailure, &o.StopOnFailure}} {
		if stop.text != "" {
			fraction, err := parsePercent(stop.flag, stop.text)
			if err != nil {
				return err
			}
			*stop.fraction = &fraction
		}
	}
	if err := o.Check(time.Now(), false); err != nil {
		return misused(cmd, err)
	}
	return nil
}

func (a *app) who() string { return cmp.Or(a.actor, osUser()) }

func osUser() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("uid ", os.Getuid())) // a container may have no names
}

// shownIDs is how many of its reminders a preview names.
const shownIDs = 5

func (s *screen) theyAre(ids []string, total int64) {
	if ids = ids[:min(len(ids), shownIDs)]; len(ids) > 0 {
		s.line("They are: %s", strings.TrimSuffix(fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), total-int64(len(ids))), " and 0 more"))
	}
}

func (r remote) preview(ctx context.Context, request query.Request, again func(more ...string) string) error {
	var p query.Preview
	if err := r.api.post(ctx, "/v1/previews", request, &p); err != nil {
		return err
	}
	if request.ID != "" && p.Complete() && p.Matched+query.Total(p.Skipped) == 0 {
		return exitError{exitNotFound, fmt.Errorf("no reminder has the id %q", request.ID)}
	}
	var next string
	switch {
	case p.Token != "":
		next = again("--preview", p.Token, "--yes")
	case p.Complete() && p.Count > 0:
		next = again("--yes") // the processor is of a build that keeps no previews
	}
	if r.json {
		r.out.json(struct {
			query.Preview
			Command string `json:"command,omitempty"`
		}{p, next})
		return covered(p.Coverage)
	}
	r.out.spans(bold.of("Would %s %d of %s%s.", request.Kind, p.Count, atLeast(p.Coverage), count(p.Matched, "matching reminder")))
	if !p.OldestDeadline.IsZero() {
		r.out.line("Oldest deadline: %s", stampAndRelative(p.OldestDeadline))
	}
	if request.ID == "" {
		r.out.theyAre(p.IDs, p.Count)
	}
	r.out.skipped("For", p.Caveats)
	r.out.skipped("Would skip", p.Skipped)
	r.out.copies(p.Copies)
	r.out.warning(p.Warning)
	if next != "" {
		r.out.line("Nothing has changed. To do it, run:")
		r.out.line("  %s", next)
	}
	return covered(p.Coverage)
}

func (r remote) start(ctx context.Context, o *order) error {
	// Ctrl-C must not lose the answer, or an operation would run with nobody to stop it.
	var op query.Operation
	err := r.api.post(context.WithoutCancel(ctx), "/v1/operations", o.Request, &op)
	switch {
	case errors.Is(err, errNoAnswer):
		return fmt.Errorf("%w\nif the request got through, %s lists it", err, r.commandLine("operations"))
	case err != nil:
		return err
	case !o.detach || ctx.Err() != nil:
		return r.follow(ctx, op, true)
	case r.json:
		r.out.json(op)
	default:
		if op.Total == 0 && op.Cause != "" {
			r.out.line("Started %s %s, which is %s.", o.Kind, op.ID, op.Cause)
		} else {
			r.out.line("Started %s %s on %s.", o.Kind, op.ID, count(op.Total, "reminder"))
		}
		r.out.line("  %s", r.commandLine("operations", "watch", op.ID))
		r.out.line("  %s", r.commandLine("operations", "stop", op.ID))
	}
	return nil
}
