package console

import (
	"net/http"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

// causesView is a table of causes.
type causesView struct {
	Causes []cause
	// Others counts the reminders or records whose causes are not listed.
	Others int64
}

type cause struct{ query.Cause }

// List is the address of those that it counts.
func (c cause) List() string {
	if c.State == query.Rejected {
		return filtered("/rejected", c.Filter)
	}
	return filtered("/reminders", c.Filter)
}

// Replayable is false for a rejected record that no change of the settings could let in.
func (c cause) Replayable() bool {
	return c.Reason == contract.ReasonContractViolation || c.Reason == contract.ReasonTooLarge
}

func causesOf(found query.Causes) causesView {
	v := causesView{Others: query.Total(found.Others)}
	for _, c := range found.Causes {
		v.Causes = append(v.Causes, cause{c})
	}
	slices.SortStableFunc(v.Causes, func(a, b cause) int { return int(min(max(b.Count-a.Count, -1), 1)) })
	return v
}

type deadLettersView struct {
	causesView
	All     query.Count
	Reasons []tally
}

func (c *console) deadLetters(_ http.ResponseWriter, r *http.Request) (page, error) {
	s, dead := c.fleet.Status(r.Context()), query.Filter{State: query.DeadStates}
	found, err := c.fleet.Causes(r.Context(), dead)
	v := deadLettersView{causesOf(found), s.Count(dead), tallies(s, query.DeadStates)}
	return page{template: "deadletters", Title: "Dead letters", Section: "/dead-letters", Coverage: s.With(found.Coverage), Data: v}, err
}

type reviewView struct {
	listView
	causesView
}

func (c *console) review(_ http.ResponseWriter, r *http.Request) (page, error) {
	filter := query.Filter{State: []string{delivery.Review.String()}}
	list, err := c.fetch(r, filter)
	if err != nil {
		return page{}, err
	}
	found, err := c.fleet.Causes(r.Context(), filter)
	return page{template: "review", Title: "Review", Section: "/review", Coverage: list.With(found.Coverage), Data: reviewView{list, causesOf(found)}}, err
}

type rejectedView struct {
	query.Rejections
	causesView
	Filter  query.Filter
	Problem string
}

func (c *console) rejected(_ http.ResponseWriter, r *http.Request) (page, error) {
	filter, err := query.ParseFilter(r.Form)
	if err != nil {
		return page{}, err
	}
	v := rejectedView{Filter: filter}
	if v.Rejections, err = c.fleet.Rejections(r.Context(), filter, 0); err != nil {
		return page{}, err
	}
	filter.State = []string{query.Rejected}
	found, err := c.fleet.Causes(r.Context(), filter)
	v.causesView, v.Problem = causesOf(found), found.RejectedProblem
	return page{template: "rejected", Title: "Rejected", Section: "/rejected", Data: v}, err
}
