package delivery

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

func fullRecord() *Record {
	return &Record{
		ID: "rent", Key: "a_7f31", Type: "overdue", Destination: "sms", Region: "eu", SchemaVersion: 2, Seq: 300,
		State: Ambiguous, Reason: RequestTimeout, Detail: "sms timed out",
		Hash: contract.Hash{1, 15: 2}, FirstHash: contract.Hash{3, 15: 4},
		NotBefore: nine + 1, Deadline: nine + 2, NextAttempt: nine + 3, Expires: nine + 4, TicketLimit: nine + 5,
		Created: nine + 6, Changed: nine + 7, Attempts: 3, Failures: 4, Throttles: 5, Asks: 6, Repeats: 7,
		Unknown: LeaseExpired, AwaitsLookup: true, Front: true,
		Lease: Lease{Token: 1<<63 + 9, Owner: "owner", Start: nine + 8, Expires: nine + 9, Held: time.Minute, HeldBy: Paused},
		Cancel: &PendingCancel{Detail: "cancelled: paid", Asker: &Asker{
			Source: contract.Source{Topic: "cancels", Partition: 1, Offset: 13}, Key: []byte("k1"), Traceparent: "t1", CorrelationID: "c1",
		}},
		Status: 504, Response: "busy", ProviderMessageID: "SM1",
		Asker: Asker{
			Source: contract.Source{Topic: "reminders", Partition: 3, Offset: 812}, Key: []byte("k2"), Traceparent: "t2", CorrelationID: "c2",
		},
		Joined: []string{"c3", "c4"},
		Timeline: []Entry{{
			Kind: EntryReplay, At: nine + 10, Next: Retryable, Reason: ConnectBeforeSend, Text: "note", Actor: "ana", Status: 503,
			Attempt: 8, Class: ClassTemporary, Held: time.Second, Duration: time.Hour, HeldBy: RateLimited, Recorded: `{"n":1}`,
		}},
	}
}

// erasedRecord is of the second format level.
func erasedRecord() *Record {
	r := fullRecord()
	r.Erased = true
	return r
}

// secondLevelRecord has all that the second format level adds.
func secondLevelRecord() *Record {
	r := erasedRecord()
	r.Opens, r.Closes, r.Asker.Tracestate, r.Cancel.Asker.Tracestate = nine+8, nine+9, "a=1", "b=2"
	r.Reason, r.Timeline[0].Kind, r.Timeline[0].Reason = OutsideWindow, EntryRepeat, DryRun
	return r
}

// carrier is of the third format level.
func carrier() *Record {
	r := fullRecord()
	r.Carried = fullBody()
	return r
}

func fullBody() *Body {
	return &Body{Payload: []byte(`{"a":1}`), Original: contract.Message{
		Key: []byte("a_7f31"), Value: []byte(`{"payload":{"a":1}}`), Headers: []contract.Header{{Key: "traceparent", Value: []byte("t1")}},
	}}
}

func fullArrival() *Arrival {
	return &Arrival{
		Event: contract.Event{
			Action: contract.Reschedule, ID: "rent", Key: "a_7f31", Type: "overdue", SchemaVersion: 2, Destination: "sms", Region: "eu",
			NotBefore: nine + 1, Deadline: nine + 2, Reason: "moved", Payload: []byte(`{"mapped":1}`), Hash: contract.Hash{1, 15: 2},
		},
		Message: fullBody().Original, Source: contract.Source{Topic: "reminders", Partition: 3, Offset: 812}, Timestamp: nine + 3,
	}
}

// firstCopy and fannedArrival are of the second format level.
func firstCopy() *Record {
	return &Record{ID: "rent", Key: "rent", State: Eligible, Destination: "sms", Copy: 1, Others: []string{"mail", "crm"}}
}

func fannedArrival() *Arrival {
	a := fullArrival()
	a.Others, a.BareHash = []string{"mail", "crm"}, contract.Hash{5, 15: 6}
	return a
}

type stored interface{ Append([]byte) []byte }

type decoder func([]byte) (stored, error)

func decodeRecord(b []byte) (stored, error) {
	r, err := DecodeRecord("rent", b)
	return &r, err
}

func decodeBody(b []byte) (stored, error) {
	body, err := DecodeBody(b)
	return &body, err
}

func decodeEvidence(b []byte) (stored, error) { return DecodeEvidence(b) }

func fullEvidence() *Evidence {
	return &Evidence{ID: "rent", Token: 1<<63 + 9, AfterUnknown: true, Result: Result{
		Class: ClassTemporary, Reason: TemporaryProviderError, Detail: "sms answered 503", Status: 503, Body: "busy", RetryAfter: time.Minute,
		ProviderMessageID: "SM1", Recorded: `{"a":1}`, Start: nine.Time(), Duration: time.Second,
	}}
}

func decodeArrival(b []byte) (stored, error) { return DecodeArrival(b) }

// goldens name files in testdata/golden. Those bytes are in users' topics, so
// never edit one: add a format version and a file.
var goldens = map[string]struct {
	value  stored
	decode decoder
}{
	"record_v1":        {fullRecord(), decodeRecord},
	"record_v1_short":  {&Record{ID: "rent", Key: "rent", State: Eligible, Asker: Asker{Key: []byte("rent")}}, decodeRecord},
	"record_v1_erased": {erasedRecord(), decodeRecord},
	"record_v1_level2": {secondLevelRecord(), decodeRecord},
	"record_v1_level3": {carrier(), decodeRecord},
	"body_v1":          {fullBody(), decodeBody},
	"body_v1_nulls":    {&Body{Original: contract.Message{Value: []byte{}, Headers: []contract.Header{{Key: "null"}}}}, decodeBody},
	"evidence_v1":      {fullEvidence(), decodeEvidence},
	"record_v1_copies": {firstCopy(), decodeRecord},
	"arrival_v2":       {fannedArrival(), decodeArrival},
	"arrival_v1":       {fullArrival(), decodeArrival},
}

func TestGoldenBytes(t *testing.T) {
	for name, c := range goldens {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("testdata/golden/" + name + ".hex")
			if err != nil {
				t.Fatal(err)
			}
			golden, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
			if err != nil {
				t.Fatal(err)
			}
			if got := c.value.Append([]byte("kept")); string(got) != "kept"+string(golden) {
				t.Errorf("wrote %x", bytes.TrimPrefix(got, []byte("kept")))
			}
			got, err := c.decode(golden)
			clear(golden) // the result may not share it
			if err != nil || !reflect.DeepEqual(got, c.value) {
				t.Errorf("read %+v, %v\nwant %+v", got, err, c.value)
			}
		})
	}
}

// A new field fails here until the samples, and so the formats, have it.
func TestSamplesSetEveryField(t *testing.T) {
	var check func(path string, v reflect.Value)
	check = func(path string, v reflect.Value) {
		switch {
		case strings.HasSuffix(path, "Result.Renewed") || strings.HasSuffix(path, "Result.Disables") || strings.HasSuffix(path, "Result.Faults"): // only for the processor that made the call
		case v.IsZero():
			t.Errorf("%s is not set", path)
		case v.Kind() == reflect.Pointer:
			check(path, v.Elem())
		case v.Kind() == reflect.Slice:
			check(path, v.Index(0))
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				check(path+"."+field.Name, value)
			}
		}
	}
	record := secondLevelRecord()
	record.Copy, record.Others, record.Carried = firstCopy().Copy, firstCopy().Others, fullBody()
	if got, err := decodeRecord(record.Append(nil)); err != nil || !reflect.DeepEqual(got, stored(record)) {
		t.Errorf("read %+v, %v\nwant %+v", got, err, record)
	}
	for _, sample := range []stored{record, fullBody(), fannedArrival(), fullEvidence()} {
		check(fmt.Sprintf("%T", sample), reflect.ValueOf(sample))
	}
}

func TestDecodersRefuse(t *testing.T) {
	for name, c := range goldens {
		b := c.value.Append(nil)
		for size := range len(b) {
			if _, err := c.decode(b[:size]); !errors.Is(err, wire.ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", name, size, err)
			}
		}
		if _, err := c.decode(append(b, 0)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s with a byte more: %v", name, err)
		}
		if name == "arrival_v1" {
			continue // arrival_v2 is the next
		}
		b[0]++
		if _, err := c.decode(b); !errors.Is(err, wire.ErrNewer) {
			t.Errorf("%s in the next version: %v", name, err)
		}
	}
}

func TestPayloadInsideItsOriginalIsStoredOnce(t *testing.T) {
	payload := bytes.Repeat([]byte("x"), 1000)
	body := Body{Payload: payload, Original: contract.Message{Value: fmt.Appendf(nil, `{"payload":%s}`, payload)}}
	if size := len(body.Append(nil)); size > 1100 {
		t.Errorf("a payload of 1000 bytes takes %d", size)
	}
}

func TestStoredNumbers(t *testing.T) {
	pin(t, numStates, `absent scheduled eligible deferred leased retryable ambiguous review delivered suppressed expired
		dead_lettered cancelled_ahead`,
		Absent, Scheduled, Eligible, Deferred, Leased, Retryable, Ambiguous, Review, Delivered, Suppressed, Expired,
		DeadLettered, CancelledAhead)
	pin(t, numReasons, `- not_yet_eligible rate_budget_unavailable rate_limited concurrency_limit destination_unavailable
		precheck_failed waiting_for_key paused connect_before_send temporary_provider_error not_sent_by_lookup request_timeout
		connection_lost_after_send lease_expired unconfirmed_response accepted confirmed_by_lookup resolved_by_operator
		cancelled precheck_suppressed business_deadline_reached insufficient_recovery_window max_age_reached
		permanently_rejected retry_limit request_invalid imported outside_window dry_run destination_disabled`,
		NoReason, NotYetEligible, RateBudgetUnavailable, RateLimited, ConcurrencyLimit, DestinationUnavailable,
		PrecheckFailed, WaitingForKey, Paused, ConnectBeforeSend, TemporaryProviderError, NotSentByLookup, RequestTimeout,
		ConnectionLostAfterSend, LeaseExpired, UnconfirmedResponse, Accepted, ConfirmedByLookup, ResolvedByOperator,
		Cancelled, PrecheckSuppressed, BusinessDeadlineReached, InsufficientRecoveryWindow, MaxAgeReached,
		PermanentlyRejected, RetryLimit, RequestInvalid, Imported, OutsideWindow, DryRun, DestinationDisabled)
	pin(t, ClassInvalid+1, "unstarted delivered temporary throttled unknown permanent invalid",
		ClassUnstarted, ClassDelivered, ClassTemporary, ClassThrottled, ClassUnknown, ClassPermanent, ClassInvalid)
	pin(t, numEntryKinds, "call lookup precheck cancel reschedule reopen replay resolve import repeat",
		EntryCall, EntryLookup, EntryPrecheck, EntryCancel, EntryReschedule, EntryReopen, EntryReplay, EntryResolve, EntryImport, EntryRepeat)
	pin(t, TurnNone+1, "0 1 2", TurnTaken, TurnQueued, TurnNone)
	pin(t, contract.ImportReview+1, "0 1 2 3 4",
		contract.Schedule, contract.Cancel, contract.Reschedule, contract.ImportDelivered, contract.ImportReview)
}

// pin checks that values are all there are, count from zero, and print as names.
func pin[T ~uint8](t *testing.T, count T, names string, values ...T) {
	t.Helper()
	if int(count) != len(values) {
		t.Fatalf("%T has %d values, and %d are pinned", count, count, len(values))
	}
	for i, name := range strings.Fields(names) {
		if v := values[i]; int(v) != i || fmt.Sprint(v) != strings.Trim(name, "-") {
			t.Errorf("%T %v is %d, want %s as %d", v, v, v, name, i)
		}
	}
}

func FuzzDecodeRecord(f *testing.F)   { fuzz(f, decodeRecord) }
func FuzzDecodeBody(f *testing.F)     { fuzz(f, decodeBody) }
func FuzzDecodeEvidence(f *testing.F) { fuzz(f, decodeEvidence) }
func FuzzDecodeArrival(f *testing.F)  { fuzz(f, decodeArrival) }

// fuzz checks that any bytes are refused with a typed error, or give a value
// that can be stored again.
func fuzz(f *testing.F, decode decoder) {
	for _, c := range goldens {
		f.Add(c.value.Append(nil))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		first, err := decode(b)
		if errors.Is(err, wire.ErrMalformed) || errors.Is(err, wire.ErrNewer) {
			return
		}
		if err != nil {
			t.Fatalf("an untyped error: %v", err)
		}
		encoded := first.Append(nil)
		second, err := decode(encoded)
		if err != nil || !bytes.Equal(second.Append(nil), encoded) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
