package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// destinationCommands are those under `duebell destinations`.
type destinationCommands struct{ *app }

func (d destinationCommands) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destinations",
		Short: "Add, change and switch off customers' endpoints",
		Long: `Work with the destinations that are data rather than settings, such as one for each
customer. This needs managed_destinations in the configuration.`,
		Example: `  duebell destinations put acme --url https://acme.example/hooks
  duebell destinations test acme
  duebell destinations list --state failing`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, sub := range []*cobra.Command{d.list(), d.show(), d.put(), d.delete(), d.enable(), d.disable(), d.rotate(), d.test(), d.reseal()} {
		sub.ValidArgsFunction = cobra.NoFileCompletions
		cmd.AddCommand(checkingArgs(sub, refuseEmpty))
	}
	cmd.AddCommand(d.importFile())
	return cmd
}

func destinationPath(name string) string { return "/v1/destinations/" + segment(name) }

func (d destinationCommands) list() *cobra.Command {
	var search query.DestinationSearch
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List managed destinations by name, each with its last call",
		Example: `  duebell destinations list --search acme
  duebell destinations list --state disabled --limit 0 --json`,
		Args: cobra.NoArgs,
		RunE: d.withRemote(func(ctx context.Context, r remote, _ []string) error {
			if search.Limit < 0 {
				return usage("--limit: give at least 1, or 0 for all")
			}
			t, shown := newTable("NAME", "STATE", "URL", "LAST CALL", "RESULT"), 0
			for {
				size := query.MaxLimit
				if search.Limit > 0 {
					size = min(size, search.Limit-shown)
				}
				var page query.Destinations
				v := url.Values{"state": {search.State}, "search": {search.Text}, "cursor": {search.Cursor}, "limit": {strconv.Itoa(size)}}
				if err := r.api.get(ctx, "/v1/destinations?"+v.Encode(), &page); err != nil {
					return err
				}
				shown += len(page.Destinations)
				r.print(page, func() {
					for _, one := range page.Destinations {
						t.add(destinationRow(one)...)
					}
					if shown > 0 {
						t.print(r.out)
					}
				})
				if search.Cursor = page.Next; page.Next == "" || shown == search.Limit {
					d.sumUp(page, shown)
					return nil
				}
			}
		}),
	}
	cmd.Flags().StringVar(&search.State, "state", "", "only those in `STATE`: "+strings.Join(query.DestinationStates, ", "))
	cmd.Flags().StringVar(&search.Text, "search", "", "only those with `TEXT` in their name or host")
	cmd.Flags().IntVar(&search.Limit, "limit", query.DefaultLimit, "print the first `N`; 0 is all")
	complete(cmd, "state", query.DestinationStates...)
	return cmd
}

func (d destinationCommands) sumUp(last query.Destinations, shown int) {
	if last.Next != "" {
		d.notes.line("These are the first %d; --limit 0 lists all.", shown)
	}
	if !d.json {
		d.out.spans(faint.of("%d shown. In all there are %d, of which %d disabled and %d failing.", shown, last.Total, last.Disabled, last.Failing))
	}
}

func destinationRow(one query.Destination) []string {
	var address, when, result string
	if one.Settings != nil {
		address = one.Settings.URL
	}
	if len(one.Calls) > 0 {
		when, result = relative(one.Calls[0].At), one.Calls[0].Result()
	}
	return []string{one.Name, one.Standing(), address, when, cmp.Or(one.Fault, result)}
}

func (d destinationCommands) show() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show one's settings without its secrets, its state and its recent calls",
		Example: "  duebell destinations show acme",
		Args:    cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) error {
			var found query.DestinationFound
			return r.report(ctx, destinationPath(args[0]), &found, &found.Coverage, func() { printDestination(r.out, found) })
		}),
	}
}

func printDestination(out *screen, d query.DestinationFound) {
	out.spans(bold.of("%s  ", d.Name), map[string]style{"enabled": green, "disabled": red, query.Failing: yellow}[d.Standing()].of("%s", d.Standing()))
	facts := newTable()
	fact := func(name, value string) {
		if value != "" {
			facts.add(name, value)
		}
	}
	fact("Fault", d.Fault)
	if by := d.Disabled; by != nil {
		fact("Disabled", fmt.Sprintf("%s by %s%s", stamp(by.At), by.Actor, units.Bracketed(by.Note)))
	}
	fact("Failing since", stampAndRelative(d.FailingSince))
	if s := d.Settings; s != nil {
		fact("URL", s.URL)
		fact("Headers", strings.Join(slices.Sorted(maps.Keys(s.Headers)), ", "))
		fact("Rate", string(s.Rate))
		fact("Burst", string(s.Burst))
		fact("Concurrency", string(s.Concurrency))
		fact("Timeout", string(s.Timeout))
		fact("Window", s.Window.String())
		fact("Signed with", count(d.Secrets, "secret"))
	}
	fact("Old secrets end", stampAndRelative(d.OldSecretsEnd))
	fact("Created", stampAndRelative(d.Created))
	fact("Changed", stampAndRelative(d.Changed))
	fact("Reminders", fmt.Sprintf("%s%d waiting, %[1]s%[3]d dead or expired", atLeast(d.Coverage), d.Waiting, d.Dead))
	facts.print(out)
	out.line("")
	if len(d.Calls) == 0 {
		out.spans(faint.of("No call has been made since the processors started."))
		return
	}
	calls := newTable("WHEN", "REMINDER", "TOOK", "RESULT")
	for _, c := range d.Calls {
		calls.add(stamp(c.At), c.ID, seconds(c.Duration).Round(time.Millisecond).String(), c.Result())
	}
	calls.print(out)
}
