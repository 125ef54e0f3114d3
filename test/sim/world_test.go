// Package sim runs the real engine, ownership machine and store against a simulated
// log, group, clock, operator and receiver. Everything that happens follows from one seed.
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

const (
	shards  = 3
	session = 6 * time.Second
	// storm is how long events and faults keep coming; calm is time enough to
	// finish everything afterwards.
	storm = 40 * time.Second
	calm  = 10 * time.Minute

	rate, burst = 20, 4
)

var settings = fmt.Sprintf(`
success_topic: true
concurrency: 8
retry: {max_attempts: 3, initial: 500ms, multiplier: 3, max: 5s, tiers: [1s], router_grace: 2s, max_age: 5m}
destination_defaults: {url: "http://receiver.invalid", timeout: 3s, breaker: {failures: 5, probe: 1s}}
destinations:
  plain: {}
  lined: {ordered: true}
  resent: {on_unknown: resend}
  limited: {rate: %d/s, burst: %d}
  asked:
    on_unknown: lookup
    lookup: {url: "http://receiver.invalid", delivered_when: status == 200, not_sent_when: status == 404, settle: 1s}
    precheck: {url: "http://receiver.invalid"}
  ordered:
    on_exhausted: block
    on_unknown: lookup
    lookup: {url: "http://receiver.invalid", delivered_when: status == 200, not_sent_when: status == 404, settle: 1s, max_attempts: 50}
`, rate, burst)

// destinations has each as often as it should be drawn.
var destinations = []string{"plain", "limited", "limited", "asked", "ordered", "lined", "resent"}

// reloads are what a node may be given for a while instead, as edits of the settings.
var reloads = [][2]string{
	{"  plain: {}\n", ""},
	{"lined: {ordered: true}", "lined: {}"},
	{fmt.Sprintf("rate: %d/s", rate), "rate: 6/m"},
	{`    precheck: {url: "http://receiver.invalid"}`, ""},
	{"  asked:\n", "  asked: {}\n  other:\n"},
}

// sabotage takes one safeguard out, to show that the checks notice.
type sabotage string

const (
	intact              sabotage = ""
	noFence             sabotage = "the fence"
	noLeaseCommit       sabotage = "the lease commit"
	noCatchUp           sabotage = "the look ahead for cancels"
	noInboxWait         sabotage = "the wait for a forwarded cancel"
	noLoanWait          sabotage = "the wait for loans at a handover"
	noProofOfMembership sabotage = "a lender's proof of membership"
	noGate              sabotage = "the gate"
	noRate              sabotage = "the rate limit"
	noReschedule        sabotage = "reschedules"
	noDrain             sabotage = "the wait for calls at a handover"
	noRelease           sabotage = "the release of lost shards"
	noCommitOrder       sabotage = "the wait for the commit before"
	noReport            sabotage = "the report of a job that never started"
	noReceipts          sabotage = "the receipts of commands"
	noJournal           sabotage = "the journal"
	noBootID            sabotage = "the boot id"
	noFileID            sabotage = "the journal's own name for its file"
	noLateResults       sabotage = "results in the inbox"
	noEndOfRun          sabotage = "the end of a run at a failure"
	noStoredPauses      sabotage = "the pauses in the changelog"
)

type world struct {
	t        testing.TB
	rand     *rand.Rand
	sabotage sabotage
	// gentle runs have no crash or freeze, so they may have no expired lease.
	gentle bool
	// withRuns gives the ordered destination quick answers and long lines. followed counts the calls that waited in a run.
	withRuns bool
	followed int
	// level is the first in some runs, where results cannot go through the inbox.
	level wire.Level
	// lasting is nil, unless the world has faults that never end instead of a storm.
	lasting *lasting
	steps   int

	start, now time.Time
	agenda     agenda
	scheduled  int

	cfg     *config.Config
	reloads []*config.Config
	layout  topics.Layout
	log     *log
	nodes   []*node
	// owners is the group's view, and wanted the spread that it is moving toward.
	owners, wanted [shards]*node

	reminders map[string]*reminder
	ids       []string
	homes     [shards][]*reminder
	calls     []*call
	faults    int
	breaches  []string
	history   io.Writer

	// paused is what the operator has paused and not yet resumed. pausedIn says which shards have committed that.
	paused     query.Scope
	pausedIn   [shards]bool
	operations int
	// receipts has the name of each, after its shard.
	receipts map[string]bool
}

func edited(old, with string) *config.Config {
	cfg, err := config.Parse("sim.yaml", []byte(strings.Replace(settings, old, with, 1)))
	if err != nil {
		panic(err)
	}
	return cfg
}

// parsed is the settings, and then the reloads.
var parsed = sync.OnceValue(func() (all []*config.Config) {
	for _, edit := range append([][2]string{{}}, reloads...) {
		all = append(all, edited(edit[0], edit[1]))
	}
	return all
})

func newWorld(t testing.TB, seed uint64, s sabotage) *world {
	cfg := parsed()[0]
	if s == noRate {
		cfg = edited(fmt.Sprintf("{rate: %d/s, burst: %d}", rate, burst), "{}")
	}
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), sabotage: s, gentle: seed%4 == 0, withRuns: seed%3 == 0, cfg: cfg, reloads: parsed(), receipts: map[string]bool{},
		start: time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC), reminders: map[string]*reminder{},
	}
	w.now, w.layout.Shards, w.level = w.start, shards, wire.NewestLevel
	if seed%7 == 0 {
		w.level = wire.FirstLevel
	}
	w.layout.Topics = map[string]topics.Topic{cfg.Topics.Error(): {Retention: -1}}
	w.log = &log{world: w, partitions: map[place][]entry{}}
	return w
}

// run plays the seed out and returns the promises that were broken.
func (w *world) run() []string {
	for range 3 {
		w.nodes = append(w.nodes, newNode(w))
	}
	plan, audit := w.planStorm, w.audit
	if w.lasting != nil {
		plan, audit = w.lasting.plan, w.lasting.audit
	}
	for length := plan(); len(w.agenda) > 0 && w.agenda[0].at.Sub(w.start) < length && len(w.breaches) == 0; w.steps++ {
		next := heap.Pop(&w.agenda).(appointment)
		w.now = next.at
		next.do()
	}
	if len(w.breaches) == 0 {
		audit()
	}
	for _, n := range w.nodes {
		n.halt()
	}
	return w.breaches
}

// planStorm returns how long the world must run.
func (w *world) planStorm() time.Duration {
	w.nodes[0].boot()
	w.nodes[1].boot()
	w.produceEvents()
	w.operate()
	for range 12 {
		w.after(w.upTo(storm), w.fault)
	}
	for _, n := range w.nodes {
		w.after(w.upTo(storm), n.copyDisk)
	}
	w.after(storm, func() {
		for _, n := range w.nodes {
			n.boot()
		}
	})
	return storm + calm
}

func (w *world) fault() {
	w.faults++
	n := w.nodes[w.rand.IntN(len(w.nodes))]
	kinds := 7
	if w.gentle {
		kinds = 3
	}
	switch w.rand.IntN(kinds) {
	case 0:
		n.boot()
	case 1:
		if w.chance(0.3) {
			w.rush()
		}
		w.after(w.upTo(time.Second), n.stop)
		w.after(time.Second+w.upTo(10*time.Second), n.boot)
	case 2:
		n.failCommits += 1 + w.rand.IntN(3)
	case 3, 4:
		n.amidCalls(w.now.Add(w.upTo(3*time.Second)), func() {
			n.crash(w.chance(0.3))
			w.regret()
			// Some come back only after their leases have run out.
			w.after(w.upTo([]time.Duration{10 * time.Second, 25 * time.Second}[w.rand.IntN(2)]), n.boot)
		})
	default:
		d := w.upTo(3 * session)
		if n.freeze(d); w.chance(0.3) {
			w.after(d, w.rush)
		}
	}
}

func (w *world) breach(promise, format string, args ...any) {
	w.breaches = append(w.breaches, fmt.Sprintf("%s: at %s, ", promise, w.now.Sub(w.start))+fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatal(err)
	}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d))) + 1
}

func (w *world) after(d time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.agenda, appointment{w.now.Add(max(d, 0)), w.scheduled, do})
}

type appointment struct {
	at    time.Time
	order int
	do    func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at.Before(a[j].at) || a[i].at.Equal(a[j].at) && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
