package e2e

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// Each folder of testdata/formats holds what one release stored for the same
// story. Every later build must open them all, so none is ever changed.
var recordFormats = flag.String("record-formats", "", "store today's formats in this new `folder` of testdata/formats")

const (
	formatsDir = "testdata/formats"
	// Nothing in a fixture may run out while it is kept.
	goldenSettings = `
topic: golden
partitions: 2
retention: 3650d
retry: {initial: 5s, jitter: 0, tiers: [5s], router_grace: 3650d, max_age: none}
destinations: {default: {}, held: {}}
`
	goldenShards = 2
)

var (
	goldenForward = idOnShard("forwarded", 1, goldenShards)
	goldenStates  = map[string]delivery.State{
		"delivered": delivery.Delivered, goldenForward: delivery.Delivered, "suppressed": delivery.Suppressed,
		"dead": delivery.DeadLettered, "expired": delivery.Expired, "review": delivery.Review,
		"scheduled": delivery.Scheduled, "paused": delivery.Eligible, "retryable": delivery.Retryable,
	}
)

func goldenEvent(id string) event {
	e := event{"id": id, "type": "golden", "payload": map[string]string{"for": id}}
	if id == "paused" {
		e["destination"] = "held"
	}
	return e
}

// storedRecord is one line of a fixture's topic.
type storedRecord struct {
	Partition  int32
	Key, Value []byte
	Headers    []kgo.RecordHeader
	Timestamp  time.Time
}

func goldenTopics(s *stack.Stack) map[string]string {
	return map[string]string{"changelog": s.Names.Changelog(), "inbox": s.Names.Inbox(), "tickets": s.Names.Retry(5 * time.Second)}
}

func TestRecordFormats(t *testing.T) {
	if *recordFormats == "" {
		t.Skip("only with -record-formats")
	}
	dir := filepath.Join(formatsDir, *recordFormats)
	s := stack.On(t, broker.Embedded(t), goldenSettings)
	s.Must(os.MkdirAll(formatsDir, 0o755))
	s.Must(os.Mkdir(dir, 0o755))
	s.Receiver.Script("dead", receiver.Status(400))
	s.Receiver.Script("review", receiver.AcceptAndHangUp())
	s.Receiver.Script("retryable", receiver.Status(503))
	p := s.Processor("a")
	operatorOf(s, p).does(0, "pause --destination held --actor on-call --note golden")

	s.Send(event{"id": "suppressed", "action": "cancel"}, event{"id": "ahead", "action": "cancel"})
	for id := range goldenStates {
		e := goldenEvent(id)
		switch id {
		case "scheduled":
			e["not_before"] = stack.In(3600 * 24 * time.Hour)
		case "expired":
			e["business_deadline"] = stack.In(-time.Hour)
		case goldenForward:
			s.Produce(stack.To(0, e.Record()))
			continue
		}
		s.Send(e)
	}
	for id, state := range goldenStates {
		s.WaitState(id, state)
	}
	p.Stop()
	backup, err := filepath.Abs(filepath.Join(dir, "backup.gz"))
	s.Must(err)
	operatorOf(s, p).does(0, "backup "+backup)
	s.Router()
	s.Until("the ticket is back", func() bool { return len(inboxTickets(s)) == 1 })

	for name, topic := range goldenTopics(s) {
		var lines strings.Builder
		for _, r := range s.Records(topic) {
			s.Must(json.NewEncoder(&lines).Encode(storedRecord{r.Partition, r.Key, r.Value, r.Headers, r.Timestamp.UTC()}))
		}
		s.Must(os.WriteFile(filepath.Join(dir, name+".jsonl"), []byte(lines.String()), 0o644))
	}
	s.Must(os.CopyFS(filepath.Join(dir, "state"), os.DirFS(p.StateDir)))
}

func inboxTickets(s *stack.Stack) (tickets []contract.Ticket) {
	for _, r := range s.Records(s.Names.Inbox()) {
		if ticket, err := contract.DecodeTicket(r.Value); err == nil {
			tickets = append(tickets, ticket)
		}
	}
	return tickets
}

// eachRelease runs a test on a new broker that holds the named topics of each fixture.
func eachRelease(t *testing.T, names []string, test func(s *stack.Stack, dir string)) {
	t.Parallel()
	releases, err := filepath.Glob(formatsDir + "/[^.]*")
	if err != nil || len(releases) == 0 {
		t.Fatalf("found no fixtures: %v", err)
	}
	for _, dir := range releases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			s := stack.On(t, broker.Embedded(t), goldenSettings)
			for _, name := range names {
				topic := goldenTopics(s)[name]
				policy := map[bool]string{true: "compact", false: "delete"}[name == "changelog"]
				_, err := s.Admin.CreateTopic(s.Context(), goldenShards, 1, map[string]*string{"cleanup.policy": &policy, "retention.ms": new("-1")}, topic)
				s.Must(err)
				for line := range strings.Lines(projectFile(t, "test/e2e/"+dir+"/"+name+".jsonl")) {
					var r storedRecord
					s.Must(json.Unmarshal([]byte(line), &r))
					s.Produce(stack.To(r.Partition, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp}))
				}
			}
			test(s, dir)
		})
	}
}

func TestReleasedChangelogAndTicketsOpen(t *testing.T) {
	eachRelease(t, []string{"changelog", "tickets"}, func(s *stack.Stack, _ string) {
		o := operatorOf(s, s.Processor("a"))
		for id, state := range goldenStates {
			if id == "paused" {
				o.does(0, "show paused", "deferred (paused)")
			} else if id != "retryable" {
				o.does(0, "show "+id, id+"  "+state.String())
			}
		}
		o.does(0, "actions", "pause", "on-call", "golden")

		// The ticket wakes its retry, finished ids stay finished, and the rest can go on.
		s.Router()
		for id := range goldenStates {
			s.Send(goldenEvent(id))
		}
		s.Send(goldenEvent("ahead"))
		s.WaitConsumed()
		o.does(0, "resume --destination held")
		o.does(0, "replay dead --yes")
		o.does(0, "replay expired --new-deadline +1h --yes")
		o.does(0, "resolve review --as resend --note checked")
		s.Send(event{"id": "scheduled", "action": "reschedule"})
		for _, id := range []string{"retryable", "paused", "dead", "expired", "review", "scheduled"} {
			expectPayloadBytes(s, id, `{"for":"`+id+`"}`)
		}
		s.Expect("ahead", 0, "suppressed cancelled")
		for _, id := range []string{"delivered", "suppressed", goldenForward} {
			s.Expect(id, 0)
		}
		if attempt := s.Receiver.Calls("retryable")[0].Attempt; attempt != 2 {
			s.T.Errorf("the retry is attempt %d", attempt)
		}
		s.Until("the router returned the ticket", func() bool {
			return slices.ContainsFunc(inboxTickets(s), func(ticket contract.Ticket) bool { return ticket.ID == "retryable" })
		})
	})
}

func TestReleasedInboxOpens(t *testing.T) {
	eachRelease(t, []string{"inbox"}, func(s *stack.Stack, _ string) {
		p := s.Processor("a")
		expectPayloadBytes(s, goldenForward, `{"for":"`+goldenForward+`"}`)
		operatorOf(s, p).sees(0, "actions", "pause", "on-call", "golden")
		if p.Stop(); len(inboxTickets(s)) != 1 || strings.Contains(p.Log(), "skipped") {
			s.T.Errorf("a record was not understood:\n%s", p.Log())
		}
	})
}

func TestReleasedStateDirectoryOpens(t *testing.T) {
	eachRelease(t, []string{"changelog"}, func(s *stack.Stack, dir string) {
		state := filepath.Join(s.Dir, "released")
		s.Must(os.CopyFS(state, os.DirFS(filepath.Join(dir, "state"))))
		states := map[string]delivery.State{}
		for id, r := range storedReminders(s, state, goldenShards) {
			states[id] = r.State
		}
		if !maps.Equal(states, goldenStates) {
			s.T.Errorf("the store has %v, want %v", states, goldenStates)
		}
		expectStoreEqualsChangelog(s, state, goldenShards)
	})
}

func TestReleasedBackupsAndStateDirectoriesRestore(t *testing.T) {
	t.Parallel()
	backups, _ := filepath.Glob(formatsDir + "/*/backup.gz")
	disks, _ := filepath.Glob(formatsDir + "/*/state")
	if len(backups) == 0 || len(disks) == 0 {
		t.Fatal("found no fixtures")
	}
	for _, source := range slices.Concat(backups, disks) {
		t.Run(strings.TrimPrefix(source, formatsDir+"/"), func(t *testing.T) {
			t.Parallel()
			s := stack.On(t, broker.Embedded(t), goldenSettings)
			s.Must(os.CopyFS(filepath.Join(s.Dir, "fixture"), os.DirFS(filepath.Dir(source))))
			o := operator{s, []string{"--config", s.WriteConfig("a")}}
			o.does(0, "restore fixture/"+filepath.Base(source)+" --on-unknown resend --yes")
			states := map[string]delivery.State{}
			for id, r := range s.Ledger() {
				states[id] = r.State
			}
			if !maps.Equal(states, goldenStates) {
				t.Errorf("the ledger has %v, want %v", states, goldenStates)
			}
			s.Processor("a")
			o.sees(0, "show paused", "deferred (paused)")
			o.does(0, "actions", "pause", "on-call", "golden")
			o.does(0, "replay dead --yes")
			for _, id := range []string{"retryable", "dead"} {
				expectPayloadBytes(s, id, `{"for":"`+id+`"}`)
			}
		})
	}
}

func TestAStoredBackupWithDestinationsRestores(t *testing.T) {
	t.Parallel()
	backup, err := filepath.Abs(formatsDir + "/v2/backup-with-destinations.gz")
	s := stack.On(t, broker.Embedded(t), goldenSettings+managedSettings(""))
	s.Must(err)
	operator{s, []string{"--config", s.WriteConfig("a")}}.sees(exitOK, "restore "+backup+" --yes", "1 managed destination too")
	operatorOf(s, s.Processor("a")).does(exitOK, "destinations show acme", "127.0.0.1", "/acme")
}
