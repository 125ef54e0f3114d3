package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const mayHaveBeenSent = "review imported"

func destroyTopics(s *stack.Stack) {
	s.T.Helper()
	s.DeleteTopics(s.Names.Input, s.Names.Changelog(), s.Names.Inbox(), s.Names.Error(), s.Names.Success(), s.Names.Retry(time.Second))
}

// bringForward makes scheduled reminders due, as the passing of time would.
func bringForward(s *stack.Stack, events ...event) {
	s.T.Helper()
	var reschedules []event
	for _, e := range events {
		reschedules = append(reschedules, event{"action": "reschedule", "id": e["id"]})
	}
	s.Send(reschedules...)
}

func TestLargeLedgerIsBackedUpUnderTrafficAndRestored(t *testing.T) {
	t.Parallel()
	const finished, notDue, comingDue = 40_000, 40_000, 20_000
	s := stack.New(t, "partitions: 4")
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	done, later := stack.Events("done", finished, nil), stack.Events("later", notDue, event{"not_before": stack.In(time.Hour)})
	s.Send(slices.Concat(done, later)...)
	s.Until("the first were delivered", func() bool { return s.Receiver.Total() == finished })

	// These fall due one by one: before the backup, during it, after it, and after the restore.
	began, spread := time.Now(), stack.Patience/3
	soon := stack.Events("soon", comingDue, nil)
	for i, e := range soon {
		e["not_before"] = began.Add(spread * time.Duration(i) / comingDue)
	}
	s.Send(soon...)
	s.WaitConsumed()
	var traffic sync.WaitGroup
	stop := make(chan struct{})
	traffic.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
				r := stack.To(int32(i%4), event{"id": fmt.Sprint("live", i)}.Record())
				r.Topic = s.Names.Input
				s.Client.ProduceSync(s.Context(), r)
			}
		}
	})
	o := operatorOf(s, a)
	t.Log(o.does(exitOK, "backup ledger.gz", "Wrote ledger.gz: 10"))
	atBackup := s.Receiver.Total()
	s.Until("more were sent after the backup", func() bool { return s.Receiver.Total() > atBackup+500 })
	close(stop)
	traffic.Wait()
	a.Stop()
	b.Stop()
	stopped := time.Now()
	destroyTopics(s)
	a.Wipe()
	b.Wipe()

	t.Log(o.does(exitOK, "restore ledger.gz --on-unknown review --yes --stopped-at "+stopped.Format(time.RFC3339Nano), "The input is gone"))
	s.Processor("a")
	s.Processor("b")
	s.Send(done...)
	bringForward(s, later...)
	mustFire := slices.Concat(later, slices.DeleteFunc(slices.Clone(soon), func(e event) bool { return e["not_before"].(time.Time).Before(stopped.Add(time.Millisecond)) }))
	s.ExpectAll(mustFire, 1, delivered)
	s.WaitConsumed()

	ledger, reviews := s.Ledger(), 0
	for _, e := range slices.Concat(done, later, soon) {
		switch r := ledger[e["id"].(string)]; {
		case r.State == delivery.Review:
			reviews++
		case r.State != delivery.Delivered || s.Receiver.Count(r.ID) != 1:
			t.Fatalf("%s is %s after %d calls", e["id"], r.State, s.Receiver.Count(r.ID))
		}
	}
	if twice := s.Receiver.Total() - s.Receiver.Distinct(); twice != 0 || reviews == 0 {
		t.Errorf("%d were sent twice, and %d are in review", twice, reviews)
	}
	t.Logf("%d are in review, and %d were not yet due and fired", reviews, len(mustFire))
}

// afterALoss has a backup, then more work, then no changelog. Its other topics survive.
func afterALoss(t *testing.T) (*stack.Stack, operator) {
	const settings = "retry: {initial: 1h, max: 1h, max_age: none}\ndestinations: {default: {}, held: {%s}}"
	s := stack.New(t, fmt.Sprintf(settings, "rate: 1/d")).SpendBursts()
	s.Receiver.Script("dead", receiver.Status(400), receiver.OK())
	s.Receiver.Script("retry", receiver.Status(503), receiver.OK())
	p := s.Processor("a")
	o, later := operatorOf(s, p), stack.In(time.Hour)
	s.Send(event{"id": "done"}, event{"id": "dead"}, event{"id": "retry"}, event{"id": "due", "destination": "held"},
		event{"id": "later", "not_before": later}, event{"id": "paid", "not_before": later}, event{"id": "moved", "not_before": later},
		event{"id": "dropped", "not_before": later})
	for id, state := range map[string]delivery.State{"done": delivery.Delivered, "dead": delivery.DeadLettered, "retry": delivery.Retryable} {
		s.WaitState(id, state)
	}
	s.WaitConsumed()
	o.does(exitOK, "backup ledger.gz", "8 reminders in 3 shards")

	s.Configure(fmt.Sprintf(settings, ""))
	p.Reload()
	deadline := stack.In(2 * time.Second)
	s.Send(event{"id": "new"}, event{"id": "new later", "not_before": later}, event{"id": "paid", "key": "paid", "action": "cancel"},
		event{"id": "moved", "action": "reschedule"}, event{"id": "hurried", "business_deadline": deadline})
	// These two are forwarded, so the surviving inbox has them as well as the input.
	stray := idOnShard("account", 1, 3)
	s.Produce(stack.To(0, event{"action": "cancel", "key": stray}.Record()), stack.To(0, event{"id": "after a cancel", "key": stray, "not_before": later}.Record()))
	o.does(exitOK, "replay dead --yes")
	o.does(exitOK, "cancel dropped")
	for _, id := range []string{"due", "new", "moved", "hurried", "dead"} {
		s.WaitState(id, delivery.Delivered)
	}
	s.WaitState("after a cancel", delivery.Scheduled)
	s.WaitConsumed()
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	s.Send(event{"id": "in the outage"})
	time.Sleep(time.Until(deadline))
	return s, o
}

func expectStates(s *stack.Stack, want map[delivery.State][]string) {
	s.T.Helper()
	for state, ids := range want {
		for _, id := range ids {
			s.WaitState(id, state)
		}
	}
}

func TestRestoreReadsASurvivingInputAgainAndSendsNothingTwice(t *testing.T) {
	t.Parallel()
	s, o := afterALoss(t)
	o.does(exitOK, "restore ledger.gz", "Would restore 8 reminders", "1 reminder of the copy", "The input has survived", "duebell restore --config")
	refusesToStart(s, "a")
	o.does(exitOK, "restore ledger.gz --yes --actor on-call", "Restored 8 reminders")
	o.does(exitFailed, "restore ledger.gz --yes", "is not empty")

	// The old disk is ahead of the restored ledger, and gives way to it.
	s.Processor("a")
	s.Expect("in the outage", 1, delivered)
	for _, id := range []string{"due", "new", "moved", "hurried"} {
		s.Expect(id, 1, mayHaveBeenSent, delivered)
	}
	s.Expect("dead", 2, deadLettered, mayHaveBeenSent, delivered)
	s.Expect("done", 1, delivered)
	expectStates(s, map[delivery.State][]string{
		delivery.Scheduled: {"later", "new later", "after a cancel"}, delivery.Suppressed: {"paid", "dropped"}, delivery.Retryable: {"retry"},
	})
	o.does(exitOK, "show due", "on-call restored the ledger")
	o.sees(exitOK, "list --state review --reason imported", "5 reminders")

	// The doubt ends with what was read again.
	o.does(exitOK, "resolve due --as resend --note checked")
	s.Expect("due", 2, mayHaveBeenSent, delivered, delivered)
	bringForward(s, event{"id": "later"}, event{"id": "new later"})
	s.Expect("later", 1, delivered)
	s.Expect("new later", 1, delivered)
}

func TestRestoreCanSendAgainInstead(t *testing.T) {
	t.Parallel()
	s, o := afterALoss(t)
	o.does(exitOK, "restore ledger.gz --on-unknown resend --yes", "perhaps for a second time")
	s.Processor("a")
	for _, id := range []string{"due", "new", "moved"} {
		s.Expect(id, 2, delivered, delivered)
	}
	s.Expect("done", 1, delivered)
	s.Expect("in the outage", 1, delivered)
}

func TestRestoreTakesEachShardFromItsNewestCopy(t *testing.T) {
	t.Parallel()
	s, o := afterALoss(t)
	o.does(exitOK, "restore ledger.gz a --yes", "Restored 12 reminders", "0 reminders of the copy")
	s.Processor("empty")
	s.Expect("in the outage", 1, delivered)
	for _, id := range []string{"done", "due", "new", "moved", "hurried"} {
		s.Expect(id, 1, delivered)
	}
	expectStates(s, map[delivery.State][]string{delivery.Scheduled: {"later", "new later", "after a cancel"}, delivery.Suppressed: {"paid", "dropped"}})
}

func TestRestoreFromAStandby(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 2")
	a, b := s.Processor("a"), s.Processor("b")
	later := stack.Events("later", 40, event{"not_before": stack.In(time.Hour)})
	s.Send(later...)
	s.WaitConsumed()
	waitForStandbys(s, b, 1)
	s.DeleteTopics(s.Names.Changelog())
	b.NotReady(lostLedger)
	a.Kill()
	b.Stop()

	operator{s, []string{"--config", b.Config}}.does(exitOK, "restore b --yes", "Restored 40 reminders")
	s.Processor("b")
	bringForward(s, later...)
	s.ExpectAll(later, 1, delivered)
}

func TestRestoreFromTheDisksOfAFleet(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 4\nstandbys: 0")
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	done, later := stack.Events("done", 40, nil), stack.Events("later", 40, event{"not_before": stack.In(time.Hour)})
	s.Send(slices.Concat(done, later)...)
	s.ExpectAll(done, 1, delivered)
	s.WaitConsumed()
	o := operatorOf(s, a)
	o.does(exitFailed, "restore a", "in use by another processor")
	o.does(exitOK, "backup ledger.gz")
	o.does(exitFailed, "restore ledger.gz", "stop them all first")
	s.DeleteTopics(s.Names.Changelog())
	a.NotReady(lostLedger)
	b.NotReady(lostLedger)
	a.Stop()
	b.Stop()

	o.does(exitFailed, "restore b", "no source has shards", "--allow-missing-shards")
	o.does(exitOK, "restore b --allow-missing-shards", "start empty")
	o.does(exitOK, "restore a b --yes", "Restored 80 reminders")
	s.Processor("a")
	s.Send(done...)
	bringForward(s, later...)
	s.ExpectAll(later, 1, delivered)
}

func TestBackupHoldsAnEventThatIsBetweenTwoShards(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 2")
	proxy := s.Proxy()
	s.CreateTopics()
	hideBatches(proxy, findLog(s, s.Names.Inbox()), func(int32, int64) bool { return true })
	p := proxy.Processor("a")
	e := event{"id": idOnShard("forwarded", 1, 2), "not_before": stack.In(time.Hour)}
	s.Produce(stack.To(0, e.Record()))
	s.WaitConsumed()
	o := operator{s, []string{"--config", s.WriteConfig("direct")}}
	o.does(exitOK, "backup ledger.gz", "0 reminders")
	p.Stop()
	destroyTopics(s)
	o.does(exitOK, "restore ledger.gz --yes")
	s.Processor("a")
	s.WaitState(e["id"].(string), delivery.Scheduled)
}

func TestNoProcessorStartsOnAnInterruptedRestore(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	proxy := s.Proxy()
	p := proxy.Processor("a")
	s.Send(event{"id": "done"})
	s.Expect("done", 1, delivered)
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())

	proxy.Intercept(kmsg.OffsetCommit, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		resp := forward().(*kmsg.OffsetCommitResponse)
		resp.Topics[0].Partitions[0].ErrorCode = kerr.GroupAuthorizationFailed.Code
		return resp
	})
	operatorOf(s, p).does(exitFailed, "restore a --yes", "the restore is not whole")
	if said := refusesToStart(s, "a"); !strings.Contains(said, "a restore is under way or was interrupted") {
		t.Errorf("it exited with %q", said)
	}
	if rows := s.Records(s.Names.Changelog()); string(rows[1].Key) != "format level" {
		t.Errorf("an older build would read %q before it met the level", rows[1].Key)
	}
	s.DeleteTopics(s.Names.Changelog())
	operatorOf(s, p).does(exitOK, "restore a --yes", "Restored 1 reminder")
	s.Processor("a")
	s.Send(event{"id": "done"}, event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
}

func TestBadSourcesAndTargetsAreRefusedByName(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	s.Produce(&kgo.Record{Value: []byte(`{"id": "later", "not_before": "` + stack.In(time.Hour).Format(time.RFC3339) + `"}`)})
	s.WaitState("later", delivery.Scheduled)
	o := operatorOf(s, p)
	o.does(exitOK, "backup ledger.gz")
	o.does(exitFailed, "backup ledger.gz", "--force")
	o.does(exitOK, "backup ledger.gz --force")
	o.does(exitFailed, "backup nowhere/ledger.gz", "cannot write")
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	o.does(exitFailed, "backup ledger.gz --force", "no backup was written")

	path := filepath.Join(s.Dir, "ledger.gz")
	whole, err := os.ReadFile(path)
	s.Must(err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v: %v", info.Mode(), err)
	}
	flipped := slices.Clone(whole)
	flipped[len(flipped)-6] ^= 1
	for content, want := range map[string]string{
		string(whole[:len(whole)-4]): "damaged or cut short", string(flipped): "damaged or cut short", "": "not a file that duebell backup wrote",
		"id,payload\n": "not a file that duebell backup wrote",
	} {
		putFile(s, "bad.gz", content)
		o.does(exitFailed, "restore bad.gz --yes", "bad.gz", want)
	}
	o.does(exitFailed, "restore . --yes", "is not a processor's state_dir")
	o.does(exitUsage, "restore ledger.gz --on-unknown lookup", "review or resend")
	o.does(exitUsage, "restore ledger.gz --stopped-at 2h", "before the copy was made")
	s.Configure("name: " + s.Names.Input + "-other")
	operator{s, []string{"--config", s.WriteConfig("other")}}.does(exitFailed, "restore a --yes", "this is a copy of "+s.Names.Input+"_changelog")
	s.Configure("topic: " + s.Names.Input + "-other")
	operator{s, []string{"--config", s.WriteConfig("other")}}.does(exitFailed, "restore ledger.gz --yes", "this is a copy of the ledger of topic")
	if left, _ := filepath.Glob(filepath.Join(s.Dir, ".duebell-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestBackupAndRestoreNeedOnlyAProcessorsRights(t *testing.T) {
	t.Parallel()
	s := adminStack(t)
	p := s.Processor("a")
	s.Send(event{"id": "later", "not_before": stack.In(time.Hour)})
	s.Receiver.Script("retry", receiver.Status(503))
	s.Send(event{"id": "retry"})
	retry := s.WaitState("retry", delivery.Retryable)
	s.WaitConsumed()
	p.Stop()
	time.Sleep(time.Until(retry.NextAttempt.Time()))

	grant(s, documentedPermissions(t), func(p permission) bool { return p.program == "processor" && !p.toCreate })
	s.Configure(securedSettings(withSASL("PLAIN", broker.Restricted, broker.Password)) + "\ncreate_topics: false")
	o := operator{s, []string{"--config", s.WriteConfig("a")}}
	o.sees(exitOK, "backup ledger.gz", "2 reminders")
	s.DeleteTopics(s.Names.Changelog())
	o.does(exitFailed, "restore ledger.gz", "create "+s.Names.Changelog()+" first, with 2 partitions")
	s.CreateTopic(s.Names.Changelog(), 2, "cleanup.policy", "compact")
	o.does(exitOK, "restore ledger.gz --yes")
	s.Processor("a")
	bringForward(s, event{"id": "later"})
	s.Expect("later", 1, delivered)
	s.WaitState("retry", delivery.Review)
}

func TestSecondRestoreDoubtsAllThatTheFirstLedgerRead(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	p := s.Processor("a")
	o := operatorOf(s, p)
	o.does(exitOK, "backup ledger.gz")
	for _, id := range []string{"first", "second"} {
		s.Send(event{"id": id})
		s.Expect(id, 1, delivered)
	}
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	o.does(exitOK, "restore ledger.gz --yes")

	// The restored ledger is lost too, when it has read only the first again.
	proxy := s.Proxy()
	hideBatches(proxy, findLog(s, s.Names.Input), func(_ int32, offset int64) bool { return offset > 0 })
	p = proxy.Start("b")
	s.WaitState("first", delivery.Review)
	p.Stop()
	s.DeleteTopics(s.Names.Changelog())
	o.does(exitOK, "restore ledger.gz --yes")
	s.Processor("c")
	s.Expect("first", 1, mayHaveBeenSent, mayHaveBeenSent, delivered)
	s.Expect("second", 1, mayHaveBeenSent, delivered)
}

func TestDiskDoesNotGiveWayToARehearsalOnAnotherCluster(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	p := s.Processor("a")
	operatorOf(s, p).does(exitOK, "backup ledger.gz")
	s.Configure(fmt.Sprintf("kafka: {brokers: %q}", broker.Embedded(t).Addrs[0]))
	operator{s, []string{"--config", s.WriteConfig("rehearsal")}}.does(exitOK, "restore ledger.gz --yes")
	s.Send(event{"id": "since"})
	s.Expect("since", 1, delivered)
	p.Stop()
	if said := refusesToStart(s, "a"); !strings.Contains(said, "on another cluster") {
		t.Errorf("it exited with %q", said)
	}
}
