package engine

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/wire"
)

const (
	threeDestinations = "success_topic: true\nretention: 1h\nretry: {tiers: []}\ndestinations: {crm: {}, mail: {}, store: {ordered: true}}"
	toAll             = `"destinations": ["crm", "MAIL", "store"]`
	inAnHour          = `"not_before": "2027-03-01T10:00:00Z"`
)

// fanRig has the outcomes that have not been expected yet.
type fanRig struct {
	*rig
	outcomes []string
}

func newFanRig(t *testing.T, level wire.Level) *fanRig {
	r := &fanRig{rig: newRig(t, threeDestinations)}
	r.RaiseLevel(level)
	r.watch = func(record *kgo.Record) {
		var o struct{ ID, Destination, Reason string }
		if record.Topic == r.cfg.Topics.Error() || record.Topic == r.cfg.Topics.Success() {
			r.must(json.Unmarshal(record.Value, &o))
			r.outcomes = append(r.outcomes, strings.Join(strings.Fields(o.ID+" "+o.Destination+" "+o.Reason), " "))
		}
	}
	return r
}

func (r *fanRig) event(fields ...string) {
	r.stage([]byte("{" + strings.Join(fields, ", ") + "}"))
	r.rest()
}

func (r *fanRig) expect(calls string, outcomes ...string) {
	r.t.Helper()
	assert.Equal(r.t, "map["+calls+"]", fmt.Sprint(r.calls))
	assert.ElementsMatch(r.t, outcomes, r.outcomes)
	r.outcomes = nil
	clear(r.calls)
}

func each(format string) (texts []string) {
	for _, destination := range []string{"crm", "mail", "store"} {
		texts = append(texts, fmt.Sprintf(format, destination))
	}
	return texts
}

const allCalled = "a to crm:1 a to mail:1 a to store:1"

func TestEachCopyHasItsOwnStory(t *testing.T) {
	r := newFanRig(t, wire.Level2)
	r.reply = func(name string) delivery.Result {
		switch {
		case name == "a to crm":
			return delivery.Result{Class: delivery.ClassPermanent, Reason: delivery.PermanentlyRejected, Status: 400}
		case name == "a to mail" && r.calls[name] == 1:
			return delivery.Result{Class: delivery.ClassTemporary, Reason: delivery.TemporaryProviderError, Status: 503}
		}
		return accepted
	}
	r.event(`"id": "a"`, toAll)
	r.reopen()
	r.pass(time.Minute)
	r.expect("a to crm:1 a to mail:2 a to store:1", "a crm permanently_rejected", "a mail accepted", "a store accepted")

	r.event(`"id": "a"`, `"destinations": ["store", "crm"]`)
	r.event(`"id": "a"`, `"destination": "mail"`)
	r.expect("")
	r.event(`"id": "a"`, `"destinations": ["store", "mail"]`, `"payload": 1`)
	r.expect("", "a store payload_conflict", "a mail payload_conflict")
	r.event(`"id": "a"`, `"action": "cancel"`)
	r.expect("", "a crm cancelled", "a mail cancel_too_late", "a store cancel_too_late")
}

func TestNoCopyIsAddedLater(t *testing.T) {
	r := newFanRig(t, wire.Level2)
	r.event(`"id": "one"`, `"destinations": ["crm", "crm"]`)
	r.event(`"id": "two"`, `"destinations": ["crm", "mail"]`)
	r.expect("one:1 two to crm:1 two to mail:1", "one crm accepted", "two crm accepted", "two mail accepted")
	r.event(`"id": "one"`, toAll)
	r.event(`"id": "two"`, `"destination": "store"`)
	r.expect("", "one mail payload_conflict", "one store payload_conflict", "two store payload_conflict")
	r.event(`"id": "three"`, `"destination": "crm"`, inAnHour)
	r.event(`"id": "three"`, `"action": "reschedule"`, `"destinations": ["crm", "mail"]`)
	r.expect("three:1", "three crm accepted", "three mail payload_conflict")
}

func TestACancelReachesEveryCopy(t *testing.T) {
	const schedule = `{"id": "a", "key": "k", ` + toAll + `, ` + inAnHour + `}`
	for name, events := range map[string][]string{
		"by id":       {schedule, `{"id": "a", "action": "cancel"}`},
		"by key":      {schedule, `{"key": "k", "action": "cancel"}`},
		"by own key":  {strings.Replace(schedule, `"key": "k", `, "", 1), `{"key": "a", "action": "cancel"}`},
		"ahead of it": {`{"id": "a", "action": "cancel"}`, schedule, schedule},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFanRig(t, wire.Level2)
			for _, event := range events {
				r.stage([]byte(event))
				r.rest()
			}
			r.pass(61 * time.Minute)
			r.expect("", each("a %s cancelled")...)
		})
	}
	t.Run("written in a downtime", func(t *testing.T) {
		r := newFanRig(t, wire.Level2)
		r.event(`"id": "a"`, toAll, inAnHour)
		r.takeOver(2*time.Hour, `{"id": "a", "action": "cancel"}`)()
		r.expect("", each("a %s cancelled")...)
	})
	t.Run("while they are leased", func(t *testing.T) {
		r := newFanRig(t, wire.Level2)
		r.stage([]byte(`{"id": "a", "destinations": ["crm", "mail"]}`))
		r.Advance(r.now)
		r.event(`"id": "a"`, `"action": "cancel"`)
		r.expect("", "a crm cancelled", "a mail cancelled")
	})
}

func TestARescheduleReachesEveryCopy(t *testing.T) {
	r := newFanRig(t, wire.Level2)
	r.event(`"id": "a"`, toAll, inAnHour)
	r.event(`"id": "a"`, `"action": "reschedule"`, `"not_before": "2027-03-01T11:00:00Z"`)
	r.pass(119 * time.Minute)
	r.expect("")
	r.pass(2 * time.Minute)
	r.expect(allCalled, each("a %s accepted")...)
}

func TestACommandAndAnImportTakeTheCopiesThatTheyName(t *testing.T) {
	r := newFanRig(t, wire.Level2)
	r.event(`"id": "a"`, toAll, inAnHour)
	r.inbox(contract.InboxCommand, query.Encode(query.Command{Operation: "op", Order: query.Order{Kind: query.KindCancel}, IDs: []string{delivery.RowID("a", 1)}}))
	r.event(`"id": "a"`, `"action": "import_delivered"`, `"destination": "store"`)
	r.pass(61 * time.Minute)
	r.expect("a to mail:1", "a crm cancelled", "a store imported", "a mail accepted")
}

func TestAnIDIsRememberedForAsLongAsAnyCopy(t *testing.T) {
	r := newFanRig(t, wire.Level2)
	r.reply = func(name string) delivery.Result {
		if name == "a to store" {
			return delivery.Result{Class: delivery.ClassUnknown, Reason: delivery.RequestTimeout}
		}
		return accepted
	}
	r.event(`"id": "a"`, toAll)
	r.expect(allCalled, "a crm accepted", "a mail accepted", "a store request_timeout")
	r.pass(5 * time.Hour)
	assert.EqualValues(t, 1, r.count(delivery.Delivered), "only the first copy outlasts its retention")
	first, err := r.store.Record("a")
	r.must(err)
	assert.Equal(t, first.Created, first.Changed, "or a filter on times would take it for recent")
	r.event(`"id": "a"`, `"destinations": ["mail", "store"]`)
	r.expect("")
	r.event(`"id": "b"`, `"destination": "crm"`)
	r.pass(2 * time.Hour)
	r.expect("b:1", "b crm accepted")
	assert.EqualValues(t, 1, r.count(delivery.Delivered), "it keeps no later one from being forgotten")

	r.inbox(contract.InboxCommand, query.Encode(query.Command{
		Operation: "op", Order: query.Order{Kind: query.KindResolve, As: "delivered"}, IDs: []string{delivery.RowID("a", 3)},
	}))
	r.expect("", "a store resolved_by_operator")
	r.pass(3 * time.Hour)
	assert.Zero(t, r.count(delivery.Delivered))
}

func TestCopiesWaitForTheSecondFormatLevel(t *testing.T) {
	r := newFanRig(t, wire.FirstLevel)
	r.event(`"id": "a"`, toAll)
	r.expect("", "a contract_violation")

	// Whoever forwards one has reached that level.
	forwarded := &delivery.Arrival{Event: contract.Event{ID: "a", Key: "a", Destination: "crm", Others: []string{"mail", "store"}}}
	r.inbox(contract.InboxEvent, forwarded.Append(nil))
	r.expect(allCalled, each("a %s accepted")...)
	assert.Equal(t, wire.Level2, r.Shard(0).Level())
}

func TestAnIDThatLooksLikeACopyStaysAsItIs(t *testing.T) {
	r, id := newFanRig(t, wire.Level2), delivery.CopyName("a", 2)
	r.event(`"id": "`+id+`"`, `"destination": "crm"`)
	r.expect(id+":1", id+" crm accepted")
}
