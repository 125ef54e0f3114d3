package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

func (r *rig) command(operation, kind string, ids ...string) {
	r.inbox(contract.InboxCommand, query.Encode(query.Command{Operation: operation, Order: query.Order{Kind: kind, Actor: "ops"}, IDs: ids}))
}

func (r *rig) expectAside(cause error) {
	r.t.Helper()
	if phase := r.Shard(0).Phase(); !errors.Is(r.aside, cause) || (phase == query.SetAside) != (cause != nil) {
		r.t.Fatalf("the shard is %s for %v, want the cause %v", phase, r.aside, cause)
	}
}

func TestTheInboxStopsBeforeWhatCannotBeUnderstood(t *testing.T) {
	for name, write := range map[string]func(*rig){
		"an unknown kind":    func(r *rig) { r.inbox("rumour", nil) },
		"an unknown command": func(r *rig) { r.command("op", "archive", "later0") },
		"an unreadable receipt": func(r *rig) {
			r.must(r.store.Restore([]statestore.Change{{Key: statestore.Key(statestore.KindAction, "op/"), Value: []byte(`{"version": 2}`)}}, r.store.Checkpoint()))
			r.command("op", query.KindCancel, "later0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "destinations: {default: {}}")
			r.send(1, `{"id": "later%d", "not_before": "2027-03-01T09:01:00Z"}`)
			write(r)
			r.command("next", query.KindCancel, "later0")
			r.send(1, `{"id": "due%d"}`)
			r.pass(time.Hour)
			r.expectAside(wire.ErrNewer)
			position, _, err := ledger.StoredPosition(r.store)
			r.must(err)
			receipt, err := r.store.Note(statestore.KindAction, "op/0")
			r.must(err)
			if len(r.calls) > 0 || position.Inbox.Offset != 0 || position.Input.Offset != 2 || receipt != nil || r.count(delivery.Suppressed) > 0 {
				t.Fatalf("calls %v, position %+v, receipt %q", r.calls, position, receipt)
			}

			r.skip()
			write(r)
			r.expectAside(nil)
			if r.calls["due0"] != 1 || r.calls["later0"] != 1 || len(r.skipped) != 1 {
				t.Errorf("calls %v, skipped %v", r.calls, r.skipped)
			}
		})
	}
}

func TestAShardThatCannotReadAResumeDoesNotKeepOthersPaused(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	r.inbox(contract.InboxCommand, query.Encode(query.Command{Operation: "op", Order: query.Order{Kind: query.KindPause, Scope: query.Scope{Destination: "default"}}}))
	store, err := r.disk.Shard(1)
	r.must(err)
	other, err := ledger.Load(1, store, nil)
	r.must(err)
	r.Open(other, r.now)
	defer r.Drop(1, r.now)
	r.Shard(1).Ahead.Looked(ledger.Unread{})
	item, _ := intake.Decode(t.Context(), r.cfg, 1, &kgo.Record{Topic: r.cfg.Topics.Input, Timestamp: r.now, Value: []byte(`{"id": "other"}`)}, r.now)
	item.Home = 1
	r.Intake(1, []intake.Item{item}, r.now)
	r.rest()
	if len(r.calls) > 0 {
		t.Fatal("the pause did not hold")
	}
	r.inbox("rumour", nil)
	if r.calls["other"] != 1 {
		t.Errorf("calls %v", r.calls)
	}
}

func TestAPayloadOfANewerReleaseIsNotCalledMissing(t *testing.T) {
	r := withoutPayload(t, []byte{200})
	r.pass(time.Hour)
	r.expectAside(wire.ErrNewer)
}

func TestANewPayloadLetsTheShardGoOn(t *testing.T) {
	r := withoutPayload(t, nil)
	r.pass(time.Hour)
	r.send(1, `{"id": "lost%d", "action": "reschedule", "not_before": "2027-03-01T09:02:00Z", "payload": {"new": true}}`)
	r.expectAside(nil)
	if len(r.calls) != 3 {
		t.Errorf("calls %v", r.calls)
	}
}

// withoutPayload has three reminders that come due in turn. The payload of the second is lost.
func withoutPayload(t *testing.T, body []byte) *rig {
	r := newRig(t, "destinations: {default: {}}")
	r.send(1, `{"id": "first%d", "not_before": "2027-03-01T09:01:00Z"}`)
	r.send(1, `{"id": "lost%d", "not_before": "2027-03-01T09:02:00Z"}`)
	r.send(1, `{"id": "last%d", "not_before": "2027-03-01T09:03:00Z"}`)
	r.must(r.store.Restore([]statestore.Change{{Key: statestore.AppendBodyKey(nil, 2), Value: body}}, r.store.Checkpoint()))
	r.reopen()
	return r
}

func TestAReminderWithoutItsPayloadHoldsTheShardUntilItIsCancelled(t *testing.T) {
	for _, body := range [][]byte{nil, {1, 200}} {
		r := withoutPayload(t, body)
		r.pass(time.Hour)
		r.expectAside(ledger.ErrNoPayload)
		if len(r.calls) != 1 {
			t.Fatalf("calls %v", r.calls)
		}
		r.command("op", query.KindCancel, "lost0")
		r.expectAside(nil)
		if r.calls["last0"] != 1 || r.calls["lost0"] != 0 || r.count(delivery.Suppressed) != 1 {
			t.Errorf("calls %v, and %d suppressed", r.calls, r.count(delivery.Suppressed))
		}
	}
}

func TestSkippingCancelsAReminderWithoutItsPayload(t *testing.T) {
	r := withoutPayload(t, nil)
	r.skip()
	r.pass(time.Hour)
	r.expectAside(nil)
	lost, err := r.store.Record("lost0")
	r.must(err)
	if len(r.calls) != 2 || len(r.skipped) != 1 || lost.Detail != "cancelled by --skip-unreadable: its payload is missing from the ledger" {
		t.Errorf("calls %v, skipped %v, and the reminder has %q", r.calls, r.skipped, lost.Detail)
	}
}

func TestALookupIsNotMadeWithoutThePayload(t *testing.T) {
	r := newRig(t, `destinations: {default: {on_unknown: lookup, lookup: {url: "http://receiver.invalid", delivered_when: status == 200, not_sent_when: status == 404}}}`)
	r.reply = func(string) delivery.Result {
		return delivery.Result{Class: delivery.ClassUnknown, Reason: delivery.RequestTimeout}
	}
	r.send(1, `{"id": "lost%d"}`)
	r.must(r.store.Restore([]statestore.Change{{Key: statestore.AppendBodyKey(nil, 1)}}, r.store.Checkpoint()))
	r.reopen()
	r.pass(24 * time.Hour)
	if r.calls["lost0"] != 1 || r.inquiries != 0 || r.count(delivery.Review) != 1 {
		t.Errorf("calls %v, %d lookups, %d in review", r.calls, r.inquiries, r.count(delivery.Review))
	}
}
