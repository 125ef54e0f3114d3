package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

// feeder plays a processor on a backlog. Each round is a commit, and then all the calls that it allows.
type feeder struct {
	*rig
	unread []intake.Item
	// A round takes roundTime, and each call callTime.
	roundTime, callTime time.Duration
	leave               bool
	rows, called        int
}

func newFeeder(t testing.TB, settings string, n int) *feeder {
	f := &feeder{rig: newRig(t, "success_topic: true\n"+settings), roundTime: 20 * time.Millisecond, callTime: 100 * time.Microsecond, leave: true}
	f.RaiseLevel(wire.NewestLevel)
	f.watch = func(r *kgo.Record) {
		if r.Topic == f.cfg.Topics.Changelog() && (r.Key[0] == statestore.KindRecord || r.Key[0] == statestore.KindBody) {
			f.rows++
		}
	}
	for i := range n {
		value := fmt.Appendf(nil, `{"id":"pay_%[1]x:overdue:2027-03-01","key":"account_%[1]x","type":"payment_overdue",`+
			`"payload":{"account":"a_%[1]x","template":"v3","amount":"129.00","currency":"EUR"}}`, uint32(i)*2654435761)
		item, _ := intake.Decode(t.Context(), f.cfg, 1, &kgo.Record{Topic: f.cfg.Topics.Input, Offset: int64(i), Timestamp: f.now, Value: value}, f.now)
		f.unread = append(f.unread, item)
	}
	return f
}

func (f *feeder) round() {
	if f.leave {
		f.Pacing.Allow(f.now.Add(time.Second))
	}
	f.unread = f.Intake(0, f.unread, f.now)
	f.Advance(f.now)
	var jobs []*dispatch.Job
	if batch := f.Seal(f.now); batch != nil {
		f.write(batch)
		jobs = f.Committed(batch, f.now, f.now)
		f.Apply(batch, f.now)
	}
	f.now = f.now.Add(f.roundTime)
	for _, job := range jobs {
		report := dispatch.Unstarted(job)
		if job.Gate(f.now) {
			report.Result = accepted
			report.Result.Start, report.Result.Duration = f.now, f.callTime
			f.called++
		}
		f.Finish(report, f.now)
	}
}

const (
	backlog = 20_000
	swift   = "concurrency: 64\ndestinations: {sms: {}}"
)

func TestABacklogThatCallsKeepUpWithIsTwoRecordsEach(t *testing.T) {
	f := newFeeder(t, swift, backlog)
	for len(f.unread) > 0 {
		f.round()
	}
	f.rest()
	assert.EqualValues(t, backlog, f.count(delivery.Delivered))
	assert.InDelta(t, 2.15, float64(f.rows)/backlog, 0.15)
}

func TestInputWaitsOnlyByLeave(t *testing.T) {
	f := newFeeder(t, swift, backlog)
	f.leave = false
	for range 20 {
		f.round()
		assert.False(t, f.Pacing.Waiting())
	}
	assert.True(t, f.Pacing.TakeWish())
}

func TestNoInputWaitsForAWhileAfterANearDeadline(t *testing.T) {
	for since, paced := range map[time.Duration]bool{50 * time.Minute: false, 70 * time.Minute: true} {
		f := newFeeder(t, swift, backlog)
		f.unread[0].Arrival.Deadline = contract.At(f.now.Add(time.Minute))
		f.Intake(0, f.unread[:1], f.now)
		f.pass(since)
		waited := false
		for f.unread = f.unread[1:]; len(f.unread) > backlog/2; waited = waited || f.Pacing.Waiting() {
			f.round()
		}
		assert.Equal(t, paced, waited, since)
	}
}

func TestIntakeIsNotHeldByAReceiverOrALimit(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		callTime time.Duration
	}{
		"a slow receiver":     {"destinations: {sms: {}}", 20 * time.Millisecond},
		"a rate":              {"destinations: {sms: {rate: 10000/s}}", 100 * time.Microsecond},
		"the top-level rate":  {"rate: 10000/s\ndestinations: {sms: {}}", 100 * time.Microsecond},
		"a concurrency limit": {"destinations: {sms: {concurrency: 2}}", 100 * time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeeder(t, c.settings, backlog)
			f.callTime = c.callTime
			// While a lane gathers speed, its leases hold it, and it has not met its limit yet.
			for began := f.now; f.now.Sub(began) <= 300*time.Millisecond; {
				f.round()
			}
			require.Greater(t, len(f.unread), backlog/4)
			for len(f.unread) > 0 {
				f.round()
				require.False(t, f.Pacing.Waiting())
			}
		})
	}
}

func TestTheInputMovesWhileALaneWorksOffABacklogInTheLedger(t *testing.T) {
	f := newFeeder(t, swift, backlog)
	for f.leave = false; len(f.unread) > backlog/2; {
		f.round()
	}
	f.leave = true
	unread, called := len(f.unread), f.called
	for range 20 {
		f.round()
	}
	assert.InDelta(t, 0.225, float64(unread-len(f.unread))/float64(f.called-called), 0.05)
}

// BenchmarkBacklog is the engine's own cost for one reminder, without a broker or HTTP. loop-ns/op
// leaves out what other goroutines do for it: encoding, and most writes to the store.
func BenchmarkBacklog(b *testing.B) {
	for _, c := range []struct {
		name  string
		leave bool
	}{{"paced", true}, {"unpaced", false}} {
		b.Run(c.name, func(b *testing.B) {
			f := newFeeder(b, "concurrency: 128\ndestinations: {sms: {}}", b.N)
			f.leave = c.leave
			f.shared.WriteBehind = func(_ int, write func()) bool {
				f.offLoop(write)
				return true
			}
			b.ReportAllocs()
			b.ResetTimer()
			for f.called < b.N {
				f.round()
			}
			b.ReportMetric(float64(b.Elapsed()-f.timeOffLoop)/float64(b.N), "loop-ns/op")
			b.ReportMetric(float64(f.rows)/float64(b.N), "records/op")
		})
	}
}

func TestAHandoverIsToldWhenTheLastWriteHasEnded(t *testing.T) {
	r := newRig(t, "destinations: {sms: {}}")
	var write func()
	r.shared.WriteBehind = func(_ int, w func()) bool {
		write = w
		return true
	}
	r.send(1, `{"id":"r%d","not_before":"2027-03-02T09:00:00Z"}`)
	r.Drain(0, r.now)
	r.Advance(r.now)
	require.False(t, r.Drained(0, r.now))
	write()
	_, wake := r.Advance(r.now)
	assert.True(t, r.Drained(0, r.now))
	assert.Equal(t, r.now, wake)
}
