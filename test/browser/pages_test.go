package browser_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// screenshots is the folder to save every page in, if any.
var screenshots = os.Getenv("DUEBELL_SCREENSHOTS")

// photograph checks that the page fits a phone and a desk and that its fields have
// labels, and saves how it looks.
func (b *tab) photograph(name string) {
	b.s.T.Helper()
	assert.True(b.s.T, eval[bool](b, `[...document.querySelectorAll("input:not([type=hidden]), select")].every(e => e.labels.length)`), "%s has a field without a label", name)
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 390}, {"dark", "dark", 1360}, {"light", "light", 1360}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		b.s.Must(err)
		run(b, chromedp.EmulateViewport(look.width, 800))
		assert.True(b.s.T, eval[bool](b, `[document.documentElement, ...document.querySelectorAll(".card")].every(e => e.scrollWidth <= e.clientWidth)`), "%s scrolls sideways on %s", name, look.name)
		if screenshots != "" {
			b.s.Must(os.WriteFile(filepath.Join(screenshots, name+"-"+look.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

var sections = map[string]string{
	"overview": "/", "reminders": "/reminders", "dead-letters": "/dead-letters", "review": "/review", "rejected": "/rejected",
	"destinations": "/destinations", "activity": "/activity",
}

func TestEmptyPages(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	for name, path := range sections {
		b.open(path)
		b.photograph("empty-" + name)
	}
	for name, wrong := range map[string]struct {
		path   string
		status int
	}{
		"no-reminder": {"/reminder?id=rent", http.StatusNotFound}, "no-operation": {"/operation?id=x", http.StatusNotFound},
		"no-page":    {"/reminderz", http.StatusNotFound},
		"bad-filter": {"/reminders?since=yesterday", http.StatusBadRequest}, "no-filter": {"/preview?kind=cancel", http.StatusBadRequest},
	} {
		b.load(wrong.status, chromedp.Navigate(b.base+wrong.path))
		b.photograph(name)
	}
}

func TestBusyPages(t *testing.T) {
	topic := ""
	if screenshots != "" {
		topic = "topic: reminders" // it is in the picture
	}
	s := deploy(t, topic+`
retry: {max_attempts: 3}
regions: {eu: {rate: 40/s}, us: {rate: 25/s}, apac: {rate: 2/s}}
destinations: {sms: {rate: 8/s}, email: {rate: 50/s}, push: {}, crm-webhook: {rate: 100/m}}`)
	b := browse(t, s, s.Processor("a"))
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		switch kind, _, _ := strings.Cut(c.ID, "_"); kind {
		case "card":
			return receiver.JSON(http.StatusBadRequest, `{"code": 21211, "message": "template v3 is not approved"}`)
		case "renewal":
			return receiver.JSON(http.StatusServiceUnavailable, `{"error": "upstream is in maintenance"}`)
		case "refund":
			return receiver.AcceptAndHangUp()
		}
		return receiver.OK()
	})
	events := func(prefix string, n int, kind, destination, region string, deadline time.Duration) []stack.Event {
		return stack.Events(prefix, n, stack.Event{
			"type": kind, "destination": destination, "region": region, "business_deadline": stack.In(deadline),
			"payload": map[string]string{"account": "a_7f31", "template": "v3"},
		})
	}
	s.Send(slices.Concat(
		events("card_31", 34, "card_expiring", "email", "eu", time.Hour), events("card_47", 9, "card_expiring", "push", "us", time.Hour),
		events("renewal_5", 4, "renewal_due", "push", "eu", time.Hour), events("refund_9", 3, "refund_issued", "email", "us", time.Hour))...)
	b.opensOn("/reminders?state=dead_lettered", "#count", "47 reminders")
	b.opensOn("/review", "#count", "3 to settle")
	b.open("/preview?kind=pause&destination=crm-webhook")
	b.fill("actor", "Priya", "note", "CRM migration until 04:00")
	b.photograph("pause")
	b.follow("#start")
	s.Send(slices.Concat(
		events("pay_81", 1400, "payment_overdue", "sms", "eu", 3*time.Hour), events("invoice_20", 700, "invoice_due", "email", "us", 6*time.Hour),
		events("visit_6", 820, "appointment", "push", "apac", 5*time.Minute), events("lead_3", 46, "follow_up", "crm-webhook", "us", 20*time.Hour),
		stack.Events("trial_7", 310, stack.Event{"type": "trial_ending", "destination": "email", "region": "eu", "not_before": stack.In(9 * time.Hour)}))...)
	s.WaitConsumed()

	b.open("/preview?kind=replay&region=eu&type=card_expiring&type=payment_overdue")
	b.fill("limit", "100", "rate", "1")
	b.follow("#preview")
	b.photograph("replay")
	b.follow("#start")
	b.photograph("operation")
	b.open("/reminder?id=renewal_50")
	b.photograph("reminder")
	b.open("/preview?kind=resolve&id=refund_90")
	b.photograph("resolve")
	for name, path := range sections {
		if b.open(path); name != "overview" {
			b.photograph(name)
		}
	}
	b.open("/")
	s.Until("the charts were drawn", func() bool { return b.has(".plot polyline") })
	b.photograph("overview")
}
