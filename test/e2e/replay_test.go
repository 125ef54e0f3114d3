package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestThreeInTheMorning(t *testing.T) {
	t.Parallel()
	const settings = "kafka: {session_timeout: 20s}\nregions: {eu: {rate: %s}, us: {rate: 1/d}}"
	s := stack.New(t, fmt.Sprintf(settings, "1/d")).SpendBursts()
	fleet := []*stack.Process{s.Processor("a"), s.Processor("b"), s.Processor("c")}
	s.WaitMembers(3)
	o := operatorOf(s, fleet[0])
	o.sees(exitOK, "status", "HEALTHY")

	// The provider takes ten replayed calls, and throttles from then on.
	const backlog, taken = 2000, 10
	var throttling atomic.Bool
	s.Receiver.Default(func(receiver.Call) receiver.Reply {
		if throttling.Load() {
			return receiver.Throttle("3600")
		}
		return receiver.OK()
	})
	deadline := stack.In(3 * time.Hour).Truncate(time.Second)
	s.Send(stack.Events("eu", backlog, event{"region": "eu", "business_deadline": deadline})...)
	s.Send(stack.Events("us", 50, event{"region": "us", "business_deadline": deadline.Add(-time.Hour)})...)
	s.WaitConsumed()
	const cohort = "--state deferred --reason rate_budget_unavailable --region eu"
	var preview query.Preview
	s.Until("the preview counted all that were not delivered", func() bool {
		preview = answerTo[query.Preview](o, exitOK, "replay --limit 100 "+cohort)
		done := answerTo[query.Page](o, exitOK, "list --state delivered --region eu").Count
		return preview.Matched+done == backlog
	})
	if preview.Count != 100 || !preview.OldestDeadline.Equal(deadline) {
		t.Fatalf("the preview is %+v", preview)
	}
	t.Log("\n" + o.does(exitUnhealthy, "status", "DEGRADED", "at risk", "rate_budget_unavailable", fleet[1].URL(), fleet[2].URL()))
	text := o.does(exitOK, "replay --limit 100 --stop-on-429 10% --rate 10/s --note incident "+cohort, "Would replay 100 of", "Oldest deadline")
	t.Log("\n" + text)

	_, next, _ := strings.Cut(text, "  duebell ")
	replay := inBackground(o, strings.TrimSpace(next)+" --json")
	o.sees(exitOK, "operations", "10 of 100 replayed")
	throttling.Store(true)
	for _, row := range answerTo[query.Page](o, exitOK, fmt.Sprint("list --limit ", taken, " ", cohort)).Reminders {
		s.Receiver.Script(row.ID, receiver.OK())
	}
	s.Configure(fmt.Sprintf(settings, "3/s"))
	for _, p := range fleet {
		p.Reload()
	}
	var op query.Operation
	s.Must(json.Unmarshal([]byte(replay.ends(exitUnhealthy, "were throttled")), &op))
	if op.State != query.Stopped || op.Total != 100 || op.Applied >= 100 {
		t.Errorf("the replay ended as %+v", op)
	}
	var replayed int64
	for id, r := range s.Ledger() {
		if slices.ContainsFunc(r.Timeline, func(e delivery.Entry) bool { return e.Kind == delivery.EntryReplay }) {
			if replayed++; r.Region != "eu" {
				t.Errorf("%s was replayed", id)
			}
		}
		if n := s.Receiver.Count(id); n > 1 {
			t.Errorf("%s had %d calls", id, n)
		}
	}
	if replayed != op.Applied {
		t.Errorf("%d were replayed, and it reports %d", replayed, op.Applied)
	}
}

// background is a duebell command that is still running.
type background struct {
	operator
	*exec.Cmd
	stdout, stderr strings.Builder
}

func inBackground(o operator, command string) *background {
	b := &background{operator: o, Cmd: exec.CommandContext(o.Context(), stack.Program("duebell"), append(o.target[:2:2], strings.Fields(command)...)...)}
	b.Stdout, b.Stderr = &b.stdout, &b.stderr
	o.Must(b.Start())
	o.T.Cleanup(func() { _ = b.Process.Kill() }) // it has usually ended
	return b
}

func (b *background) ends(code int, text string) string {
	b.T.Helper()
	if err := b.Wait(); b.ProcessState.ExitCode() != code || !strings.Contains(b.stderr.String(), text) {
		b.T.Fatalf("it ended with %v, want %d and %q:\n%s%s", err, code, text, &b.stdout, &b.stderr)
	}
	return b.stdout.String()
}

// deadLetters sends n reminders whose first call is refused.
func deadLetters(o operator, n int) []event {
	o.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if c.N == 1 {
			return receiver.Status(400)
		}
		return receiver.OK()
	})
	events := stack.Events("dead", n, nil)
	o.Send(events...)
	o.sees(exitOK, "list --state dead_lettered --limit 1", fmt.Sprintf("1 of %d reminder", n))
	return events
}

func TestReplayTakesOnlyWhatWasNotSent(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `destinations: {default: {}, asks: {on_unknown: lookup, lookup: {url: "$RECEIVER/lookup/{{id}}", delivered_when: status == 200, not_sent_when: status == 404, settle: 1h}}}`)
	o := operatorOf(s, s.Processor("a"))
	dead := deadLetters(o, 1)
	s.Receiver.Script("sent", receiver.OK())
	s.Receiver.Script("review", receiver.Status(504))
	s.Receiver.Script("ambiguous", receiver.Status(504))
	s.Receiver.Script("expired", receiver.OK())
	s.Send(event{"id": "sent"}, event{"id": "review"}, event{"id": "ambiguous", "destination": "asks"},
		event{"id": "expired", "business_deadline": stack.In(-time.Hour)}, event{"id": "suppressed", "not_before": stack.In(time.Hour)})
	s.WaitConsumed()
	o.sees(exitOK, "show suppressed")
	o.does(exitOK, "cancel suppressed")
	o.sees(exitOK, "replay --since 1h", "Would replay 1 of 1", "1: it is delivered", "1: it is suppressed", "1: it is ambiguous", "1: it is review", "1: its deadline has passed")
	o.does(exitOK, "replay --since 1h --new-deadline +1h --yes", "2 of 2 replayed (2 delivered")
	for _, id := range []string{"sent", "suppressed", "ambiguous", "review"} {
		o.does(exitFailed, "replay --yes "+id, "Skipped 1")
	}
	s.ExpectAll(dead, 2, deadLettered, delivered)
	s.Expect("expired", 1, "expired business_deadline_reached", delivered)
	s.Expect("sent", 1, delivered)
	s.Expect("suppressed", 0, cancelled)
	s.Expect("ambiguous", 1)
	s.Expect("review", 1, inReview)
}

func TestFiftyReplaysStayBounded(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.Receiver.Script("r", receiver.Status(400).WithBody(strings.Repeat("x", 20<<10)))
	o := operatorAt(s, s.Processor("a").URL())
	s.Send(event{"id": "r"})
	o.sees(exitOK, "show r", "dead_lettered")
	for range 50 {
		o.does(exitOK, "replay r --yes", "1 failed")
	}
	s.Expect("r", 51, slices.Repeat([]string{deadLettered}, 51)...)
	outcomes := s.Records(s.Names.Error())
	for _, r := range slices.Concat(outcomes, s.Records(s.Names.Changelog())) {
		if len(r.Value) > 4<<10 || len(r.Headers) > len(outcomes[0].Headers) {
			t.Fatalf("a record of %s has %d bytes and %d headers", r.Topic, len(r.Value), len(r.Headers))
		}
	}
}

func TestReplayCommandDeliveredTwiceIsAppliedOnce(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.Receiver.Script("r", receiver.Status(400))
	o := operatorOf(s, s.Processor("a"))
	s.Send(event{"id": "r"})
	o.sees(exitOK, "show r", "dead_lettered")
	o.does(exitOK, "replay r --yes")
	o.does(exitOK, "replay r --yes")
	commands := s.Records(s.Names.Inbox())
	// Each replay has one for the reminder, and one for its end.
	if len(commands) != 4 {
		t.Fatalf("the inbox has %d records", len(commands))
	}
	for _, r := range commands {
		s.Produce(&kgo.Record{Topic: r.Topic, Value: r.Value, Headers: r.Headers})
	}
	// This command is behind the copies, so they have been read once it is done.
	o.does(exitOK, "pause --destination default")
	o.does(exitOK, "list --state dead_lettered", "1 of 1")
	s.Expect("r", 3, deadLettered, deadLettered, deadLettered)
}

func TestManyDeadLettersAreCountedListedAndReplayed(t *testing.T) {
	const n = 25_000
	s := stack.New(t, "kafka: {session_timeout: 30s}")
	o := operatorOf(s, s.Processor("a"))
	events := deadLetters(o, n)
	o.does(exitOK, "status", "25000 dead letters")
	listed := map[string]bool{}
	for line := range strings.Lines(o.does(exitOK, "list --state dead_lettered --all", "25000 of 25000")) {
		if id := strings.Fields(line)[0]; strings.HasPrefix(id, "dead") {
			listed[id] = true
		}
	}
	if len(listed) != n {
		t.Errorf("%d were listed", len(listed))
	}
	o.does(exitOK, "replay --state dead_lettered --yes", "25000 of 25000 replayed (25000 delivered")
	s.ExpectAll(events, 2, deadLettered, delivered)
}

// At a low rate a wave is one reminder, and one failure is no sign that the cause remains.
func TestSmallWavesOfAReplayAreJudgedTogether(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	o := operatorOf(s, s.Processor("a"))
	s.Receiver.Script("bad", receiver.Status(400))
	s.Send(event{"id": "bad"})
	s.Expect("bad", 1, deadLettered)
	good := stack.Events("good", 2, nil)
	for _, e := range good {
		s.Receiver.Script(e["id"].(string), receiver.Status(400), receiver.OK())
	}
	s.Send(good...)
	o.sees(exitOK, "list --state dead_lettered", "3 of 3")
	o.does(exitOK, "replay --state dead_lettered --rate 1.9/s --yes", "Partly done: 3 of 3 replayed (2 delivered, 0 throttled, 1 failed")
	s.ExpectAll(good, 2, deadLettered, delivered)
	s.Expect("bad", 2, deadLettered, deadLettered)

	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(400) })
	s.Send(stack.Events("worse", 20, event{"type": "worse"})...)
	o.sees(exitOK, "list --state dead_lettered --type worse", "20 of 20")
	o.does(exitUnhealthy, "replay --type worse --rate 3/s --yes", "6 of the last 6 calls failed", "14 not reached")
}

func TestReplayStops(t *testing.T) {
	t.Parallel()
	// At this rate the second reminder is never reached.
	const slowly = "replay --state dead_lettered --rate 1/h --yes"
	started := func(o operator) { o.sees(exitOK, "operations", "1 of 5 replayed (1 delivered") }
	for name, stop := range map[string]func(operator, *stack.Process){
		"on Ctrl-C": func(o operator, _ *stack.Process) {
			replay := inBackground(o, slowly+" --actor ann")
			started(o)
			o.Must(replay.Process.Signal(os.Interrupt))
			replay.ends(exitUnhealthy, "an operator stopped it")
			o.sees(exitOK, "actions --limit 1", "ann  stop", "interrupted")
		},
		"when told to": func(o operator, p *stack.Process) {
			id := answerTo[query.Operation](o, exitOK, slowly+" --detach").ID
			started(o)
			o.does(exitOK, "operations stop "+id+" --actor bob --note mistaken", "Ended early: 1 of 5")
			o.does(exitOK, "operations stop "+id+" --actor late")
			o.sees(exitOK, "actions --limit 1", "bob  stop  operation "+id, "mistaken")
			newDescribedAPI(o.Stack, p.URL()).expect(200, "GET /v1/actions", "")
			o.does(exitUnhealthy, "operations watch "+id)
		},
		"with its processor": func(o operator, p *stack.Process) {
			replay := inBackground(o, slowly)
			started(o)
			p.Kill()
			replay.ends(exitFailed, "lost sight of replay")
			o.Processor("a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "")
			p := s.Processor("a")
			o := operatorOf(s, p)
			deadLetters(o, 5)
			stop(o, p)
			if text := o.sees(exitOK, "operations"); strings.Contains(text, " running ") {
				t.Error(text)
			}
			o.does(exitOK, "list --state dead_lettered", "4 of 4")
			actions := slices.DeleteFunc(answerTo[query.Actions](o, exitOK, "actions").Actions, func(a query.Action) bool { return a.Kind == "stop" })
			if len(actions) != 1 || actions[0].Applied != 1 || s.Receiver.Total() != 6 {
				t.Errorf("there were %d calls, and the actions are %+v", s.Receiver.Total(), actions)
			}
		})
	}
}

func TestReplayStopsBehindAnotherRemindersThrottle(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	o := operatorOf(s, s.Processor("a"))
	dead := deadLetters(o, 30)
	s.Receiver.Script("other", receiver.Throttle("3600"))
	s.Send(event{"id": "other"})
	o.sees(exitOK, "show other", "rate_limited")
	o.does(exitUnhealthy, "replay --state dead_lettered --yes", "10 of 30 replayed", "Retry-After holds the last 10 back")
	s.ExpectAll(dead, 1, deadLettered)
}

func TestReplayStopsWhenItsOwnCallsAreThrottled(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {throttle_scope: reminder}")
	o := operatorOf(s, s.Processor("a"))
	deadLetters(o, 30)
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Throttle("3600") })
	o.does(exitUnhealthy, "replay --state dead_lettered --yes", "10 of 30 replayed", "which is over 10%")
	o.sees(exitOK, "list --reason rate_limited", "10 of 10")
	if n := s.Receiver.Total(); n != 40 {
		t.Errorf("there were %d calls", n)
	}
}

func TestReplayRejectedAfterAReload(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "regions: {eu: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	early := stack.Events("early", 3, event{"region": "us", "payload": event{"n": 1}})
	s.Send(append(early, event{"id": "broken", "region": "eu", "nonsense": 1})...)
	s.ExpectAll(early, 0, rejectedByContract)
	s.Expect("broken", 0, rejectedByContract)
	o.does(exitOK, "replay --rejected", "Would replay 0", "4: it still breaks the contract")
	s.Configure("regions: {eu: {}, us: {}}")
	p.Reload()
	o.does(exitOK, "replay --rejected", "Would replay 3 of 3", "1: it still breaks the contract")
	o.does(exitOK, "replay --rejected --limit 2 --yes", "2 of 2 replayed")
	// A second batch goes on from the first.
	o.does(exitOK, "replay --rejected", "Would replay 1 of 1", "2: it is already in the ledger")
	o.does(exitOK, "replay --rejected --limit 2 --yes", "1 of 1 replayed")
	s.ExpectAll(early, 1, rejectedByContract, delivered)
	if body := string(s.Receiver.Calls("early0")[0].Body); !strings.Contains(body, `{"n":1}`) {
		t.Errorf("the receiver got %s", body)
	}
}

func TestReplayRejectedDoesNotSendWhatTheLedgerHasForgotten(t *testing.T) {
	t.Parallel()
	const settings = "partitions: 1\nretention: 2s\nregions: "
	s := stack.New(t, settings+"{eu: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	s.Send(event{"id": "r", "region": "us"})
	s.Expect("r", 0, rejectedByContract)
	s.Configure(settings + "{eu: {}, us: {}}")
	p.Reload()
	s.Send(event{"id": "r", "region": "us"})
	s.Expect("r", 1, rejectedByContract, delivered)
	o.sees(exitNotFound, "show r")
	o.does(exitOK, "replay --rejected --yes", "0 of 0 replayed")
	o.does(exitOK, "replay --rejected", "1: it is older than retention")
}

func TestReplayRejectedHeedsOtherRejectionsOfTheID(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\nregions: {eu: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	s.Send(event{"id": "imported", "region": "us", "action": "import_delivered"})
	for _, id := range []string{"imported", "moved", "repeated", "repeated"} {
		s.Send(event{"id": id, "region": "us", "type": "rent"})
	}
	s.Send(event{"id": "moved", "region": "us", "action": "reschedule", "not_before": stack.In(time.Hour)})
	o.sees(exitOK, "replay --rejected", "6: it still breaks the contract")
	s.Configure("partitions: 1\nregions: {eu: {}, us: {}}")
	p.Reload()
	o.does(exitOK, "replay --rejected --type rent", "Would replay 1 of 1", "2: a cancel, a reschedule or an import of its id", "1: it repeats")
	o.does(exitOK, "replay --rejected --type rent --yes", "1 of 1 replayed (1 delivered")
	s.Expect("repeated", 1, rejectedByContract, rejectedByContract, delivered)
	s.Expect("imported", 0, rejectedByContract, rejectedByContract)
	s.Expect("moved", 0, rejectedByContract, rejectedByContract)
}

func TestReplayRejectedStopsWhenThrottled(t *testing.T) {
	t.Parallel()
	const settings = "destination_defaults: {throttle_scope: reminder}\nregions: "
	s := stack.New(t, settings+"{eu: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Throttle("3600") })
	s.Send(stack.Events("early", 30, event{"region": "us"})...)
	o.sees(exitOK, "replay --rejected", "30: it still breaks the contract")
	s.Configure(settings + "{eu: {}, us: {}}")
	p.Reload()
	if op := answerTo[query.Operation](o, exitUnhealthy, "replay --rejected --yes"); op.Applied != 10 || op.Throttled == 0 || len(op.Skipped) > 0 {
		t.Errorf("the replay ended as %+v", op)
	}
}
