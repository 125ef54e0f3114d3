//go:build upgrade

package upgrade

import (
	"strings"
	"testing"
	"time"
)

func TestFleetRollsUnderTraffic(t *testing.T) {
	eachRelease(t, func(t *testing.T, r released) { securedFleet(t, r, "processor").roll(thisBuild()) })
}

// roll takes three processors from the release to the next build, with one step back.
func (f *fleet) roll(next build) {
	old := f.release.build
	router := f.startRouter(old)
	f.start(old, "a", "b", "c")
	traffic := f.startTraffic()
	operator{f, old, nil}.operate()

	f.replace("a", next)
	f.operateMixed("c", "a")
	f.replace("b", next)
	f.holdLevel(func() { f.operateMixed("c", "b") })

	f.handBack("a", "b")
	f.start(old, "a")
	f.start(next, "b")
	f.operateMixed("a", "b")
	f.replace("a", next)
	f.operateMixed("c", "a")
	f.expectLevel(f.release.level)

	lastReleased := time.Now()
	f.replace("c", next)
	if f.release.level < thisLevel {
		f.expectLevelToRise(lastReleased)
		f.expectReleaseRefused("c")
	}
	f.expectStandbys()
	// The router that ran through all this, and then one that has to start on today's topics.
	f.expectRetry("retried-by-running-router")
	router.Stop()
	router = f.startRouter(old)
	f.expectRetry("retried-by-fresh-router")
	operator{f, old, nil}.useEveryCommand()

	router.Stop()
	f.startRouter(thisBuild())
	f.expectRetry("retried-by-new-router")
	traffic.finish()
}

// handBack stops this build's processors, so that the released ones must restore
// from the changelog, and read in the inbox, whatever was written for their shards.
func (f *fleet) handBack(disks ...string) {
	f.T.Helper()
	for _, disk := range disks {
		if f.callsBy(f.members[disk].build) == 0 {
			f.T.Fatalf("%s made no call, so it has written too little to hand back", disk)
		}
		f.stop(disk)
	}
}

func (f *fleet) expectRetry(id string) {
	f.T.Helper()
	f.Send(reminder(id, nil))
	f.Expect(id, kinds["retried"].calls, delivered)
}

// expectStandbys waits until every shard has a warm one, as it may once the last released processor has gone.
func (f *fleet) expectStandbys() {
	f.T.Helper()
	f.Until("every shard had a warm standby", func() bool {
		warm, shards := 0, 0.0
		for _, m := range f.members {
			_, text := m.Get("/metrics")
			warm, shards = warm+strings.Count(text, `state="warm"`), m.Metric("duebell_shards")
		}
		return warm > 0 && warm == int(shards)
	})
}
