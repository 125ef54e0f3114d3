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

// MaxSkew is how far clocks may differ before leases and deadlines suffer.
const MaxSkew = 5 * time.Second

var verdicts = []string{query.Incomplete, query.Degraded, query.Attention}

// judge lists what is wrong, worst first, and causes before their effects. further comes after the work's.
func judge(s *query.Status, silent []silence, further ...query.Finding) {
	j := findings{}
	s.DryRun = slices.ContainsFunc(s.Processors, func(p query.Processor) bool { return p.DryRun })
	if s.DryRun {
		j.add(query.Attention, "dry_run", nil, "dry_run is on: reminders end as delivered, but no call is made and no outcome is published; to send new ones, remove it and restart")
	}
	j.fleet(s, silent)
	j.settings(s)
	j.shards(s)
	j.work(s)
	j = append(j, further...)
	j.rules(s)
	j.refusals(s)
	j.orders(s)
	j.waitingForPeople(s)
	slices.SortStableFunc(j, worstFirst)
	s.Findings, s.Verdict, s.Cause = j, query.Healthy, calm(s)
	if len(j) > 0 {
		s.Verdict, s.Cause = j[0].Verdict, j[0].Text
	}
}

func worstFirst(a, b query.Finding) int {
	return slices.Index(verdicts, a.Verdict) - slices.Index(verdicts, b.Verdict)
}

// calm describes a fleet without findings, which can still have retries and short delays.
func calm(s *query.Status) string {
	var failing int64
	var due time.Duration
	for _, g := range s.Groups {
		if g.Reason == delivery.OutsideWindow.String() {
			continue
		}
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

func (j *findings) add(verdict, kind string, filter *query.Filter, format string, args ...any) {
	*j = append(*j, query.Finding{Verdict: verdict, Kind: kind, Text: fmt.Sprintf(format, args...), Filter: filter})
}

func (j *findings) fleet(s *query.Status, silent []silence) {
	// While a commit keeps failing, shards go in and out of restoring. The cause
	// must stay on top either way.
	worst := query.Degraded
	if !s.Complete() {
		worst = query.Incomplete
	}
	for _, p := range s.Processors {
		for _, problem := range p.Problems {
			j.add(worst, "problem", nil, "processor %s: %s", p.Instance, problem)
		}
		for _, notice := range p.Notices {
			j.add(query.Attention, "notice", nil, "%s", notice)
		}
		if p.Blind != "" {
			j.add(query.Degraded, "problem", nil, "processor %s cannot tell whether input waits: %s; check the brokers", p.Instance, p.Blind)
		}
		if slices.ContainsFunc(s.Processors, func(o query.Processor) bool { return o.Instance == p.Instance && o.URL < p.URL }) {
			j.add(query.Degraded, "problem", nil, "the processor at %s has the same instance file as another, so each fences the other; stop it, delete that file from its state_dir, and start it", p.URL)
		}
		j.standbys(p)
		if math.Abs(p.ClockOffset) > MaxSkew.Seconds() {
			j.add(query.Attention, "clock", nil, "the clock of processor %s is %+.0f s off this one's; run duebell doctor", p.Instance, p.ClockOffset)
		}
	}
	for _, who := range silent {
		j.add(worst, "silent", nil, "%s", who)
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
			j.add(worst, phase, nil, "%s", strings.TrimSuffix(text+"; "+waiting, "; "))
		}
	}
}

func (j *findings) standbys(p query.Processor) {
	if p.DiskShort {
		j.add(query.Attention, "standby", nil, "processor %s has %d MiB free under its state_dir, so its standbys give way and it is handed no further shard; free or add space",
			p.Instance, p.DiskFree>>20)
	}
	if i := slices.IndexFunc(p.Standbys, func(s query.Standby) bool { return s.State == query.StandbyStalled }); i >= 0 {
		j.add(query.Attention, "standby", nil, "the standby of shard %d on processor %s is stalled: %s", p.Standbys[i].Shard, p.Instance, p.Standbys[i].Detail)
	}
}

func (j *findings) shards(s *query.Status) {
	if late := s.TicketLate(); late > 0 {
		j.add(query.Degraded, "router", nil, "retries have been due for %.0fs without their tickets, and go on only after retry.router_grace; start the retry router, or check its /readyz", late)
	}
	waiting := slices.DeleteFunc(slices.Clone(s.Shards), func(shard query.Shard) bool { return shard.NeedsSchema == "" })
	if len(waiting) > 0 {
		j.add(query.Degraded, "registry", nil, "input waits in %d %s of %s, since %s; nothing is refused, and it goes on by itself when the schema registry answers",
			len(waiting), units.Plural(len(waiting), "partition", "partitions"), s.Topic, waiting[0].NeedsSchema)
	}
	for _, shard := range s.Shards {
		switch u := shard.Unread; {
		case u == nil, shard.NeedsSchema != "" && u.Topic == s.Topic:
		case u.Transaction:
			j.add(query.Degraded, "input_stalled", nil, "records have waited for %.0fs in %s partition %d, behind a producer's open transaction at offset %d; end or stop that producer, or abort the transaction with kafka-transactions",
				u.Waited, u.Topic, shard.Number, u.Offset)
		case u.Stall > 0:
			j.add(query.Degraded, "input_stalled", nil, "nothing has been read of %s partition %d for %.0fs, although records wait from offset %d; check that partition's broker, and the log of processor %s",
				u.Topic, shard.Number, u.Stall, u.Offset, shard.Owner)
		default:
			j.add(query.Degraded, "input_late", nil, "%s partition %d is read %.0fs late; add a processor, or look for a quota on the brokers", u.Topic, shard.Number, u.Waited)
		}
		if shard.Phase == query.Serving && shard.Waiting != "" {
			j.add(query.Attention, "held", nil, "shard %d: %s", shard.Number, shard.Waiting)
		}
	}
}
