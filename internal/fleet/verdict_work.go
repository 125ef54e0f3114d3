package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

const (
	// oldBacklog is how long reminders may be due, although their lane moves, before that is a finding.
	oldBacklog = 5 * time.Minute
	// maxNamed is how many destinations get a finding of one kind each. The rest share one.
	maxNamed = 20
	// manyInARow refused records are no longer one producer's slip.
	manyInARow = 10
)

// work has a finding for each destination whose reminders do not get through, or are late.
func (j *findings) work(s *query.Status) {
	byKind, kinds := map[string][]query.Finding{}, []string{}
	for _, flow := range s.ByDestination() {
		for _, f := range []query.Finding{trouble(s, flow), blocked(flow), risk(flow)} {
			if f.Kind == "" {
				continue
			}
			if flow.Managed && !onThisSide(f, flow) {
				f.Verdict = query.Attention
			}
			if byKind[f.Kind] == nil {
				kinds = append(kinds, f.Kind)
			}
			byKind[f.Kind] = append(byKind[f.Kind], f)
		}
	}
	// A deadline at risk is an effect.
	slices.SortStableFunc(kinds, func(a, b string) int {
		return slices.Index([]string{kindAtRisk}, a) - slices.Index([]string{kindAtRisk}, b)
	})
	for _, kind := range kinds {
		all := byKind[kind]
		slices.SortStableFunc(all, worstFirst)
		*j = append(*j, all[:min(len(all), maxNamed)]...)
		if rest := len(all) - maxNamed; rest > 0 {
			j.add(all[maxNamed].Verdict, kind, nil, "the same goes for %d more %s; duebell status --all lists them", rest, units.Plural(rest, "destination", "destinations"))
		}
	}
}

const kindAtRisk, kindUnready = "at_risk", "unready"

// onThisSide reports whether a finding about a managed destination is no fault of its customer's: a key or a token
// that is missing, or a stall with no call that hangs or has failed.
func onThisSide(f query.Finding, flow query.Flow) bool {
	return f.Kind == kindUnready && !strings.HasPrefix(flow.Unready, destination.Misfit) || f.Kind == query.Stalled && flow.InFlight == 0 && flow.Failure == ""
}

// trouble returns a destination's worst, or one without a kind.
func trouble(s *query.Status, flow query.Flow) query.Finding {
	// What is paused has a finding of its own.
	all, filter := query.Lane{Drain: new(0.0)}, flow.OnlyPending(flow.Scope().Filter())
	lanes := slices.DeleteFunc(slices.Clone(flow.Lanes), func(l query.Lane) bool { return l.Condition == query.Paused })
	if len(lanes) == 0 {
		return query.Finding{}
	}
	for _, l := range lanes {
		all.Add(l)
	}
	name, age := flow.Destination, s.At.Sub(all.Oldest).Round(time.Second)
	// Where one region is all the trouble, it is named. The count is always that of the filter.
	counted := flow.Lane
	if condition := flow.Condition; lanes[0].Region != "" && lanes[0].Condition == condition && (len(lanes) == 1 || lanes[1].Condition != condition) && !lanes[0].Degraded {
		all, counted, name, filter = lanes[0], lanes[0], lanes[0].Scope().String(), lanes[0].OnlyPending(lanes[0].Filter())
		age = s.At.Sub(all.Oldest).Round(time.Second)
	}
	waiting := fmt.Sprintf("%d %s", counted.Pending, units.Plural(counted.Pending, "reminder is", "reminders are"))
	found := func(verdict, kind, format string, args ...any) query.Finding {
		return query.Finding{Verdict: verdict, Kind: kind, Text: fmt.Sprintf(format, args...), Filter: &filter}
	}
	switch {
	case flow.Condition == query.Failing && !flow.Configured:
		return found(query.Degraded, query.Failing, "%s is not in the configuration, so its reminders are held; put it back and reload, or cancel them", name)
	case all.Unready != "":
		return found(query.Degraded, kindUnready, "%s is held, since %s", name, all.Unready)
	case flow.Condition == query.Failing && all.Degraded:
		return found(query.Degraded, query.Failing, "%s is failing, so its reminders are held and it is only probed%s; they go on when it answers again", name, units.Bracketed(all.Failure))
	case flow.Condition == query.Failing:
		return found(query.Degraded, query.Failing, "every call to %s has failed lately%s; mend the receiver or its timeout, and pause it meanwhile to spare the rest", name, units.Bracketed(all.Failure))
	case flow.Condition == query.Throttled:
		return found(query.Degraded, query.Throttled, "%s is held by the receiver's 429s, and %s due for up to %s; lower its rate with duebell limit, or ask for a higher quota", name, waiting, age)
	case all.Stall > 0:
		return found(query.Degraded, query.Stalled, "%s has stood still for %.0fs, and %s due; %s", name, all.Stall, waiting, explainStall(all))
	case flow.Condition == query.Retrying:
		fix := "duebell show says what each waits for"
		if all.Failures > 0 {
			fix = "mend the receiver or its settings, and a replay brings the retries forward"
		}
		return found(severity(age > oldBacklog || all.Retrying >= manyInARow || all.Failures >= query.ManyFailures), query.Retrying,
			"no call to %s has succeeded in the last %s%s, and %s due for up to %s; %s", name, query.StallAfter, units.Bracketed(all.Failure), waiting, age, fix)
	case all.Blocked() > 0: // that has its own finding, and explains the rest
	case all.Due > 0 && all.Drain == nil && age > query.LateAfter:
		return found(query.Degraded, "overloaded", "reminders for %s come due faster than they can be called%s, and %s due for up to %s; %s", name, units.Bracketed(all.HeldBy), waiting, age, speedUp(all))
	case all.Pending > 0 && age > oldBacklog:
		return found(severity(all.Due > 0 && all.HeldBy != ""), "late", "for %s, %s due for up to %s%s; %s", name, waiting, age, units.Bracketed(all.HeldBy), speedUp(all))
	}
	return query.Finding{}
}

// blocked leaves out a failing holder where the whole destination's trouble explains it.
func blocked(flow query.Flow) query.Finding {
	h := flow.Holder
	if h == nil || !h.Review && flow.Condition != query.Sending && flow.Condition != query.Limited {
		return query.Finding{}
	}
	filter := flow.Scope().Filter(delivery.Deferred.String())
	filter.Key, filter.Reason = h.Key, []string{delivery.WaitingForKey.String()}
	holds := "%q holds while it keeps failing; duebell show says why, and duebell cancel gives it up"
	if h.Review {
		holds = "the review of %q holds; settle that with duebell resolve"
	}
	return query.Finding{Verdict: severity(h.Review || h.Seconds > oldBacklog.Seconds()), Kind: "key_blocked", Filter: &filter,
		Text: fmt.Sprintf("reminders for %s have waited %.0fs for their key, which "+holds, flow.Destination, h.Seconds, h.ID)}
}

func severity(degraded bool) string {
	if degraded {
		return query.Degraded
	}
	return query.Attention
}

func explainStall(l query.Lane) string {
	if l.InFlight > 0 {
		return fmt.Sprintf("%d %s no answer yet, so check the receiver and its timeout", l.InFlight, units.Plural(l.InFlight, "request has", "requests have"))
	}
	if l.HeldBy == delivery.ConcurrencyLimit.String() {
		return "other destinations' calls have every slot, so check those, or raise concurrency and restart the processors"
	}
	return "no limit explains that, so see the other findings and the processors' logs, and if they say nothing, restart the processors one by one"
}

// speedUp names what would get a lane's reminders called sooner.
func speedUp(l query.Lane) string {
	switch {
	case l.Condition == query.Paused:
		return "resume it"
	case l.Blocked() > 0:
		return "settle the review that holds their key"
	case l.Parked > l.Due && l.HeldBy == "":
		return "a key gets one call at a time, so have the receiver answer sooner, or cancel some"
	case l.HeldBy == delivery.RateBudgetUnavailable.String():
		return "raise the rate with duebell limit, or cancel some"
	case l.HeldBy == delivery.ConcurrencyLimit.String() || l.HeldBy == "" && l.Due > 0:
		return "raise concurrency or add a processor, if the receiver can take more"
	case l.Retrying > 0 || l.HeldBy != "":
		return "mend what fails" + units.Bracketed(l.Failure) + ", and a replay brings the retries forward"
	}
	return "duebell show says what each waits for"
}

func risk(flow query.Flow) query.Finding {
	lanes := slices.DeleteFunc(slices.Clone(flow.Lanes), func(l query.Lane) bool { return l.AtRisk == 0 })
	if len(lanes) == 0 {
		return query.Finding{}
	}
	at := flow.Scope()
	if len(lanes) == 1 {
		at = lanes[0].Scope()
	}
	filter := at.Filter()
	filter.AtRisk = true
	return query.Finding{Verdict: query.Degraded, Kind: kindAtRisk, Filter: &filter, Text: fmt.Sprintf("%d %s for %s at risk%s; %s",
		flow.AtRisk, units.Plural(flow.AtRisk, "deadline", "deadlines"), at, units.Bracketed(lanes[0].HeldBy), speedUp(lanes[0]))}
}

// rules has a finding for each that has failed to evaluate, on whichever processors.
func (j *findings) rules(s *query.Status) {
	var faults []query.RuleFault
	for _, p := range s.Processors {
		for _, f := range p.RuleFaults {
			if i := slices.IndexFunc(faults, func(o query.RuleFault) bool { return o.Destination == f.Destination && o.Rule == f.Rule }); i >= 0 {
				faults[i].Count += f.Count
			} else {
				faults = append(faults, f)
			}
		}
	}
	for _, f := range faults[:min(len(faults), maxNamed)] {
		j.add(query.Attention, "rule_failed", nil, "%s of %s has failed on %d %s, such as that to %q, and so did not hold: %s; test the status first, or write ?. where a field may be absent",
			f.Rule, f.Destination, f.Count, units.Plural(f.Count, "reply", "replies"), f.ID, f.Cause)
	}
}

func (j *findings) refusals(s *query.Status) {
	r := s.Refused
	if r.Count == 0 {
		return
	}
	all, lead := r.InARow >= manyInARow && s.At.Sub(r.Latest) < query.LateAfter, ""
	if all {
		lead = "input is being refused: "
	}
	j.add(severity(all), query.Rejected, new(r.Filter()), "%s%d %s rejected in the last hour, the latest for %s; mend the producer or the settings, then run duebell replay --rejected for the ids that are not in the ledger",
		lead, r.Count, units.Plural(r.Count, "record was", "records were"), r.Cause)
	(*j)[len(*j)-1].Rejected = true
}

func (j *findings) orders(s *query.Status) {
	for _, p := range s.Pauses {
		filter := p.Filter()
		filter.Reason = []string{delivery.Paused.String()}
		j.add(query.Attention, query.Paused, &filter, "%s was paused by %s%s; duebell resume lifts that", p.Scope, p.Actor, units.Bracketed(p.Note))
	}
	for _, o := range s.Overrides {
		if o.Until.IsZero() {
			j.add(query.Attention, "limit", nil, "%s, by %s%s; put that in the file, or run duebell limit --clear", o.Describe(), o.Actor, units.Bracketed(o.Note))
		}
	}
}

func (j *findings) waitingForPeople(s *query.Status) {
	for _, waiting := range []struct {
		state     delivery.State
		one, many string
	}{
		{delivery.Review, "reminder needs a person to settle it", "reminders need a person to settle them"},
		{delivery.DeadLettered, "dead letter waits to be replayed or cancelled", "dead letters wait to be replayed or cancelled"},
		{delivery.Expired, "reminder has expired unsent", "reminders have expired unsent"},
	} {
		if c := s.Count(query.Filter{State: []string{waiting.state.String()}}); c.N > 0 {
			j.add(query.Attention, waiting.state.String(), &c.Filter, "%d %s; duebell causes says why", c.N, units.Plural(c.N, waiting.one, waiting.many))
		}
	}
}
