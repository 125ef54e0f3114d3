package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
)

// scouted returns a scout that has seen 5,000 plain reminders, and then a record.
func (r *rig) scouted(plain string, last *kgo.Record) *Scout {
	var records []*kgo.Record
	for i := range 5000 {
		records = append(records, &kgo.Record{Topic: r.cfg.Topics.Input, Offset: int64(i), Value: fmt.Appendf(nil, plain, i)})
	}
	last.Offset = 5000
	scout := new(Scout)
	scout.Read(r.t.Context(), r.cfg, 1, append(records, last), r.now)
	return scout
}

func (r *rig) readTo(offset int64) map[Place]int64 {
	return map[Place]int64{{r.cfg.Topics.Input, 0}: offset, {r.cfg.Topics.Inbox(), 0}: offset}
}

func TestAScoutFindsWhatMustNotWait(t *testing.T) {
	const routes = "destinations: {default: {}, other: {}}\n"
	plain := newRig(t, routes)
	mapped := newRig(t, routes+"mapping: {id: value.n, action: 'value.do ?? nil', destination: 'value.to ?? nil', business_deadline: 'value.by ?? nil'}")
	for _, c := range []struct {
		rig    *rig
		event  string
		urgent bool
	}{
		{plain, `{"id":"a"}`, false},
		{plain, `{"id":"a","action":"schedule"}`, false},
		{plain, `{"id":"a","payload":{"action":"cancel","business_deadline":1}}`, false},
		{plain, `{"id":"a","business_deadline":"2027-03-02T09:00:00Z"}`, false},
		{plain, `not JSON`, false},
		{plain, `{"id":"a","Business Deadline":"2027-03-01T09:30:00Z"}`, true},
		{plain, `{"id":"a","action":"cancel"}`, true},
		{plain, `{"id":"a","action":"reschedule"}`, true},
		{plain, `{"id":"a","destination":"other"}`, true},
		{plain, `{"id":"a","destination":"DEFAULT"}`, false},
		{plain, `{"id":"a","destinations":["default","other"]}`, true},
		{plain, `{"id":"a","region":"eu"}`, true},
		{mapped, `{"n":"a"}`, false},
		{mapped, `{"n":"a","by":"2027-03-01T09:30:00Z"}`, true},
		{mapped, `{"n":"a","do":"cancel"}`, true},
		{mapped, `{"n":"a","to":"other"}`, true},
	} {
		r, others := c.rig, map[*rig]string{plain: `{"id":"r%d"}`, mapped: `{"n":"r%d"}`}[c.rig]
		scout := r.scouted(others, &kgo.Record{Topic: r.cfg.Topics.Input, Value: []byte(c.event)})
		assert.Equal(t, !c.urgent, scout.LetsWait(r.readTo(5000), r.Pacing.Held, r.now), c.event)
		assert.True(t, scout.LetsWait(r.readTo(5001), r.Pacing.Held, r.now), "%s, once it has been read", c.event)
	}
}

func TestALaneThatIsHeldAnywayCanWait(t *testing.T) {
	r := newRig(t, "destinations: {default: {}, other: {rate: 1/h, burst: 1}}")
	r.send(3, `{"id":"held%d","destination":"other"}`)
	scout := r.scouted(`{"id":"r%d"}`, &kgo.Record{Topic: r.cfg.Topics.Input, Value: []byte(`{"id":"a","destination":"other"}`)})
	assert.True(t, scout.LetsWait(r.readTo(0), r.Pacing.Held, r.now))
	r.pass(4 * time.Hour)
	assert.False(t, scout.LetsWait(r.readTo(0), r.Pacing.Held, r.now))
}

func TestOfAnInboxOnlyTicketsMayWait(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	for kind, value := range map[string][]byte{
		contract.InboxTicket:  contract.Ticket{ID: "a", Attempt: 2, Due: 1}.Encode(),
		contract.InboxCommand: query.Encode(query.Command{Order: query.Order{Kind: query.KindResume}}),
		"of a newer release":  nil,
	} {
		record := &kgo.Record{Topic: r.cfg.Topics.Inbox(), Value: value, Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(kind)}}}
		assert.Equal(t, kind == contract.InboxTicket, r.scouted(`{"id":"r%d"}`, record).LetsWait(r.readTo(0), r.Pacing.Held, r.now), kind)
	}
}

func TestABacklogWaitsForALimitedTime(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	scout, later := r.scouted(`{"id":"r%d"}`, &kgo.Record{Topic: r.cfg.Topics.Input}), r.now.Add(time.Minute)
	assert.EqualValues(t, 5001, scout.Begin(r.readTo(100))[Place{r.cfg.Topics.Input, 0}])
	assert.False(t, scout.LetsWait(r.readTo(100), r.Pacing.Held, later))
	scout.Begin(r.readTo(5001))
	assert.True(t, scout.LetsWait(r.readTo(5001), r.Pacing.Held, later), "the next backlog is not given its own time")
}
