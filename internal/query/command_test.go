package query

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/wire"
)

// These bytes are in users' topics. Add a version; never change them.
func TestStoredFormsOfVersion1(t *testing.T) {
	at := time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)
	order := Order{Kind: KindResolve, As: "resend", NewDeadline: at.Add(time.Hour), Scope: Scope{"sms", "eu"}, Actor: "ana", Note: "asked"}
	const orderBytes = `"kind":"resolve","as":"resend","new_deadline":"2027-03-01T10:00:00Z","destination":"sms","region":"eu",` +
		`"actor":"ana","note":"asked","at":"2027-03-01T09:00:00Z","selection":"state=review"`

	command := Command{Operation: "op", Number: 7, Order: order, At: at, Selection: "state=review", IDs: []string{"rent"}, Events: [][]byte{{0, 255}}}
	expectStored(t, command, `{"version":1,"value":{"operation":"op","number":7,`+orderBytes+`,"ids":["rent"],"events":["AP8="]}}`)
	if name := command.Name(); name != "op/7" {
		t.Errorf("the receipt is named %s", name)
	}
	action := Action{Operation: "op", Order: order, At: at, Selection: "state=review", Applied: 2, Skipped: map[string]int64{"it is delivered": 1}}
	expectStored(t, Receipt{Action: action, SkippedIDs: []string{"rent"}},
		`{"version":1,"value":{"operation":"op",`+orderBytes+`,"applied":2,"skipped":{"it is delivered":1},"skipped_ids":["rent"]}}`)
	expectStored(t, Pause{order.Scope, "ana", "outage", at},
		`{"version":1,"value":{"destination":"sms","region":"eu","actor":"ana","note":"outage","at":"2027-03-01T09:00:00Z"}}`)
}

func expectStored[T Stored](t *testing.T, value T, golden string) {
	t.Helper()
	if got := Encode(value); string(got) != golden {
		t.Errorf("%T is stored as\n%s, want\n%s", value, got, golden)
	}
	if got, err := Decode[T]([]byte(golden)); err != nil || !reflect.DeepEqual(got, value) {
		t.Errorf("read %+v, %v; want %+v", got, err, value)
	}
	for n := range len(golden) {
		if _, err := Decode[T]([]byte(golden[:n])); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("the first %d bytes of a %T gave %v", n, value, err)
		}
	}
	for text, want := range map[string]error{`{"version":2,"value":[]}`: wire.ErrNewer, `{"value":{}}`: wire.ErrMalformed} {
		if _, err := Decode[T]([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", text, err, want)
		}
	}
}

// These are written from the second format level on.
func TestStoredFormsOfLevel2(t *testing.T) {
	at := time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)
	receipt := func(applied int64, skipped map[string]int64) Receipt {
		return Receipt{Action: Action{Operation: "op", Order: Order{Kind: KindCancel, Actor: "ana"}, At: at, Applied: applied, Skipped: skipped}}
	}
	second := receipt(3, map[string]int64{"it is delivered": 1})
	sum := second.AddedTo(receipt(2, map[string]int64{"it is delivered": 4}).AddedTo(Receipt{}, 1), 7)
	expectStored(t, sum, `{"version":1,"value":{"operation":"op","kind":"cancel","actor":"ana","at":"2027-03-01T09:00:00Z",`+
		`"applied":5,"skipped":{"it is delivered":5},"latest":{"number":7,"applied":3,"skipped":{"it is delivered":1}}}}`)
	if own, found := sum.Of("op/7"); !found || !reflect.DeepEqual(own, second) || SumName("op/7") != "op/" {
		t.Errorf("the latest command's receipt is %+v", own)
	}
	if _, found := sum.Of("op/8"); found {
		t.Error("a command that is yet to come has a receipt")
	}
	expectStored(t, Hold{Scope{"sms", "eu"}, at}, `{"version":1,"value":{"destination":"sms","region":"eu","until":"2027-03-01T09:00:00Z"}}`)
	const nine = `"2027-03-01T09:00:00Z"`
	expectStored(t, Override{Scope{Region: "eu"}, 9, at, "ana", "asked", at},
		`{"version":1,"value":{"region":"eu","allowed_rate":9,"until":`+nine+`,"actor":"ana","note":"asked","at":`+nine+`}}`)
	expectStored(t, Erasure{"op/1", at}, `{"version":1,"value":{"command":"op/1","at":`+nine+`}}`)
	expectStored(t, Refusals{[]Minute{{at, 70}}, at, "id: missing", 3},
		`{"version":1,"value":{"minutes":[{"at":`+nine+`,"count":70}],"latest":`+nine+`,"cause":"id: missing","in_a_row":3}}`)
	expectStored(t, Command{
		Operation: "op", Number: 2, Order: Order{Kind: KindLimit, Rate: 9, Until: at, Clear: true}, At: at, Marks: []int{20}, Plan: &Plan{5, 6, true, true},
		Progress: &Progress{Stopped, "why", at, 1, 2, 3, 4, at, 7}, Skipped: map[string]int64{"gone": 1},
	}, `{"version":1,"value":{"operation":"op","number":2,"kind":"limit","rate":9,"until":`+nine+`,"clear":true,"actor":"","at":`+nine+`,"marks":[20],`+
		`"plan":{"total":5,"limit":6,"rejected":true,"previewed":true},"progress":{"state":"stopped","cause":"why","ended":`+nine+
		`,"delivered":1,"throttled":2,"failed":3,"waiting":4,"counted":`+nine+`,"left_out":7},"skipped":{"gone":1}}}`)
	expectStored(t, Reserves{"*": 0, "d/sms": 0.25, "r/eu": 0.5}, `{"version":1,"value":{"*":0,"d/sms":0.25,"r/eu":0.5}}`)
	expectStored(t, Unsure{Until: at, Detail: "restored", Input: map[int32]int64{2: 40}, Inbox: 9, InputID: [16]byte{1}, InboxID: [16]byte{2}},
		`{"version":1,"value":{"until":"2027-03-01T09:00:00Z","detail":"restored","input":{"2":40},"inbox":9,`+
			`"input_id":[1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"inbox_id":[2,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}}`)
}
