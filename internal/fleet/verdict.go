package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

const (
	// oldBacklog is how long due reminders may wait before that is a finding.
	oldBacklog = 5 * time.Minute
	// MaxSkew is how far clocks may differ before leases and deadlines suffer.
	MaxSkew = 5 * time.Second
)

var verdicts = []string{query.Incomplete, query.Degraded, query.Attention}

// judge lists what is wrong, worst first, and causes before their effects.
func judge(s *query.Status, silent []string) {
	j := findings{}
	j.fleet(s, silent)
	j.held(s)
	j.lanes(s)
	j.backlog(s)
	slices.SortStableFunc(j, func(a, b query.Finding) int {
		return slices.Index(verdicts, a.Verdict) - slices.Index(verdicts, b.Verdict)
	})
	s.Findings, s.Verdict, s.Cause = j, query.Healthy, calm(s)
	if len(j) > 0 {
		s.Verdict, s.Cause = j[0].Verdict, j[0].Text
	}
}

// calm describes a fleet without findings, which can still have retries and short delays.
func calm(s *query.Status) string {
	var failing int64
	var due time.Duration
	for _, g := range s.Groups {
		switch g.State {
		case delivery.Retryable.String(), delivery.Ambiguous.String():
			failing += g.Count
		case delivery.Eligible.String(), delivery.Deferred.String(), delivery.Leased.String():
			due = max(due, s.At.Sub(g.Oldest))
		}
	}
	switch {
	case failing > 0:
		return fmt.Sprintf("nothing waits for a person, but %d %s for a retry or a lookup", failing, units.Plural(failing, "reminder waits", "reminders wait"))
	case due > query.LateAfter:
		return fmt.Sprintf("nothing waits for a person, but reminders have been due for up to %s", due.Round(time.Second))
	}
	return "nothing is late, failing or waiting for a person"
}

type findings []query.Finding

func (j *findings) add(verdict string, filter *query.Filter, format string, args ...any) {
	*j = append(*j, query.Finding{Verdict: verdict, Text: fmt.Sprintf(format, args...), Filter: filter})
}

func (j *findings) fleet(s *query.Status, silent []string) {
	// While a commit keeps failing, shards go in and out of restoring. The cause
	// must stay on top either way.
	worst := query.Degraded
	if !s.Complete() {
		worst = query.Incomplete
	}
	for _, p := range s.Processors {
		for _, problem := range p.Problems {
			j.add(worst, nil, "processor %s: %s", p.Instance, problem)
		}
		for _, notice := range p.Notices {
			j.add(query.Attention, nil, "%s", notice)
		}
		j.standbys(p)
		if math.Abs(p.ClockOffset) > MaxSkew.Seconds() {
			j.add(query.Attention, nil, "the clock of processor %s is %+.0f s off this one's; run duebell doctor", p.Instance, p.ClockOffset)
		}
	}
	for _, who := range silent {
		j.add(worst, nil, "%s", who)
	}
	for _, phase := range []string{query.Unowned, query.Restoring, query.CatchingUp} {
		var numbers []string
		waiting := ""
		for _, shard := range s.Shards {
			if shard.Phase == phase {
				numbers, waiting = append(numbers, fmt.Sprint(shard.Number)), cmp.Or(waiting, shard.Waiting)
			}
		}
		if len(numbers) > 0 {
			text := fmt.Sprintf("%s %s: %s", units.Plural(len(numbers), "shard", "shards"), strings.Join(numbers, ", "), strings.ReplaceAll(phase, "_", " "))
			j.add(worst, nil, "%s", strings.TrimSuffix(text+"; "+waiting, "; "))
		}
	}
}

func (j *findings) standbys(p query.Processor) {
	if p.DiskShort {
		j.add(query.Attention, nil, "processor %s has %d MiB free under its state_dir, so its standbys give way and it is handed no further shard; free or add space",
			p.Instance, p.DiskFree>>20)
	}
	if i := slices.IndexFunc(p.Standbys, func(s query.Standby) bool { return s.State == query.StandbyStalled }); i >= 0 {
		j.add(query.Attention, nil, "the standby of shard %d on processor %s is stalled: %s", p.Standbys[i].Shard, p.Instance, p.Standbys[i].Detail)
	}
}

func (j *findings) held(s *query.Status) {
	for _, shard := range s.Shards {
		if shard.Phase == query.Serving && shard.Waiting != "" {
			j.add(query.Attention, nil, "shard %d: %s", shard.Number, shard.Waiting)
		}
	}
}

func (j *findings) lanes(s *query.Status) {
	var degraded []string
	for _, l := range s.Lanes {
		if !l.Degraded || slices.Contains(degraded, l.Destination) {
			continue
		}
		degraded = append(degraded, l.Destination)
		why := "is failing, so its reminders are held and it is only probed"
		if !slices.ContainsFunc(s.Destinations, func(d query.Limit) bool { return d.Name == l.Destination }) {
			why = "is not in the configuration, so its reminders are held"
		}
		j.add(query.Degraded, &query.Filter{Destination: []string{l.Destination}, State: pendingStates}, "%s %s", l.Destination, why)
	}
	for _, l := range s.Lanes {
		if l.AtRisk > 0 {
			scope := query.Scope{Destination: l.Destination, Region: l.Region}
			j.add(query.Degraded, filterFor(scope, pendingStates, ""), "%d %s for %s at risk%s",
				l.AtRisk, units.Plural(l.AtRisk, "deadline", "deadlines"), scope, units.Bracketed(l.HeldBy))
		}
	}
	for _, p := range s.Pauses {
		j.add(query.Attention, filterFor(p.Scope, nil, delivery.Paused.String()), "%s was paused by %s%s", p.Scope, p.Actor, units.Bracketed(p.Note))
	}
}

var pendingStates = []string{delivery.Eligible.String(), delivery.Deferred.String(), delivery.Retryable.String()}

func (j *findings) backlog(s *query.Status) {
	counts := map[string]int64{}
	var oldest *query.Group
	for i, g := range s.Groups {
		counts[g.State] += g.Count
		held := g.State == delivery.Eligible.String() || g.State == delivery.Deferred.String()
		if held && g.Reason != delivery.Paused.String() && (oldest == nil || g.Oldest.Before(oldest.Oldest)) {
			oldest = &s.Groups[i]
		}
	}
	if g := oldest; g != nil && s.At.Sub(g.Oldest) > oldBacklog {
		scope := query.Scope{Destination: g.Destination, Region: g.Region}
		j.add(query.Degraded, filterFor(scope, []string{g.State}, g.Reason), "reminders for %s have been due for up to %s%s",
			scope, s.At.Sub(g.Oldest).Round(time.Second), units.Bracketed(g.Reason))
	}
	for _, waiting := range []struct {
		state     delivery.State
		one, many string
	}{
		{delivery.Review, "reminder needs a person to settle it", "reminders need a person to settle them"},
		{delivery.DeadLettered, "dead letter waits to be replayed or cancelled", "dead letters wait to be replayed or cancelled"},
		{delivery.Expired, "reminder has expired unsent", "reminders have expired unsent"},
	} {
		if n := counts[waiting.state.String()]; n > 0 {
			j.add(query.Attention, &query.Filter{State: []string{waiting.state.String()}}, "%d %s", n, units.Plural(n, waiting.one, waiting.many))
		}
	}
}

func filterFor(scope query.Scope, states []string, reason string) *query.Filter {
	only := func(value string) []string {
		if value == "" {
			return nil
		}
		return []string{value}
	}
	return &query.Filter{State: states, Reason: only(reason), Destination: only(scope.Destination), Region: only(scope.Region)}
}
