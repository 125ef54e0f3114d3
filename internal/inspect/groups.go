package inspect

import (
	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// labels are a group's as users see them. An eligible reminder whose lane is held
// reads as deferred, for the lane's reason.
func (r reading) labels(state delivery.State, reason delivery.Reason, destination, region, kind string) query.Labels {
	if state == delivery.Eligible && r.shard.Phase == query.Serving {
		lane := admission.Lane{Destination: destination, Region: r.shard.Store.IndexedRegion(region)}
		if held := r.Lanes[lane].HeldBy; held != delivery.NoReason {
			state, reason = delivery.Deferred, held
		}
	}
	return query.Labels{State: state.String(), Reason: reason.String(), Destination: destination, Region: region, Type: kind}
}

func (r reading) groupLabels(g statestore.Group) query.Labels {
	return r.labels(g.State, g.Reason, g.Destination, g.Region, g.Type)
}

func (v *View) eachPendingGroup(visit func(Shard, statestore.Group) error) error {
	for _, s := range v.Shards {
		if s.Store == nil {
			continue
		}
		for _, g := range s.Store.GroupsWhere(func(g statestore.Group) bool { return g.State.Pending() }) {
			if err := visit(s, g); err != nil {
				return err
			}
		}
	}
	return nil
}

// crowd is the most managed destinations whose untroubled reminders are counted apart.
const crowd = 1000

func (r reading) groups() (groups []query.Group, _ error) {
	all, index := r.Config.Destinations, map[query.Labels]int{}
	crowded := all.Table != nil && all.Table.Count(destination.All) > crowd
	for _, g := range r.shard.Store.GroupsWhere(func(g statestore.Group) bool { return g.State != delivery.CancelledAhead }) {
		labels := r.groupLabels(g)
		untroubled := g.State == delivery.Scheduled || g.State == delivery.Delivered || g.State == delivery.Suppressed
		if crowded && untroubled && all.Managed(g.Destination) != nil {
			labels.Destination = statestore.Other
		}
		i, seen := index[labels]
		if seen && !g.Floor.Time().Before(groups[i].Oldest) {
			groups[i].Count += g.Count
			continue
		}
		switch oldest, err := r.shard.Store.Oldest(g); {
		case err != nil:
			return nil, err
		case oldest == 0: // it has just emptied
		case seen:
			groups[i].Count, groups[i].Oldest = groups[i].Count+g.Count, delay.Earliest(groups[i].Oldest, oldest.Time())
		default:
			index[labels], groups = len(groups), append(groups, query.Group{Labels: labels, Count: g.Count, Oldest: oldest.Time()})
		}
	}
	return groups, nil
}
