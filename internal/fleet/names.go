package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// names are the destinations and regions that an operator can mean.
type names struct{ destinations, regions []string }

func (f *Fleet) configuredNames() names {
	cfg := f.Config()
	return names{cfg.Destinations.Names(), slices.Sorted(maps.Keys(cfg.Regions))}
}

// with adds the names that status shows, which the configuration may no longer have.
func (n names) with(status query.Status) names {
	for _, g := range status.Groups {
		n.destinations, n.regions = append(n.destinations, g.Destination), append(n.regions, g.Region)
	}
	for _, l := range status.Lanes {
		n.destinations, n.regions = append(n.destinations, l.Destination), append(n.regions, l.Region)
	}
	for _, p := range status.Pauses {
		n.destinations, n.regions = append(n.destinations, p.Destination), append(n.regions, p.Region)
	}
	return n
}

// checkScope spells a pause's scope as the configuration does, since a pause of a
// misspelt name would stop nothing while seeming to.
func (f *Fleet) checkScope(ctx context.Context, request *query.Request) error {
	status := f.Status(ctx)
	known := f.configuredNames().with(status)
	if err := cmp.Or(respell("destination", &request.Destination, known.destinations), respell("region", &request.Region, known.regions)); err != nil {
		return err
	}
	paused := slices.ContainsFunc(status.Pauses, func(p query.Pause) bool { return p.Scope == request.Scope })
	if request.Kind == query.KindResume && !paused && status.Complete() {
		return query.Invalid(request.String() + " is not paused as such; duebell status lists the pauses")
	}
	return nil
}

// checkFilter refuses a misspelt name, which would read as "there are none".
// Without a list of regions producers may send any, so none is a mistake.
func (f *Fleet) checkFilter(ctx context.Context, filter query.Filter) error {
	configured := f.configuredNames()
	if len(configured.regions) == 0 {
		filter.Region = nil
	}
	if configured.cover(filter) == nil {
		return nil
	}
	status := f.Status(ctx)
	if !status.Complete() {
		return nil // a missing shard may have the name, and the answer will say that it is missing
	}
	return configured.with(status).cover(filter)
}

func (n names) cover(filter query.Filter) error {
	for _, name := range filter.Destination {
		if err := respell("destination", &name, n.destinations); err != nil {
			return err
		}
	}
	for _, name := range filter.Region {
		if err := respell("region", &name, n.regions); err != nil {
			return err
		}
	}
	return nil
}

func respell(what string, name *string, known []string) error {
	if *name == "" || slices.Contains(known, *name) {
		return nil
	}
	if i := slices.IndexFunc(known, func(k string) bool { return contract.FoldName(k) == contract.FoldName(*name) }); i >= 0 {
		*name = known[i]
		return nil
	}
	if what == "region" && slices.Contains(known, statestore.Other) {
		return query.Invalid(fmt.Sprintf("region: %.64q is not in the configuration; if it is one of too many in the ledger, it is selected as %q", *name, statestore.Other))
	}
	message := fmt.Sprintf("%s: %.64q is neither in the configuration nor in the ledger", what, *name)
	if nearest := contract.Nearest(*name, slices.DeleteFunc(slices.Clone(known), func(k string) bool { return k == "" })); nearest != "" {
		message += fmt.Sprintf("; the nearest is %.64q", nearest)
	}
	return query.Invalid(message)
}
