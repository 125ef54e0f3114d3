package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/query"
)

func TestAKeysLineIsPlayedOutOneCallAtATime(t *testing.T) {
	for name, c := range map[string]struct {
		behind         int
		call, deadline time.Duration
		review         bool
		want           string
	}{
		"near deadlines that are met":       {behind: 39, call: time.Second, deadline: 4 * time.Minute, want: "0 at risk, 40s"},
		"far deadlines that are not":        {behind: 299, call: 3 * time.Second, deadline: 8 * time.Minute, want: "146 at risk, 7m42s"},
		"a review holds them":               {behind: 30, call: time.Second, deadline: 30 * time.Minute, review: true, want: "30 at risk, never, at this pace, behind head"},
		"and their deadlines are a day off": {behind: 30, call: time.Second, deadline: 24 * time.Hour, review: true, want: "0 at risk, never, at this pace, behind head"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.send(contract.Event{ID: "head", Key: "k"})
			if c.review {
				w.call("head", timedOut)
			}
			for i := range c.behind {
				w.send(contract.Event{ID: fmt.Sprint(i), Key: "k", Deadline: w.in(c.deadline)})
				w.apply(fmt.Sprint(i), delivery.WaitForKey{})
			}
			if w.pass(20 * time.Second); !c.review {
				w.lease("head")
			}
			w.Lanes[admission.Lane{Destination: "sms"}] = dispatch.LaneState{MeanAnswer: c.call}
			lanes, _, err := w.LaneReport(true)
			w.must(err)
			got := fmt.Sprintf("%d at risk, %s", lanes[0].AtRisk, lanes[0].Outlook(time.Duration.String))
			if lanes[0].BlockedBy != "" {
				got += ", behind " + lanes[0].BlockedBy
			}
			assert.Equal(t, c.want, got)
			assert.Contains(t, w.ask(query.Question{Show: "7"}).Reminder.Next, `The first is "head"`)
		})
	}
}
