package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/backup"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
)

// restoreRun is one run of restore, with its flags.
type restoreRun struct {
	*app
	onUnknown                           string
	stoppedAt                           time.Time
	allowMissing, onlyDestinations, yes bool
	choice                              backup.Choice
}

func (a *app) restoreCommand() *cobra.Command {
	f := &restoreRun{app: a}
	cmd := &cobra.Command{
		Use:   "restore SOURCE...",
		Short: "Load a copy of the ledger after the changelog was lost",
		Long: `Load a copy of the ledger into an empty changelog. Each SOURCE is a file from
"duebell backup", or the state_dir of a stopped processor, and each shard is taken
from its newest copy. Stop every processor first, and give this their settings.
Without --yes it only previews.

The ledger that was lost went on after the copy was made. A reminder that was due
in that time may have been sent, and by default it goes to review, for a person to
settle. Events since the copy are read again if the input topic still has them.

A backup's managed destinations are put back too, unless their topic has the name.

` + timeHelp,
		Example: `  duebell restore ledger.gz
  duebell restore ledger.gz disk-0/ disk-1/ --stopped-at 2027-03-01T09:20:00Z --yes
  duebell restore ledger.gz --on-unknown resend --yes`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.onUnknown, "on-unknown", "review", "`WHAT` to do with reminders that may have been sent since the copy: review or resend")
	cmd.Flags().Var(timeFlag{&f.stoppedAt}, "stopped-at", "a `TIME` after which no processor made a call, so that what fell due later needs no review (default: now)")
	cmd.Flags().BoolVar(&f.allowMissing, "allow-missing-shards", false, "go on although no source has some shards; they start empty")
	cmd.Flags().BoolVar(&f.onlyDestinations, "only-destinations", false, "put back only the managed destinations, and leave the ledger alone")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do it, rather than preview")
	complete(cmd, "on-unknown", "review", "resend")
	return cmd
}

// restoreReport is what `restore --json` prints.
type restoreReport struct {
	Topic         string    `json:"topic"`
	Restored      bool      `json:"restored"`
	At            time.Time `json:"copy_at"`
	Missing       []int32   `json:"missing_shards"`
	Reminders     int64     `json:"reminders"`
	Unfinished    int64     `json:"unfinished"`
	OnUnknown     string    `json:"on_unknown"`
	InDoubt       int64     `json:"in_doubt"`
	InputSurvives bool      `json:"input_survives"`
	Unread        int64     `json:"input_to_read"`
	Reread        int64     `json:"input_in_doubt"`
	Deleted       int64     `json:"input_deleted"`
	Destinations  int       `json:"destinations,omitempty"`
	Command       string    `json:"command,omitempty"`
}

func (f *restoreRun) run(cmd *cobra.Command, sources []string) error {
	ctx, next, now := cmd.Context(), again(cmd, sources, "--yes"), time.Now()
	f.choice = backup.Choice{Resend: f.onUnknown == "resend", StoppedAt: cmp.Or(f.stoppedAt, now), Actor: f.who()}
	switch {
	case f.onUnknown != "review" && f.onUnknown != "resend":
		return usage("--on-unknown %q: use review or resend", f.onUnknown)
	case f.stoppedAt.After(now):
		return usage("--stopped-at is in the future; leave it out to mean now")
	}
	if err := (query.Signature{Actor: f.choice.Actor}).Check(false); err != nil {
		return usage("%w", err)
	}
	return f.withBroker(ctx, func(cfg *config.Config, client *kgo.Client) error { return f.restore(ctx, cfg, client, sources, next) })
}

func (f *restoreRun) restore(ctx context.Context, cfg *config.Config, client *kgo.Client, sources []string, next string) error {
	ledger, err := backup.Open(sources)
	if err != nil {
		return err
	}
	defer ledger.Close()
	for _, why := range ledger.Unusable {
		f.notes.line("duebell: %s", why)
	}
	if f.onlyDestinations {
		return f.restoreDestinations(ctx, cfg, client, ledger, next)
	}
	if missing := ledger.Missing(); len(missing) > 0 && !f.allowMissing {
		return fmt.Errorf("no source has shards %v; add the other processors' state directories or a backup, or go on without them with --allow-missing-shards", missing)
	}
	if f.choice.StoppedAt.Before(ledger.At()) {
		return usage("--stopped-at is before the copy was made, at %s; give that time or a later one", stamp(ledger.At()))
	}
	plan, err := backup.Prepare(ctx, client, cfg, ledger, f.choice)
	if err != nil {
		return err
	}
	report := restoreReport{
		Topic: cfg.Topics.Input, Restored: f.yes, At: ledger.At().UTC(), Missing: append([]int32{}, ledger.Missing()...),
		Reminders: ledger.Reminders(), Unfinished: plan.Unfinished, OnUnknown: f.onUnknown, InDoubt: plan.InDoubt,
		InputSurvives: plan.InputSurvives, Unread: plan.Unread, Reread: plan.Reread, Deleted: plan.Deleted,
	}
	// These go first, since no processor starts until the ledger is whole.
	if report.Destinations, err = ledger.RestoreDestinations(ctx, client, cfg, f.yes); err != nil {
		return err
	}
	if f.yes {
		warnings, err := plan.Run(ctx)
		for _, warning := range warnings {
			f.notes.line("duebell: %s", warning)
		}
		if err != nil {
			return err
		}
	} else {
		report.Command = next
	}
	f.print(report, func() { f.printRestore(report, ledger) })
	return nil
}

func (f *restoreRun) restoreDestinations(ctx context.Context, cfg *config.Config, client *kgo.Client, from *backup.Copy, next string) error {
	if len(from.Destinations) == 0 {
		return errors.New("no source has managed destinations; give a file from duebell backup")
	}
	n, err := from.RestoreDestinations(ctx, client, cfg, f.yes)
	if err != nil {
		return err
	}
	f.print(struct {
		Restored     bool `json:"restored"`
		Destinations int  `json:"destinations"`
	}{f.yes, n}, func() {
		if f.yes {
			f.out.line("Put back %s. If their topic had been deleted, restart each processor.", count(n, "managed destination"))
			return
		}
		f.out.line("Would put back %s. Nothing has changed. To do it, run:", count(n, "managed destination"))
		f.out.line("  %s", next)
	})
	return nil
}

func (f *restoreRun) printRestore(r restoreReport, ledger *backup.Copy) {
	verb, fate := "Would restore", "go to review"
	if r.Restored {
		verb = "Restored"
	}
	if f.choice.Resend {
		fate = "are sent, perhaps for a second time"
	}
	f.out.spans(bold.of("%s %s of topic %s, %d of them unfinished.", verb, count(r.Reminders, "reminder"), r.Topic, r.Unfinished))
	if r.Destinations > 0 {
		f.out.spans(bold.of("%s %s too.", verb, count(r.Destinations, "managed destination")))
	}
	f.out.line("")
	f.printSources(ledger)
	f.out.line("")
	f.out.line("May have been sent since the copy, and so %s:", fate)
	f.out.line("  %s of the copy, due by %s", count(r.InDoubt, "reminder"), stamp(f.choice.StoppedAt))
	if r.Reread > 0 {
		f.out.line("  whatever was due by then in up to %s of the input", count(r.Reread, "record"))
	}
	f.out.line("May be missed or repeated:")
	if r.InputSurvives {
		f.out.line("  The input has survived, so events since the copy are read again (up to %s), and their outcomes may repeat.", count(r.Unread, "record"))
	} else {
		f.out.line("  The input is gone. Reminders, cancels and reschedules that came after the copy are lost, so a cancelled reminder")
		f.out.line("  may be sent. Have producers send them again, knowing that a reminder delivered since then is not remembered.")
	}
	if r.Deleted > 0 {
		f.out.line("  Its retention has deleted up to %s since the copy, which are lost.", count(r.Deleted, "record"))
	}
	f.out.line("  What operators did since the copy is lost unless the inbox has survived. Check pauses, cancels and reviews.")
	if len(r.Missing) > 0 {
		f.out.line("  Shards %v start empty, and know only what the input still has.", r.Missing)
	}
	f.out.line("")
	switch {
	case !r.Restored:
		f.out.line("Nothing has changed. To do it, run:")
		f.out.line("  %s", r.Command)
	case f.choice.Resend:
		f.out.line("Start the processors.")
	default:
		f.out.line("Start the processors, and then see: %s", f.commandLine("list", "--state", "review", "--reason", "imported"))
	}
}

// printSources has a row for the shards of each source and age, so that one which is
// older than the rest stands out.
func (f *restoreRun) printSources(ledger *backup.Copy) {
	type age struct{ source, at string }
	var (
		ages    []age
		numbers = map[age][]string{}
		disks   bool
	)
	for _, number := range slices.Sorted(maps.Keys(ledger.Shards)) {
		s := ledger.Shards[number]
		row := age{s.Source, stamp(s.At)}
		if numbers[row] == nil {
			ages = append(ages, row)
		}
		numbers[row], disks = append(numbers[row], fmt.Sprint(number)), disks || s.OnDisk
	}
	t := newTable("SOURCE", "AS OF", "SHARDS")
	for _, row := range ages {
		t.add(row.source, row.at, joined(",", numbers[row]...))
	}
	t.print(f.out)
	if disks {
		f.out.spans(yellow.of("A state_dir may have old copies of shards that moved to another processor. Give that of every processor."))
	}
}
