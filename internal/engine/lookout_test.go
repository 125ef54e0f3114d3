package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/query"
)

// takeOver has the shard served anew after a downtime in which events were written. read takes them in.
func (r *rig) takeOver(downtime time.Duration, events ...string) (read func()) {
	r.now = r.now.Add(downtime)
	lookout, read := r.leaveUnread(events...)
	r.open().Ahead.Looked(ledger.Unread{Input: map[int32][]ledger.Warning{0: lookout.For(0, 1, r.offset)}})
	r.rest()
	return read
}

func (r *rig) leaveUnread(events ...string) (lookout *Lookout, read func()) {
	lookout = new(Lookout)
	for i, event := range events {
		lookout.Read(r.t.Context(), r.cfg, 1, []*kgo.Record{{Topic: r.cfg.Topics.Input, Offset: r.offset + int64(i), Value: []byte(event)}}, r.now, nil)
	}
	return lookout, func() {
		for _, event := range events {
			r.stage([]byte(event))
		}
		r.rest()
	}
}

func TestOnlyWhatAnUnreadRecordNamesIsHeld(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	for _, id := range []string{"wanted", "cancelled", "imported", "spelt oddly"} {
		r.send(1, `{"id":"`+id+`%d","not_before":"2027-03-01T09:30:00Z"}`)
	}
	r.send(3, `{"id":"keyed%d","key":"k","not_before":"2027-03-01T09:30:00Z"}`)
	r.send(1, `{"id":"moved%d","not_before":"2027-03-01T09:30:00Z","business_deadline":"2027-03-01T09:40:00Z"}`)
	read := r.takeOver(time.Hour, `{"id":"new"}`, `{"action":"cancel","id":"cancelled0"}`, `{"action":"cancel","key":"k"}`,
		`{"action":"import_delivered","id":"imported0"}`, `{"payload":{},"id":"spelt oddly0","\u0041c-TION":"Cancel"}`,
		`{"action":"reschedule","id":"moved0","business_deadline":"2027-03-01T11:00:00Z"}`, `{"action":"cancel","id":"wanted0","typo":1}`)
	if held, _ := r.Shard(0).Ahead.Held(); fmt.Sprint(r.calls) != "map[wanted0:1]" || held != 7 || r.count(delivery.Expired) > 0 {
		t.Fatalf("%v were called, %d are held and %d expired", r.calls, held, r.count(delivery.Expired))
	}
	read()
	if held, _ := r.Shard(0).Ahead.Held(); fmt.Sprint(r.calls) != "map[moved0:1 new:1 wanted0:1]" || held != 0 || r.count(delivery.Suppressed) != 5 {
		t.Errorf("%v were called, %d are held and %d suppressed", r.calls, held, r.count(delivery.Suppressed))
	}
}

func TestAServingShardHoldsWhatIsNamedBehindABacklog(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	for round := range 2 {
		due := r.now.Add(time.Minute).Format(time.RFC3339)
		r.send(2, fmt.Sprint(`{"id":"`, round, `-%d","not_before":"`, due, `"}`))
		lookout, read := r.leaveUnread(fmt.Sprint(`{"action":"cancel","id":"`, round, `-0"}`))
		r.Warn(0, lookout)
		r.pass(2 * time.Minute)
		read()
	}
	if len(r.calls) != 2 || r.calls["0-0"]+r.calls["1-0"] > 0 || r.count(delivery.Suppressed) != 2 {
		t.Errorf("%v were called, and %d suppressed", r.calls, r.count(delivery.Suppressed))
	}
}

func TestManyCancelsWithoutAKeyStillHold(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.layout.Shards = 100
	lookout := new(Lookout)
	for offset := range int64(maxWarnings/100 - 1) {
		lookout.Read(t.Context(), r.cfg, 100, []*kgo.Record{{Topic: r.cfg.Topics.Input, Offset: 9 + offset, Value: fmt.Appendf(nil, `{"action":"cancel","id":"r%d"}`, offset)}}, r.now, nil)
	}
	r.Warn(0, lookout)
	r.layout.Shards = 1
	if r.send(1, `{"id":"r%d"}`); len(r.calls) > 0 {
		t.Errorf("%v were called", r.calls)
	}
}

func TestFurtherCancelsDoNotKeepAShardWaitingWhole(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.send(20_001, `{"id":"r%d","key":"k","not_before":"2027-03-01T09:30:00Z"}`)
	first, read := r.leaveUnread(`{"action":"cancel","key":"k"}`)
	r.Warn(0, first)
	r.pass(time.Hour)
	whileHeld := r.Shard(0).Phase()
	further, _ := r.leaveUnread(`{}`, `{"action":"cancel","key":"other"}`)
	r.Warn(0, further)
	if read(); whileHeld != query.CatchingUp || r.Shard(0).Phase() != query.Serving || len(r.calls) > 0 {
		t.Errorf("it was %s and is %s, and %d were called", whileHeld, r.Shard(0).Phase(), len(r.calls))
	}
}

func TestAMappedCancelIsFoundAhead(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}\nmapping: {id: value.n, not_before: value.at, action: 'value.paid ? \"cancel\" : \"schedule\"'}")
	r.send(2, `{"n":"r%d","paid":false,"at":"2027-03-01T09:30:00Z"}`)
	if r.takeOver(time.Hour, `{"n":"r0","paid":true}`); len(r.calls) != 1 || r.calls["r0"] > 0 {
		t.Errorf("%v were called", r.calls)
	}
}

func TestAnIDIsRememberedUntilWhatWasUnreadHasBeenRead(t *testing.T) {
	r := newRig(t, "retention: 1m\ndestinations: {sms: {}}")
	r.send(1, `{"id":"r%d"}`)
	read := r.takeOver(time.Hour, `{"id":"r0"}`)
	r.pass(5 * time.Minute)
	if read(); r.calls["r0"] != 1 {
		t.Errorf("its repeat made %d calls in all", r.calls["r0"])
	}
	if r.pass(5 * time.Minute); r.count(delivery.Delivered) != 0 {
		t.Error("it is never forgotten")
	}
}

func TestAShardWaitsWholeIfTooMuchWouldBeHeld(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	r.send(25_000, `{"id":"r%d","key":"k","not_before":"2027-03-01T09:30:00Z"}`)
	r.send(1, `{"id":"wanted%d","not_before":"2027-03-01T09:50:00Z"}`)
	read := r.takeOver(40*time.Minute, `{"action":"cancel","key":"k"}`)
	if phase := r.Shard(0).Phase(); phase != query.CatchingUp {
		t.Errorf("it is %s", phase)
	}
	read()
	if r.pass(time.Hour); len(r.calls) != 1 || r.count(delivery.Suppressed) != 25_000 {
		t.Errorf("%d were called and %d suppressed", len(r.calls), r.count(delivery.Suppressed))
	}
}

func TestALookoutThatOverflowsWarnsOfEverythingUpToTheLastCancel(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	const shards, n = 500, 1200
	var lookout Lookout
	for offset := range int64(n) {
		lookout.Read(r.t.Context(), r.cfg, shards, []*kgo.Record{{Topic: r.cfg.Topics.Input, Offset: offset, Value: fmt.Appendf(nil, `{"action":"cancel","key":"k%d"}`, offset)}}, r.now, nil)
	}
	if got := lookout.For(7, shards, 0); len(got) != 2 || got[0] != (ledger.Warning{Subject: ledger.Everything, Offset: n - 1}) {
		t.Errorf("got %v", got)
	}
	if got := lookout.For(7, shards, n); got != nil {
		t.Errorf("once all is read, got %v", got)
	}
}

func TestAnUnreadPauseOrCancelCommandIsFoundAhead(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	for kind, want := range map[string]ledger.Subject{query.KindPause: ledger.Everything, query.KindCancel: ledger.OfID("a"), query.KindReplay: ledger.Retention} {
		var lookout Lookout
		lookout.Read(r.t.Context(), r.cfg, 1, []*kgo.Record{{
			Topic: r.cfg.Topics.Inbox(), Value: query.Encode(query.Command{Order: query.Order{Kind: kind}, IDs: []string{"a"}}),
			Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(contract.InboxCommand)}},
		}}, r.now, nil)
		if got := lookout.For(0, 1, 0); got[0].Subject != want {
			t.Errorf("%s gave %v", kind, got)
		}
	}
}
