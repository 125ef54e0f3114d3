package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
)

const (
	destinationsPerPage = 50
	// idleRate is where the fading rate of a lane with no work is shown as zero.
	idleRate = 0.05
)

// flow is the lanes of one destination, or of one region, added up.
type flow struct {
	query.Lane
	Allowed float64
	Paused  bool
	// Lanes are a destination's regions.
	Lanes top[flow]
}

// Share is the real rate as a percentage of the allowed one.
func (f flow) Share() float64 { return min(100*f.Rate/f.Allowed, 100) }

// urgency orders flows by things that change seldom, so that rows stay put.
func (f flow) urgency() int {
	return slices.Index([]bool{f.Degraded, f.AtRisk > 0, f.Paused, f.Due > 0, f.Rate > 0, true}, true)
}

// flows returns one for each configured name and each other that has work, the
// most urgent first. scope keeps the part of a lane's name that they are told apart by.
func flows(s query.Status, limits []query.Limit, scope func(destination, region string) query.Scope) []flow {
	paused, all := map[query.Scope]bool{}, map[query.Scope]flow{}
	for _, p := range s.Pauses {
		paused[p.Scope] = true
	}
	blank := func(at query.Scope, allowed float64) flow {
		return flow{Lane: query.Lane{Destination: at.Destination, Region: at.Region, Drain: new(0.0)}, Allowed: allowed, Paused: paused[at]}
	}
	for _, l := range limits {
		all[scope(l.Name, l.Name)] = blank(scope(l.Name, l.Name), l.Rate)
	}
	for _, l := range s.Lanes {
		if l.Due == 0 && l.InFlight == 0 && l.Rate < idleRate {
			l.Rate = 0
		}
		at := scope(l.Destination, l.Region)
		f, known := all[at]
		if !known {
			f = blank(at, 0)
		}
		if l.Due > 0 && (f.HeldBy == "" || l.Due > f.Due) {
			f.HeldBy = l.HeldBy
		}
		f.Add(l)
		switch {
		case at.Destination == "" || l.Region == "":
		case len(f.Lanes.Rows) == maxRows:
			f.Lanes.More++
		default:
			f.Lanes.Rows = append(f.Lanes.Rows, flow{Lane: l, Paused: paused[query.Scope{Destination: l.Destination, Region: l.Region}]})
		}
		all[at] = f
	}
	delete(all, query.Scope{})
	return slices.SortedFunc(maps.Values(all), func(a, b flow) int {
		return cmp.Or(a.urgency()-b.urgency(), cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Region, b.Region))
	})
}

type destinationsView struct {
	Search             string
	Count              int
	Destinations       []flow
	Regions            top[flow]
	Pauses             top[query.Pause]
	Allowed, Real      float64
	Number, Pages      int
	Earlier, Following string
}

func (c *console) destinations(_ http.ResponseWriter, r *http.Request) (page, error) {
	s := c.fleet.Status(r.Context())
	number, _ := strconv.Atoi(r.Form.Get("page")) // anything else is the first
	v := listDestinations(s, strings.TrimSpace(r.Form.Get("search")), number)
	return page{template: "destinations", Title: "Destinations", Section: "/destinations", Live: true, Coverage: s.Coverage, Data: v}, nil
}

func listDestinations(s query.Status, search string, number int) destinationsView {
	misses := func(name string) bool { return !strings.Contains(contract.FoldName(name), contract.FoldName(search)) }
	all := flows(s, s.Destinations, func(destination, _ string) query.Scope { return query.Scope{Destination: destination} })
	all = slices.DeleteFunc(all, func(f flow) bool { return misses(f.Destination) })
	regions := flows(s, s.Regions, func(_, region string) query.Scope { return query.Scope{Region: region} })
	v := destinationsView{
		Search: search, Count: len(all), Allowed: s.Rate, Pages: max((len(all)+destinationsPerPage-1)/destinationsPerPage, 1),
		Regions: first(destinationsPerPage, slices.DeleteFunc(regions, func(f flow) bool { return misses(f.Region) })),
		Pauses:  first(destinationsPerPage, slices.DeleteFunc(slices.Clone(s.Pauses), func(p query.Pause) bool { return misses(p.String()) })),
	}
	for _, l := range s.Lanes {
		v.Real += l.Rate
	}
	v.Number = min(max(number, 1), v.Pages)
	v.Destinations = first(destinationsPerPage, all[(v.Number-1)*destinationsPerPage:]).Rows
	if v.Number > 1 {
		v.Earlier = link("/destinations", "search", search, "page", strconv.Itoa(v.Number-1))
	}
	if v.Number < v.Pages {
		v.Following = link("/destinations", "search", search, "page", strconv.Itoa(v.Number+1))
	}
	return v
}
