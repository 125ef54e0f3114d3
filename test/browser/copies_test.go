package browser_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/test/stack"
)

func TestAButtonOrABoxTakesOnlyItsOwnCopy(t *testing.T) {
	s := deploy(t, "destinations: {crm: {}, mail: {}, store: {}}")
	b := browse(t, s, s.Processor("a"))
	s.Receiver.Script("a", unconfirmed("a"))
	s.Send(stack.Event{"id": "a", "destinations": []string{"crm", "mail", "store"}})
	resolve := func() {
		assert.Equal(t, 1, b.figure("#taken"))
		run(b, click(`[name=as][value=delivered]`))
		b.fill("actor", "Ada", "note", "seen")
		b.follow("#start")
		b.sees("#result", "Done: 1 of 1 resolved")
	}

	b.opensOn("/review", "#count", "3 to settle")
	run(b, click(`[name=pick][value="a%EF%BF%BFa"]`))
	b.follow("#resolve-chosen")
	b.sees("main", "a (copy 1)")
	resolve()

	b.search("a", http.StatusOK)
	b.sees("#copies", "each of 3 destinations")
	b.photograph("copies")
	b.follow(`a[href*="destination=store"][href*="kind=resolve"]`)
	resolve()
	b.opensOn("/review", "#count", "1 to settle")
	b.sees("tbody", "mail")
}
