package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

// scouted returns a scout that has seen 5,000 plain reminders, and then a record.
func (r *rig) scouted(plain string, last *kgo.Record) *Scout {
	var records []*kgo.Record
	for i := range 5000 {
		records = append(records, &kgo.Record{Topic: r.cfg.Topics.Input, Offset: int64(i), Value: fmt.Appendf(nil, plain, i)})
	}
	last.Offset = 5000
	scout := new(Scout)
	(&Lookout{Scout: scout}).Read(r.t.Context(), r.cfg, 1, append(records, last), r.now, nil)
	return scout
}

func (r *rig) verdict(scout *Scout, position int64) Verdict {
	return scout.Judge(map[int32]int64{0: position}, r.Pacing.Held, r.now)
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
		want := Verdict{MayWait: !c.urgent, Urgent: map[int32]int64{}}
		if c.urgent {
			want.Urgent[0] = 5001
		}
		assert.Equal(t, want, r.verdict(scout, 5000), c.event)
		assert.True(t, r.verdict(scout, 5001).MayWait, "%s, once it has been read", c.event)
	}
}

func TestALaneThatIsHeldAnywayCanWait(t *testing.T) {
	r := newRig(t, "destinations: {default: {}, other: {rate: 1/h, burst: 1}}")
	r.send(3, `{"id":"held%d","destination":"other"}`)
	scout := r.scouted(`{"id":"r%d"}`, &kgo.Record{Topic: r.cfg.Topics.Input, Value: []byte(`{"id":"a","destination":"other"}`)})
	assert.True(t, r.verdict(scout, 0).MayWait)
	r.pass(4 * time.Hour)
	assert.False(t, r.verdict(scout, 0).MayWait)
}

func TestABacklogWaitsForALimitedTime(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	scout := r.scouted(`{"id":"r%d"}`, &kgo.Record{Topic: r.cfg.Topics.Input})
	r.now = r.now.Add(time.Minute)
	from, allRead := scout.Begin(map[int32]int64{0: 100})
	assert.EqualValues(t, 5001, from[0])
	assert.False(t, allRead || r.verdict(scout, 100).MayWait)
	_, allRead = scout.Begin(map[int32]int64{0: 5001})
	assert.True(t, allRead && r.verdict(scout, 5001).MayWait, "the next backlog is not given its own time")
}

func TestOnlySoMuchOfAPartitionMayWait(t *testing.T) {
	r := newRig(t, "destinations: {default: {}}")
	lookout := Lookout{Scout: new(Scout)}
	lookout.Read(t.Context(), r.cfg, 1, []*kgo.Record{{Topic: r.cfg.Topics.Input, Offset: MostUnread, Value: []byte(`{"id":"a"}`)}}, r.now, nil)
	assert.Equal(t, Verdict{Urgent: map[int32]int64{}}, r.verdict(lookout.Scout, 0))
	assert.True(t, r.verdict(lookout.Scout, 1).MayWait)
}
