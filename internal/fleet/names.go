package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// names are the destinations and regions that an operator can mean.
type names struct{ destinations, regions []string }

// configuredNames adds those of the given destinations that are managed, or have been.
func (f *Fleet) configuredNames(ctx context.Context, given ...string) names {
	cfg := f.Config()
	n := names{cfg.Destinations.Names(), slices.Sorted(maps.Keys(cfg.Regions))}
	if len(given) > 0 {
		f.local.SyncManaged(ctx)
	}
	for _, name := range given {
		if m := cfg.Destinations.Managed(name); m != nil {
			n.destinations = append(n.destinations, m.Name)
		}
	}
	return n
}

// check refuses a request that could not do what it says, and tidies its names.
func (f *Fleet) check(ctx context.Context, request *query.Request, preview bool) error {
	if err := request.Check(time.Now(), preview); err != nil {
		return err
	}
	if (request.Kind == query.KindErase || request.Kind == query.KindLimit) && f.local.Level() < wire.Level2 {
		return query.Invalid(fmt.Sprintf("%s needs format level 2, which comes once every processor is upgraded; duebell status shows the level", request.Kind))
	}
	if request.Rejected {
		f.local.SyncManaged(ctx) // what was unknown may just have been added
	}
	if request.Scoped() {
		return f.checkScope(ctx, request)
	}
	return f.checkFilter(ctx, &request.Filter)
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
	for _, o := range status.Overrides {
		n.destinations, n.regions = append(n.destinations, o.Destination), append(n.regions, o.Region)
	}
	return n
}

// checkScope spells a pause's scope as the configuration does, since a pause of a
// misspelt name would stop nothing while seeming to.
func (f *Fleet) checkScope(ctx context.Context, request *query.Request) error {
	status := f.Status(ctx)
	known := f.configuredNames(ctx, request.Destination).with(status)
	// Such a region is in the ledger under no name of its own.
	if slices.Contains(known.regions, statestore.Other) {
		known.regions = append(known.regions, request.Region)
	}
	if err := cmp.Or(respell("destination", &request.Destination, known.destinations), respell("region", &request.Region, known.regions)); err != nil {
		return err
	}
	paused := slices.IndexFunc(status.Pauses, func(p query.Pause) bool { return p.Folded() == request.Folded() })
	limited := slices.ContainsFunc(status.Overrides, func(o query.Override) bool { return o.Folded() == request.Folded() })
	switch {
	case paused >= 0 && request.Kind != query.KindLimit:
		request.Scope = status.Pauses[paused].Scope
	case !status.Complete():
	case request.Kind == query.KindResume:
		return query.Invalid(request.String() + " is not paused as such; duebell status lists the pauses")
	case request.Clear && !limited && request.Scope != query.Scope{}:
		return query.Invalid(request.String() + " has no limit to clear; duebell status lists them")
	}
	return nil
}

// checkFilter refuses a misspelt name, which would read as "there are none".
// Without a list of regions producers may send any, so none is a mistake.
func (f *Fleet) checkFilter(ctx context.Context, tidied *query.Filter) error {
	if err := tidied.Check(); err != nil {
		return err
	}
	tidied.IDs = slices.Compact(slices.Sorted(slices.Values(tidied.IDs)))
	f.unpad(ctx, &tidied.Key, query.Filter{Key: tidied.Key})
	f.unpad(ctx, &tidied.ProviderMessageID, query.Filter{ProviderMessageID: tidied.ProviderMessageID})
	configured, filter := f.configuredNames(ctx, tidied.Destination...), *tidied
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
