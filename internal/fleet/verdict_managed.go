package fleet

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// disablingIsNews is how long an automatic disabling is a finding.
const disablingIsNews = 24 * time.Hour

// addTo gives a status, which has its lanes and processors, its part about managed destinations, and returns their findings.
func (d Destinations) addTo(s *query.Status) (j findings) {
	all := d.catalogue()
	s.Managed = new(d.census())
	for i, l := range s.Lanes {
		if all.Managed(l.Destination) != nil && (i == 0 || s.Lanes[i-1].Destination != l.Destination) {
			s.Destinations = append(s.Destinations, query.Limit{Name: l.Destination, Rate: all.Get(l.Destination).Limits.Rate.PerSecond, Managed: true})
		}
	}
	j.keys(s)
	for m := range all.Table.From(destination.Faulty, "") {
		n := all.Table.Count(destination.Faulty)
		j.add(query.Degraded, "sealed", nil, "%d managed %s be opened, and so not called, such as %s: %v", n, units.Plural(n, "destination cannot", "destinations cannot"), m.Name, m.Fault)
		break
	}
	for _, name := range all.Names() {
		if all.Table.Get(name).Exists() {
			j.add(query.Attention, "name_taken", nil, "the managed destination %s is not called, since %s", name, shadowed)
		}
	}
	var (
		latest *destination.Managed
		n      int
	)
	for m := range all.Table.From(destination.Disabled, "") {
		if by := m.Disabling; by != nil && by.Automatic && s.At.Sub(by.At) < disablingIsNews {
			if n++; latest == nil || by.At.After(latest.Disabling.At) {
				latest = m
			}
		}
	}
	if n > 0 {
		j.add(query.Attention, "disabled", nil, "%d managed %s disabled in the last day, the latest being %s (%s); once it is mended, run duebell destinations enable, and replay its dead letters",
			n, units.Plural(n, "destination was", "destinations were"), latest.Name, latest.Disabling.Note)
	}
	return j
}

// keys has a finding if a processor could not open what is sealed, or what another would seal.
func (j *findings) keys(s *query.Status) {
	var needed []string
	for id := range s.Managed.SealedWith {
		needed = append(needed, id)
	}
	for _, p := range s.Processors {
		needed = append(needed, p.Keys[:min(len(p.Keys), 1)]...)
	}
	slices.Sort(needed)
	for _, p := range s.Processors {
		if i := slices.IndexFunc(needed, func(id string) bool { return id != "" && !slices.Contains(p.Keys, id) }); i >= 0 {
			j.add(query.Degraded, "sealed", nil, "the processor at %s lacks the key %.16s, so it cannot call destinations that are sealed with that; add it to managed_destinations.encryption_keys, and restart",
				p.URL, needed[i])
		}
	}
}
