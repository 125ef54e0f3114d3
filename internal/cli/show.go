package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

func (a *app) showCommand() *cobra.Command {
	var payload bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one reminder's timeline, and what happens next",
		Example: `  duebell show pay_81:overdue:2027-03-01
  duebell show pay_81:overdue:2027-03-01 --payload --json`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRemote(func(ctx context.Context, r remote, args []string) error {
			var found query.Found
			path := fmt.Sprintf("/v1/reminders/%s?payload=%t", segment(args[0]), payload)
			return r.report(ctx, path, &found, &found.Coverage, func() {
				if found.CancelledAhead {
					a.out.line("%s has not arrived. A cancel for it has, so it will be suppressed.", args[0])
				}
				for i, reminder := range found.Reminders {
					if i > 0 {
						a.out.line("")
					}
					if i > 0 && reminder.Key != found.Reminders[i-1].Key {
						a.out.spans(yellow.of("The same id was also sent under another key:"))
					}
					printReminder(a.out, reminder, payload)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&payload, "payload", false, "include the payload")
	return cmd
}

func printReminder(out *screen, r query.Reminder, askedForPayload bool) {
	title := r.ID
	if r.Copy > 0 {
		title += " to " + r.Destination
	}
	out.spans(bold.of("%s  ", title), outcomeStyles[r.State].of("%s%s", r.State, units.Bracketed(r.Reason)))
	var payload, response, unknown, cancelled string
	switch {
	case r.Payload != nil:
		payload = string(r.Payload)
	case r.HasPayload && askedForPayload:
		payload = "none"
	case r.HasPayload:
		payload = "hidden; --payload shows it"
	case r.Erased:
		payload = "erased by an operator, with its replies"
	default:
		payload = "erased"
	}
	if r.Response != nil {
		response = joined(" ", fmt.Sprint(r.Response.Status), r.Response.Body)
	}
	if r.MayHaveTakenEffect {
		unknown = "a call may have taken effect"
	}
	if r.Cancelled {
		cancelled = "yes"
	}
	facts := newTable()
	for _, fact := range [][2]string{
		{"Next", r.Next}, {"When", stampAndRelative(r.NextAt)}, {"Detail", r.Detail}, {"Unknown", unknown}, {"Cancelled", cancelled},
		{"Destination", r.Destination}, {"Region", r.Region}, {"Type", r.Type}, {"Key", r.Key},
		{"Created", stampAndRelative(r.Created)}, {"Not before", stampAndRelative(r.NotBefore)}, {"Deadline", stampAndRelative(r.OpenDeadline())},
		{"Attempts", fmt.Sprintf("%d (%d failed, %d throttled); %s dropped", r.Attempts, r.Failures, r.Throttles, count(r.Repeats, "repeat"))},
		{"Lease owner", r.LeaseOwner}, {"Message id", r.ProviderMessageID}, {"Last reply", response},
		{"Source", fmt.Sprintf("%s partition %d offset %d; shard %d", r.Source.Topic, r.Source.Partition, r.Source.Offset, r.Shard)},
		{"Payload", payload},
	} {
		if fact[1] != "" {
			facts.add(fact[:]...)
		}
	}
	facts.print(out)
	if len(r.Timeline) == 0 {
		return
	}
	timeline := newTable("WHEN", "WHAT", "LED TO", "DETAIL")
	for _, e := range r.Timeline {
		if e.Omitted > 0 {
			timeline.add("", "…", "", count(e.Omitted, "call")+" not kept")
		}
		what, detail := describeEntry(e)
		timeline.add(stamp(e.At), what, e.State+units.Bracketed(e.Reason), detail)
	}
	out.line("")
	timeline.print(out)
}

func describeEntry(e query.Entry) (what, detail string) {
	var parts []string
	what = e.Kind
	if e.Actor != "" {
		what += " by " + e.Actor
	}
	if e.Status != 0 {
		parts = append(parts, fmt.Sprint(e.Status))
	}
	if e.Attempt > 0 {
		what += fmt.Sprint(" ", cmp.Or(e.Call, e.Attempt))
		parts = append(parts, e.Class, "took "+seconds(e.Duration).Round(time.Millisecond).String())
	}
	if e.HeldBy != "" {
		parts = append(parts, "held "+units.Brief(seconds(e.Held))+" by "+e.HeldBy)
	}
	return what, joined("; ", strings.Join(parts, ", "), e.Text, string(e.Recorded))
}
