package browser_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/test/stack"
)

func TestAnEndpointFromItsSignUpToItsDeletion(t *testing.T) {
	s := deploy(t, "managed_destinations: {encryption_keys: [AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=], allow_private: 127.0.0.1}")
	b := browse(t, s, s.Processor("a"))
	const name = `<b>Acme & "Söhne"/1`
	act := func(button string, fields ...string) {
		t.Helper()
		b.follow(button)
		b.fill(fields...)
		b.photograph("endpoint-" + button[1:])
		b.follow("#start")
	}
	b.open("/")
	b.follow(`nav [href="/managed"]`)
	b.follow("#add")
	b.fill("new_name", name, "url", s.Receiver.URL+"/hook?k=hunter2", "headers", "X-Key: hunter2\nX-Odd: {{id}}", "rate", "fast", "actor", "Ada")
	b.load(http.StatusBadRequest, click("#start"))
	b.sees("#problem", "rate: is not a rate")
	b.fill("rate", "5/s")
	b.follow("#start")
	first := b.text("#secret")
	assert.Regexp(t, "^whsec_", first)
	b.photograph("endpoint-secret")
	b.follow("#done")
	assert.Equal(t, name, b.text("h1"))

	// Saving the form as it is shown keeps what it hides.
	b.follow("#edit")
	assert.NotContains(t, eval[string](b, "document.documentElement.outerHTML"), "hunter2")
	b.fill("timeout", "3s", "from", "00:00", "until", "24:00", "days", "mon, tue wed,thu fri sat sun")
	b.photograph("endpoint-edit")
	b.follow("#start")
	b.sees("#details", "3s")
	act("#test")
	b.sees("#state", "delivered")
	call := s.Receiver.All()[0]
	assert.Equal(t, "/hook?k=hunter2 hunter2 {{id}}", call.Path+" "+call.Header.Get("X-Key")+" "+call.Header.Get("X-Odd"))

	b.open("/managed?search=nobody")
	b.sees("#endpoints", "None matches")
	b.open("/managed?search=SÖHNE")
	b.sees("#endpoints", "delivered (200)")
	b.photograph("endpoints")
	b.follow("#endpoints td a")
	b.sees("#calls", "destination.test")
	act("#rotate")
	assert.NotContains(t, []string{"", first}, b.text("#secret"))
	b.load(http.StatusConflict, chromedp.Reload())
	b.follow(`.actions a[href^="/managed/one"]`)
	b.sees("#details", "2 secrets")

	act("#disable", "note", "unpaid")
	b.sees("#disabled", "unpaid")
	s.Send(stack.Event{"id": "missed", "destination": name})
	s.Expect("missed", 0, "dead_lettered destination_disabled")
	b.photograph("endpoint")
	act("#enable")
	b.sees("#details", "Replay")
	b.follow("#replay")
	b.follow("#start")
	s.Expect("missed", 1, "dead_lettered destination_disabled", "delivered accepted")

	later := stack.Events("later", 2, stack.Event{"destination": name, "not_before": stack.In(time.Hour)})
	s.Send(later[0])
	b.opensOn("/reminders?state=scheduled", "main", "later0")
	b.open("/managed")
	b.follow("#endpoints td a")
	b.follow("#delete")
	b.sees("#ids", "later0")
	s.Send(later[1])
	s.Until("both were counted", func() bool {
		return eval[int](b, `fetch("/v1/reminders?state=scheduled").then(r => r.json()).then(p => p.count)`) == 2
	})
	b.load(http.StatusConflict, click("#start"))
	b.sees("#waiting", "2")
	b.photograph("endpoint-delete")
	b.follow("#start")
	b.sees("#deleted", "2 waiting reminders")
	s.ExpectAll(later, 0, "suppressed cancelled")
	b.opensOn("/activity", "#audit", "destination.delete")
}
