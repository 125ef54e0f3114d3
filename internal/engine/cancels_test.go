package engine

import (
	"testing"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// A key cancel is stored only until its sweep ends, so a stopped processor rarely
// leaves one. These are the bytes of one that came third, after two reminders.
const (
	goldenKeyCancelKey   = "c\x00\x00\x00\x00\x00\x00\x00\x03"
	goldenKeyCancelValue = "\x01\x03\x07account\x07overdue\x04paid"
)

func TestReleasedKeyCancelIsTakenUp(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	const later = `{"key": "account", "not_before": "2027-04-01T00:00:00Z", `
	r.send(1, later+`"id": "covered%d", "type": "overdue"}`)
	r.send(1, later+`"id": "other%d", "type": "renewal"}`)
	position := r.Shard(0).Position()
	position.Seq++
	r.must(r.store.Restore([]statestore.Change{
		{Key: []byte(goldenKeyCancelKey), Value: []byte(goldenKeyCancelValue)},
		{Key: statestore.Key(statestore.KindPosition, ""), Value: position.Encode()},
	}, r.store.Checkpoint()))
	r.open()
	r.send(1, later+`"id": "after%d", "type": "overdue"}`)

	for id, want := range map[string]delivery.State{"covered0": delivery.Suppressed, "other0": delivery.Scheduled, "after0": delivery.Scheduled} {
		record, err := r.store.Record(id)
		r.must(err)
		if record.State != want || want == delivery.Suppressed && record.Detail != "cancelled: paid" {
			t.Errorf("%s is %s (%q), want %s", id, record.State, record.Detail, want)
		}
	}
	if left, err := r.store.Note(statestore.KindKeyCancel, goldenKeyCancelKey[1:]); left != nil || err != nil {
		t.Errorf("the cancel is still stored after its sweep: %q, %v", left, err)
	}
}

func TestKeyCancelIsWrittenAsReleased(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	r.send(2, `{"id": "r%d"}`)
	cancel := &delivery.Arrival{}
	cancel.Key, cancel.Type, cancel.Reason = "account", "overdue", "paid"
	r.Shard(0).Accept(cancel, false, r.now)
	if first := r.Seal(r.now).Records()[0]; string(first.Key) != goldenKeyCancelKey || string(first.Value) != goldenKeyCancelValue {
		t.Errorf("it is written as %q: %q", first.Key, first.Value)
	}
}
