package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/query"
)

// Destinations are the managed ones. This file reads them, destination_changes.go changes them, and
// keeper.go does what follows from changes and from calls.
type Destinations struct {
	fleet *Fleet
	log   *managed.Log
}

// Destinations returns an error without managed_destinations.
func (f *Fleet) Destinations() (Destinations, error) {
	log, _ := f.local.Managed()
	if log == nil {
		return Destinations{}, NotFoundError("this deployment has no managed destinations; add managed_destinations to its configuration, and restart")
	}
	return Destinations{f, log}, nil
}

func (d Destinations) catalogue() *destination.Catalogue { return d.fleet.Config().Destinations }

func (d Destinations) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return d.log.Sync(ctx)
}

func (d Destinations) notFound(name string) error {
	if d.catalogue().InFile(name) {
		return NotFoundError(fmt.Sprintf("%.64q is in the configuration, and is not managed", name))
	}
	return NotFoundError(fmt.Sprintf("no managed destination is named %.64q", name))
}

// find returns one as it is now.
func (d Destinations) find(ctx context.Context, name string) (*destination.Managed, error) {
	if err := d.sync(ctx); err != nil {
		return nil, err
	}
	if m := d.log.Table.Get(name); m.Exists() {
		return m, nil
	}
	return nil, d.notFound(name)
}

// List returns a page.
func (d Destinations) List(ctx context.Context, search query.DestinationSearch) (query.Destinations, error) {
	list, known := map[string]destination.List{"": destination.All, "enabled": destination.Enabled, "disabled": destination.Disabled, query.Failing: destination.Failing}[search.State]
	switch {
	case !known:
		return query.Destinations{}, query.Invalid(fmt.Sprintf("state: %.64q is not one of %s", search.State, strings.Join(query.DestinationStates, ", ")))
	case search.Limit < 0 || search.Limit > query.MaxLimit:
		return query.Destinations{}, query.Invalid(fmt.Sprintf("limit: a page has 1 to %d destinations; follow next for more", query.MaxLimit))
	}
	if err := d.sync(ctx); err != nil {
		return query.Destinations{}, err
	}
	page, text := query.Destinations{Destinations: []query.Destination{}, Census: d.census()}, contract.FoldName(strings.TrimSpace(search.Text))
	for m := range d.log.Table.From(list, search.Cursor) {
		if !strings.Contains(m.Host, text) && !strings.Contains(contract.FoldName(m.Name), text) {
			continue
		}
		if len(page.Destinations) == cmp.Or(search.Limit, query.DefaultLimit) {
			page.Next = m.Name
			break
		}
		page.Destinations = append(page.Destinations, d.describe(m))
	}
	d.addCalls(ctx, page.Destinations, 1)
	return page, nil
}

func (d Destinations) census() query.Census {
	t := d.log.Table
	return query.Census{Total: t.Count(destination.All), Disabled: t.Count(destination.Disabled), Failing: t.Count(destination.Failing), SealedWith: t.SealedWith()}
}

// Show returns one, with its reminders and its recent calls.
func (d Destinations) Show(ctx context.Context, name string) (query.DestinationFound, error) {
	m, err := d.find(ctx, name)
	if err != nil {
		return query.DestinationFound{}, err
	}
	one, shown := []query.Destination{d.describe(m)}, deletion{at: contract.At(time.Now())}
	d.addCalls(ctx, one, query.RecentCalls)
	waiting, dead := d.reminders(ctx, m, query.Filter{State: query.WaitingStates}), d.reminders(ctx, m, query.Filter{State: query.DeadStates})
	found := query.DestinationFound{Coverage: waiting.With(dead.Coverage), Destination: one[0], Waiting: waiting.Count, WaitingIDs: []string{}, Dead: dead.Count}
	for _, row := range waiting.Reminders {
		found.WaitingIDs = append(found.WaitingIDs, row.ID)
	}
	if shown.waiting = waiting.Count; found.Complete() {
		found.Preview = shown.token()
	}
	return found, nil
}

// reminders returns the first few that a filter selects of a destination's. One whose name the file has taken has none.
func (d Destinations) reminders(ctx context.Context, m *destination.Managed, filter query.Filter) query.Page {
	if d.catalogue().InFile(m.Name) {
		return query.Page{Coverage: query.Coverage{Missing: []int32{}}}
	}
	filter.Destination = []string{m.Name}
	return d.fleet.page(ctx, query.Select{Filter: filter}, previewIDs)
}

const shadowed = "the configuration has a destination of this name, which gets its events; rename that, or delete this"

func (d Destinations) describe(m *destination.Managed) query.Destination {
	shown := query.Destination{
		Name: m.Name, State: managed.States[m.Switch], Created: m.Created.Time(), Changed: m.Changed.Time(),
		FailingSince: m.FailingSince.Time(), Disabled: m.Disabling, Calls: []query.Call{},
	}
	if _, err := d.catalogue().Open(m); err != nil {
		shown.Fault = err.Error()
	} else if d.catalogue().InFile(m.Name) {
		shown.Fault = shadowed
	}
	settings, err := m.Open()
	if err == nil {
		shown.Settings = new(settings.Shown())
	}
	for _, secret := range settings.Secrets {
		if secret.Until.IsZero() || time.Now().Before(secret.Until) {
			shown.Secrets, shown.OldSecretsEnd = shown.Secrets+1, max(contract.At(shown.OldSecretsEnd), contract.At(secret.Until)).Time()
		}
	}
	return shown
}

// addCalls leaves out those of a processor that does not answer.
func (d Destinations) addCalls(ctx context.Context, all []query.Destination, each int) {
	q := &query.CallsQuestion{Each: each}
	for _, one := range all {
		q.Destinations = append(q.Destinations, one.Name)
	}
	replies := d.fleet.ask(ctx, query.Question{Calls: q}).replies
	for i := range all {
		one := &all[i]
		for _, reply := range replies {
			one.Calls = append(one.Calls, reply.Calls[one.Name]...)
		}
		// The name may have been another's before.
		one.Calls = slices.DeleteFunc(one.Calls, func(c query.Call) bool { return c.At.Before(one.Created) })
		slices.Reverse(one.Calls)
		slices.SortStableFunc(one.Calls, func(a, b query.Call) int { return b.At.Compare(a.At) })
		one.Calls = one.Calls[:min(len(one.Calls), each)]
	}
}
