package browser_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const (
	accepted = "delivered accepted"
	dead     = "dead_lettered permanently_rejected"
	inReview = "review unconfirmed_response"
)

// figure reads a count.
func (b *tab) figure(selector string) int {
	b.s.T.Helper()
	n, err := strconv.Atoi(strings.ReplaceAll(b.text(selector), ",", ""))
	require.NoError(b.s.T, err, "%s in:\n%s", selector, b.text("main"))
	return n
}

// failsOnce gives each reminder's first call a reply, and accepts the others.
func failsOnce(s *stack.Stack, reply func(id string) receiver.Reply) {
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if c.N == 1 {
			return reply(c.ID)
		}
		return receiver.OK()
	})
}

func unconfirmed(string) receiver.Reply { return receiver.Status(http.StatusGatewayTimeout) }

func TestReplayOneCauseAndSettleAChosenSet(t *testing.T) {
	s := deploy(t, `destination_defaults: {breaker: {failures: 0}}`)
	b := browse(t, s, s.Processor("a"))
	failsOnce(s, func(id string) receiver.Reply {
		switch kind, n, _ := strings.Cut(id, "-"); kind {
		case "template":
			return receiver.JSON(400, `{"message":"Template v3 is not approved","request":"rq_`+n+`"}`)
		case "number":
			return receiver.JSON(400, `{"message":"+1555`+n+` is not a valid number"}`)
		}
		return unconfirmed(id)
	})
	templates, numbers, reviews := stack.Events("template-", 300, nil), stack.Events("number-", 50, nil), stack.Events("unsure-\n", 6, nil)
	s.Send(slices.Concat(templates, numbers, reviews)...)
	b.opensOn("/dead-letters", "#count", "350 in all")
	assert.Equal(t, []int{300, 50}, []int{b.figure("#causes li:first-child .counted"), b.figure("#causes li:last-child .counted")})
	b.sees("#causes li:first-child", "is not approved")
	b.photograph("causes")
	b.follow("#causes li:last-child .counted")
	b.sees("#count", "50 reminders")
	b.open("/dead-letters")
	b.follow("#causes li:first-child .replay")
	b.fill("actor", "Ada")
	b.follow("#start")
	b.sees("#result", "Done: 300 of 300 replayed")
	s.ExpectAll(templates, 2, dead, accepted)
	s.ExpectAll(numbers, 1, dead)
	assert.Equal(t, s.Receiver.Total()-356, b.figure("#delivered"))

	b.opensOn("/review", "#count", "6 to settle")
	for _, n := range []int{1, 4} {
		run(b, click(fmt.Sprintf(`[name=pick][value="unsure-%%0A%d"]`, n)))
	}
	b.follow("#resolve-chosen")
	run(b, click(`[name=as][value=resend]`))
	b.fill("note", "the provider lost these two")
	b.follow("#start")
	b.sees("#result", "Done: 2 of 2 resolved")
	s.ExpectAll([]stack.Event{reviews[1], reviews[4]}, 2, inReview, accepted)
	s.ExpectAll([]stack.Event{reviews[0], reviews[2], reviews[3], reviews[5]}, 1, inReview)
}

func TestResolveAllTouchesNoneThatWasNotPreviewed(t *testing.T) {
	s := deploy(t, `destination_defaults: {breaker: {failures: 0}}`)
	p := s.Processor("a")
	b := browse(t, s, p)
	failsOnce(s, unconfirmed)
	seen, unseen := stack.Events("seen", 10, nil), stack.Events("unseen", 10, nil)
	s.Send(seen...)
	b.opensOn("/review", "#count", "10 to settle")
	b.follow("#resolve-all")
	require.Equal(t, 10, b.figure("#taken"))

	_, stderr, code := s.Run("", "duebell", "resolve", "--state=review", "--as=resend", "--note=lost", "--yes", "--server", p.URL())
	require.Zero(t, code, stderr)
	s.ExpectAll(seen, 2, inReview, accepted)
	s.Send(unseen...)
	s.Until("the new ones were listed", func() bool {
		_, page := p.Get("/v1/reminders?state=review")
		return strings.Contains(page, `"count":10,`)
	})
	run(b, click(`[name=as][value=delivered]`))
	b.fill("actor", "Ada", "note", "all in the provider's log")
	b.follow("#start")
	b.sees("#result.bad", "Nothing done: 0 of 10 resolved; 10 skipped; 10 more match but were not in the preview")
	b.photograph("nothing-done")
	s.ExpectAll(unseen, 1, inReview)
	assert.Equal(t, 30, s.Receiver.Total())
}

func TestAResendOfReviewsPastTheirDeadlineTakesNoOthers(t *testing.T) {
	s := deploy(t, `destination_defaults: {breaker: {failures: 0}}`)
	b := browse(t, s, s.Processor("a"))
	failsOnce(s, unconfirmed)
	deadline := stack.In(8 * time.Second)
	old, newer := stack.Events("old", 5, stack.Event{"business_deadline": deadline}), stack.Events("newer", 5, nil)
	s.Send(old...)
	s.ExpectAll(old, 1, inReview)
	s.Send(newer...)
	b.opensOn("/review", "#count", "10 to settle")
	time.Sleep(time.Until(deadline))
	b.follow("#resolve-all")
	b.fill("limit", "5")
	b.follow("#preview")
	require.NotContains(t, b.text("#ids"), "newer")
	b.sees("#too-late", "only with a new deadline")
	run(b, click(`[name=as][value=resend]`))
	b.fill("actor", "Ada", "note", "lost")
	b.follow("#start")
	b.sees("#result.bad", "Nothing done: 0 of 5 resolved")
	b.sees(".skipped", "5 skipped: its deadline has passed; give a new one")
	b.open("/activity")
	b.sees("#audit .ending", "nothing done: 0 of 5 resolved")
	s.ExpectAll(newer, 1, inReview)
	assert.Equal(t, 10, s.Receiver.Total())
}

func TestACancelCannotStartFromAPreviewThatLacksAShard(t *testing.T) {
	s := deploy(t, "kafka: {session_timeout: 5m}\npartitions: 2\ndestinations: {default: {rate: 1/h}}").SpendBursts()
	a, away := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	b := browse(t, s, a)
	events := stack.Events("r", 3000, nil)
	s.Send(events...)
	const preview = "/preview?kind=cancel&destination=default"
	b.opensOn(preview, "#taken", "3,000")
	away.Freeze()
	b.open(preview)
	b.sees("#taken", "at least 1,")
	require.True(t, b.has("#start:disabled"))
	b.photograph("partial-preview")

	// Even if the form is sent, all that comes of it is a whole preview.
	away.Signal(syscall.SIGCONT)
	b.fill("actor", "Ada")
	eval[bool](b, `document.querySelector("#start").disabled = false`)
	b.follow("#start")
	require.True(t, b.has("#changed"))
	b.sees("#start", "Cancel 3,000 reminders")
	b.follow("#start")
	b.sees("#result", "Done: 3000 of 3000 cancelled")
	s.Configure("kafka: {session_timeout: 5m}\npartitions: 2")
	a.Reload()
	away.Reload()
	s.Send(stack.Event{"id": "after"})
	s.Expect("after", 1, accepted)
	s.ExpectAll(events, 0, "suppressed cancelled")
}

func TestAReplayStopsAfterAWaveThatFails(t *testing.T) {
	s := deploy(t, ``)
	b := browse(t, s, s.Processor("a"))
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(http.StatusBadRequest) })
	s.Send(stack.Events("r", 300, nil)...)
	b.opensOn("/dead-letters", "#count", "300 in all")
	b.follow("#causes .replay")
	b.fill("actor", "Ada")
	b.follow("#start")
	b.sees("#result.warn", "calls failed, which is over 50%")
	b.sees("#failed", "10")
	b.photograph("failed-wave")
	assert.Equal(t, []int{s.Receiver.Total() - 300, 290, 0}, []int{b.figure("#failed"), b.figure("#missed"), b.figure("#delivered")})
	assert.False(t, b.has("main .good"))
}

func TestAStoppedOrInterruptedReplayIsToldAsItWas(t *testing.T) {
	s := deploy(t, ``)
	p := s.Processor("a")
	b := browse(t, s, p)
	var gate atomic.Pointer[chan struct{}]
	gate.Store(new(make(chan struct{})))
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if c.N == 1 {
			return receiver.Status(http.StatusBadRequest)
		}
		return receiver.Hold(*gate.Load())
	})
	later := stack.In(72 * time.Hour).Truncate(time.Second)
	s.Send(stack.Events("r", 60, stack.Event{"business_deadline": later})...)
	b.opensOn("/dead-letters", "#count", "60 in all")
	replay := func() (page string) {
		b.open("/preview?kind=replay&state=dead_lettered")
		b.fill("limit", "40", "new_deadline", "+1d", "actor", "Ada")
		b.follow("#preview")
		b.sees(".caveats", "it keeps its own deadline, which is later")
		b.follow("#start")
		b.sees("#waiting", "10")
		return eval[string](b, `location.pathname + location.search`)
	}
	stopped := replay()
	b.follow("#stop")
	b.sees("#cause", "an operator stopped it")
	close(*gate.Swap(new(make(chan struct{}))))
	b.opensOn(stopped, "#delivered", "10")
	assert.Equal(t, []int{s.Receiver.Total() - 60, 0, 30}, []int{b.figure("#delivered"), b.figure("#waiting"), b.figure("#missed")})
	b.sees("#counted", "as of")

	interrupted := replay()
	s.Until("its first wave was called", func() bool { return s.Receiver.Total() == 80 })
	b.moveTo(func() *stack.Process {
		p.Kill()
		return s.Processor("a")
	})
	b.opensOn("/activity", "#audit", "stopped: 10 of 40 replayed; 30 not reached; its processor ended before it did")
	b.sees("#audit", "stopped: 10 of 40 replayed (10 delivered, 0 throttled, 0 failed, 0 waiting); 30 not reached; an operator stopped it")
	b.sees("#audit", "limit 40, new deadline ")
	b.photograph("audit")
	b.open(interrupted)
	assert.Equal(t, s.Receiver.Total()-70, b.figure("#applied"))
	for id, r := range s.Ledger() {
		assert.True(t, r.Deadline.Time().Equal(later), "%s is %s, with the deadline %s", id, r.State, r.Deadline)
		assert.Equal(t, r.State != delivery.DeadLettered, s.Receiver.Count(id) == 2, id)
	}
}
