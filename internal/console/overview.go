package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// Producers can make any number of regions and findings. A page shows so many,
// and says how many more there are.
const (
	maxFindings = 6
	maxFolded   = 200
	maxRows     = 12
)

var (
	dueStates  = []string{"eligible", "deferred", "leased", "retryable", "ambiguous"}
	deadStates = []string{"dead_lettered", "expired"}
)

// tally adds up the groups that share some labels.
type tally struct {
	query.Group
	// Share is Count as a percentage of the largest among its fellows.
	Share float64
}

// tallies sums the groups in the given states by the labels that by keeps, largest first.
func tallies(groups []query.Group, states []string, by func(query.Labels) query.Labels) (list []tally) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g query.Group) bool { return !slices.Contains(states, g.State) || g.Count == 0 })
	sums := query.SumGroups(groups, by)
	slices.SortFunc(sums, func(a, b query.Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.State, b.State), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Region, b.Region))
	})
	for _, g := range sums {
		list = append(list, tally{g, max(100*float64(g.Count)/float64(sums[0].Count), 1)})
	}
	return list
}

func total(groups []query.Group, states ...string) tally {
	if all := tallies(groups, states, func(query.Labels) query.Labels { return query.Labels{} }); len(all) > 0 {
		return all[0]
	}
	return tally{}
}

func byReason(l query.Labels) query.Labels { return query.Labels{State: l.State, Reason: l.Reason} }

// top is the start of a list, and how many were left out.
type top[T any] struct {
	Rows []T
	More int
}

func first[T any](n int, all []T) top[T] { return top[T]{all[:min(n, len(all))], max(len(all)-n, 0)} }

type overviewView struct {
	query.Status
	Shown, Folded                top[query.Finding]
	Due, Review, Dead, Delivered tally
	DueFilter                    query.Filter
	States                       []tally
	ByRegion                     top[tally]
	Risks                        top[query.Lane]
	Charts                       []chart
	Running                      []progress
}

func (c *console) overview(_ http.ResponseWriter, r *http.Request) (page, error) {
	s, history := c.fleet.Status(r.Context()), c.fleet.History(r.Context())
	v := summarise(s)
	v.Charts = charts(history.Samples)
	for _, op := range c.fleet.Operations(r.Context()).Operations {
		if op.State == query.Running {
			v.Running = append(v.Running, progress{op})
		}
	}
	return page{template: "overview", Title: "Overview", Section: "/", Live: true, Coverage: s.With(history.Coverage), Data: v}, nil
}

func summarise(s query.Status) overviewView {
	v := overviewView{
		Status: s, Shown: first(maxFindings, s.Findings), DueFilter: query.Filter{State: dueStates},
		Due: total(s.Groups, dueStates...), Review: total(s.Groups, "review"), Dead: total(s.Groups, deadStates...), Delivered: total(s.Groups, "delivered"),
		States:   tallies(s.Groups, slices.Concat([]string{"scheduled", "review"}, dueStates), byReason),
		ByRegion: first(maxRows, tallies(s.Groups, dueStates, func(l query.Labels) query.Labels { return query.Labels{Region: l.Region} })),
	}
	v.Folded = first(maxFolded, s.Findings[len(v.Shown.Rows):])
	order := delivery.StateNames()
	slices.SortStableFunc(v.States, func(a, b tally) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	risks := slices.DeleteFunc(slices.Clone(s.Lanes), func(l query.Lane) bool { return l.AtRisk == 0 })
	slices.SortStableFunc(risks, func(a, b query.Lane) int { return cmp.Compare(b.AtRisk, a.AtRisk) })
	v.Risks = first(maxRows, risks)
	return v
}

// cause is the dead letters that share a reason.
type cause struct {
	tally
	Lanes top[tally]
}

func (c *console) deadLetters(_ http.ResponseWriter, r *http.Request) (page, error) {
	s := c.fleet.Status(r.Context())
	lanes := tallies(s.Groups, deadStates, func(l query.Labels) query.Labels { l.Type = ""; return l })
	var causes []cause
	for _, t := range tallies(s.Groups, deadStates, byReason) {
		own := slices.DeleteFunc(slices.Clone(lanes), func(l tally) bool { return byReason(l.Labels) != t.Labels })
		causes = append(causes, cause{t, first(maxRows, own)})
	}
	return page{template: "deadletters", Title: "Dead letters", Section: "/dead-letters", Live: true, Coverage: s.Coverage, Data: causes}, nil
}
