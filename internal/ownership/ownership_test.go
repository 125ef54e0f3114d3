package ownership

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const (
	drainLimit  = 20 * time.Second
	commitLimit = 10 * time.Second
)

// driver plays a script. Each line is an event and, after "=>", the actions that it must give.
type driver struct {
	*Machine
	now time.Time
	// busy shards have calls whose results are not committed.
	busy map[int32]bool
	// tenures has each one that was begun, by shard.
	tenures map[int32][]*Tenure
}

func newDriver() *driver {
	return &driver{New(drainLimit, commitLimit), time.Unix(1e9, 0), map[int32]bool{}, map[int32][]*Tenure{}}
}

func (d *driver) event(name string, numbers []int32) (actions []Action) {
	switch name {
	case "assigned":
		actions = d.Assigned("m", numbers)
	case "restored", "restored-first":
		all := d.tenures[numbers[0]]
		if name == "restored-first" {
			all = all[:1]
		}
		actions = d.Restored(all[len(all)-1])
	case "revoked":
		actions = d.Revoked(numbers, d.now)
	case "lost":
		actions = d.Lost(numbers)
	case "failed":
		actions = d.CommitFailed(d.now)
	case "reopen":
		actions = d.Reopen()
	case "stop", "stop-awaited":
		actions = d.Stop(name == "stop-awaited", d.now)
	case "busy", "idle":
		d.busy[numbers[0]] = name == "busy"
	case "seconds":
		d.now = d.now.Add(time.Duration(numbers[0]) * time.Second)
	}
	ticked, _ := d.Tick(d.now, func(number int32) bool { return !d.busy[number] })
	actions = append(actions, ticked...)
	for _, a := range actions {
		if a.Verb == Restore {
			d.tenures[a.Tenure.Shard] = append(d.tenures[a.Tenure.Shard], a.Tenure)
		}
	}
	return actions
}

func describe(actions []Action) string {
	var all []string
	for _, a := range actions {
		text := [...]string{"restore", "open", "drain", "pass", "release", "acknowledge"}[a.Verb]
		if a.Tenure != nil {
			text += fmt.Sprint(" ", a.Tenure.Shard)
		}
		if a.Pause > 0 {
			text += " after " + a.Pause.String()
		}
		if a.Verb == Release {
			text += " " + map[Cause]string{HandedOver: "clean", TimedOut: "late", WasLost: "lost", Reopened: "again"}[a.Cause]
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

var scripts = map[string]string{
	"a handover waits for calls": `
		assigned 0 1 => restore 0, restore 1
		assigned 0 1
		restored 0   => open 0
		restored 1   => open 1
		busy 0
		revoked 0 1  => drain 0, pass 0, drain 1, pass 1, release 1 clean
		seconds 19
		idle 0       => release 0 clean, acknowledge`,
	"a handover has a limit, which a stop does not extend": `
		assigned 0 => restore 0
		restored 0 => open 0
		busy 0
		revoked 0  => drain 0, pass 0
		seconds 19
		stop
		seconds 1  => release 0 late, acknowledge`,
	"a stop passes a shard on only once another processor waits for it": `
		assigned 0 1 => restore 0, restore 1
		restored 0   => open 0
		restored 1   => open 1
		busy 0
		busy 1
		stop         => drain 0, drain 1
		revoked 0    => pass 0
		stop-awaited => pass 0, pass 1`,
	"a revoke waits only for its own shards": `
		assigned 0 1 => restore 0, restore 1
		restored 0   => open 0
		busy 0
		stop         => drain 0, release 1 clean
		assigned 0 2
		revoked 2    => acknowledge`,
	"a shard that is being restored is let go at once, and not opened afterwards": `
		assigned 0 => restore 0
		revoked 0  => release 0 clean, acknowledge
		restored 0`,
	"a failed commit restores only the open shards": `
		assigned 0 1 => restore 0, restore 1
		restored 0   => open 0
		failed       => release 0 again, restore 0 after 50ms
		restored-first 0
		restored 0   => open 0
		restored 1   => open 1`,
	"a failed commit in a handover restores the shard to record its results": `
		assigned 0 => restore 0
		restored 0 => open 0
		busy 0
		revoked 0  => drain 0, pass 0
		seconds 15
		failed     => release 0 again, restore 0 after 50ms
		restored 0 => open 0, drain 0, pass 0
		seconds 5  => release 0 late, acknowledge`,
	"pauses grow while commits fail, and are forgotten": `
		assigned 0 => restore 0
		failed
		failed
		restored 0 => open 0
		failed     => release 0 again, restore 0 after 200ms
		failed
		failed
		failed
		restored 0 => open 0
		failed     => release 0 again, restore 0 after 2s
		restored 0 => open 0
		reopen     => release 0 again, restore 0
		restored 0 => open 0
		seconds 25
		failed     => release 0 again, restore 0 after 50ms`,
	"a loss waits for nothing, and an earlier restore does not open the next tenure": `
		assigned 0 1 => restore 0, restore 1
		restored 0   => open 0
		busy 0
		lost 0 1 2   => release 0 lost, release 1 lost
		assigned 1   => restore 1
		restored-first 1
		restored 1   => open 1`,
}

func TestScripts(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			d := newDriver()
			for line := range strings.Lines(strings.TrimSpace(script)) {
				event, want, _ := strings.Cut(line, "=>")
				words := strings.Fields(event)
				var numbers []int32
				for _, word := range words[1:] {
					n, _ := strconv.Atoi(word)
					numbers = append(numbers, int32(n))
				}
				if got := describe(d.event(words[0], numbers)); got != strings.TrimSpace(want) {
					t.Fatalf("%s\ngave: %s", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func TestTickWakesAtTheNearestLimit(t *testing.T) {
	d := newDriver()
	d.busy = map[int32]bool{0: true, 1: true}
	d.event("assigned", []int32{0, 1})
	d.event("revoked", []int32{1})
	want := d.now.Add(drainLimit)
	d.event("seconds", []int32{5})
	d.event("stop", nil)
	if _, wake := d.Tick(d.now, func(int32) bool { return false }); !wake.Equal(want) {
		t.Errorf("it wakes at %s, want %s", wake, want)
	}
}

// Whatever happens, a caller that carries out the actions has what the roles say, the fence
// is shut for every tenure that has ended, and a stop ends within the limit.
func TestActionsFollowRoles(t *testing.T) {
	events := []string{"assigned", "restored", "restored-first", "revoked", "lost", "failed", "reopen", "stop", "stop-awaited", "busy", "idle", "seconds"}
	rapid.Check(t, func(t *rapid.T) {
		d, begun, open := newDriver(), map[int32]*Tenure{}, map[int32]bool{}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			name, number := rapid.SampledFrom(events).Draw(t, "event"), rapid.Int32Range(0, 2).Draw(t, "shard")
			if strings.HasPrefix(name, "restored") && d.tenures[number] == nil {
				continue
			}
			for _, a := range d.event(name, []int32{number}) {
				if a.Verb == Acknowledge {
					continue
				}
				n := a.Tenure.Shard
				switch {
				case a.Verb == Restore && begun[n] == nil:
					begun[n] = a.Tenure
				case a.Verb == Open && begun[n] == a.Tenure && !open[n], (a.Verb == Drain || a.Verb == PassOn) && open[n]:
					open[n] = true
				case a.Verb == Release && begun[n] == a.Tenure:
					begun[n], open[n] = nil, false
				default:
					t.Fatalf("%s is out of order", describe([]Action{a}))
				}
			}
			for n, all := range d.tenures {
				wrong := func(tenure *Tenure) bool { return AllHeld([]*Tenure{tenure}) != (tenure == begun[n]) }
				if role := d.Role(n); role.IsOpen() != open[n] || (role == None) != (begun[n] == nil) || slices.ContainsFunc(all, wrong) {
					t.Fatalf("shard %d has role %d, is open: %v, and has the tenures %v", n, role, open[n], all)
				}
			}
		}
		d.event("stop", nil)
		d.event("seconds", []int32{int32(drainLimit.Seconds())})
		if !d.Stopped() {
			t.Fatalf("shards %v are left", d.Shards())
		}
	})
}
