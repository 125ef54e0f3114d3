package browser_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func (b *tab) search(text string, status int) {
	b.s.T.Helper()
	eval[string](b, `document.querySelector("#find").value = %q`, text)
	b.load(status, chromedp.Submit(chromedp.CSS("form.find")))
}

func TestOneBoxFindsAnIDAKeyOrAProvidersID(t *testing.T) {
	s := deploy(t, `destination_defaults: {provider_message_id: body.sid}`)
	b := browse(t, s, s.Processor("a"))
	s.Receiver.Script("paid", receiver.JSON(200, `{"sid":"SM1"}`))
	s.Send(stack.Event{"id": "paid", "key": "acct"}, stack.Event{"id": "next", "key": "acct", "not_before": stack.In(time.Hour), "payload": "private"})
	b.opensOn("/reminders?key=acct&state=delivered&state=scheduled", "#count", "2 reminders")
	for _, text := range []string{"paid ", "\u00a0SM1"} {
		b.search(text, http.StatusOK)
		assert.Equal(t, "paid", b.text("h1"))
	}
	b.search("nobody", http.StatusNotFound)
	b.search(" acct", http.StatusOK)
	b.sees("#count", "2 under this key")
	b.photograph("search")

	b.follow("#erase")
	b.sees("#copies", s.Names.Input)
	b.photograph("erase")
	b.fill("actor", "Ada")
	b.follow("#start")
	b.sees("#result", "Done: 2 of 2 erased")
	b.opensOn("/reminder?id=next&payload=true", "main", "An operator has erased it")
	s.Expect("next", 0, "suppressed cancelled")
}

func TestRejectedRecordsAreShownAndReplayed(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	pushes := stack.Events("push", 60, stack.Event{"destination": "push"})
	s.Send(slices.Concat(pushes, stack.Events("bad", 10, stack.Event{"not_befor": 1, "key": "acct"}))...)
	b.opensOn("/", "#rejected", "70")
	b.sees("#verdict", "Degraded")
	b.follow(".findings a")
	b.sees("#count", "70 records")
	b.photograph("rejected-records")
	b.search("bad3", http.StatusNotFound)
	b.sees("main", "unknown field")
	b.photograph("search-rejected")
	b.search("acct", http.StatusNotFound)
	b.sees("main", "bad9")

	s.Configure(`destinations: {default: {}, push: {}}`)
	s.WriteConfig("a")
	b.open("/")
	b.follow("#reload")
	b.sees("#result", "Done")
	b.photograph("reload")
	b.open("/rejected")
	b.follow("#causes li:first-child .replay")
	b.fill("actor", "Ada")
	b.follow("#start")
	b.sees("#result", "Done: 60 of 60 replayed")
	s.ExpectAll(pushes, 1, "rejected contract_violation", accepted)
}

func TestEveryCountOpensWhatItCounts(t *testing.T) {
	s := deploy(t, "retry: {initial: 1h, max: 1h}\ndestinations: {sms: {rate: 1/h}, email: {}}").SpendBursts()
	b := browse(t, s, s.Processor("a"))
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(http.StatusServiceUnavailable) })
	s.Send(slices.Concat(
		stack.Events("soon", 5, stack.Event{"destination": "sms", "region": "eu", "business_deadline": stack.In(20 * time.Minute)}),
		stack.Events("far", 30, stack.Event{"destination": "sms", "region": "EU", "business_deadline": stack.In(1000 * time.Hour)}),
		stack.Events("none", 7, stack.Event{"destination": "sms", "business_deadline": stack.In(1000 * time.Hour)}),
		stack.Events("retry", 3, stack.Event{"destination": "email"}))...)
	b.opensOn("/reminders?state=retryable", "#count", "3 reminders")
	b.opensOn("/", "#due", "45")
	require.Equal(t, 5, b.figure("#at-risk"))
	checked := 0
	for _, page := range []string{"/", "/destinations"} {
		b.open(page)
		for _, link := range eval[[][2]string](b, `[...document.querySelectorAll('main a[href^="/reminders?"]')].map(a => [a.getAttribute("href"), (a.querySelector("strong") ?? a).textContent])`) {
			var n int
			if _, err := fmt.Sscan(link[1], &n); err == nil {
				b.open(link[0])
				assert.Equal(t, fmt.Sprint(n), strings.Fields(b.text("#count"))[0], "%s on %s", link, page)
				checked++
			}
		}
	}
	assert.Greater(t, checked, 12)
}

func TestDestinationsKeepTheirButtonsAndReachEveryRegion(t *testing.T) {
	s := deploy(t, `destinations: {email: {}, sms: {}}`)
	p := s.Processor("a")
	b := browse(t, s, p)
	for i := range 15 {
		s.Send(stack.Event{"id": fmt.Sprint("r", i), "destination": "email", "region": fmt.Sprintf("region%02d", i)})
	}
	b.opensOn("/destinations", ".more", "And 3 more regions")
	const pauseSMS = `a[href="/preview?destination=sms&kind=pause"]`
	run(b, chromedp.Focus(chromedp.CSS(pauseSMS)))
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(http.StatusUnauthorized) })
	s.Send(stack.Events("sms", 25, stack.Event{"destination": "sms"})...)
	b.sees(".flows tbody:first-of-type", "failing")
	assert.Equal(t, "Pause sms", eval[string](b, `document.activeElement.textContent`))

	b.follow(".more")
	b.follow(`a[href="/preview?` + url.Values{"destination": {"email"}, "kind": {"pause"}, "region": {"region14"}}.Encode() + `"]`)
	b.fill("actor", "Ada")
	b.follow("#start")
	b.open("/destinations?only=email")
	b.sees(".flows tr:not(.part) td:nth-child(2)", "paused in 1 region")
	assert.False(t, b.has(".flows tr:not(.part) .resume"))
	b.follow(".limit")
	b.fill("allowed", "9/s", "for", "2h")
	b.photograph("limit")
	b.follow("#start")
	b.sees("#result", "email is limited to 9/s until")
	b.open("/destinations")
	b.photograph("limited")
}
