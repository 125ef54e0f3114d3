package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/dev"
)

// demo is `duebell dev --demo`.
func (d *devRun) demo(cmd *cobra.Command, log *slog.Logger) error {
	for _, name := range []string{"config", "dir", "broker-port", "http-port", "router-port", "receiver-port"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--demo uses its own settings, folder and ports; leave out --%s", name)
		}
	}
	ctx, start := cmd.Context(), time.Now()
	dir, err := os.MkdirTemp("", "duebell-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	stack, err := dev.Open(ctx, dev.Options{Dir: dir, Log: log})
	if err != nil {
		return err
	}
	defer stack.Close()

	if !d.json {
		d.out.spans(bold.of("Duebell demo"))
		d.out.line("A broker, a processor, a retry router and a receiver are running in this process.")
		d.out.line("Sample reminders go to the topic %q. Each result is read back from the", stack.Config.Topics.Input)
		d.out.line("topics and from the receiver's own count.")
	}
	err = stack.Run(ctx, func(ctx context.Context) error { return stack.Demo(ctx, d.showFinding) })
	switch {
	case ctx.Err() != nil:
		return errors.New("the demo was interrupted")
	case err != nil:
		return err
	case !d.json:
		d.out.line("")
		d.out.spans(green.of("Every reminder ended as it should"), plain.of(", in %.1f s.", time.Since(start).Seconds()))
		d.out.line("Next: `duebell dev` leaves the same stack running, for reminders of your own.")
	}
	return d.out.failed()
}

func (d *devRun) showFinding(f dev.Finding) {
	if d.json {
		d.out.json(f)
		return
	}
	fact := func(label string, parts ...span) {
		d.out.spans(append([]span{faint.of("    %-10s ", label)}, parts...)...)
	}
	mark := green.of("✓ ")
	if f.Fault != "" {
		mark = red.of("✗ ")
	}
	d.out.line("")
	d.out.spans(mark, bold.of("%s", f.Title), faint.of("  %s", f.ID))
	d.out.line("    %s", f.Story)
	for _, t := range f.Tickets {
		if t.Returned.IsZero() {
			fact("ticket", plain.of("still on %s", t.Topic))
		} else {
			fact("ticket", plain.of("held on %s for %.1f s", t.Topic, t.Returned.Sub(t.Written).Seconds()))
		}
	}
	if f.Dropped > 0 {
		fact("processor", plain.of("dropped %s", count(f.Dropped, "repeat")))
	}
	fact("receiver", plain.of("got %s", count(f.Calls, "call")))
	for _, o := range f.Outcomes {
		fact("outcome", outcomeStyles[o.Outcome].of("%s", o.Outcome), plain.of(" (%s) on %s", o.Reason, o.Topic))
		if o.Detail != "" {
			fact("", faint.of("%s", o.Detail))
		}
	}
	if f.Fault != "" {
		fact("wrong", red.of("%s", f.Fault))
	}
}
