//go:build scale

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/stack"
)

// Three processors share three regions' and two destinations' work under a rate of 60 a second,
// of which steady arrivals take a third. The forecast is read once, a quarter of a minute in.
func TestTheForecastIsWhatThenHappens(t *testing.T) {
	for name, c := range map[string]struct {
		// backlog and arrival are how long each has to its deadline; zero is none.
		backlog, arrival time.Duration
	}{
		"no deadlines":                 {},
		"arrivals can wait":            {backlog: 45 * time.Second, arrival: 10 * time.Minute},
		"arrivals are the more urgent": {backlog: 80 * time.Second, arrival: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "partitions: 6\nrate: 60/s\nregions: {eu: {rate: 40/s}, us: {}, apac: {}}\ndestinations: {sms: {}, email: {}}")
			o := operatorOf(s, s.Processor("a"))
			s.Processor("b")
			s.Processor("c")
			s.WaitMembers(3)
			reminder := func(id string, i int, left time.Duration) event {
				e := event{"id": fmt.Sprint(id, i), "region": []string{"eu", "us", "apac"}[i%3], "destination": []string{"sms", "email"}[i%2]}
				if left > 0 {
					e["business_deadline"] = stack.In(left)
				}
				return e
			}
			var backlog []event
			for i := range 4800 {
				backlog = append(backlog, reminder("backlog", i, c.backlog))
			}
			s.Send(backlog...)

			var forecast query.Status
			began, sent := time.Now(), 0
			for left := int64(1 << 20); left > 20 && time.Since(began) < 4*time.Minute; time.Sleep(time.Second / 10) {
				for ; sent < int(20*time.Since(began).Seconds()); sent++ {
					s.Send(reminder("steady", sent, c.arrival))
				}
				if forecast.At.IsZero() && time.Since(began) > 15*time.Second {
					forecast = answerTo[query.Status](o, anyExit, "status")
				}
				left = int64(len(backlog)+sent-s.Receiver.Distinct()) - int64(len(s.Records(s.Names.Error())))
			}
			drained, missed := time.Since(forecast.At).Seconds(), len(s.Records(s.Names.Error()))
			if assert.NotNil(t, forecast.Drain) {
				t.Logf("it was to drain in %.1f s and miss %d; it drained in %.1f s and missed %d", *forecast.Drain, forecast.AtRisk, drained, missed)
				assert.InDelta(t, drained, *forecast.Drain, 0.15*drained)
				assert.InDelta(t, missed, forecast.AtRisk, 0.15*float64(missed))
			}
		})
	}
}
