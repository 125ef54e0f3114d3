package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

func TestEveryCallHasItsOwnNumberAndTheGapIsMarked(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "rent"})
	for range 30 {
		w.call("rent", throttled)
		w.pass(31 * time.Minute)
		w.apply("rent", delivery.Wake{})
	}
	w.call("rent", accepted)
	var got string
	for _, e := range w.show("rent").Timeline {
		if e.Omitted > 0 {
			got += fmt.Sprintf("(%d more) ", e.Omitted)
		}
		got += fmt.Sprint(e.Call, " ")
	}
	assert.Equal(t, "1 2 3 4 (7 more) 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 ", got)
}

func TestAnExpiryDuringAPauseShowsBoth(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "rent", Region: "EU", Deadline: w.in(time.Hour)})
	w.note(statestore.KindPause, "eu", query.Encode(query.Pause{Scope: query.Scope{Region: "eu"}, Actor: "ana", Note: "outage", At: nine.Add(time.Minute)}))
	w.pass(time.Hour)
	w.apply("rent", delivery.Wake{Paused: true})
	assert.Equal(t, []query.Entry{
		{At: nine.Add(time.Minute), Kind: "pause", State: "deferred", Reason: "paused", Actor: "ana", Text: "outage"},
		{At: w.Now, Kind: "expiry", State: "expired", Reason: "business_deadline_reached", Text: "the deadline passed at 2027-03-01T10:00:00.000Z"},
	}, w.show("rent").Timeline)
}
