package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/stack"
)

const lostLedger = "the ledger is lost"

var waysOut = regexp.MustCompile(lostLedger + ".*state_dir is kept.*duebell restore.*--accept-lost-ledger")

// refusesToStart returns what a processor says as it exits without serving.
func refusesToStart(s *stack.Stack, name string) string {
	s.T.Helper()
	p := s.Start("processor", name)
	if !p.ExitsBeforeLogging(`"msg":"serving"`) {
		s.T.Fatal("the processor started")
	}
	return p.Fails()
}

// replaceChangelog puts a new topic with the given records in the changelog's place.
func replaceChangelog(s *stack.Stack, partitions int32, records ...*kgo.Record) {
	s.T.Helper()
	s.DeleteTopics(s.Names.Changelog())
	s.CreateTopic(s.Names.Changelog(), partitions, "cleanup.policy", "compact")
	for _, r := range records {
		s.Produce(stack.To(r.Partition, &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value}))
	}
}

func TestProcessorDoesNotStartOnALostChangelog(t *testing.T) {
	t.Parallel()
	deleted := func(s *stack.Stack) { s.DeleteTopics(s.Names.Changelog()) }
	empty := func(s *stack.Stack) { replaceChangelog(s, 3) }
	// A router of the first release begins a ledger wherever it finds none.
	begunAgain := func(s *stack.Stack) { deleted(s); s.CreateTopics() }
	for name, c := range map[string]struct {
		lose            func(*stack.Stack)
		noDisk, noGroup bool
		evidence        string
	}{
		"deleted":                    {lose: deleted, evidence: "does not exist, but state_dir"},
		"deleted, with the disk":     {lose: deleted, noDisk: true, evidence: "does not exist, but group"},
		"empty":                      {lose: empty, noGroup: true, evidence: "is empty, but state_dir"},
		"begun again":                {lose: begunAgain, noGroup: true, evidence: "of an earlier topic"},
		"begun again, with the disk": {lose: begunAgain, noDisk: true, evidence: "has no rows, but group"},
		"without its first records": {noDisk: true, noGroup: true, evidence: "lacks a ledger's first record", lose: func(s *stack.Stack) {
			replaceChangelog(s, 3, &kgo.Record{Topic: s.Names.Changelog(), Key: []byte("rforgotten")})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "")
			p := s.Processor("a")
			events := stack.Events("r", 20, nil)
			s.Send(events...)
			s.ExpectAll(events, 1, delivered)
			p.Stop()
			c.lose(s)
			if c.noDisk {
				p.Wipe()
			}
			if c.noGroup {
				s.DeleteGroup()
			}

			// The second start shows that the first left the evidence as it was.
			for range 2 {
				if said := refusesToStart(s, "a"); !waysOut.MatchString(said) || !strings.Contains(said, c.evidence) {
					t.Fatalf("it said %q, want %q and the ways out", said, c.evidence)
				}
			}
			if kept := len(storedReminders(s, p.StateDir, 3)); !c.noDisk && kept != len(events) {
				t.Errorf("the disk has %d reminders", kept)
			}
		})
	}
}

func TestRouterAndDoctorKnowALostChangelog(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	s.Send(event{"id": "done"})
	s.Expect("done", 1, delivered)
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	s.Start("retry-router", "router").Complains(waysOut)
	operatorOf(s, p).does(exitUnhealthy, "doctor", s.Names.Changelog()+" is missing, but group", "duebell restore")
}

func TestAcceptedLossBeginsANewLedgerAtStartFrom(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	forwarded := idOnShard("forwarded", 1, 3)
	s.Send(event{"id": "before"})
	s.Produce(stack.To(0, event{"id": forwarded}.Record()))
	s.Expect("before", 1, delivered)
	s.Expect(forwarded, 1, delivered)
	p.Stop()
	s.Processor("away").Stop()
	s.DeleteTopics(s.Names.Changelog())

	s.Configure("start_from: latest")
	p = s.Start("processor", "a", "--accept-lost-ledger").Ready()
	operatorOf(s, p).sees(exitOK, "status", "ATTENTION", "--accept-lost-ledger has let a loss pass")
	s.Send(event{"id": "accepted"})
	s.Expect("accepted", 1, delivered)
	p.Stop()

	// One that was away meanwhile needs no flag.
	s.Processor("away").Stop()
	p = s.Processor("a")
	operatorOf(s, p).sees(exitOK, "status", "HEALTHY")
	s.Send(event{"id": "accepted"}, event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
}

func TestChangelogLostUnderARunningProcessorStopsIt(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*stack.Stack){
		"idle": func(s *stack.Stack) { s.DeleteTopics(s.Names.Changelog()) },
		"begun again under traffic": func(s *stack.Stack) {
			s.DeleteTopics(s.Names.Changelog())
			s.CreateTopics()
			s.Send(event{"id": "done"}, event{"id": "new"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, oneShard)
			// The flag covers a loss before the start, not one after it.
			p := s.Start("processor", "a", "--accept-lost-ledger").Ready()
			s.Send(event{"id": "done"})
			s.Expect("done", 1, delivered)
			operatorOf(s, p).sees(exitOK, "show done", "done  delivered")
			lose(s)
			p.NotReady(lostLedger)
			operatorOf(s, p).sees(exitIncomplete, "status", "INCOMPLETE", lostLedger, "duebell restore")
			s.Expect("new", 0)
			p.Kill()
			if _, kept := storedReminders(s, p.StateDir, 1)["done"]; !kept {
				t.Error("the disk lacks the reminder")
			}
		})
	}
}

func TestChangelogThatLostItsEndStopsTheShard(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	p := s.Processor("a")
	s.Send(event{"id": "kept"})
	s.Expect("kept", 1, delivered)
	front := s.Records(s.Names.Changelog())
	s.Send(event{"id": "forgotten"})
	s.Expect("forgotten", 1, delivered)
	p.Stop()
	replaceChangelog(s, 1, front...)

	p = s.Start("processor", "empty")
	p.NotReady("was read to offset 2, but " + s.Names.Changelog() + " goes only to offset 1")
	p.Stop()

	p = s.Start("processor", "empty", "--accept-lost-ledger")
	s.Expect("forgotten", 2, delivered, delivered)
	operatorOf(s, p).sees(exitOK, "status", "--accept-lost-ledger has let a loss pass")
}

func TestDiskOfAnotherDeploymentGivesWayOnlyIfItIsAMereCache(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	first := s.Names
	p := s.Processor("a")
	s.Send(event{"id": "first"})
	s.WaitCalls("first", 1)
	p.Stop()
	refused := func() {
		if said := refusesToStart(s, "a"); !strings.Contains(said, "correct topic and name") {
			t.Errorf("it exited with %q", said)
		}
	}
	s.Configure("name: " + first.Input + "-renamed")
	refused()

	s.Configure("topic: " + first.Input + "-other")
	p = s.Processor("a")
	s.Send(event{"id": "first"})
	s.WaitState("first", delivery.Delivered)
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	s.Configure("topic: " + first.Input + "-slip")
	refused()
	if _, kept := storedReminders(s, p.StateDir, 3)["first"]; !kept || s.Receiver.Total() != 2 {
		t.Errorf("after %d calls, the last copy is kept: %v", s.Receiver.Total(), kept)
	}
}

func TestDiskOfAKilledProcessorStillShowsItsLedger(t *testing.T) {
	t.Parallel()
	s := stack.New(t, oneShard)
	p := s.Processor("a")
	// Its transactions are then over. The broker would end an open one in the changelog that is created next.
	s.Send(event{"id": "last"})
	s.WaitState("last", delivery.Delivered)
	p.Kill()
	s.DeleteTopics(s.Names.Input, s.Names.Changelog())
	s.DeleteGroup()
	s.CreateTopics()
	if said := refusesToStart(s, "a"); !waysOut.MatchString(said) {
		t.Errorf("it exited with %q", said)
	}
}

func TestLedgerBegunAfreshSkipsTheOldInboxToo(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	forwarded := idOnShard("forwarded", 1, 3)
	s.Produce(stack.To(0, event{"id": forwarded}.Record()))
	s.Expect(forwarded, 1, delivered)
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	s.DeleteGroup()
	s.Configure("start_from: latest")
	s.Processor("empty")
	s.Send(event{"id": idOnShard("afterwards", 1, 3)})
	s.Expect(idOnShard("afterwards", 1, 3), 1, delivered)
}

func TestDamagedEventInTheInboxIsReported(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	p := s.Processor("a")
	s.Produce(stack.To(0, &kgo.Record{
		Topic: s.Names.Inbox(), Value: []byte{1, 0, 200},
		Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(contract.InboxEvent)}},
	}))
	operatorOf(s, p).sees(exitOK, "status", "ATTENTION", "offset 0 is passed over, since it is a malformed forwarded event")
}
