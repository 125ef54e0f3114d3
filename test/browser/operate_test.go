package browser_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestThreeInTheMorning(t *testing.T) {
	s := deploy(t, `regions: {eu: {rate: 1/h}, us: {rate: 1/h}}`).SpendBursts()
	fleet := []*stack.Process{s.Processor("a"), s.Processor("b"), s.Processor("c")}
	s.WaitMembers(3)
	b := browse(t, s, fleet[1])
	b.opensOn("/", "#verdict", "Healthy")
	deadline := stack.In(3 * time.Hour).UTC()
	eu := stack.Events("eu-", 150, stack.Event{"region": "eu", "business_deadline": deadline})
	us := stack.Events("us-", 20, stack.Event{"region": "us", "business_deadline": stack.In(2 * time.Hour)})
	s.Send(slices.Concat(eu, us)...)
	s.WaitConsumed()
	b.sees("#verdict", "Degraded")

	b.follow(`nav a[href="/reminders"]`)
	run(b, click(`[name=state][value=deferred]`))
	b.fill("reason", "rate_budget_unavailable", "region", "eu")
	b.follow("#filter")
	b.follow("#replay")
	s.Until("the preview counted what has had no call", func() bool {
		b.follow("#preview")
		uncalled := slices.DeleteFunc(slices.Clone(eu), func(e stack.Event) bool { return s.Receiver.Count(e["id"].(string)) > 0 })
		return b.text("#matched") == strconv.Itoa(len(uncalled))
	})
	b.sees("#deadline", deadline.Format(time.DateTime))

	// A limit that was not previewed starts nothing.
	b.fill("limit", "100", "actor", "Ada", "note", "the budget is back")
	b.follow("#start")
	require.True(t, b.has("#changed"))
	b.sees("#start", "Replay 100 reminders")
	b.follow("#start")
	b.sees("#handled", "10 of 100")

	var calls, throttled atomic.Int64
	var recovered atomic.Bool
	s.Receiver.Default(func(receiver.Call) receiver.Reply {
		if calls.Add(1) <= 10 || recovered.Load() {
			return receiver.OK()
		}
		throttled.Add(1)
		return receiver.Throttle("1")
	})
	allow := func(settings string) {
		s.Configure(settings)
		for _, p := range fleet {
			p.Reload()
		}
	}
	allow(`regions: {eu: {rate: 10/s}, us: {rate: 1/h}}`)
	b.sees("#state", "stopped")
	b.sees("#cause", "calls were throttled")
	taken, err := strconv.Atoi(strings.Fields(b.text("#handled"))[0])
	require.NoError(t, err)
	require.Less(t, taken, 100)

	recovered.Store(true)
	allow(`regions: {eu: {rate: 500/s}, us: {rate: 500/s}}`)
	replayed := 0
	for _, e := range slices.Concat(eu, us) {
		id := e["id"].(string)
		record := s.WaitState(id, delivery.Delivered)
		require.Equal(t, 1, s.Receiver.Effects(id), id)
		if slices.ContainsFunc(record.Timeline, func(e delivery.Entry) bool { return e.Kind == delivery.EntryReplay }) {
			require.Equal(t, "eu", e["region"])
			replayed++
		}
	}
	require.Equal(t, taken, replayed)
	require.Equal(t, len(eu)+len(us)+int(throttled.Load()), s.Receiver.Total())
	b.open("/activity")
	b.sees("#audit", "the budget is back")
}

func TestResolveAReviewWithoutScript(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)
	s.Receiver.Script("rent", receiver.AcceptAndHangUp())
	s.Send(stack.Event{"id": "rent"})
	b.opensOn("/review", "#count", "1 to settle")
	b.follow(".resolve")
	require.False(t, b.has("[name=as]:checked"), "an answer was chosen for the operator")
	run(b, click(`[name=as][value=delivered]`))
	b.fill("actor", "Ada", "note", "it is in the provider's log")
	b.follow("#start")
	s.Expect("rent", 1, "review connection_lost_after_send", "delivered resolved_by_operator")
	b.opensOn("/reminder?id=rent", ".timeline", "Resolve by Ada")
	b.opensOn("/review", "main", "Nothing to review")
}

func TestPauseAndResume(t *testing.T) {
	s := deploy(t, `destinations: {sms: {}, email: {}}`)
	b := browse(t, s, s.Processor("a"))
	b.open("/destinations")
	b.follow(`a[href="/preview?destination=sms&kind=pause"]`)
	b.fill("actor", "Zoë; on call", "note", "wrong template")
	b.follow("#start")
	b.sees("#state", "done")

	// What is being typed survives the page's updates.
	b.open("/destinations")
	b.sees("#pauses", "wrong template")
	run(b, chromedp.SendKeys(chromedp.CSS("#search"), "sm"))
	s.Send(stack.Event{"id": "held", "destination": "sms"}, stack.Event{"id": "free", "destination": "email"})
	s.Expect("free", 1, "delivered accepted")
	s.WaitConsumed()
	b.sees(".flows tbody td:nth-child(4)", "1")
	require.Equal(t, "search sm", eval[string](b, `document.activeElement.id + " " + document.activeElement.value`))
	require.Zero(t, s.Receiver.Count("held"))

	b.follow("#pauses a.button")
	require.Equal(t, "Zoë; on call", eval[string](b, `document.querySelector("[name=actor]").value`))
	b.follow("#start")
	s.Expect("held", 1, "delivered accepted")
}

func TestStopButton(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	release := make(chan struct{})
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if c.N == 1 {
			return receiver.Status(http.StatusBadRequest)
		}
		return receiver.Hold(release)
	})
	events := stack.Events("r", 60, nil)
	s.Send(events...)
	b.opensOn("/dead-letters", "#count", "60 in all")

	b.follow("#count")
	require.Equal(t, 50, eval[int](b, `document.querySelectorAll("tbody tr").length`))
	b.follow(`[rel=next]`)
	require.Equal(t, 10, eval[int](b, `document.querySelectorAll("tbody tr").length`))
	b.sees("#count", "60 reminders")

	b.follow("#replay")
	b.fill("actor", "Ada", "new_deadline", "tomorrow")
	b.load(http.StatusBadRequest, click("#start"))
	b.sees("#problem", "is not a time")
	b.fill("new_deadline", "+2h")
	b.follow("#preview")
	b.follow("#start")
	b.sees("#handled", "10 of 60")
	require.Equal(t, "Ada", eval[string](b, `document.querySelector("[name=actor]").value`))
	b.photograph("stop")
	b.fill("actor", "Bo", "note", "wrong cohort")
	b.follow("#stop")
	b.sees("#cause", "an operator stopped it")
	require.False(t, b.has("#stop"))
	b.opensOn("/activity", "#audit", "wrong cohort")
	require.Regexp(t, `Bo\s+wrong cohort\s+Stop\s+operation`, b.text("#audit"))
	close(release)

	s.Until("the first wave was delivered", func() bool { return len(s.Records(s.Names.Success())) == 10 })
	for _, e := range events {
		if id := fmt.Sprint(e["id"]); s.Receiver.Count(id) == 1 {
			s.Expect(id, 1, "dead_lettered permanently_rejected")
		} else {
			s.Expect(id, 2, "dead_lettered permanently_rejected", "delivered accepted")
		}
	}
	require.Equal(t, 70, s.Receiver.Total())
}

func TestAFormSentTwiceStartsOnce(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	s.Send(stack.Events("r", 30, stack.Event{"not_before": stack.In(time.Hour)})...)
	b.opensOn("/preview?kind=cancel&state=scheduled", "#matched", "30")
	b.fill("limit", "10", "actor", "Ada")
	b.follow("#preview")
	form := eval[string](b, `new URLSearchParams(new FormData(document.querySelector("main form"))).toString()`)
	b.follow("#start")
	b.sees("#state", "done")
	require.Less(t, b.post("/start?kind=cancel&state=scheduled", form), http.StatusBadRequest)
	b.open("/reminders?state=scheduled")
	require.Equal(t, "20 reminders", b.text("#count"))
}

func TestAMissingShardIsSaid(t *testing.T) {
	s := deploy(t, `kafka: {session_timeout: 5m}`)
	a, other := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	b := browse(t, s, a)
	b.opensOn("/", "#verdict", "Healthy")
	other.Kill()
	b.sees("#verdict", "Incomplete")
	require.Equal(t, "unknown", b.text("#due"))
	b.photograph("missing-shard")
	for _, path := range []string{"/reminders", "/dead-letters", "/review", "/destinations", "/activity", "/preview?kind=replay&state=expired"} {
		b.open(path)
		require.Contains(t, b.text("#missing"), "No answer from shard", path)
		require.Regexp(t, "Not known|unknown", b.text("main"), path)
	}
	b.load(http.StatusServiceUnavailable, chromedp.Navigate(b.base+"/reminder?id=x"))
	b.sees("h1", "Not known")

	b.open("/")
	b.tolerate("net::ERR_")
	a.Kill()
	s.Until("the page said that it is stale", func() bool { return b.has("#stale:not([hidden])") })
}
