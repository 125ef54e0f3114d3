package sim

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/wire"
)

// trouble is a fault that stays on for good.
type trouble string

const (
	poison        trouble = "poison"
	hangingPoison trouble = "reminders that hang"
	hanging       trouble = "hanging destinations"
	throttling    trouble = "a throttling destination"
	slowLog       trouble = "a slow log"
	skew          trouble = "skewed keys"
	openTxn       trouble = "an open transaction"
	deadPeer      trouble = "a dead peer"
)

var troubles = []trouble{poison, hangingPoison, hanging, throttling, slowLog, skew, openTxn, deadPeer}

const (
	// Healthy reminders come due from warmUp until busyUntil.
	warmUp, busyUntil = 5 * time.Second, 45 * time.Second
	// The world then runs until all of them have been called, or for coolDown, which is longer than any bound.
	coolDown = 2 * time.Minute
	// hangers is more than a processor has slots.
	hangers = 300
	// slowLogBytes is what a slow log takes from one processor in a second.
	slowLogBytes = 48 << 10
)

// lastingSettings leaves concurrency, retries, timeouts and the breaker at their defaults.
var lastingSettings = sync.OnceValue(func() *config.Config {
	text := fmt.Sprintf(`
success_topic: true
destination_defaults: {url: "http://receiver.invalid"}
destinations:
  plain: {}
  mixed: {}
  refusing: {}
  called: {}
  checked: {precheck: {url: "http://receiver.invalid"}}
  asked:
    on_unknown: lookup
    lookup: {url: "http://receiver.invalid", delivered_when: status == 200, not_sent_when: status == 404}
  limited: {rate: %d/s, burst: %d}
`, rate, burst)
	for i := range hangers {
		text += fmt.Sprintf("  hanging%d: {}\n", i)
	}
	cfg, err := config.Parse("sim.yaml", []byte(text))
	if err != nil {
		panic(err)
	}
	return cfg
})

// lasting is a world whose faults never end. Only what they touch may be late.
type lasting struct {
	*world
	on map[trouble]bool
	// outage is when the receiver of mixed is down for two seconds, and hangFrom when the hangers stop answering.
	outage, hangFrom time.Time
	// hangTogether says that they are being called at that moment.
	hangTogether bool
	// blockedFrom is when each input partition got something that is slow to pass.
	blockedFrom [shards]time.Time
	// unowned lists the moments, a tick apart, at which each shard had no working owner.
	unowned [shards][]time.Time
}

// partlyHanging are the destinations of such reminders as hang. Among hundreds that hang, they are three more.
var partlyHanging = []string{"called", "checked", "asked"}

// noReply stands for the status of a reminder whose calls, prechecks and lookups all hang.
const noReply = -1

const tick = 100 * time.Millisecond

func newLastingWorld(t testing.TB, seed uint64, s sabotage) *world {
	w := newWorld(t, seed, s)
	w.level = wire.NewestLevel
	w.cfg, w.gentle = lastingSettings(), false
	w.lasting = &lasting{world: w, on: map[trouble]bool{troubles[seed%uint64(len(troubles))]: true}}
	for _, kind := range troubles {
		if w.chance(0.25) {
			w.lasting.on[kind] = true
		}
	}
	return w
}

// plan returns how long the world must run.
func (l *lasting) plan() time.Duration {
	for _, n := range l.nodes {
		n.boot()
	}
	l.after(warmUp, l.watch)
	l.stream("plain", 3, "")
	if l.on[poison] {
		l.outage = l.start.Add(l.sometime())
		l.stream("mixed", 15, "")
		l.after(l.sometime(), func() { l.batch("mixed", 60, 500) })
		l.after(l.sometime(), func() {
			l.batch("limited", 400, 500)
			l.batch("limited", 30, 0)
		})
	}
	if l.on[hangingPoison] {
		destination := partlyHanging[l.rand.IntN(len(partlyHanging))]
		l.stream(destination, 2, "")
		l.after(l.sometime()/2, func() { l.batch(destination, 300, noReply) })
	}
	if l.on[hanging] {
		toEach := func(n int) {
			for i := range hangers {
				l.batch(fmt.Sprint("hanging", i), n, 0)
			}
			// A slow log takes tens of seconds to carry these, as it does a flood.
			for partition := range int32(shards) {
				if l.on[slowLog] {
					l.block(partition)
				}
			}
		}
		// They are new, or have all answered just before, once or several times, or are in the middle of that.
		begins := l.sometime() / 2
		l.hangFrom = l.start.Add(begins)
		switch l.rand.IntN(4) {
		case 0:
			l.after(begins-time.Second, func() { toEach(1) })
		case 1:
			l.after(begins-time.Second, func() { toEach(6) })
		case 2:
			l.hangTogether = true
			l.after(begins-l.upTo(time.Second), func() { toEach(6) })
		}
		l.after(begins, func() { toEach(4) })
	}
	if l.on[throttling] {
		l.after(l.sometime()/2, func() { l.batch("refusing", 100, 429) })
	}
	if l.on[slowLog] {
		l.after(l.sometime(), l.flood)
	}
	if l.on[skew] {
		l.stream("limited", rate*0.7, "one")
	}
	if l.on[openTxn] {
		l.after(l.sometime()/2, l.leaveOpen)
	}
	if l.on[deadPeer] {
		l.after(l.sometime(), func() { l.nodes[2].crash(false) })
	}
	return busyUntil + coolDown
}

func (l *lasting) sometime() time.Duration { return warmUp + l.upTo(busyUntil-3*warmUp) }

func (l *lasting) send(r *reminder, event map[string]any) {
	event["id"], event["key"], event["destination"] = r.id, r.key, r.destination
	r.sentAt = l.now
	l.produce(r.home, event)
}

// stream has reminders come due at a steady pace. Half are scheduled beforehand.
func (l *lasting) stream(destination string, perSecond float64, key string) {
	for at := warmUp; at < busyUntil; at += time.Duration(float64(time.Second) / perSecond) {
		r := l.add(destination, key)
		if destination == "mixed" {
			r.always = map[int]int{0: 500, 1: 500, 2: 401}[l.rand.IntN(100)]
		}
		// Those that a slow log had held up would come all at once, and be over the rate.
		if l.chance(0.5) && (destination != "limited" || !l.on[slowLog]) {
			l.after(at, func() { l.send(r, map[string]any{}) })
			continue
		}
		r.notBefore = l.start.Add(at).Truncate(time.Millisecond)
		l.send(r, map[string]any{"not_before": r.notBefore})
	}
}

// batch sends reminders in a row. Unless always is zero, they get that status.
func (l *lasting) batch(destination string, n, always int) {
	for range n {
		r := l.add(destination, "")
		r.always = always
		l.send(r, map[string]any{})
	}
}

// flood sends more than a slow log takes in twenty seconds, for next year.
func (l *lasting) flood() {
	for range 500 {
		r := l.add("plain", "")
		r.notBefore = l.now.AddDate(1, 0, 0)
		l.send(r, map[string]any{"not_before": r.notBefore, "payload": strings.Repeat("x", 6<<10)})
		l.block(r.home)
	}
}

// leaveOpen begins a transaction that would cancel a reminder, and then restarts a processor.
func (l *lasting) leaveOpen() {
	r := l.reminders[l.ids[l.rand.IntN(len(l.ids))]]
	r.doubted = true
	l.log.append(&kgo.Record{Topic: l.cfg.Topics.Input, Partition: r.home, Value: fmt.Appendf(nil, `{"action":"cancel","id":%q}`, r.id)}, new(transaction))
	l.block(r.home)
	n := l.nodes[l.rand.IntN(2)]
	l.after(l.upTo(warmUp), func() {
		n.stop()
		l.after(time.Second, n.boot)
	})
}

func (l *lasting) block(partition int32) {
	if l.blockedFrom[partition].IsZero() {
		l.blockedFrom[partition] = l.now
	}
}

func (l *lasting) down(r *reminder) bool {
	return r.destination == "mixed" && !l.now.Before(l.outage) && l.now.Sub(l.outage) < 2*time.Second
}

// reply is a receiver that does nothing by chance.
func (l *lasting) reply(r *reminder) (result delivery.Result, tookEffect bool) {
	result = delivery.Result{Start: l.now, Duration: l.upTo(100 * time.Millisecond), Status: r.always}
	switch {
	case r.always == noReply || strings.HasPrefix(r.destination, "hanging") && !l.now.Before(l.hangFrom):
		result.Class, result.Reason, result.Duration = delivery.ClassUnknown, delivery.RequestTimeout, l.cfg.Destinations.PolicyFor(r.destination).Timeout
	case r.always == 429:
		result.Class, result.Reason = delivery.ClassThrottled, delivery.RateLimited
	case r.always == 401:
		result.Class, result.Reason = delivery.ClassThrottled, delivery.DestinationUnavailable
	case r.always != 0 || l.down(r):
		result.Class, result.Reason, result.Status = delivery.ClassTemporary, delivery.TemporaryProviderError, 500
	default:
		result.Class, result.Reason, result.Status, tookEffect = delivery.ClassDelivered, delivery.Accepted, 200, true
	}
	return result, tookEffect
}

func (l *lasting) inquire(job *dispatch.Job) dispatch.Report {
	report := dispatch.Report{Asked: true, Took: l.upTo(100 * time.Millisecond)}
	switch {
	case l.reminders[job.Reminder.ID].always == noReply:
		report.Took = l.cfg.Destinations.PolicyFor(job.Lane.Destination).Timeout
	case job.Kind == dispatch.Precheck:
		report.Answer.Finding = delivery.PrecheckPassed
	}
	return report
}

// writeTime is how long the log takes to write a transaction's records.
func (l *lasting) writeTime(records []*kgo.Record) (took time.Duration) {
	if l != nil && l.on[slowLog] {
		for _, r := range records {
			took += time.Duration(len(r.Key)+len(r.Value)) * time.Second / slowLogBytes
		}
	}
	return took
}
