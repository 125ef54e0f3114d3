package delivery

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFailuresThatAreAlikeHaveOneCause(t *testing.T) {
	reply := func(body string) Record {
		return Record{ID: "rent", Key: "alice", State: DeadLettered, Destination: "sms", Status: 400, Detail: "sms answered 400", Response: body}
	}
	coded, late := reply("anything at all"), reply("busy")
	coded.Detail = WithCode(coded.Detail, "21211")
	late.State, late.Status, late.Detail = Expired, 503, "the deadline passed at 09:00"+beforeThat+"sms answered 503"
	for want, records := range map[string][]Record{
		`400 {"message":"The 'To' number # is not valid.","request":"#"}`: {
			reply(`{"message":"The 'To' number +15551234 is not valid.","request":"8f14e45f-ceea-4672-9f3a-1b1d2c3e4f5a"}`),
			reply(`{"message":"The 'To' number (030) 555 0100 is not valid.","request":"QhTxWbPzLmKdYr"}`),
		},
		`400 InvalidParameterValue: no user #.`: {reply("InvalidParameterValue: no user alice."), reply("InvalidParameterValue:\n  no user bo@example.com.")},
		`400 Vorlage für # fehlt`:               {reply("Vorlage für rent fehlt"), reply("Vorlage für 2027-03-01T09:00:00Z fehlt")},
		`400`:                                   {reply("")},
		`400, error code "21211"`:               {coded},
		`503 busy`:                              {late},
		`did not answer within #`:               {{State: Review, Destination: "sms", Detail: "sms did not answer within 15s"}},
		``:                                      {{State: Expired, Detail: "the deadline passed at 09:00"}},
	} {
		for _, r := range records {
			if got := r.Cause(); got != want {
				t.Errorf("the cause of %q is %q, want %q", r.Response, got, want)
			}
		}
	}
	if long := (&Record{Status: 400, Response: "x" + strings.Repeat("é", 500)}).Cause(); len(long) > maxCauseBytes+8 || !utf8.ValidString(long) {
		t.Errorf("a long reply gives %q", long)
	}
}

func TestARejectionsCauseIsItsFieldAndRule(t *testing.T) {
	for detail, want := range map[string]string{
		`not_before: "next \"week\"" is not a time`:                       `not_before: # is not a time`,
		`destination: "smss" is unknown; the nearest is sms`:              `destination: # is unknown`,
		`"not_befor": unknown field; the nearest known one is not_before`: `"not_befor": unknown field`,
		`value: 300000 bytes is over max_event_bytes, 262144`:             `value: # bytes is over max_event_bytes, #`,
		`payload: at /phone: 'abc' does not match, and it's wrong`:        `payload: at /phone: # does not match, and it's wrong`,
	} {
		if got := RejectionCause(detail); got != want || RejectionCause(got) != got {
			t.Errorf("%s gives %s, want %s", detail, got, want)
		}
	}
}
