package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
	"github.com/duebell/duebell/internal/wire"
)

// foldAfter is how many rows of a table fit on one screen beside the others.
const foldAfter = 5

var verdictStyles = map[string]style{query.Healthy: green, query.Attention: yellow, query.Degraded: red, query.Incomplete: red}

func (a *app) statusCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether all is well, and if not, why",
		Long: `Show the whole fleet on one screen: a verdict and its cause, what waits and for
how long, deadlines at risk, time to drain, pauses, and who owns each shard and its standbys.

The exit code is 0 for healthy or attention, 5 for degraded, 3 for incomplete.`,
		Example: `  duebell status
  duebell status --all
  duebell status --server https://duebell.internal:8080 --json`,
		Args: cobra.NoArgs,
		RunE: a.withRemote(func(ctx context.Context, r remote, _ []string) error {
			var s query.Status
			err := r.report(ctx, "/v1/status", &s, &s.Coverage, func() { statusScreen{a, s, all}.show() })
			if err == nil && s.Verdict == query.Degraded {
				return exitError{exitUnhealthy, errReported}
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "fold no table")
	return cmd
}

type statusScreen struct {
	*app
	query.Status
	all bool
}

func (s statusScreen) show() {
	s.findings()
	s.out.line("")
	atRisk, drain := fmt.Sprint(s.AtRisk), s.Overall().Outlook(units.Brief)
	if !s.Complete() {
		atRisk, drain = "unknown", "unknown"
	}
	s.out.line("Deadlines at risk: %s    Time to drain: %s", atRisk, drain)
	if unread := s.Unread(); unread != "" {
		s.out.line("%s, and in no other count", unread)
	}
	if n := s.Skipped(); n > 0 {
		s.out.spans(faint.of("mapping.when has skipped %s since the processors started", count(n, "record")))
	}
	if m := s.Managed; m != nil {
		s.out.line("Managed destinations: %d, of which %d disabled and %d failing", m.Total, m.Disabled, m.Failing)
	}
	s.backlog()
	s.lanes()
	var pauses [][]string
	for _, p := range s.Pauses {
		pauses = append(pauses, []string{p.String(), p.Actor, relative(p.At), p.Note})
	}
	s.section(foldAfter, pauses, "PAUSED", "BY", "WHEN", "WHY")
	var limits [][]string
	for _, o := range s.Overrides {
		limits = append(limits, []string{o.String(), units.PerTime(o.Rate), cmp.Or(stamp(o.Until), "cleared"), o.Actor, o.Note})
	}
	s.section(foldAfter, limits, "LIMITED", "TO", "UNTIL", "BY", "WHY")
	s.owners()
	s.standbys()
	s.formatLevel()
}

// formatLevel also names the processors that hold it back. A fleet of the first level's
// builds reports none.
func (s statusScreen) formatLevel() {
	level := max(s.FormatLevel, wire.FirstLevel)
	var holding []string
	for _, p := range s.Processors {
		if p.MaxFormatLevel <= level {
			holding = append(holding, p.URL)
		}
	}
	outlook := ""
	switch {
	case len(holding) == 0 && len(s.Processors) > 0:
		outlook = "; it rises once the group has settled, and older builds then cannot run"
	case level < wire.NewestLevel:
		outlook = ", the highest for " + strings.Join(holding, ", ")
	}
	s.out.spans(faint.of("Format level %d%s", level, outlook))
}

func (s statusScreen) findings() {
	s.out.spans(verdictStyles[s.Verdict].of("%s", strings.ToUpper(s.Verdict)), bold.of("  %s: %s", s.Topic, s.Cause))
	if s.DryRun {
		defer s.out.spans(yellow.of("DRY RUN: nothing is sent"))
	}
	for i, f := range s.Findings {
		switch {
		case i == foldAfter && !s.all:
			s.out.spans(faint.of("  and %d more; --all shows them", len(s.Findings)-i))
			return
		case i > 0:
			s.out.spans(verdictStyles[f.Verdict].of("  also: "), plain.of("%s", f.Text))
		case f.Filter != nil:
			s.out.spans(faint.of("  see: %s", s.listLine(*f.Filter, f.Rejected)))
		}
	}
}

func (s statusScreen) section(most int, rows [][]string, headings ...string) {
	if len(rows) == 0 {
		return
	}
	if s.all || len(rows) <= most+1 {
		most = len(rows)
	}
	t := newTable(headings...)
	for _, row := range rows[:most] {
		t.add(row...)
	}
	s.out.line("")
	t.print(s.out)
	if most < len(rows) {
		s.out.spans(faint.of("and %d more; --all shows them", len(rows)-most))
	}
}

func (s statusScreen) backlog() {
	if len(s.Groups) == 0 && s.Complete() {
		s.out.line("")
		s.out.line("The ledger is empty.")
	}
	counted := "COUNT"
	if !s.Complete() {
		counted = "AT LEAST"
	}
	var states, troubles [][]string
	for _, g := range query.SumGroups(s.Groups, func(l query.Labels) query.Labels { return query.Labels{State: l.State} }) {
		states = append(states, []string{g.State, fmt.Sprint(g.Count), units.Brief(s.At.Sub(g.Oldest))})
	}
	s.section(len(states), states, "STATE", counted, "OLDEST")

	calm := []string{delivery.Scheduled.String(), delivery.Delivered.String(), delivery.Suppressed.String()}
	groups := query.SumGroups(s.Groups, func(l query.Labels) query.Labels { l.Type = ""; return l })
	slices.SortStableFunc(groups, func(a, b query.Group) int { return cmp.Compare(b.Count, a.Count) })
	for _, g := range groups {
		if s.all || !slices.Contains(calm, g.State) {
			troubles = append(troubles, []string{g.State, g.Reason, g.Destination, g.Region, fmt.Sprint(g.Count), units.Brief(s.At.Sub(g.Oldest))})
		}
	}
	s.section(foldAfter, troubles, "STATE", "REASON", "DESTINATION", "REGION", counted, "OLDEST")
}

func (s statusScreen) lanes() {
	var rows [][]string
	for _, l := range slices.SortedFunc(slices.Values(s.Lanes), query.Lane.Compare) {
		if !s.all && l.Pending+l.Due+l.OutsideWindow == 0 && l.AtRisk == 0 && !l.Degraded {
			continue
		}
		least, drain := "", l.Outlook(units.Brief)
		if !s.Complete() {
			least, drain = "≥", "unknown"
		}
		rows = append(rows, []string{
			l.Destination, l.Region, l.Condition, fmt.Sprint(least, max(l.Pending, l.Due)), l.HeldBy, fmt.Sprintf("%.1f", l.Rate), fmt.Sprint(least, l.AtRisk), drain,
		})
	}
	s.section(foldAfter, rows, "DESTINATION", "REGION", "IS", "DUE", "HELD BY", "CALLS/S", "AT RISK", "DRAIN")
}

// owners has a row for each processor's shards in each phase, those not serving first.
func (s statusScreen) owners() {
	type holding struct{ owner, phase string }
	held, processors := map[holding][]query.Shard{}, map[string]query.Processor{}
	for _, shard := range s.Shards {
		h := holding{shard.Owner, shard.Phase}
		held[h] = append(held[h], shard)
	}
	for _, p := range s.Processors {
		processors[p.Instance] = p
	}
	var rows [][]string
	for _, h := range slices.SortedFunc(maps.Keys(held), func(a, b holding) int { return cmp.Compare(held[a][0].Number, held[b][0].Number) }) {
		var numbers []string
		var lag, toRestore int64
		waiting, left := "", ""
		for _, shard := range held[h] {
			number := fmt.Sprint(shard.Number)
			if shard.Forwards {
				number = "(" + number + ")"
			}
			numbers = append(numbers, number)
			lag, toRestore, waiting = lag+shard.InputLag, toRestore+shard.RestoreRemaining, cmp.Or(waiting, shard.Waiting)
		}
		if toRestore > 0 {
			left = count(toRestore, "record") + " to go"
		}
		p := processors[h.owner]
		row := []string{p.URL, s.shardList(numbers), fmt.Sprint(lag), digestOf(p), h.phase + units.Bracketed(joined("; ", left, waiting))}
		if h.phase == query.Serving {
			rows = append(rows, row)
			continue
		}
		row[2] = "?"
		rows = slices.Insert(rows, 0, row)
	}
	for _, p := range s.Processors {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == p.URL }) {
			rows = append(rows, []string{p.URL, "", "", digestOf(p), "no shard"})
		}
	}
	s.section(foldAfter, rows, "PROCESSOR", "SHARDS", "INPUT LAG", "SETTINGS", "PHASE")
}

func digestOf(p query.Processor) string { return cmp.Or(p.Settings, new(query.Settings)).Digest }

func (s statusScreen) shardList(numbers []string) string {
	if most := 2 * foldAfter; len(numbers) > most && !s.all {
		numbers = append(numbers[:most], fmt.Sprintf("+%d more", len(numbers)-most))
	}
	return strings.Join(numbers, ",")
}

// standbys has a row for each copy, except that a processor's warm ones share one.
func (s statusScreen) standbys() {
	var rows, warmRows [][]string
	for _, p := range s.Processors {
		var warm []string
		var behind int64
		for _, c := range p.Standbys {
			if c.State == query.StandbyWarm && !s.all {
				warm, behind = append(warm, fmt.Sprint(c.Shard)), max(behind, c.Behind)
			} else {
				rows = append(rows, []string{p.URL, fmt.Sprint(c.Shard), fmt.Sprint(c.Behind), c.State + units.Bracketed(c.Detail)})
			}
		}
		if warm != nil {
			warmRows = append(warmRows, []string{p.URL, s.shardList(warm), fmt.Sprint(behind), query.StandbyWarm})
		}
	}
	s.section(foldAfter, append(rows, warmRows...), "STANDBY ON", "SHARDS", "BEHIND", "STATE")
}
