package inspect_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

func (w *world) selected(f query.Filter, risks ...query.Risk) (found []string) {
	w.Helper()
	for _, reply := range w.askAll(query.Question{Select: &query.Select{Filter: f, Limit: 2000}, Risks: risks}) {
		assert.Len(w, reply.Rows, int(reply.Count))
		found = append(found, ids(reply.Rows)...)
	}
	slices.Sort(found)
	return found
}

func answered(result delivery.Result, body, providerID string) delivery.Result {
	result.Body, result.ProviderMessageID = body, providerID
	return result
}

func TestFiltersThatNeedMoreThanTheCounts(t *testing.T) {
	w := newWorld(t, 1)
	w.sendAndCall(contract.Event{ID: "paid", Key: "acct"}, answered(accepted, "", "SM1"))
	w.sendAndCall(contract.Event{ID: "acct"}, answered(refused, "bad number 555", ""))
	w.sendAndCall(contract.Event{ID: "other", Region: "eu"}, answered(refused, "bad number 7", ""))
	w.sendAndCall(contract.Event{ID: "template", Key: "acct"}, answered(refused, "bad text", "SM2"))
	w.sendAndCall(contract.Event{ID: "busy"}, failed)

	causes := w.ask(query.Question{Causes: &query.Filter{}}).Causes
	if assert.Len(t, causes, 2) {
		assert.Equal(t, "2 400 bad number #", fmt.Sprint(causes[0].Count, " ", causes[0].Text))
	}
	for want, f := range map[string]query.Filter{
		"[acct paid template]": {Key: "acct"},
		"[acct template]":      {Key: "acct", State: []string{"dead_lettered"}},
		"[paid]":               {ProviderMessageID: "SM1"},
		"[]":                   {ProviderMessageID: "SM1", Key: "other"},
		"[busy paid]":          {IDs: []string{"paid", "nobody", "busy"}},
		"[busy]":               {Status: []int{503}},
		"[acct other]":         {Cause: []string{causes[0].ID}},
		"[template]":           {Cause: []string{"400 bad text"}},
		"[acct]":               {Cause: []string{causes[0].ID}, NoRegion: true},
	} {
		assert.Equal(t, want, fmt.Sprint(w.selected(f)), "%+v", f)
	}
}

func TestARegionBeyondThoseThatAreIndexedCanBeSelected(t *testing.T) {
	w := newWorld(t, 1)
	for i := range 1003 {
		w.send(contract.Event{ID: fmt.Sprint("r", i), Region: fmt.Sprint("region", i)})
	}
	assert.Equal(t, []string{"r1001"}, w.selected(query.Filter{Region: []string{"REGION1001"}}))
	assert.Len(t, w.selected(query.Filter{Region: []string{"other"}}), 3)
}

func TestThoseAtRiskAreTheLastOfTheirPeriodOnTheWholeProcessor(t *testing.T) {
	w := newWorld(t, 2)
	for i := range 10 {
		w.shard = int32(i % 2)
		w.send(contract.Event{ID: fmt.Sprint("soon", i), Deadline: w.in(time.Minute + time.Duration(i)*time.Second)})
		w.send(contract.Event{ID: fmt.Sprint("later", i), Deadline: w.in(time.Hour)})
	}
	risk := query.Risk{Instance: "a", Scope: query.Scope{Destination: "sms"}, Period: query.Period{From: w.in(time.Minute), To: w.in(2 * time.Minute)}, Count: 3}
	elsewhere := risk
	elsewhere.Instance, elsewhere.Count = "b", 10
	assert.Equal(t, []string{"soon7", "soon8", "soon9"}, w.selected(query.Filter{AtRisk: true}, elsewhere, risk))
}

func TestAScheduledReminderWhoseTimerHasNotFiredIsLate(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "held", NotBefore: w.in(time.Minute)})
	w.send(contract.Event{ID: "later", NotBefore: w.in(time.Hour)})
	w.pass(3 * time.Minute)
	assert.Equal(t, []string{"held"}, w.selected(query.Filter{Late: true}))
}
