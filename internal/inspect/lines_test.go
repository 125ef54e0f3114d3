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
		// turn is the key's own time for a call, and head how the first one's call has ended.
		turn time.Duration
		head delivery.Result
		want string
	}{
		"near deadlines that are met":       {behind: 39, call: time.Second, deadline: 4 * time.Minute, want: "0 at risk, 40s"},
		"far deadlines that are not":        {behind: 299, call: 3 * time.Second, deadline: 8 * time.Minute, want: "146 at risk, 7m42s"},
		"a review holds them":               {behind: 30, call: time.Second, deadline: 30 * time.Minute, head: timedOut, want: "30 at risk, never, at this pace, behind head"},
		"and their deadlines are a day off": {behind: 30, call: time.Second, deadline: 24 * time.Hour, head: timedOut, want: "0 at risk, never, at this pace, behind head"},
		"a slow key among fast ones":        {behind: 80, call: time.Millisecond, turn: 2 * time.Second, deadline: 2 * time.Minute, want: "30 at risk, 1m42s"},
		"a fast key among slow ones":        {behind: 99, call: 4 * time.Second, turn: time.Second / 4, deadline: time.Minute, want: "0 at risk, 25s"},
		"a failure holds them":              {behind: 9, call: time.Second, deadline: time.Hour, head: failed, want: "0 at risk, 20s, behind head"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.send(contract.Event{ID: "head", Key: "k"})
			if w.turns = map[string]time.Duration{"k": c.turn}; c.head.Reason != delivery.NoReason {
				w.call("head", c.head)
			}
			for i := range c.behind {
				w.send(contract.Event{ID: fmt.Sprint(i), Key: "k", Deadline: w.in(c.deadline)})
				w.apply(fmt.Sprint(i), delivery.WaitForKey{})
			}
			if w.pass(20 * time.Second); c.head.Reason == delivery.NoReason {
				w.lease("head")
			}
			w.Lanes[admission.Lane{Destination: "sms"}] = dispatch.LaneState{MeanAnswer: c.call}
			lanes, _, err := w.LaneReport(true)
			w.must(err)
			got := fmt.Sprintf("%d at risk, %s", lanes[0].AtRisk, lanes[0].Outlook(time.Duration.String))
			if h := lanes[0].Holder; h != nil {
				got += ", behind " + h.ID
			}
			assert.Equal(t, c.want, got)
			assert.Contains(t, w.ask(query.Question{Show: "7"}).Reminder.Next, `The first is "head"`)
		})
	}
}
