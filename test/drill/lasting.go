package main

import (
	"context"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
	"github.com/duebell/duebell/test/drill/trace"
)

// The lasting faults that are not made of reminders.
const (
	lastingSlowLog     = "slow-log"
	lastingTransaction = "transaction"
	lastingPeers       = "peers"
)

var lastingFaults = []string{
	trace.Poison, trace.Unauthorized, trace.Hanging, trace.Throttled, trace.Skew, lastingSlowLog, lastingTransaction, lastingPeers,
}

const (
	lastingProcessors = 3
	lastingRate       = 50
	// A shorter run would end too soon after its crashes for anything to be late.
	shortestLasting = time.Minute
	longestLasting  = time.Hour

	// promptBound is two probes of an open breaker, and a second to commit a lease.
	promptBound = 2*defaultProbe + time.Second
	// takeover follows the session timeout: a heartbeat brings the news, the broker
	// aborts the last owner's transaction, and the shard is restored.
	takeover  = 3*time.Second + abortEvery
	leastPace = 0.9
	// quotaWindow is how long Kafka slows every commit once a quota is used up. The crashes come
	// while it is, so the shards' last owners begin with such commits.
	quotaWindow = 10 * time.Second

	outageLength = 2 * time.Second
)

func (o options) lasts(fault string) bool { return slices.Contains(o.lasting, fault) }

// step is something that a lasting fault does, at a percentage of the run.
type step struct {
	fault   string
	percent int
	kind    string
	act     action
}

// steps has the crashes early and close together, since no wait counts during one.
func (o options) steps() []step {
	return slices.DeleteFunc([]step{
		{lastingSlowLog, 5, lastingSlowLog, (*drill).slowLog},
		{lastingTransaction, 5, lastingTransaction, (*drill).openTransaction},
		{lastingTransaction, 5, faultDowntime, (*drill).act},
		{lastingPeers, 25, faultLose, (*drill).act},
		{lastingPeers, 25, faultAdd, (*drill).act},
		{lastingPeers, 25, faultFreeze, (*drill).freezeOldest},
	}, func(s step) bool { return !o.lasts(s.fault) })
}

func (d *drill) at(percent int) time.Time {
	return d.start.Add(d.span / 100 * time.Duration(percent))
}

func (d *drill) freezeOldest(ctx context.Context, fault *report.Fault) error {
	victim := d.fleet.processors[0]
	fault.Detail = victim.name
	return d.freeze(ctx, victim, d.session+time.Second)
}

// lastingReplies is the receiver's script. Its outage comes when the first poison
// is due again, and so is at hand to be the breaker's probe.
func (d *drill) lastingReplies() func(check.Request) int {
	outage, hasOutage := d.at(70), d.lasts(trace.Poison)
	return func(q check.Request) int {
		switch destination, kind := trace.ParseID(q.ID); {
		case hasOutage && destination == trace.Mixed && q.At.After(outage) && q.At.Sub(outage) < outageLength:
			return http.StatusServiceUnavailable
		case kind == trace.Poison:
			return http.StatusInternalServerError
		case kind == trace.Unauthorized:
			return http.StatusUnauthorized
		case kind == trace.Throttled:
			return http.StatusTooManyRequests
		case kind == trace.Hanging:
			return 0
		}
		return http.StatusOK
	}
}

// endure starts the lasting faults, and lifts them at the end of the trace.
func (d *drill) endure(ctx context.Context) error {
	for _, s := range d.steps() {
		if err := sleep(ctx, time.Until(d.at(s.percent))); err != nil {
			return err
		}
		if err := d.inflict(ctx, s.kind, s.act); err != nil {
			return err
		}
		if s.kind == faultDowntime || s.kind == faultLose || s.kind == faultFreeze {
			from := d.journal[len(d.journal)-1].From
			d.evidence.Crashes = append(d.evidence.Crashes, check.Crash{From: from, Until: from.Add(d.session + takeover)})
		}
		if thawed := time.Now(); s.kind == faultFreeze && d.lasts(lastingSlowLog) {
			d.evidence.Crashes = append(d.evidence.Crashes, check.Crash{From: thawed, Until: thawed.Add(quotaWindow)})
		}
	}
	if err := sleep(ctx, time.Until(d.at(100))); err != nil {
		return err
	}
	return d.lift(ctx)
}

// lift ends the faults and cancels whatever is open. Under the default retries
// that would take hours to end, and the other checks need every outcome.
func (d *drill) lift(ctx context.Context) error {
	d.evidence.Lifted = time.Now()
	log.Printf("lifting the faults, and cancelling the %d reminders that are open", d.topics.open())
	d.receiver.release()
	if err := d.unblockLog(ctx); err != nil {
		return err
	}
	var cancels trace.Trace
	for _, a := range slices.Concat(d.arrivals, d.bulk) {
		if !d.topics.hasEnded(a) {
			cancels = append(cancels, trace.Arrival{Action: trace.Cancel, ID: a.ID, Key: a.Key, Partitioner: a.Partitioner})
		}
	}
	return d.topics.replay(ctx, cancels, time.Now())
}
