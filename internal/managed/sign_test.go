package managed

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

var start = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

func TestWhatCallsLeadTo(t *testing.T) {
	replies := map[string]delivery.Result{
		"200": {Class: delivery.ClassDelivered}, "500": {Class: delivery.ClassTemporary}, "400": {Class: delivery.ClassPermanent},
		"401": {Class: delivery.ClassThrottled, Reason: delivery.DestinationUnavailable}, "429": {Class: delivery.ClassThrottled, Reason: delivery.RateLimited},
		"410": {Class: delivery.ClassPermanent, Disables: true, Detail: "gone"},
	}
	for _, c := range []struct {
		// calls are a reply and its time each. failing says that the record has it failing from the start.
		calls   string
		failing bool
		at      time.Duration
		want    Step
	}{
		{"200 0s", false, time.Hour, Settle},
		{"500 0s", false, 59 * time.Second, Wait},
		{"500 0s 400 59s", false, time.Minute, MarkFailing},
		{"401 0s", false, time.Minute, MarkFailing},
		{"429 0s", false, time.Hour, Settle},
		{"500 0s 200 1s", false, time.Hour, Settle},
		{"500 0s 200 1s 500 30s", false, time.Minute, Wait},
		{"410 0s 200 1s", false, time.Second, DisableWhen},
		{"200 1s", true, time.Second, MarkWorking},
		{"200 1s 500 121h", true, 121 * time.Hour, MarkWorking},
		{"500 119h", true, 200 * time.Hour, Settle},
		{"429 121h", true, 121 * time.Hour, Settle},
		{"500 120h", true, 120 * time.Hour, DisableAfter},
	} {
		m, calls, words := &destination.Managed{Name: "acme", Edition: 2}, NewCalls(), strings.Fields(c.calls)
		if c.failing {
			m.FailingSince = contract.At(start)
		}
		for i := 0; i < len(words); i += 2 {
			after, _ := time.ParseDuration(words[i+1])
			result := replies[words[i]]
			result.Start = start.Add(after)
			calls.Observe(m, "id", result)
		}
		sign, now := append(calls.Signs(), Sign{})[0], start.Add(c.at)
		assert.Equal(t, c.want, sign.Next(m, 120*time.Hour, now), c.calls)
		assert.NotEqual(t, DisableAfter, sign.Next(m, 0, now), c.calls)
		assert.Equal(t, Settle, sign.Next(&destination.Managed{Edition: 3}, time.Hour, now), "a call to the old URL says nothing")
		assert.Equal(t, Settle, sign.Next(&destination.Managed{Edition: 2, Switch: delivery.Disabled}, time.Hour, now))
	}
}

func TestRecentCallsAreBounded(t *testing.T) {
	calls, names := NewCalls(), []string{"d0", "d9999"}
	for i := range 10_000 {
		for n := range 12 {
			calls.Observe(&destination.Managed{Name: fmt.Sprint("d", i)}, fmt.Sprint(n), delivery.Result{Class: delivery.ClassDelivered})
		}
	}
	found := calls.Recent(query.CallsQuestion{Destinations: names, Each: 100})
	assert.Equal(t, []any{10, "2", 1, "11"}, []any{len(found["d0"]), found["d0"][0].ID, len(found["d9999"]), found["d9999"][0].ID})
	assert.Empty(t, calls.Signs())
}
