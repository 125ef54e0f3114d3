package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

func TestTheUntroubledRemindersOfACrowdAreCountedTogether(t *testing.T) {
	w := newWorld(t, 1)
	for _, name := range []string{"c0", "c1", "c2"} { // the store meets them in this order
		w.sendAndCall(contract.Event{ID: "dead " + name, Destination: name}, refused)
	}
	for _, name := range []string{"c2", "c0", "c1", "sms"} {
		w.sendAndCall(contract.Event{ID: name, Destination: name}, accepted)
		w.pass(time.Minute)
	}
	table := destination.NewTable()
	w.Config.Destinations.Table = table
	with := func(customers int) (groups []string) {
		for i := range customers {
			table.Put(&destination.Managed{Name: fmt.Sprint("c", i)})
		}
		for _, g := range w.ask(query.Question{Status: true}).Groups {
			groups = append(groups, fmt.Sprint(g.State, " ", g.Destination, " ", g.Count, " ", g.Oldest.Sub(nine)))
		}
		return groups
	}
	assert.Len(t, with(1000), 7)
	assert.ElementsMatch(t, []string{"delivered other 3 0s", "delivered sms 1 3m0s", "dead_lettered c0 1 0s", "dead_lettered c1 1 0s", "dead_lettered c2 1 0s"}, with(1001))

	first := w.ask(query.Question{Select: &query.Select{Filter: query.Filter{State: []string{"delivered"}}, Limit: 2}})
	assert.Equal(t, []string{"c2", "c0"}, ids(first.Rows))
	assert.EqualValues(t, 4, first.Count)
}
