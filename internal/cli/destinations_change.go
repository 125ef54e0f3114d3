package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/units"
)

// printChange has a line for each result, which takes the name.
func (r remote) printChange(c query.DestinationChanged, lines map[string]string) {
	r.print(c, func() {
		r.out.line(lines[c.Result], c.Name)
		if c.Secret != "" {
			r.out.line("Its signing secret is shown only this once:")
			r.out.line("  %s", c.Secret)
		}
		if !c.OldSecretsEnd.IsZero() && c.Secret != "" {
			r.out.line("Calls are signed with the old one too until %s.", stampAndRelative(c.OldSecretsEnd))
		}
	})
}

// change posts one. Ctrl-C does not stop it, since that could lose the only showing of a secret.
func (r remote) change(ctx context.Context, name, verb string, body any, lines map[string]string) (changed query.DestinationChanged, err error) {
	if err = r.api.post(context.WithoutCancel(ctx), r.signed(destinationPath(name)+"/"+verb), body, &changed); err == nil {
		r.printChange(changed, lines)
	}
	return changed, err
}

func (d destinationCommands) enable() *cobra.Command {
	return &cobra.Command{
		Use:     "enable NAME",
		Short:   "Switch a destination on again; its dead letters wait for a replay",
		Example: `  duebell destinations enable acme --note "their endpoint is back"`,
		Args:    cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) error {
			c, err := r.change(ctx, args[0], "enable", nil, map[string]string{query.Changed: "Enabled %s.", query.Unchanged: "%s is enabled already."})
			if c.Result == query.Changed && !r.json {
				r.out.line("To send what it has missed, run:")
				r.out.line("  %s", r.commandLine("replay", "--state", delivery.DeadLettered.String(), "--destination", csvCell(c.Name)))
			}
			return err
		}),
	}
}

// csvCell writes one value of a flag that takes a list.
func csvCell(value string) string {
	if strings.ContainsAny(value, `,"`) {
		return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return value
}

func (d destinationCommands) disable() *cobra.Command {
	return &cobra.Command{
		Use:   "disable NAME",
		Short: "Switch a destination off, so that its reminders become dead letters",
		Long: `Switch a destination off. Each of its reminders becomes a dead letter when it is due,
with no call, and can be replayed later. To hold them instead, use duebell pause.`,
		Example: `  duebell destinations disable acme --note "account suspended"`,
		Args:    cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) error {
			_, err := r.change(ctx, args[0], "disable", nil, map[string]string{query.Changed: "Disabled %s.", query.Unchanged: "%s is disabled already."})
			return err
		}),
	}
}

func (d destinationCommands) rotate() *cobra.Command {
	var rotation query.Rotation
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Make a new signing secret, and sign with both for a day",
		Example: `  duebell destinations rotate acme
  duebell destinations rotate acme --overlap 0s --note "it has leaked"`,
		Args: cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) error {
			_, err := r.change(ctx, args[0], "rotate", rotation, map[string]string{query.Changed: "Rotated the secret of %s."})
			return err
		}),
	}
	cmd.Flags().StringVar(&rotation.Overlap, "overlap", "", "go on signing with the old secret for `DURATION` (default 24h)")
	return cmd
}

func (d destinationCommands) test() *cobra.Command {
	var (
		test    query.Test
		payload string
		detach  bool
	)
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Send a destination a reminder, and say how its first call went",
		Long: `Send an ordinary reminder of the type destination.test, and wait for its first call.
It is retried like any other. The exit code is 5 unless that call delivers it.`,
		Example: `  duebell destinations test acme
  duebell destinations test acme --type invoice.paid --payload '{"invoice":"in_0"}'`,
		Args: cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) error {
			if test.Payload = json.RawMessage(payload); payload != "" && !json.Valid(test.Payload) {
				return usage("--payload: it is not JSON")
			}
			var sent query.Tested
			if err := r.api.post(ctx, r.signed(destinationPath(args[0])+"/test"), test, &sent); err != nil {
				return err
			}
			if detach {
				r.print(sent, func() { r.out.line("Sent %s.", sent.ID) })
				return nil
			}
			return r.awaitFirstCall(ctx, sent.ID)
		}),
	}
	cmd.Flags().StringVar(&test.Type, "type", "", "the reminder's `TYPE` (default destination.test)")
	cmd.Flags().StringVar(&payload, "payload", "", "its payload, as `JSON` (default: the destination's name)")
	cmd.Flags().StringVar(&test.Region, "region", "", "its `REGION` (default: the first by name, if events need one)")
	cmd.Flags().BoolVar(&detach, "detach", false, "print its id, and do not wait")
	return cmd
}

// testPatience outlasts the longest timeout that a managed destination usually has.
const testPatience = 70 * time.Second

func (r remote) awaitFirstCall(ctx context.Context, id string) error {
	for giveUp := time.Now().Add(testPatience); stream.Sleep(ctx, 100*time.Millisecond); {
		var found query.Found
		if err := r.api.get(ctx, "/v1/reminders/"+segment(id), &found); exitCode(err) != exitNotFound && exitCode(err) != exitIncomplete && err != nil {
			return fmt.Errorf("%s was sent, but: %w", id, err)
		}
		late := time.Now().After(giveUp)
		if len(found.Reminders) == 0 {
			if late {
				break
			}
			continue
		}
		reminder := found.Reminders[0]
		moving := []string{"", delivery.ConcurrencyLimit.String(), delivery.RateBudgetUnavailable.String()}
		if !late && delivery.StateNamed(reminder.State).Pending() && slices.Contains(moving, reminder.Reason) {
			continue
		}
		r.print(reminder, func() { printReminder(r.out, reminder, false) })
		if reminder.State != delivery.Delivered.String() {
			return exitError{exitUnhealthy, errReported}
		}
		return nil
	}
	return exitError{exitUnhealthy, fmt.Errorf("%s was sent, but has had no call yet; see %s", id, r.commandLine("show", id))}
}

func (d destinationCommands) delete() *cobra.Command {
	var (
		yes   bool
		token string
	)
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a destination, and suppress the reminders that wait for it",
		Long: `Delete a destination with its secrets, for good. The reminders that wait for it are
suppressed, and further events for it are rejected. Without --yes this only previews.`,
		Example: `  duebell destinations delete acme
  duebell destinations delete acme --note "account closed" --yes`,
		Args: cobra.ExactArgs(1),
	}
	cmd.RunE = d.withRemote(func(ctx context.Context, r remote, args []string) error {
		if !yes {
			return r.previewDeletion(ctx, args[0], func(more ...string) string { return again(cmd, args, more...) })
		}
		path := r.signed(destinationPath(args[0]))
		if token != "" {
			path = r.signed(destinationPath(args[0]), "preview", token)
		}
		var deleted query.DestinationDeleted
		if err := r.api.act(ctx, http.MethodDelete, path, nil, &deleted); err != nil {
			return err
		}
		r.print(deleted, func() {
			r.out.line("Deleted %s. %s that waited for it %s suppressed.", deleted.Name, count(deleted.Waiting, "reminder"), units.Plural(deleted.Waiting, "is", "are"))
			if deleted.Late > 0 {
				r.out.spans(yellow.of("So are %d more, which came while it was being deleted.", deleted.Late))
			}
		})
		if deleted.Warning != "" {
			return exitError{exitUnhealthy, errors.New(deleted.Warning)}
		}
		return nil
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do it, rather than preview")
	cmd.Flags().StringVar(&token, "preview", "", "do nothing if a reminder waits that the preview with this `TOKEN` did not count")
	return cmd
}

func (r remote) previewDeletion(ctx context.Context, name string, again func(more ...string) string) error {
	var found query.DestinationFound
	return r.report(ctx, destinationPath(name), &found, &found.Coverage, func() {
		r.out.spans(bold.of("Would delete %s, and suppress %s%s.", found.Name, atLeast(found.Coverage), count(found.Waiting, "waiting reminder")))
		r.out.theyAre(found.WaitingIDs, found.Waiting)
		if found.Dead > 0 {
			r.out.line("%d dead or expired would stay until they are cancelled or forgotten.", found.Dead)
		}
		if found.Preview != "" {
			r.out.line("Nothing has changed. To do it, run:")
			r.out.line("  %s", again("--preview", found.Preview, "--yes"))
		}
	})
}

func (d destinationCommands) reseal() *cobra.Command {
	return &cobra.Command{
		Use:   "reseal",
		Short: "Seal every destination with the first encryption key",
		Long: `Seal every destination with the first of managed_destinations.encryption_keys, so
that the others can be removed. Every processor must have that key first.`,
		Example: "  duebell destinations reseal",
		Args:    cobra.NoArgs,
		RunE: d.withRemote(func(ctx context.Context, r remote, _ []string) error {
			var sum query.Resealed
			for more := true; more; {
				var part query.Resealed
				if err := r.api.post(ctx, r.signed("/v1/reseal"), nil, &part); err != nil {
					return err
				}
				sum, more = query.Resealed{Key: part.Key, Resealed: sum.Resealed + part.Resealed, Left: part.Left}, part.Left > 0 && part.Resealed > 0
			}
			r.print(sum, func() { r.out.line("Sealed %s anew with the key %s.", count(sum.Resealed, "destination"), sum.Key) })
			if sum.Left > 0 {
				return exitError{exitUnhealthy, fmt.Errorf("%d cannot be opened, and so need their own keys; duebell status says why", sum.Left)}
			}
			if !r.json {
				r.out.line("None needs another key now.")
			}
			return nil
		}),
	}
}
