package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/wire"
)

// Status returns the whole fleet's state, with a verdict.
func (f *Fleet) Status(ctx context.Context) query.Status {
	s, _ := f.survey(ctx)
	return s
}

// risksFor returns what shards need to tell which of their reminders are at risk, if the filter asks for those.
func (f *Fleet) risksFor(ctx context.Context, filter query.Filter) []query.Risk {
	if !filter.AtRisk {
		return nil
	}
	_, risks := f.survey(ctx)
	return risks
}

func (f *Fleet) survey(ctx context.Context) (_ query.Status, risks []query.Risk) {
	all, cfg := f.ask(ctx, query.Question{Status: true}), f.Config()
	s := query.Status{
		Coverage: all.Coverage, At: time.Now().UTC(), Topic: cfg.Topics.Input, Rate: cfg.Rate.PerSecond, Drain: new(0.0), FormatLevel: f.local.Level(),
		Groups: mergeGroups(all.shards), Refused: query.Refused{Since: query.RefusalsSince(time.Now())}, Overrides: []query.Override{},
		Destinations: []query.Limit{}, Regions: []query.Limit{}, Pauses: []query.Pause{}, Processors: []query.Processor{},
	}
	for _, name := range cfg.Destinations.Names() {
		s.Destinations = append(s.Destinations, query.Limit{Name: name, Rate: cfg.Destinations.Get(name).Limits.Rate.PerSecond})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Regions)) {
		s.Regions = append(s.Regions, query.Limit{Name: name, Rate: cfg.Regions[name].PerSecond})
	}
	for _, shard := range all.shards {
		s.Shards = append(s.Shards, shard.Shard)
		if shard.Phase == query.SetAside {
			s.Drain = nil // its work is not moving
		}
		s.Refused.Add(shard.Refusals)
		for _, o := range shard.Overrides {
			if o.InForce(s.At) && !slices.ContainsFunc(s.Overrides, func(other query.Override) bool { return other.Scope == o.Scope }) {
				s.Overrides = append(s.Overrides, o)
			}
		}
		for _, pause := range shard.Pauses {
			if !slices.ContainsFunc(s.Pauses, func(p query.Pause) bool { return p.Scope == pause.Scope }) {
				s.Pauses = append(s.Pauses, pause)
			}
		}
	}
	for _, reply := range all.replies {
		p := reply.Processor
		p.MaxFormatLevel = max(p.MaxFormatLevel, wire.FirstLevel) // such a build says nothing
		s.FormatLevel = max(s.FormatLevel, reply.Level)
		p.Problems, p.Notices = append([]string{}, p.Problems...), append([]string{}, p.Notices...)
		s.Processors = append(s.Processors, p)
	}
	s.Lanes, risks = mergeLanes(&s, all.replies)
	for _, lane := range s.Lanes {
		s.AtRisk, s.Drain = s.AtRisk+lane.AtRisk, query.Slower(s.Drain, lane.Drain)
	}
	var ofManaged findings
	if d, err := f.Destinations(); err == nil {
		ofManaged = d.addTo(&s)
	}
	judge(&s, all.silent, ofManaged...)
	return s, risks
}

func mergeGroups(shards []query.ShardReply) []query.Group {
	var groups []query.Group
	for _, s := range shards {
		groups = append(groups, s.Groups...)
	}
	groups = query.SumGroups(groups, func(l query.Labels) query.Labels { return l })
	states := delivery.StateNames()
	slices.SortFunc(groups, func(a, b query.Group) int {
		return cmp.Or(slices.Index(states, a.State)-slices.Index(states, b.State), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Type, b.Type))
	})
	return groups
}
