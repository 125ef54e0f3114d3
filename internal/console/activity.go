package console

import (
	"net/http"

	"github.com/duebell/duebell/internal/query"
)

// maxActions is how far back the audit log's page goes.
const maxActions = 200

type activityView struct {
	Operations []progress
	Actions    []query.Action
	Capped     bool
}

type progress struct{ query.Operation }

// Handled counts the members of the cohort that were applied or skipped.
func (p progress) Handled() int64 { return p.Applied + query.Total(p.Skipped) }

func (p progress) Skips() int64 { return query.Total(p.Skipped) }

// StopAt and FailAt are the percentages of a wave's calls over which a replay stops.
func (p progress) StopAt() string { return decimal(100 * p.Request.StopFraction()) }
func (p progress) FailAt() string { return decimal(100 * p.Request.FailureFraction()) }

func (c *console) activity(_ http.ResponseWriter, r *http.Request) (page, error) {
	operations := c.fleet.Operations(r.Context())
	actions, err := c.fleet.Actions(r.Context(), maxActions)
	v := activityView{Actions: actions.Actions, Capped: len(actions.Actions) == maxActions}
	for _, op := range operations.Operations {
		v.Operations = append(v.Operations, progress{op})
	}
	return page{template: "activity", Title: "Activity", Section: "/activity", Live: true, Coverage: operations.With(actions.Coverage), Data: v}, err
}

func (c *console) operation(_ http.ResponseWriter, r *http.Request) (page, error) {
	op, err := c.fleet.Operation(r.Context(), r.Form.Get("id"))
	return page{template: "operation", Title: capital(op.Request.Kind), Section: "/activity", Live: op.State == query.Running || op.Waiting > 0, Data: progress{op}}, err
}
