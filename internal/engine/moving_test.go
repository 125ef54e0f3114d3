package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

var (
	serverError  = delivery.Result{Class: delivery.ClassTemporary, Reason: delivery.TemporaryProviderError, Status: 500}
	unauthorized = delivery.Result{Class: delivery.ClassThrottled, Reason: delivery.DestinationUnavailable, Status: 401}
)

// failBad gives a result to every reminder whose id starts with bad, and accepts the rest.
func (r *rig) failBad(result delivery.Result) {
	r.reply = func(id string) delivery.Result {
		if strings.HasPrefix(id, "bad") {
			return result
		}
		return accepted
	}
}

// deliver lets time pass until so many are delivered, and returns how much has.
func (r *rig) deliver(n int64, patience time.Duration) time.Duration {
	began := r.now
	for r.Totals().Delivered < n && r.now.Sub(began) < patience {
		r.pass(100 * time.Millisecond)
	}
	return r.now.Sub(began)
}

func TestHealthyRemindersBehindPoisonHaveNearlyTheWholeRate(t *testing.T) {
	for _, runs := range [][]int{{100, 3000}, {5000, 3000}, {1001, 3000}, {1002, 3000}, {1003, 3000}, {5000, 3000, 500}, {9000, 3000, 9000}} {
		r := newRig(t, "destinations: {sms: {rate: 100/s}}")
		r.failBad(serverError)
		r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "sms"}})
		for i, n := range runs {
			r.send(n, fmt.Sprintf(`{"id":"%s%d-%%d"}`, []string{"bad", "good"}[i%2], i))
		}
		began := r.now
		r.order(query.Order{Kind: query.KindResume, Scope: query.Scope{Destination: "sms"}})
		r.deliver(3000, 3*time.Minute)
		if took := r.lastAccepted.Sub(began); r.Totals().Delivered != 3000 || took > 30*time.Second*10/9 {
			t.Errorf("in runs of %v, %d good ones took %s", runs, r.Totals().Delivered, took)
		}
	}
}

func TestTheBreakerStaysClosedWhileASearchFindsHealthyReminders(t *testing.T) {
	for good := int64(2); good <= 12; good++ {
		r := newRig(t, "destinations: {sms: {rate: 100/s}}")
		r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "sms"}})
		r.send(2000, `{"id":"bad-%d"}`)
		r.send(int(good), `{"id":"good-%d"}`)
		r.failBad(serverError)
		reply, whileOpen := r.reply, 0
		r.commitTime, r.reply = 200*time.Millisecond, func(id string) delivery.Result {
			if found := r.Totals().Delivered; found > 0 && found < good && r.scheduler.Lanes(r.now)[admission.Lane{Destination: "sms"}].Degraded {
				whileOpen++
			}
			return reply(id)
		}
		r.order(query.Order{Kind: query.KindResume, Scope: query.Scope{Destination: "sms"}})
		if r.deliver(good, 10*time.Second); r.Totals().Delivered != good || whileOpen > 0 {
			t.Errorf("%d of %d were found, and meanwhile %d calls went with the breaker open", r.Totals().Delivered, good, whileOpen)
		}
	}
}

func TestHealthyRemindersGoAmongNineTimesAsManyThatFail(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.failBad(serverError)
	draw, good := rand.New(rand.NewPCG(1, 1)), int64(0)
	for i := range 1500 {
		kind := "bad"
		if draw.IntN(10) == 0 {
			kind, good = "good", good+1
		}
		r.send(1, fmt.Sprintf(`{"id":"%s%d-%%d"}`, kind, i))
		if r.pass(100 * time.Millisecond); i > 300 && r.Totals().Delivered < good {
			t.Fatalf("after %d, %d of %d are delivered", i, r.Totals().Delivered, good)
		}
	}
	r.reply = func(string) delivery.Result { return serverError }
	r.stream(31, 0)
	before := r.Totals().Calls
	if r.stream(10, 0); r.Totals().Calls-before > 10 {
		t.Errorf("%d calls were made in ten seconds, once the destination had been down for thirty", r.Totals().Calls-before)
	}
}

func TestRemindersThatAreThrottledAloneAreSearchedPast(t *testing.T) {
	r := newRig(t, "destinations: {sms: {rate: 20/s, throttle_scope: reminder}}")
	r.failBad(delivery.Result{Class: delivery.ClassThrottled, Reason: delivery.RateLimited, Status: 429})
	r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "sms"}})
	r.send(600, `{"id":"bad%d"}`)
	r.send(200, `{"id":"good%d"}`)
	began := r.now
	r.order(query.Order{Kind: query.KindResume, Scope: query.Scope{Destination: "sms"}})
	if r.deliver(200, time.Minute); r.Totals().Delivered != 200 || r.lastAccepted.Sub(began) > 15*time.Second {
		t.Errorf("%d good ones took %s", r.Totals().Delivered, r.lastAccepted.Sub(began))
	}
}

// stream sends a hundred a second, of which so many are bad.
func (r *rig) stream(seconds, bad int) {
	for range 100 * seconds {
		r.arrive(int(r.offset%100) < bad, 10*time.Millisecond)
	}
}

// arrive sends one, and lets the gap until the next pass.
func (r *rig) arrive(bad bool, gap time.Duration) {
	kind := "good"
	if bad {
		kind = "bad"
	}
	r.stage(fmt.Appendf(nil, `{"id":"%s%d"}`, kind, r.offset))
	r.rest()
	r.pass(gap)
}

func TestAfterAnOutagePoisonIsNotEveryProbe(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.failBad(serverError)
	// The outage begins as the first bad ones are retried, so those are the oldest in the queue.
	r.stream(35, 2)
	r.reply = func(string) delivery.Result { return serverError }
	r.stream(2, 2)
	r.failBad(serverError)
	before := r.Totals().Delivered
	if r.stream(9, 2); r.Totals().Delivered-before < 900 {
		t.Errorf("%d were delivered within two probes", r.Totals().Delivered-before)
	}
}

func TestA401HoldsOnlyItsReminderWhileOthersSucceed(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.failBad(unauthorized)
	if r.stream(40, 1); r.Totals().Delivered != 3960 {
		t.Errorf("%d of 3960 were delivered", r.Totals().Delivered)
	}
	r.reply = func(string) delivery.Result { return unauthorized }
	before := r.Totals().Calls
	if r.stream(10, 0); r.Totals().Calls-before > 30 {
		t.Errorf("%d calls were made with a credential that is always refused", r.Totals().Calls-before)
	}
}

func (r *rig) order(order query.Order, ids ...string) {
	r.inbox(contract.InboxCommand, query.Encode(query.Command{Operation: fmt.Sprint("op", r.inboxOffset), Order: order, At: r.now, IDs: ids}))
}

func TestAReplayAtTheHeadOfAPausedLaneLetsTheOthersExpire(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.failBad(delivery.Result{Class: delivery.ClassPermanent, Reason: delivery.PermanentlyRejected})
	r.send(1, `{"id":"bad%d"}`)
	r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "sms"}})
	r.order(query.Order{Kind: query.KindReplay}, "bad0")
	r.send(600, `{"id":"r%d","business_deadline":"2027-03-01T09:10:00Z"}`)
	if r.pass(11 * time.Minute); r.count(delivery.Expired) != 600 || r.count(delivery.Eligible) != 1 {
		t.Errorf("%d expired, and %d are due", r.count(delivery.Expired), r.count(delivery.Eligible))
	}
}

func TestBlockedRemindersExpireWhileOthersAreAheadOfThem(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, "destinations: {plc: {on_exhausted: block, on_unknown: review, retry: {max_attempts: 1}}}")
		r.failBad(serverError)
		r.send(1, `{"id":"bad%d","business_deadline":"2027-03-01T09:10:00Z"}`)
		r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "plc"}})
		r.send(10, `{"id":"r%d"}`)
		if r.pass(time.Minute); restart {
			r.reopen()
		}
		if r.pass(10 * time.Minute); r.count(delivery.Expired) != 1 {
			t.Errorf("with a restart: %v; %d expired", restart, r.count(delivery.Expired))
		}
	}
}

func TestAFloodOfTimersLetsAnotherDestinationsGoAhead(t *testing.T) {
	r := newRig(t, "destinations: {digest: {}, sms: {}}")
	const flood = 30_000
	r.send(flood, `{"id":"digest%d","destination":"digest","not_before":"2027-03-01T10:00:00Z"}`)
	r.send(20, `{"id":"same%d","destination":"sms","not_before":"2027-03-01T10:00:00Z"}`)
	r.send(20, `{"id":"later%d","destination":"sms","not_before":"2027-03-01T10:00:00.010Z"}`)
	r.order(query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "digest"}})
	r.commitTime = 10 * time.Millisecond
	unfired := int64(flood)
	r.reply = func(string) delivery.Result {
		unfired = r.count(delivery.Scheduled)
		return accepted
	}
	if r.pass(2 * time.Hour); len(r.calls) != 40 || r.count(delivery.Eligible) != flood || unfired < flood/4 {
		t.Errorf("%d were called, the last while %d of the flood had not fired; %d have in the end", len(r.calls), unfired, r.count(delivery.Eligible))
	}
}

func TestTransactionsShrinkUntilTheLinkCarriesThemInTime(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	payload := `{"id":"%s%%d","payload":"` + strings.Repeat("x", 1000) + `"}`
	r.send(5000, fmt.Sprintf(payload, "fast"))
	if r.commits > 100 {
		t.Errorf("a quick link took %d commits", r.commits)
	}
	r.stream(1, 0)
	r.bytesPerSecond = 100 << 10
	r.send(3000, fmt.Sprintf(payload, "slow"))
	if len(r.calls) != 8100 || r.longestCommit > 2*time.Second {
		t.Errorf("%d were called, and a commit took %s", len(r.calls), r.longestCommit)
	}
}
